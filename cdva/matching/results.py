"""The records that a comparison returns. Times are seconds."""

from dataclasses import asdict, dataclass
from typing import Literal

Relation = Literal["duplicate", "version", "contains", "contained", "overlap", "same-scene", "similar"]
DifferenceKind = Literal[
    "cropped", "inset", "mirrored", "turned", "overlay", "colour", "speed", "length", "sound"
]
Sound = Literal["same", "different", "one-sided", "silent", "unknown"]
Corners = tuple[tuple[float, float], ...]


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

    def reference_time(self, query_time: float) -> float:
        """Return the moment of the reference that the query shows at this time."""
        length = self.query_end - self.query_start
        played = (query_time - self.query_start) / length if length else 0.0
        share = 1 - played if self.reversed else played
        return self.reference_start + share * (self.reference_end - self.reference_start)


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

    def as_json(self) -> dict:
        return asdict(self)
