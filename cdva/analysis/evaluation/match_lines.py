"""Results as `cdva-match --json` prints them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from cdva.analysis.evaluation.json_files import Name, Number, read_json_values, typed
from cdva.analysis.evaluation.records import CopiedSpan, Copies, Results, Scores
from cdva.files import atomic_write

# In the benchmarks' own JSON forms no value is a string.
_OPENING = re.compile(r'\s*\[?\s*\{.*?"(?:query|reference)"\s*:\s*"', re.DOTALL)


class Finding(NamedTuple):
    """What a matcher says of one pair of videos."""

    query: str
    reference: str
    score: float
    match: bool
    copies: list[CopiedSpan] | None


def is_match_lines(opening: str) -> bool:
    return bool(_OPENING.match(opening))


class _Segment(msgspec.Struct):
    query_start: Number
    query_end: Number
    reference_start: Number
    reference_end: Number
    score: Number | None = None

    def __post_init__(self) -> None:
        if self.query_end < self.query_start or self.reference_end < self.reference_start:
            raise ValueError("a segment ends before it starts")

    def span(self, pair_score: float) -> CopiedSpan:
        times = self.query_start, self.query_end, self.reference_start, self.reference_end
        return CopiedSpan(*times, pair_score if self.score is None else self.score)


class _Line(msgspec.Struct):
    query: Name
    reference: Name
    score: Number
    match: bool | None = None
    segments: list[_Segment] | None = None


def _read_lines(path: Path) -> Iterator[_Line]:
    for place, value in read_json_values(path):
        yield from (
            typed(value, list[_Line], place) if isinstance(value, list) else [typed(value, _Line, place)]
        )


def read_findings(path: Path, identify: Callable[[str], str] = str) -> Iterator[Finding]:
    """Yield each line's finding, with its files named by `identify`. A list of such objects is read too."""
    for line in _read_lines(path):
        copies = None if line.segments is None else [segment.span(line.score) for segment in line.segments]
        yield Finding(
            identify(line.query), identify(line.reference), line.score, line.match is not False, copies
        )


def write_findings(path: Path, findings: Iterable[Finding]) -> None:
    with atomic_write(path) as file:
        for finding in findings:
            line = finding._asdict()
            line["segments"] = [copy._asdict() for copy in line.pop("copies") or []]
            file.write(json.dumps(line).encode() + b"\n")


def collect(findings: Iterable[Finding], matches_only: bool, limit: int | None = None) -> Results:
    """Gather the best finding for each pair, and at most `limit` pairs for each query.

    With `matches_only`, a pair that is no match gives its score but no copies.
    """
    scores: Scores = {}
    copies: Copies = {}
    located = False
    for query, reference, score, match, found in findings:
        located |= found is not None
        known = scores.setdefault(query, {})
        if reference not in known or score > known[reference]:
            known[reference] = score
            copies.pop((query, reference), None)
            if found and (match or not matches_only):
                copies[query, reference] = found
        if limit and len(known) > limit:
            worst = min(known, key=known.__getitem__)
            del known[worst]
            copies.pop((query, worst), None)
    return Results(scores, copies if located else None)
