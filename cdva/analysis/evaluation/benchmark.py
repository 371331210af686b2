"""What every benchmark offers, and what the retrieval benchmarks have in common."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Set
from pathlib import Path

from cdva.analysis.evaluation.forms import read_scores
from cdva.analysis.evaluation.json_files import write_json
from cdva.analysis.evaluation.ranking import mean
from cdva.analysis.evaluation.records import Report, Results
from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR_SUFFIX, JSON, FileKind, check_output

Plan = Mapping[str, Set[str]]


class Benchmark(ABC):
    """A data set's labels, with its rules for scoring and its form of results."""

    videos: set[str]
    """The names of the videos that the truth speaks of."""

    files: list[Path]
    """The files that the truth is read from."""

    needs_copies = False
    """Whether nothing can be measured without times."""

    ranks_copies = False
    """Whether copies are taken by falling score, so that those of a pair that is no match count too."""

    results_per_query: int | None = None
    """How many results of a search the benchmark allows."""

    @abstractmethod
    def score(self, results: Results, absent: Set[str] = frozenset()) -> Report:
        """Measure `results` as if the videos in `absent` were no part of the benchmark."""

    @abstractmethod
    def read_own_form(self, path: Path) -> Results: ...

    @abstractmethod
    def _write(self, results: Results, path: Path) -> None: ...

    def export_kind(self, path: Path) -> FileKind:
        return JSON

    def export(self, results: Results, path: Path) -> None:
        """Write `results` in the benchmark's own form, though never over the truth."""
        check_output(path, self.export_kind(path), self.files)
        self._write(results, path)

    @abstractmethod
    def plan(self, available: Set[str]) -> Plan:
        """Return the references to compare with each query, out of the `available` videos."""

    def identify(self, file: str) -> str:
        """Return the benchmark's name for a video's file or its descriptor's."""
        path = file.replace("\\", "/").removesuffix(DESCRIPTOR_SUFFIX)
        parts = path.split("/")
        for start in range(len(parts)):
            tail = "/".join(parts[start:])
            for name in (tail, posixpath.splitext(tail)[0]):
                if name in self.videos:
                    return name
        return self._name_by_convention(path)

    def _name_by_convention(self, path: str) -> str:
        """Name a file whose path does not end in a name that the truth has."""
        folder, name = posixpath.split(posixpath.splitext(path)[0])
        # Download scripts commonly save ID/video.mp4.
        return posixpath.basename(folder) if name == "video" and folder else name


class RetrievalBenchmark(Benchmark):
    """A benchmark that reports the mean, over its queries, of several kinds of average precision."""

    queries: list[str]

    open_collection = False
    """Whether videos that the truth does not name are distractors, not strays."""

    @abstractmethod
    def _average_precisions(
        self, query: str, scores: Mapping[str, float], absent: Set[str]
    ) -> dict[str, float]:
        """Return a value for each task in which the query has a relevant video."""

    def score(self, results: Results, absent: Set[str] = frozenset()) -> Report:
        scores = results.scores or {}
        queries = [query for query in self.queries if query not in absent]
        precisions = {
            query: self._average_precisions(query, scores[query], absent)
            for query in queries
            if query in scores
        }
        if not precisions:
            raise CdvaError(f"the results have none of the benchmark's queries, such as {self.queries[0]}")
        evaluated = {query: values for query, values in precisions.items() if values}
        tasks = dict.fromkeys(task for values in sorted(evaluated.values(), key=len)[::-1] for task in values)
        means = {task: mean(each[task] for each in evaluated.values() if task in each) for task in tasks}

        report = Report({"queries_evaluated": len(evaluated), "mAP": means, "average_precision": evaluated})
        report.add_missing("queries", [q for q in queries if q not in scores], "left out of the means")
        report.warn_of(
            "queries with no relevant video in some task, left out of its mean",
            [query for query, values in precisions.items() if len(values) < max(len(tasks), 1)],
        )
        report.warn_of("queries outside the benchmark, ignored", sorted(scores.keys() - set(self.queries)))
        if not self.open_collection:
            returned = {video for query in precisions for video in scores[query]}
            report.warn_of("videos outside the collection, ignored", sorted(returned - self.videos))
        return report

    def read_own_form(self, path: Path) -> Results:
        return Results(scores=read_scores(path))

    def _write(self, results: Results, path: Path) -> None:
        write_json(path, results.scores or {})

    def plan(self, available: Set[str]) -> Plan:
        return search_all(self.queries, available if self.open_collection else available & self.videos)


def search_all(queries: Collection[str], collection: Set[str]) -> Plan:
    """Return the plan that compares those queries that are in the collection with all of it."""
    return {query: collection for query in queries if query in collection}
