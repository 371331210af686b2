"""An edit as a CMX 3600 edit decision list.

OpenTimelineIO's own writer divides by a speed where it should multiply, and makes every 29.97 timecode a
drop-frame one. So the few lines of the format are written here.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest

from cdva.library.timecode import TimecodeClock
from cdva.library.timeline.events import Event, Media

_REEL_LETTERS = 8
# Readers take these for black, for colour bars and for no reel at all.
_RESERVED_REELS = ("BL", "BLACK", "BARS", "AX")


def edl_text(query: Media, events: list[Event]) -> str:
    # An EDL's dissolve begins at the edit, and is not centred on it.
    events = [event.starting_at(event.start - event.dissolve // 2, query) for event in events]
    writer = _Writer(query)
    lines = [f"TITLE: {_one_line(query.name)}", _counting(query.counter.clock), ""]
    number, before = 0, Event(0, 0)
    for event, after in zip_longest(events, events[1:]):
        if event.media or event.dissolve or (after and after.dissolve):
            number += 1
            lines += [*writer.lines(number, before, event, after.start if after else event.end), ""]
        before = event
    return "\n".join(lines)


class _Writer:
    def __init__(self, query: Media) -> None:
        self._query, self._record = query, query.counter.clock
        self._counting = _counting(self._record)
        self._reels: dict[Media, str] = {}

    def lines(self, number: int, before: Event, event: Event, end: int) -> Iterator[str]:
        if event.media and (counting := _counting(self._clock(event.media))) != self._counting:
            self._counting = counting
            yield counting
        if event.dissolve:
            yield self._edit(number, before.starting_at(event.start, self._query), event.start, "C")
        yield self._edit(number, event, end, f"D    {event.dissolve:03}" if event.dissolve else "C")
        if event.media and event.speed != 1:
            pace = event.speed * float(self._record.rate)
            entry = self._source(event, 0).replace(";", ":")  # OpenTimelineIO reads no other form here.
            yield f"M2   {self._reel(event.media):8}       {pace:07.3f}    {entry}"
        if event.dissolve and before.media:
            yield f"* FROM CLIP NAME: {_one_line(before.media.name)}"
        if media := event.media:
            yield f"* {'TO' if event.dissolve else 'FROM'} CLIP NAME: {_one_line(media.name)}"
            if not event.speed:
                yield "* * FREEZE FRAME"
            if media.path:
                label = "OTIO REFERENCE TO" if event.dissolve else "FROM FILE"
                yield f"* {label}: {_one_line(str(media.path))}"
            if media.counter.clock.rate != self._record.rate and media.seconds:
                own = media.counter.timecode(media.counter.shown_at(event.source_time))
                yield f"* SOURCE IN AT {float(media.counter.rate):.5g} FPS: {own}"
            if event.stretch and event.stretch.match and not event.stretch.match.exact:
                yield "* TIMES ARE NOT EXACT"

    def _edit(self, number: int, event: Event, end: int, kind: str) -> str:
        length = end - event.start
        played = round(length * event.speed) or min(length, 1)
        times = (
            self._source(event, 0),
            self._source(event, played),
            *map(self._record.label, (event.start, end)),
        )
        return f"{number:03}  {self._reel(event.media):8} V     {kind:8} {' '.join(times)}"

    def _source(self, event: Event, frames_later: int) -> str:
        if not event.media:
            return self._record.label(frames_later - self._record.origin)
        frame = self._query.counter.shown_at(event.source_time)
        if event.media.counter.clock.rate != self._record.rate:
            # The nearest frame of the list's rate may show the source's frame before or after.
            own = event.media.counter
            middle = (own.shown_at(event.source_time) + 0.5) / float(own.rate)
            frame = self._query.counter.nearest(event.source_time if event.speed else middle)
        return self._clock(event.media).label(max(frame + frames_later, 0))

    def _clock(self, media: Media) -> TimecodeClock:
        """A list has one rate, so a source of another is counted in that, from its own first timecode."""
        return media.counter.clock.at_rate_of(self._record)

    def _reel(self, media: Media | None) -> str:
        if not media:
            return "BL"
        if media not in self._reels:
            stem = re.sub(r"[^A-Z0-9]", "", media.name.upper().rsplit(".", 1)[0])[:_REEL_LETTERS]
            taken, reel, count = {"", *_RESERVED_REELS, *self._reels.values()}, stem, 1
            while reel in taken:
                count += 1
                reel = f"{stem[: _REEL_LETTERS - len(str(count))]}{count}"
            self._reels[media] = reel
        return self._reels[media]


def _counting(clock: TimecodeClock) -> str:
    return "FCM: DROP FRAME" if clock.dropped else "FCM: NON-DROP FRAME"


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
