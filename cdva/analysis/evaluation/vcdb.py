"""VCDB: partial copies among all pairs of its core videos, with or without distractors."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from itertools import chain
from pathlib import Path

from cdva.analysis.delimited import Row, read_headless_rows, write_rows
from cdva.analysis.evaluation import localization
from cdva.analysis.evaluation.benchmark import Benchmark, Plan, search_all
from cdva.analysis.evaluation.forms import file_among, read_boxes, read_scores, write_boxes
from cdva.analysis.evaluation.json_files import read_json, write_json
from cdva.analysis.evaluation.ranking import average_precision, mean, micro_average_precision, ranked
from cdva.analysis.evaluation.records import CopiedSpan, Copies, Measures, Pair, Report, Results, Scores
from cdva.analysis.evaluation.vcsl import LABEL_FILES
from cdva.errors import CdvaError
from cdva.files import JSON, FileKind

_ROWS = FileKind("a table of copies", (".txt", ".csv"))
_COLUMNS = ("first video", "second video", "first start", "first end", "second start", "second end")
_CLOCK = re.compile(r"(\d{1,4}):([0-5]?\d):([0-5]?\d(?:\.\d+)?)")


def _seconds(row: Row, column: str) -> float:
    clock = _CLOCK.fullmatch(row.text(column))
    if not clock:
        raise row.error(f"{column} is {row.text(column)!r}, which is not a time as HH:MM:SS")
    hours, minutes, seconds = map(float, clock.groups())
    return 3600 * hours + 60 * minutes + seconds


def _clock(seconds: float) -> str:
    minutes, second = divmod(max(0, round(seconds)), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def _without_suffix(file: str) -> str:
    return posixpath.splitext(file)[0]


def _read_annotation(
    path: Path, identify: Callable[[str], str] = _without_suffix
) -> Iterator[tuple[Pair, CopiedSpan]]:
    for row in read_headless_rows(path, _COLUMNS):
        first, second = (identify(row.text(column)) for column in _COLUMNS[:2])
        yield (first, second), CopiedSpan(*(_seconds(row, column) for column in _COLUMNS[2:]))


def _truth_files(truth: Path) -> list[Path]:
    labels = file_among(truth, LABEL_FILES) or truth
    if not labels.is_dir():
        return [labels]
    return sorted((truth / "annotation" if (truth / "annotation").is_dir() else truth).glob("[!.]*.txt"))


def _read_truth(path: Path) -> Iterator[tuple[Pair, CopiedSpan]]:
    if path.suffix.lower() != ".json":
        return _read_annotation(path)
    return ((pair, copy) for pair, copies in read_boxes(path, ()).items() for copy in copies)


class Vcdb(Benchmark):
    """`truth` is the folder of annotations, one topic's file, or labels in VCSL's form."""

    def __init__(self, truth: Path) -> None:
        self.copies: Copies = {}
        self.files = _truth_files(truth)
        for pair, copy in chain.from_iterable(map(_read_truth, self.files)):
            if pair not in self.copies and pair[::-1] in self.copies:
                pair, copy = pair[::-1], copy.swapped()
            self.copies.setdefault(pair, []).append(copy)
        if not self.copies:
            raise CdvaError(f"{truth}: there are no annotations here")
        self.videos = {video for pair in self.copies for video in pair}

    def _one_way(self, found: Copies) -> Copies:
        """Keep one direction of each pair, turned as the truth has it, so that no copy counts twice."""
        kept: Copies = {}
        for pair, copies in found.items():
            reverse = pair[::-1]
            if pair in self.copies or (pair < reverse and reverse not in self.copies):
                kept[pair] = copies or kept.get(pair, [])
            elif copies and not found.get(reverse):
                kept[reverse] = [copy.swapped() for copy in copies]
        return kept

    def _localization(self, found: Copies, absent: Set[str]) -> Measures:
        truth, found = (
            {pair: copies[pair] for pair in copies if absent.isdisjoint(pair)}
            for copies in (self.copies, self._one_way(found))
        )
        shares = {"segment": localization.share_of_segments_hit, "frame": localization.share_of_time_hit}
        return {"pairs": len(truth), **localization.copy_overlap(list(truth), truth, found)} | {
            level: localization.precision_recall_f1(share(found, truth), share(truth, found))
            for level, share in shares.items()
        }

    def _add_retrieval(self, report: Report, scores: Scores, absent: Set[str]) -> None:
        relevant = defaultdict(set)
        for first, second in self.copies:
            if first != second and absent.isdisjoint((first, second)):
                relevant[first].add(second)
                relevant[second].add(first)
        others = {
            query: {video: score for video, score in videos.items() if video != query and video not in absent}
            for query, videos in scores.items()
            if query in self.videos and query not in absent
        }
        queries = [query for query in others if query in relevant]
        report.measures |= {
            "queries_evaluated": len(queries),
            "mAP": mean(average_precision(ranked(others[query]), relevant[query]) for query in queries),
            "micro_ap": micro_average_precision(
                (((query, video), score) for query in others for video, score in others[query].items()),
                {(query, video) for query in queries for video in relevant[query]},
            ),
        }
        report.add_missing("queries", sorted(relevant.keys() - others), "left out of mAP and micro-AP")

    def score(self, results: Results, absent: Set[str] = frozenset()) -> Report:
        report = Report()
        if results.copies is not None:
            report.measures |= self._localization(results.copies, absent)
        if results.scores is not None:
            self._add_retrieval(report, results.scores, absent)
        return report

    def read_own_form(self, path: Path) -> Results:
        if path.suffix.lower() == ".json":
            if any(isinstance(member, dict) for member in read_json(path, dict).values()):
                return Results(scores=read_scores(path))
            return Results(copies=read_boxes(path, self.videos))
        copies: Copies = {}
        for pair, copy in _read_annotation(path, self.identify):
            copies.setdefault(pair, []).append(copy)
        return Results(copies=copies)

    def export_kind(self, path: Path) -> FileKind:
        return JSON if path.suffix.lower() == ".json" else _ROWS

    def _write(self, results: Results, path: Path) -> None:
        """Write VCSL's boxes to a .json file, and rows like the annotation's to any other."""
        if results.copies is None:
            if path.suffix.lower() != ".json":
                raise CdvaError(f"{path}: scores without times can be exported to a .json file only")
            write_json(path, results.scores)
            return
        found = self._one_way(results.copies)
        if path.suffix.lower() == ".json":
            write_boxes(path, self.copies | found, found)
        else:
            rows = ((*pair, *map(_clock, copy[:4])) for pair in found for copy in found[pair])
            write_rows(path, (), rows, _ROWS)

    def plan(self, available: Set[str]) -> Plan:
        return search_all(sorted(self.videos), available)
