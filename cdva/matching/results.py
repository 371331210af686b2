"""The records that a comparison returns. Times are seconds."""

from dataclasses import asdict, dataclass, replace
from typing import Literal

Relation = Literal["duplicate", "version", "contains", "contained", "overlap", "same-scene", "similar"]
DifferenceKind = Literal[
    "cropped", "inset", "mirrored", "turned", "overlay", "colour", "speed", "length", "sound"
]
Sound = Literal["same", "different", "one-sided", "silent", "unknown"]
Corners = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class ExactFrames:
    """A segment's first and last frames in each video, counted from 0, and their timecodes.

    An out timecode names the frame after the last, and a still has none. A dissolve lasts so many of the
    query's frames, and the segment starts or ends at its middle. `likeness` is the frames' mean correlation.
    """

    query_first: int
    query_last: int
    reference_first: int
    reference_last: int
    query_in: str | None = None
    query_out: str | None = None
    reference_in: str | None = None
    reference_out: str | None = None
    dissolve_in: int = 0
    dissolve_out: int = 0
    likeness: float = 1.0


@dataclass(frozen=True)
class SharedSegment:
    """A stretch that both videos show. The query plays it at `speed` times the reference's pace.

    The query's picture is the reference's, mirrored left to right if `mirrored`, then turned clockwise by
    `rotation` degrees. The regions are the four corners of the shared part in each frame, in 0..1.
    If `reversed`, `query_start` shows `reference_end`. A freeze has speed 0.
    """

    query_start: float
    query_end: float
    reference_start: float
    reference_end: float
    score: float
    speed: float = 1.0
    mirrored: bool = False
    rotation: int = 0
    query_region: Corners = ()
    reference_region: Corners = ()
    reversed: bool = False
    frames: ExactFrames | None = None

    @property
    def signed_speed(self) -> float:
        """The speed, below 0 in reverse, and 0 where either side is one picture."""
        if self.query_end == self.query_start or self.reference_end == self.reference_start:
            return 0.0
        return -self.speed if self.reversed else self.speed

    @property
    def query_area(self) -> float:
        """The share of the query's frame that shows the reference."""
        sides = zip(self.query_region, self.query_region[1:] + self.query_region[:1], strict=True)
        return abs(sum(x * v - y * u for (x, y), (u, v) in sides)) / 2 if self.query_region else 1.0

    def reference_time(self, query_time: float) -> float:
        """Return the moment of the reference that the query shows at this time."""
        length = self.query_end - self.query_start
        played = (query_time - self.query_start) / length if length else 0.0
        share = 1 - played if self.reversed else played
        return self.reference_start + share * (self.reference_end - self.reference_start)

    def between(self, start: float, end: float) -> "SharedSegment":
        """Return what lies between these times of the query. Only a whole segment keeps its `frames`."""
        start, end = (min(max(time, self.query_start), self.query_end) for time in (start, end))
        if (start, end) == (self.query_start, self.query_end):
            return self
        first, last = sorted(map(self.reference_time, (start, end)))
        return replace(
            self, query_start=start, query_end=end, reference_start=first, reference_end=last, frames=None
        )


@dataclass(frozen=True)
class Difference:
    """One way in which a match's videos differ. Times and the region, where they apply, are the query's."""

    kind: DifferenceKind
    start: float | None = None
    end: float | None = None
    region: Corners = ()


@dataclass(frozen=True)
class Match:
    """How a query relates to a reference. Only a `match` has segments, in the order of the query.

    `query_video` and `reference_video` are the paths of the videos behind the two, where those are known.
    An `exact` match's segments were checked against them frame by frame. Where that was asked for and could
    not be done, `inexact_reason` says why.
    """

    query: str
    reference: str
    score: float
    match: bool
    relation: Relation
    query_coverage: float = 0.0
    reference_coverage: float = 0.0
    segments: tuple[SharedSegment, ...] = ()
    differences: tuple[Difference, ...] = ()
    sound: Sound = "unknown"
    query_video: str | None = None
    reference_video: str | None = None
    query_in_reach: bool = False
    reference_in_reach: bool = False
    exact: bool = False
    inexact_reason: str | None = None

    def as_json(self) -> dict:
        return asdict(self)
