"""The records that a comparison returns. Times are seconds."""

from dataclasses import asdict, dataclass
from typing import Literal

Relation = Literal["duplicate", "contains", "contained", "overlap", "same-scene", "similar"]
Corners = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class SharedSegment:
    """A stretch that both videos show. The query plays it at `speed` times the reference's pace.

    The query's picture is the reference's, mirrored left to right if `mirrored`, then turned clockwise by
    `rotation` degrees. The regions are the four corners of the shared part in each frame, in 0..1.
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


@dataclass(frozen=True)
class Match:
    """How a query relates to a reference. Only a `match` has segments, in the order of the query."""

    query: str
    reference: str
    score: float
    match: bool
    relation: Relation
    query_coverage: float = 0.0
    reference_coverage: float = 0.0
    segments: tuple[SharedSegment, ...] = ()

    def as_json(self) -> dict:
        return asdict(self)
