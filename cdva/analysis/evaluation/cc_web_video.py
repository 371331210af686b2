"""CC_WEB_VIDEO: near-duplicate web video retrieval, in the four variants that ViSiL reports."""

from collections.abc import Mapping, Set
from pathlib import Path

from cdva.analysis.evaluation.benchmark import RetrievalBenchmark
from cdva.analysis.evaluation.forms import truth_file
from cdva.analysis.evaluation.json_nodes import Node, read_json
from cdva.analysis.evaluation.ranking import average_precision, ranked

_POSITIVE_LABELS = frozenset("ESLMV")


def _read_labels(labels: Node, names: Mapping[float, str]) -> dict[str, bool]:
    positive = {}
    for number, label in labels.members():
        if not number.isdecimal():
            raise label.error("should be listed under a video's number")
        if label.text().upper() not in {*_POSITIVE_LABELS, "X"}:
            raise label.expected("one of the labels E, S, L, M, V and X")
        # A labelled video that the index lacks cannot be returned, but still counts as relevant.
        positive[names.get(float(number), f"#{number}")] = label.text().upper() in _POSITIVE_LABELS
    return positive


class CcWebVideo(RetrievalBenchmark):
    def __init__(self, truth: Path) -> None:
        document = read_json(truth_file(truth, ["ground_truth.json"]))
        names = {number: name for name, number in document["index"].numbers().items()}
        self.queries = [query.text() for query in document["queries"].elements()]
        if not self.queries:
            raise document["queries"].error("is empty")
        self.videos = {*names.values(), *self.queries}

        def for_each_query(key: str) -> list[tuple[str, Node]]:
            entries = document[key].elements()
            if len(entries) != len(self.queries):
                raise document[key].error(f"has {len(entries)} entries for {len(self.queries)} queries")
            return list(zip(self.queries, entries, strict=True))

        self.positive = {query: _read_labels(node, names) for query, node in for_each_query("ground_truth")}
        self.excluded = {
            query: {names.get(number.number(), f"#{number.value:.0f}") for number in numbers.elements()}
            for query, numbers in for_each_query("excluded")
        }

    def _name_by_convention(self, path: str) -> str:
        # A file's name starts with the number of the folder that it was published in.
        name = super()._name_by_convention(path)
        return f"{name.partition('_')[0]}/{name}"

    def _average_precisions(
        self, query: str, scores: Mapping[str, float], absent: Set[str]
    ) -> dict[str, float]:
        positive = self.positive[query]
        everything = [video for video in ranked(scores) if video in self.videos]
        precisions = {}
        for task, dropped in (("cc_web", absent), ("cc_web_clean", absent | self.excluded[query])):
            ranking = [video for video in everything if video not in dropped]
            if relevant := {video for video in positive if positive[video] and video not in dropped}:
                precisions[task] = average_precision(filter(positive.__contains__, ranking), relevant)
                precisions[f"{task}_star"] = average_precision(ranking, relevant)
        return precisions
