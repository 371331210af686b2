"""FIVR-5K and FIVR-200K: fine-grained incident video retrieval."""

from collections.abc import Mapping, Set
from pathlib import Path

from cdva.analysis.delimited import read_headless_rows
from cdva.analysis.evaluation.benchmark import RetrievalBenchmark
from cdva.analysis.evaluation.forms import truth_file
from cdva.analysis.evaluation.json_files import Name, member_place, read_json
from cdva.analysis.evaluation.ranking import average_precision, ranked
from cdva.analysis.evaluation.records import Report, Results
from cdva.errors import ArgumentError, CdvaError

TASK_LABELS = {"DSVR": ("ND", "DS"), "CSVR": ("ND", "DS", "CS"), "ISVR": ("ND", "DS", "CS", "IS")}
_LABELS = (*TASK_LABELS["ISVR"], "DA")
_QUERIES_5K, _DATABASE_5K, _DATABASE_200K = "queries_5k.txt", "database_5k.txt", "youtube_ids.txt"


def _read_ids(path: Path) -> list[str]:
    return list(dict.fromkeys(row.text("id") for row in read_headless_rows(path, ["id"])))


def _read_labels(path: Path) -> dict[str, dict[str, set[str]]]:
    annotation = read_json(path, dict[str, dict[str, set[Name]]])
    for query, labels in annotation.items():
        if unknown := labels.keys() - _LABELS:
            place = member_place(str(path), query)
            raise CdvaError(
                f"{place}: {min(unknown)} is none of FIVR's labels, which are {', '.join(_LABELS)}"
            )
    return annotation


def _choose_subset(folder: Path, subset: str | None) -> str:
    if subset is not None:
        if subset.lower() not in ("5k", "200k"):
            raise ArgumentError("subset", f"must be 5k or 200k, not {subset}")
        return subset.lower()
    has_5k = (folder / _QUERIES_5K).exists() or (folder / _DATABASE_5K).exists()
    if has_5k and (folder / _DATABASE_200K).exists():
        raise ArgumentError("subset", f"must be given, as {folder} has the lists of FIVR-5K and of FIVR-200K")
    return "5k" if has_5k else "200k"


class Fivr(RetrievalBenchmark):
    """The id lists beside the annotation say which subset it is, unless `subset` ("5k", "200k") does."""

    def __init__(self, truth: Path, subset: str | None = None) -> None:
        annotation = truth_file(truth, ["annotation.json"])
        folder = annotation.parent
        self.files = [annotation, folder / _QUERIES_5K, folder / _DATABASE_5K, folder / _DATABASE_200K]
        self.labels = _read_labels(annotation)
        self.queries = list(self.labels)
        if _choose_subset(folder, subset) == "5k":
            self.queries = _read_ids(folder / _QUERIES_5K)
            database = _read_ids(folder / _DATABASE_5K)
        elif (folder / _DATABASE_200K).exists():
            database = _read_ids(folder / _DATABASE_200K)
        else:
            self.open_collection = True
            database = [video for labels in self.labels.values() for ids in labels.values() for video in ids]
        if not self.queries:
            raise CdvaError(f"{truth}: the truth has no queries")
        self.videos = {*self.queries, *database}

    def score(self, results: Results, absent: Set[str] = frozenset()) -> Report:
        report = super().score(results, absent)
        if self.open_collection:
            report.warnings.append(f"no {_DATABASE_200K} is beside the annotation, so every video is ranked")
        return report

    def _average_precisions(
        self, query: str, scores: Mapping[str, float], absent: Set[str]
    ) -> dict[str, float]:
        ranking = [
            video
            for video in ranked(scores)
            if video != query and video not in absent and (self.open_collection or video in self.videos)
        ]
        labelled = self.labels.get(query, {})
        precisions = {}
        for task, labels in TASK_LABELS.items():
            # A query that lists itself stays in the denominator, as in the official script.
            listed = {video for label in labels for video in labelled.get(label, ())}
            if relevant := {video for video in listed if video in self.videos and video not in absent}:
                precisions[task] = average_precision(ranking, relevant)
        return precisions
