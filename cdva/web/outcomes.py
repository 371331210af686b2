"""What became of each query, so that a report or a table can account for all of them."""

from collections import defaultdict
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Literal, Self

from cdva.library.dedup.results import Duplicates, Group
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


@dataclass(frozen=True)
class Results:
    """All that a report or a table holds: each query with its matches, and what dedup found."""

    queries: list[tuple[QueryOutcome, list[Match]]]
    faults: list[str]
    duplicates: Duplicates | None

    @classmethod
    def of(
        cls,
        matches: Iterable[Match],
        groups: Iterable[Group],
        queries: Iterable[QueryOutcome],
        faults: Iterable[str],
        duplicates: Duplicates | None,
    ) -> Self:
        """Matches that come with groups are their library's overlaps. Others go under their queries."""
        if groups := list(groups):
            duplicates, matches = Duplicates(groups, list(matches), [], 0, []), ()
        outcomes, found = {query.name: query for query in queries}, defaultdict(list)
        for match in matches:
            outcomes.setdefault(match.query, QueryOutcome(match.query))
            found[match.query].append(match)
        return cls([(outcome, found[name]) for name, outcome in outcomes.items()], list(faults), duplicates)

    @property
    def pairs(self) -> int:
        lists: list[Sized] = [matches for _, matches in self.queries]
        if found := self.duplicates:
            lists += [found.versions, found.overlaps, *(group.files[1:] for group in found.groups)]
            lists += [common.matches for common in found.common]
        return sum(map(len, lists))
