"""The measures of MPEG's CDVA framework: pairwise matching, localization and retrieval."""

import math
from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path

from cdva.analysis.delimited import Row, read_rows, write_rows
from cdva.analysis.evaluation import ranking
from cdva.analysis.evaluation.benchmark import Benchmark, Plan
from cdva.analysis.evaluation.forms import truth_file
from cdva.analysis.evaluation.localization import Span, jaccard
from cdva.analysis.evaluation.records import CopiedSpan, Copies, Pair, Report, Results, Scores
from cdva.errors import CdvaError
from cdva.files import CSV, FileKind

_NAMES = ("queryName", "referenceName")
_TIMES = ("firstMatchTime", "lastMatchTime")
_ALIASES = {
    **dict.fromkeys(("query", "queryID"), "queryName"),
    **dict.fromkeys(("reference", "referenceID", "refID", "matchingReferenceID"), "referenceName"),
}
_TIMING_FILE = "Timing.GT.csv"
_ANSWERS = {1: True, "true": True, "yes": True, 0: False, "false": False, "no": False}


def _pair(row: Row) -> Pair:
    return row.text("queryName"), row.text("referenceName")


def _span(row: Row, start: str, end: str) -> Span | None:
    if not row.has(start) and not row.has(end):
        return None
    if row.number(end) < row.number(start):
        raise row.error(f"{end} ({row.text(end)}) is before {start} ({row.text(start)})")
    return row.number(start), row.number(end)


def _is_match(row: Row) -> bool:
    text = row.text("match") if row.in_header("match") else "yes"
    answer = row.number("match") if text[0].isdecimal() else text.lower()
    if answer not in _ANSWERS:
        raise row.error(f"match is {text!r}; write 1 or 0")
    return _ANSWERS[answer]


def _read_timing(path: Path) -> dict[str, Span | None]:
    rows = read_rows(path, ("videoID", "start", "end")) if path.exists() else ()
    return {row.text("videoID"): _span(row, "start", "end") for row in rows}


def _extent(copies: list[CopiedSpan]) -> Span:
    return min(copy.query_start for copy in copies), max(copy.query_end for copy in copies)


class Mpeg(Benchmark):
    """`truth` is a table of pairs; see docs/evaluation.md."""

    def __init__(self, truth: Path) -> None:
        path = truth_file(truth, ["pairs.csv"])
        self.files = [path, path.with_name(_TIMING_FILE)]
        timing = _read_timing(self.files[1])
        self.is_match: dict[Pair, bool] = {}
        self.spans: dict[Pair, Span] = {}
        for row in read_rows(path, _NAMES, ("match", "start", "end"), _ALIASES):
            pair = _pair(row)
            if pair in self.is_match:
                raise row.error(f"the pair {', '.join(pair)} is given twice")
            self.is_match[pair] = _is_match(row)
            if self.is_match[pair] and (span := _span(row, "start", "end") or timing.get(pair[0])):
                self.spans[pair] = span
        if not any(self.is_match.values()):
            raise CdvaError(f"{path}: the truth has no matching pair")
        self.queries = {query for query, _ in self.is_match}
        self.references = {reference for _, reference in self.is_match}
        self.videos = self.queries | self.references

    def _name_by_convention(self, path: str) -> str:
        # MPEG's names are paths, and one file name occurs in several folders.
        return path

    def _false_pairs(self, scores: Scores, absent: Set[str]) -> tuple[list[float], int]:
        """Return the scores that non-matching pairs got, and how many such pairs there are."""
        if not all(self.is_match.values()):
            pairs = [pair for pair, match in self.is_match.items() if not match and absent.isdisjoint(pair)]
            return [scores.get(query, {}).get(video, -math.inf) for query, video in pairs], len(pairs)
        queries, references = self.queries - absent, self.references - absent
        scored = [
            score
            for query in queries
            for video, score in scores.get(query, {}).items()
            if video in references and video != query and (query, video) not in self.is_match
        ]
        matching = sum(query != video and absent.isdisjoint((query, video)) for query, video in self.is_match)
        return scored, len(queries) * len(references) - len(queries & references) - matching

    def score(self, results: Results, absent: Set[str] = frozenset()) -> Report:
        scores = results.scores or {}
        matching = [pair for pair, match in self.is_match.items() if match and absent.isdisjoint(pair)]
        false_scores, false_pairs = self._false_pairs(scores, absent)
        report = Report({"matching_pairs": len(matching), "non_matching_pairs": false_pairs})
        if false_pairs:
            threshold = ranking.threshold_at_one_percent(false_scores, false_pairs)
            report.measures["true_positive_rate_at_1_percent"] = ranking.mean(
                scores.get(query, {}).get(video, -math.inf) > threshold for query, video in matching
            )
        if results.copies is not None and (timed := [pair for pair in matching if pair in self.spans]):
            report.measures["jaccard"] = ranking.mean(
                jaccard(self.spans[pair], _extent(results.copies[pair])) if results.copies.get(pair) else 0.0
                for pair in timed
            )

        relevant = defaultdict(set)
        for query, video in matching:
            relevant[query].add(video)
        rankings = {
            query: [
                video
                for video in ranking.ranked(scores.get(query, {}))
                if video not in absent and (video != query or video in videos)
            ]
            for query, videos in relevant.items()
        }
        report.measures["queries_evaluated"] = len(relevant)
        for name, measure in (("mAP", ranking.average_precision), ("r_precision", ranking.r_precision)):
            report.measures[name] = ranking.mean(measure(rankings[q], relevant[q]) for q in relevant)
        report.add_missing("queries", sorted(relevant.keys() - scores), "scored as misses")
        return report

    def read_own_form(self, path: Path) -> Results:
        scores: Scores = {}
        copies: Copies | None = None
        for row in read_rows(path, (*_NAMES, "score"), _TIMES, _ALIASES):
            query, reference = map(self.identify, _pair(row))
            if reference in scores.setdefault(query, {}):
                raise row.error(f"the pair {query}, {reference} is given twice")
            scores[query][reference] = row.number("score")
            if any(map(row.in_header, _TIMES)):
                copies = copies or {}
                if span := _span(row, *_TIMES):
                    # This form does not say where the copy lies in the reference.
                    copies[query, reference] = [CopiedSpan(*span, 0.0, 0.0, row.number("score"))]
        return Results(scores, copies)

    def export_kind(self, path: Path) -> FileKind:
        return CSV

    def _write(self, results: Results, path: Path) -> None:
        def rows() -> Iterator[tuple[str | float, ...]]:
            for query, scores in (results.scores or {}).items():
                for video in ranking.ranked(scores):
                    copies = (results.copies or {}).get((query, video))
                    yield query, video, scores[video], *(_extent(copies) if copies else ("", ""))

        header = ("id", *_NAMES, "score", *_TIMES)
        write_rows(path, header, ((number, *row) for number, row in enumerate(rows(), 1)))

    def plan(self, available: Set[str]) -> Plan:
        references = available - (self.queries - self.references)
        return dict.fromkeys(sorted(self.queries & available), references)
