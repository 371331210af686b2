"""What became of each query, so that a report or a table can account for all of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from cdva.matching import Match

Status = Literal["matched", "clean", "partly read", "failed"]


@dataclass(frozen=True)
class QueryOutcome:
    """`name` is what the matches call the query, and `video` the video behind it, if it is a descriptor.

    `error` says why it was not searched, and `warnings` what of it was not.
    """

    name: str
    error: str | None = None
    warnings: tuple[str, ...] = ()
    video: str | None = None

    def status(self, matches: Iterable[Match]) -> Status:
        if self.error:
            return "failed"
        if self.warnings:
            return "partly read"
        return "matched" if any(match.match for match in matches) else "clean"


def by_query(
    matches: Iterable[Match], queries: Iterable[QueryOutcome]
) -> list[tuple[QueryOutcome, list[Match]]]:
    """Return each query with its matches: those listed, and then any that only the matches name."""
    outcomes, results = {query.name: query for query in queries}, defaultdict(list)
    for match in matches:
        outcomes.setdefault(match.query, QueryOutcome(match.query, video=match.query_video))
        results[match.query].append(match)
    return [(outcome, results[name]) for name, outcome in outcomes.items()]
