"""Joining what overlapping searches see of one library video into one showing of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from cdva.library.watch.events import Moment
from cdva.matching.results import DifferenceKind, SharedSegment

# Seconds by which the ends of a shared segment may be off.
SLACK = 1.0
# Less than this is no airing, unless the library video is about as short.
SHORTEST = 1.5
# A showing that has reached its video's end is over once it has been unseen for this long.
SETTLING = 2.5
# Seconds. Less is only the ragged end of a sighting.
RAGGED = 0.45

Span = tuple[float, float]


class Reference(NamedTuple):
    """A library descriptor, its video, and the start and end of that video's pictures."""

    name: str
    video: str | None
    content: Span

    @property
    def length(self) -> float:
        return self.content[1] - self.content[0]


class Candidate:
    """What may be an airing: the `parts`, in stream time and in order, in which a library video was seen."""

    def __init__(
        self, reference: Reference, first: SharedSegment, moment_at: Callable[[float], Moment]
    ) -> None:
        self.reference, self.parts = reference, [first]
        self.alive_at = first.query_end
        self.is_over = False
        # The stream's spans in which it differs, and the seconds in each block in which a rival fits better.
        self.differences: dict[DifferenceKind, list[Span]] = defaultdict(list)
        self.lost: dict[Span, float] = {}
        self._moment_at = moment_at
        self.start, self.end = moment_at(first.query_start), moment_at(first.query_end)

    @property
    def spans(self) -> list[Span]:
        return [(part.query_start, part.query_end) for part in self.parts]

    @property
    def seconds_seen(self) -> float:
        return sum(end - start for start, end in self.spans)

    @property
    def seconds_lost(self) -> float:
        spans = self.spans
        return sum(
            seconds * overlap([block], spans) / (block[1] - block[0]) for block, seconds in self.lost.items()
        )

    @property
    def coverage(self) -> float:
        shown = united((part.reference_start, part.reference_end) for part in self.parts)
        length = self.reference.length
        return overlap(shown, [self.reference.content]) / length if length else 1.0

    @property
    def seconds_amiss(self) -> float:
        """What the stream left out of the video or put into it, but for what may yet come or was hidden."""
        shown, inserted = [(part.reference_start, part.reference_end) for part in self.parts], 0.0
        for before, after in pairwise(self.parts):
            if self._is_in_step(before, after):
                shown.append((before.reference_end, after.reference_start))
            else:
                inserted += after.query_start - before.query_end
        if not self.is_over:
            shown.append((self.parts[-1].reference_end, self.reference.content[1]))
        return self.reference.length - overlap(united(shown), [self.reference.content]) + inserted

    @property
    def is_long_enough(self) -> bool:
        return self.seconds_seen >= (min(SHORTEST, 0.7 * self.reference.length) or SHORTEST)

    @property
    def has_played_out(self) -> bool:
        return (
            self.reference.length > 0 and self.parts[-1].reference_end > self.reference.content[1] - SLACK / 2
        )

    def would_be_playing(self, stream_time: float) -> bool:
        return _position(self.parts[-1], stream_time) < self.reference.content[1]

    def expects(self, segment: SharedSegment) -> bool:
        return self._is_in_step(self.parts[-1], segment)

    def is_repeated_by(self, segment: SharedSegment) -> bool:
        """Tell a new showing from this one going on, be it after a hitch or a cut."""
        last, length = self.parts[-1], self.reference.length
        if self.expects(segment) or segment.query_end < last.query_end + RAGGED:
            return False
        if segment.query_start < last.query_end - SLACK:
            # The same pictures are placed anew, as a still shot allows. But no airing outlasts its video.
            seen = self.seconds_seen + segment.query_end - last.query_end
            return seen * min(last.speed, 1) > length + 2 * SLACK
        if not self.is_long_enough and segment.query_start > last.query_end + SLACK:
            return True
        rewinds = segment.reference_start < last.reference_end - min(SLACK, self.seconds_seen / 2)
        return rewinds and (
            self.has_played_out or segment.reference_start < self.parts[0].reference_start + 2 * SLACK
        )

    def add(self, segment: SharedSegment) -> None:
        last, span = self.parts[-1], (segment.query_start, segment.query_end)
        near = [
            part
            for part in self.parts
            if part.query_start - RAGGED < span[1] and span[0] < part.query_end + RAGGED
        ]
        known = overlap([span], self.spans)
        if mates := [part for part in near if self._is_in_step(part, segment)]:
            self._put(_joined([*mates, segment]), mates)
        elif known > SLACK and span[1] > last.query_end + RAGGED:
            self._put(self._placed_anew(last, segment), [last])
        elif known <= SLACK and span[1] - span[0] - known > RAGGED:
            self._put(segment, [])

    def forget_before(self, stream_time: float) -> None:
        """Give up what another video's airing has explained. It may leave no parts."""
        self.parts = [part.between(stream_time, part.query_end) for part in self.parts]
        self.parts = [part for part in self.parts if part.query_end - part.query_start > RAGGED]
        self._mark_ends()

    def _put(self, new: SharedSegment, replaced: list[SharedSegment]) -> None:
        """Insert a part, as far as the others leave room for it."""
        others, middle = (
            [part for part in self.parts if part not in replaced],
            (new.query_start + new.query_end) / 2,
        )
        start = max((part.query_end for part in others if part.query_end <= middle), default=0)
        end = min((part.query_start for part in others if part.query_start >= middle), default=new.query_end)
        new = new.between(start, end)
        others = [
            part for part in others if part.query_end <= new.query_start or part.query_start >= new.query_end
        ]
        self.parts = sorted([*others, new], key=lambda part: part.query_start)
        self.alive_at = max(self.alive_at, new.query_end)
        self._mark_ends()

    def _mark_ends(self) -> None:
        """Moments are taken at once, while the stream's recent arrival times are still known."""
        if self.parts and round(self.parts[0].query_start, 3) != self.start.seconds:
            self.start = self._moment_at(self.parts[0].query_start)
        if self.parts and round(self.parts[-1].query_end, 3) != self.end.seconds:
            self.end = self._moment_at(self.parts[-1].query_end)

    def _placed_anew(self, part: SharedSegment, segment: SharedSegment) -> SharedSegment:
        """Return the part, run on to the segment's end and moved as near to the segment's place as fits."""
        first, last = self.reference.content
        played = min((segment.query_end - part.query_start) * (segment.speed or 1), last - first)
        end = min(max(segment.reference_end, first + played), last)
        return replace(segment, query_start=part.query_start, reference_start=end - played, reference_end=end)

    def _is_in_step(self, part: SharedSegment, segment: SharedSegment) -> bool:
        length, middle = self.reference.length, (segment.query_start + segment.query_end) / 2
        return not length or abs(_position(part, middle) - segment.reference_time(middle)) <= min(
            SLACK, length / 2
        )


