"""Results as `cdva-match --json` prints them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cdva.analysis.evaluation.json_nodes import Node, read_json_lines
from cdva.analysis.evaluation.records import CopiedSpan, Copies, Results, Scores
from cdva.files import atomic_write

_TIMES = CopiedSpan._fields[:4]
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


def _read_copy(segment: Node, pair_score: float) -> CopiedSpan:
    score = segment["score"].number() if "score" in segment else pair_score
    copy = CopiedSpan(*(segment[time].number() for time in _TIMES))._replace(score=score)
    if any(end < start for start, end in copy.spans):
        raise segment.error("ends before it starts")
    return copy


def read_findings(path: Path, identify: Callable[[str], str] = str) -> Iterator[Finding]:
    """Yield each line's finding, with its files named by `identify`. A list of such objects is read too."""
    for value in read_json_lines(path):
        for line in value.elements() if isinstance(value.value, list) else [value]:
            query, reference = (identify(line[key].text()) for key in ("query", "reference"))
            score = line["score"].number()
            copies = None
            if "segments" in line:
                copies = [_read_copy(segment, score) for segment in line["segments"].elements()]
            yield Finding(query, reference, score, "match" not in line or line["match"].flag(), copies)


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
