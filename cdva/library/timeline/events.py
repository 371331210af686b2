"""A query's stretches as the events of an edit, in whole frames of the query."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from cdva.errors import CdvaError
from cdva.library.exact.footage import programme_of, trailer_of
from cdva.library.timecode import FrameCounter
from cdva.library.timeline.stretches import Stretch, source_stretches
from cdva.matching.results import ExactFrames, Match
from cdva.video import open_video


@dataclass(frozen=True)
class Media:
    """A video as an editing program knows it. `path` is where it is or was. A still has no `seconds`."""

    name: str
    path: Path | None
    counter: FrameCounter
    seconds: float


@dataclass(frozen=True)
class Event:
    """The query's frames from `start` up to `end`. A gap has no `media`.

    The first shows the media's moment `source_time`, which moves on at `speed`: below 0 in reverse. A
    `dissolve` of so many frames from the event before is centred on `start`.
    """

    start: int
    end: int
    media: Media | None = None
    source_time: float = 0.0
    speed: float = 1.0
    dissolve: int = 0
    stretch: Stretch | None = None

    def starting_at(self, frame: int, query: Media) -> "Event":
        moved = self.speed * (frame - self.start) / float(query.counter.rate)
        return replace(self, start=frame, source_time=max(self.source_time + moved, 0))


def edit_of(matches: Sequence[Match], duration: float | None) -> tuple[Media, list[Event]]:
    """Return the query of these matches, and events that cover it without a hole."""
    if len({match.query for match in matches}) > 1:
        raise CdvaError("a timeline shows one query, and these matches are of several")
    query = Media("query", None, FrameCounter.of(None, None), 0)
    if matches:
        query = _media(matches[0].query, matches[0].query_video, matches[0].query_in_reach)
    sources: dict[str, Media] = {}
    events: list[Event] = []
    for stretch in source_stretches(matches, duration or query.seconds):
        start, end = map(query.counter.nearest, (stretch.start, stretch.end))
        if not (match := stretch.match) or not (segment := stretch.segment):
            events += [Event(start, end)] * (end > start)
        elif end > start or not stretch.end:
            if match.reference not in sources:
                sources[match.reference] = _media(
                    match.reference, match.reference_video, match.reference_in_reach
                )
            begins, speed = segment.reference_time(stretch.start), segment.signed_speed
            events.append(Event(start, max(end, 1), sources[match.reference], begins, speed, 0, stretch))
    return query, _with_dissolves(events, query)


def _media(name: str, video: str | None, in_reach: bool) -> Media:
    """Ask the video itself, or else its descriptor."""
    path, trailer = Path(video) if video else None, trailer_of(name)
    facts = trailer and trailer.source.facts
    rate, timecode = (facts.frame_rate, facts.timecode) if facts else (None, None)
    seconds = trailer.duration_ms / 1000 if trailer else 0.0
    if path and in_reach:
        with suppress(CdvaError), open_video(path, programme=programme_of(trailer)) as opened:
            rate, timecode = opened.frame_rate, opened.start_timecode
            seconds = seconds if trailer else opened.expected_duration or 0.0
    name = path.name if path else trailer.source.name if trailer else Path(name).name
    return Media(name, path, FrameCounter.of(rate, timecode), seconds)


def _with_dissolves(events: list[Event], query: Media) -> list[Event]:
    """Each side of a dissolve has found its middle and its length by itself, so they differ a little."""
    joined: list[Event] = []
    for event in events:
        back = 2 if len(joined) > 1 and not joined[-1].media else 1
        ours, theirs = _frames(event), _frames(joined[-back]) if joined else None
        if ours and theirs and (length := min(theirs.dissolve_out, ours.dissolve_in)):
            middle = (theirs.query_last + 1 + ours.query_first) // 2
            if abs(middle - ours.query_first) <= length / 4 and joined[-back].start < middle < event.end:
                event = event.starting_at(middle, query)
                joined[-back:] = [replace(joined[-back], end=middle)]
        joined.append(event)
    result = joined[:1]
    for before, event in pairwise(joined):
        ours, theirs = _frames(event), _frames(before)
        sides = [theirs.dissolve_out if theirs else 0] * bool(before.media)
        sides += [ours.dissolve_in if ours else 0] * bool(event.media)
        room = 2 * min(before.end - before.start - result[-1].dissolve // 2 - 1, event.end - event.start - 1)
        length = round(sum(sides) / len(sides)) if sides and all(sides) else 0
        result.append(replace(event, dissolve=max(min(length, room), 0)))
    return result


def _frames(event: Event) -> ExactFrames | None:
    """Return the frames of the whole segment that an event is cut from."""
    if not (event.stretch and event.stretch.match):
        return None
    start, end = event.stretch.start, event.stretch.end
    return next(
        s.frames for s in event.stretch.match.segments if s.query_start <= start and end <= s.query_end
    )