def _position(part: SharedSegment, stream_time: float) -> float:
    """Return where the library video would be by then, if it played on."""
    inside = min(max(stream_time, part.query_start), part.query_end)
    return part.reference_time(inside) + (stream_time - inside) * part.signed_speed


def _joined(segments: list[SharedSegment]) -> SharedSegment:
    first = min(segments, key=lambda segment: segment.query_start)
    last = max(segments, key=lambda segment: segment.query_end)
    longest = max(segments, key=lambda segment: segment.query_end - segment.query_start)
    start, end = first.query_start, last.query_end
    lesser, greater = sorted([first.reference_time(start), last.reference_time(end)])
    speed = (greater - lesser) / (end - start) if greater > lesser and end > start else longest.speed
    return replace(
        longest,
        query_start=start,
        query_end=end,
        reference_start=lesser,
        reference_end=greater,
        score=max(segment.score for segment in segments),
        speed=1.0 if abs(speed - 1) * (end - start) < RAGGED / 2 else speed,
    )


def united(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(result[-1][1], end)
        else:
            result.append((start, end))
    return result


def overlap(ours: Iterable[Span], theirs: list[Span]) -> float:
    """Return the seconds that lie in both. The spans of each are apart from one another."""
    return sum(max(min(end, last) - max(start, first), 0) for start, end in ours for first, last in theirs)
