"""The 2022 Video Similarity Challenge: its descriptor track and its matching track."""

import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path

from cdva.analysis.delimited import Row, read_rows, write_rows
from cdva.analysis.evaluation.benchmark import Benchmark, Plan
from cdva.analysis.evaluation.forms import PAIR_ALIASES, truth_file
from cdva.analysis.evaluation.localization import segment_average_precision
from cdva.analysis.evaluation.ranking import micro_average_precision
from cdva.analysis.evaluation.records import CopiedSpan, Copies, Pair, Report, Results, Scores
from cdva.errors import CdvaError
from cdva.files import CSV, FileKind

_IDS = ("query_id", "ref_id")
_TIMES = ("query_start", "query_end", "ref_start", "ref_end")
_ALIASES = PAIR_ALIASES | {"reference_start": "ref_start", "reference_end": "ref_end"}
_TRUTH_FILES = [f"{split}matching_ground_truth.csv" for split in ("train_", "val_", "test_", "")]
_QUERY_ID = re.compile(r"Q\d{6}")


def _pair(row: Row) -> Pair:
    # The official script takes 100009 for Q100009.
    query, reference = (
        prefix + name.zfill(6) if name.isdecimal() else name
        for prefix, name in zip("QR", map(row.text, _IDS), strict=True)
    )
    return query, reference


def _read_copies(rows: Iterable[Row]) -> Copies:
    copies: Copies = {}
    for row in rows:
        copy = CopiedSpan(*map(row.number, _TIMES))._replace(
            score=row.number("score") if row.in_header("score") else 1
        )
        for video, (start, end) in zip(("query", "ref"), copy.spans, strict=True):
            if end < start:
                raise row.error(f"{video}_end ({end:g}) is before {video}_start ({start:g})")
        copies.setdefault(_pair(row), []).append(copy)
    return copies


def _read_candidates(rows: Iterable[Row]) -> Scores:
    scores: Scores = {}
    for row in rows:
        query, reference = _pair(row)
        if reference in scores.setdefault(query, {}):
            raise row.error(f"the pair {query}, {reference} is given twice")
        scores[query][reference] = row.number("score")
    return scores


def _scored_pairs(scores: Scores) -> Iterator[tuple[Pair, float]]:
    return (((query, video), score) for query in scores for video, score in scores[query].items())


class Vsc2022(Benchmark):
    ranks_copies = True
    results_per_query = 25

    def __init__(self, truth: Path) -> None:
        path = truth_file(truth, _TRUTH_FILES)
        self.files = [path]
        self.copies = _read_copies(read_rows(path, _IDS + _TIMES, aliases=_ALIASES))
        if not self.copies:
            raise CdvaError(f"{path}: the truth has no rows")
        self.queries = {query for query, _ in self.copies}
        self.videos = {video for pair in self.copies for video in pair}

    def score(self, results: Results, absent: Set[str] = frozenset()) -> Report:
        truth = {pair: copies for pair, copies in self.copies.items() if absent.isdisjoint(pair)}
        report = Report()
        if results.scores is not None:
            candidates = (entry for entry in _scored_pairs(results.scores) if absent.isdisjoint(entry[0]))
            report.measures["descriptor_track_micro_ap"] = micro_average_precision(candidates, truth)
        if results.copies is not None:
            found = {pair: copies for pair, copies in results.copies.items() if absent.isdisjoint(pair)}
            # The official script lets no pair's score fall below 0.
            best = ((pair, max(0.0, *(copy.score for copy in found[pair]))) for pair in found if found[pair])
            report.measures["matching_track_segment_ap"] = segment_average_precision(truth, found)
            report.measures["matching_track_pairwise_micro_ap"] = micro_average_precision(best, truth)
        unanswered = {query for query, _ in truth} - {query for query, _ in results.pairs()}
        report.warn_of("queries with a copy and no result, scored as misses", sorted(unanswered))
        return report

    def read_own_form(self, path: Path) -> Results:
        first = next(read_rows(path, (*_IDS, "score"), _TIMES, _ALIASES), None)
        if first is None:
            return Results({}, {})
        if any(map(first.in_header, _TIMES)):
            return Results(copies=_read_copies(read_rows(path, (*_IDS, *_TIMES, "score"), aliases=_ALIASES)))
        return Results(scores=_read_candidates(read_rows(path, (*_IDS, "score"), aliases=_ALIASES)))

    def export_kind(self, path: Path) -> FileKind:
        return CSV

    def _write(self, results: Results, path: Path) -> None:
        """Write the track that `results` hold. With both, the candidates go to NAME.candidates.csv."""
        if results.copies is not None:
            matches = ((*pair, *copy) for pair, copies in results.copies.items() for copy in copies)
            write_rows(path, (*_IDS, *_TIMES, "score"), matches)
            path = path.with_suffix(".candidates.csv")
        if results.scores is not None:
            candidates = ((*pair, score) for pair, score in _scored_pairs(results.scores))
            write_rows(path, (*_IDS, "score"), candidates)

    def plan(self, available: Set[str]) -> Plan:
        # Most queries copy nothing, so the truth does not name them.
        queries = {video for video in available if video in self.queries or _QUERY_ID.fullmatch(video)}
        return dict.fromkeys(sorted(queries), available - queries)
