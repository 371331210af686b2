"""Joining what overlapping searches of a stream find into airings, each with one start and one end."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, NamedTuple

from cdva.matching import SharedSegment

# Seconds by which the ends of a shared segment may be off.
SLACK = 1.0
# A shorter sighting starts no airing, unless the library video is about as short.
SHORTEST = 1.5
# An airing that has reached its video's end is over once it has been unseen for this long.
SETTLING = 2.5


class Moment(NamedTuple):
    """Seconds from the stream's first frame, when that picture arrived, and its timecode if one is set."""

    seconds: float
    clock: datetime
    timecode: str | None = None


@dataclass(frozen=True)
class Airing:
    """One showing of the library video `reference`, as far as it is known. Airings count from 1.

    `coverage` is the share of that video, blank ends aside, from `reference_start` to `reference_end`.
    """

    number: int
    reference: str
    start: Moment
    end: Moment
    reference_start: float
    reference_end: float
    coverage: float
    score: float
    speed: float
    mirrored: bool


@dataclass(frozen=True)
class AiringEvent:
    """An airing was recognised ("start") or is over ("end"), as found when the stream had reached `at`."""

    kind: Literal["start", "end"]
    airing: Airing
    at: Moment

    def as_json(self) -> dict:
        airing = self.airing
        record: dict = {"event": self.kind, "airing": airing.number, "reference": airing.reference}
        for name, moment in (("time", self.at), ("start", airing.start), ("end", airing.end)):
            record[f"stream_{name}"] = moment.seconds
            record[f"clock_{name}"] = moment.clock.isoformat(timespec="milliseconds")
            if moment.timecode:
                record[f"timecode_{name}"] = moment.timecode
        details = "reference_start", "reference_end", "coverage", "score", "speed", "mirrored"
        return record | {name: getattr(airing, name) for name in details}


class Sighting(NamedTuple):
    """A segment, in stream time, of a library video whose pictures run over `content` (start, end)."""

    reference: str
    content: tuple[float, float]
    segment: SharedSegment


@dataclass
class _Running:
    airing: Airing
    latest: Sighting
    alive_at: float
    seen_seconds: float

    def position_at(self, stream_time: float) -> float:
        """Return where the library video would be by then, if it played on."""
        segment = self.latest.segment
        return segment.reference_end + (stream_time - segment.query_end) * segment.speed

    @property
    def length(self) -> float:
        return self.latest.content[1] - self.latest.content[0]

    @property
    def has_played_out(self) -> bool:
        return self.length > 0 and self.latest.segment.reference_end > self.latest.content[1] - SLACK / 2


