"""Which of a search's results the user asked for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

from cdva.errors import ArgumentError, require_count, require_type
from cdva.matching import Match, PreparedVideo

NEAREST_BY_DEFAULT = 10


@dataclass(frozen=True)
class Selection:
    top: int | None = None
    nearest: bool = False
    min_score: float = 0.0
    min_seconds: float = 0.0

    def __post_init__(self) -> None:
        require_count("top", self.top)
        for argument, most, allowed in (
            ("min_score", 1, "from 0 to 1"),
            ("min_seconds", math.inf, "0 or more"),
        ):
            require_type(argument, value := getattr(self, argument), Real, "a number")
            if not 0 <= value <= most:
                raise ArgumentError(argument, f"must be {allowed}, not {value}")

    @property
    def nearest_count(self) -> int:
        """How many videos are wanted, whether they match or not."""
        return (self.top or NEAREST_BY_DEFAULT) if self.nearest else 0

    def choose(self, results: Iterable[Match], query: PreparedVideo) -> list[Match]:
        """Return the results that were asked for, best first."""
        kept = [result for result in results if self._admits(result, query)]
        # In the paper's profiles a match may score below a mere look-alike, which must not push it out.
        kept.sort(key=lambda result: (not result.match, _rank(result)))
        return sorted(kept[: self.nearest_count or self.top], key=_rank)

    def _admits(self, result: Match, query: PreparedVideo) -> bool:
        if self.min_score and result.score < self.min_score:
            return False
        if not result.match:
            return self.nearest
        return query.is_still or _shared_seconds(result) >= self.min_seconds


def _shared_seconds(match: Match) -> float:
    """Return how much of the query is shared, counting once what the reference shows twice."""
    seconds, reached = 0.0, 0.0
    for start, end in sorted((segment.query_start, segment.query_end) for segment in match.segments):
        seconds += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return round(seconds, 3)


def _rank(result: Match) -> tuple[float, str]:
    return -result.score, result.reference
