"""What a system found and how well it did, in one form for all benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

Pair = tuple[str, str]
Scores = dict[str, dict[str, float]]
Measures = dict[str, Any]


class CopiedSpan(NamedTuple):
    """A stretch of the query that shows a stretch of the reference, in seconds."""

    query_start: float
    query_end: float
    reference_start: float
    reference_end: float
    score: float = 1.0

    @property
    def spans(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The (start, end) in the query, then in the reference."""
        return (self.query_start, self.query_end), (self.reference_start, self.reference_end)

    def swapped(self) -> Self:
        return type(self)(*self.spans[1], *self.spans[0], self.score)


Copies = dict[Pair, list[CopiedSpan]]


@dataclass(frozen=True)
class Results:
    """`scores` is query -> reference -> score, and `copies` is (query, reference) -> stretches.

    Videos go by the benchmark's names. A field is None where the form of the results cannot hold it.
    """

    scores: Scores | None = None
    copies: Copies | None = None

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs that have a result; a pair with a score and copies comes twice."""
        for query, scores in (self.scores or {}).items():
            for reference in scores:
                yield query, reference
        yield from self.copies or {}


@dataclass
class Report:
    """The measures, from 0 to 1, and what a reader must know to trust them.

    `missing` lists, by kind ("queries", "pairs", "videos"), what the truth names and the input lacks.
    """

    measures: Measures = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn_of(self, what: str, names: list[str]) -> None:
        """Add a warning that counts `names` and shows the first few, if there are any."""
        if names:
            examples = ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
            self.warnings.append(f"{what}: {len(names)} ({examples})")

    def add_missing(self, kind: str, names: list[str], consequence: str) -> None:
        if names:
            self.missing[kind] = names
            self.warn_of(f"missing {kind}, {consequence}", names)

    def as_json(self) -> Measures:
        return self.measures | {f"missing_{kind}": len(names) for kind, names in self.missing.items()}