class Airings:
    """Follows at most one airing of each library video. One that is unseen for `patience` seconds is over."""

    def __init__(self, moment_at: Callable[[float], Moment], patience: float, memory: float) -> None:
        """`memory` is how many seconds back a sighting can reach."""
        self._moment_at, self._patience, self._memory = moment_at, patience, memory
        self._running: dict[str, _Running] = {}
        self._last_ends: dict[str, float] = {}
        self._count = 0

    @property
    def on_air(self) -> Collection[str]:
        return self._running.keys()

    def update(
        self, now: float, sightings: list[Sighting], uncertain: Collection[str]
    ) -> Iterator[AiringEvent]:
        """Take one search's sightings. The `uncertain` videos could be neither seen nor ruled out."""
        for sighting in sorted(sightings, key=self._order):
            yield from self._take(now, sighting)
        for reference, running in list(self._running.items()):
            if reference in uncertain and running.position_at(now) < running.latest.content[1]:
                running.alive_at = now
            patience = min(SETTLING, self._patience) if running.has_played_out else self._patience
            if now - running.alive_at >= patience:
                yield self._end(now, reference)
        self._last_ends = {name: end for name, end in self._last_ends.items() if end > now - self._memory}

    def finish(self, now: float) -> Iterator[AiringEvent]:
        for reference in list(self._running):
            yield self._end(now, reference)

    def _order(self, sighting: Sighting) -> tuple[bool, float]:
        """What goes on as expected comes first, so that a look-alike part of the video cannot take over."""
        running = self._running.get(sighting.reference)
        return not (running and _is_in_step(running, sighting.segment)), sighting.segment.query_start

    def _take(self, now: float, sighting: Sighting) -> Iterator[AiringEvent]:
        reference = sighting.reference
        if running := self._running.get(reference):
            news = sighting.segment.query_end - running.airing.end.seconds
            if news <= (0 if _is_in_step(running, sighting.segment) else SLACK / 2):
                return
            if not _is_repeat(running, sighting.segment):
                self._extend(running, sighting)
                return
        taken_until = running.airing.end.seconds if running else self._last_ends.get(reference, 0.0)
        sighting = sighting._replace(segment=_after(sighting.segment, taken_until))
        segment, length = sighting.segment, sighting.content[1] - sighting.content[0]
        seconds = segment.query_end - segment.query_start
        if seconds < (min(SHORTEST, 0.7 * length) or SHORTEST):
            return
        if running:
            yield self._end(now, reference)
        self._count += 1
        airing = Airing(
            self._count,
            reference,
            self._moment_at(segment.query_start),
            self._moment_at(segment.query_end),
            round(segment.reference_start, 3),
            segment.reference_end,
            _coverage(segment.reference_start, segment.reference_end, sighting.content),
            segment.score,
            segment.speed,
            segment.mirrored,
        )
        self._running[reference] = _Running(airing, sighting, segment.query_end, seconds)
        yield AiringEvent("start", airing, self._moment_at(now))

    def _extend(self, running: _Running, sighting: Sighting) -> None:
        airing, segment = running.airing, sighting.segment
        first, last = min(airing.reference_start, segment.reference_start), segment.reference_end
        start, speed = airing.start, airing.speed
        if segment.query_start < start.seconds + SLACK:
            # It shows the whole airing again, and more of it than before.
            speed = segment.speed
            first = max(segment.reference_start + (start.seconds - segment.query_start) * segment.speed, 0)
        else:
            last = max(last, airing.reference_end)
        running.seen_seconds += segment.query_end - max(segment.query_start, airing.end.seconds)
        running.latest, running.alive_at = sighting, max(segment.query_end, running.alive_at)
        running.airing = replace(
            airing,
            end=self._moment_at(segment.query_end),
            reference_start=round(first, 3),
            reference_end=last,
            coverage=_coverage(first, last, sighting.content),
            score=max(airing.score, segment.score),
            speed=speed,
        )

    def _end(self, now: float, reference: str) -> AiringEvent:
        airing = self._running.pop(reference).airing
        self._last_ends[reference] = airing.end.seconds
        return AiringEvent("end", airing, self._moment_at(now))


def _is_in_step(running: _Running, segment: SharedSegment) -> bool:
    tolerance = min(SLACK, running.length / 2) if running.length else float("inf")
    return abs(running.position_at(segment.query_end) - segment.reference_end) <= tolerance


def _is_repeat(running: _Running, segment: SharedSegment) -> bool:
    """Tell a new showing from the old one going on, be it after a hitch or a cut."""
    airing = running.airing
    if _is_in_step(running, segment):
        return False
    if segment.query_start < airing.end.seconds - SLACK:
        # The same pictures are placed anew, as a still shot allows. But no airing outlasts its video.
        seen_seconds = running.seen_seconds + segment.query_end - airing.end.seconds
        return seen_seconds * min(airing.speed, 1) > running.length + 2 * SLACK
    rewinds = segment.reference_start < running.latest.segment.reference_end - min(SLACK, running.length / 2)
    return rewinds and (
        running.has_played_out or segment.reference_start < airing.reference_start + 2 * SLACK
    )


def _after(segment: SharedSegment, stream_time: float) -> SharedSegment:
    cut = max(stream_time - segment.query_start, 0)
    reference_start = min(segment.reference_start + cut * segment.speed, segment.reference_end)
    return replace(segment, query_start=segment.query_start + cut, reference_start=reference_start)


def _coverage(first: float, last: float, content: tuple[float, float]) -> float:
    start, end = content
    return round(max(min(last, end) - max(first, start), 0) / (end - start), 4) if end > start else 1.0
