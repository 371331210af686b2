"""CC_WEB_VIDEO: near-duplicate web video retrieval, in the four variants that ViSiL reports."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cdva.analysis.evaluation.benchmark import RetrievalBenchmark
from cdva.analysis.evaluation.forms import truth_file
from cdva.analysis.evaluation.json_files import Name, member_place, read_json, typed
from cdva.analysis.evaluation.ranking import average_precision, ranked
from cdva.errors import CdvaError

_POSITIVE_LABELS = frozenset("ESLMV")
_Label = Annotated[str, msgspec.Meta(pattern="(?i)^[ESLMVX]$")]
_VideoNumber = Annotated[str, msgspec.Meta(pattern=r"^\d+$")]


class CcWebVideo(RetrievalBenchmark):
    def __init__(self, truth: Path) -> None:
        path = truth_file(truth, ["ground_truth.json"])
        self.files = [path]
        document = read_json(path, dict)

        def part(key: str, kind: Any) -> Any:
            return typed(document.get(key), kind, member_place(str(path), key))

        names = {number: name for name, number in part("index", dict[str, int]).items()}
        self.queries = part("queries", list[Name])
        labels, excluded = (
            part("ground_truth", list[dict[_VideoNumber, _Label]]),
            part("excluded", list[list[int]]),
        )
        if not 0 < len(self.queries) == len(labels) == len(excluded):
            raise CdvaError(f'{path}: "ground_truth" and "excluded" need an entry for each of some "queries"')
        self.videos = {*names.values(), *self.queries}

        def name(number: int) -> str:
            # A labelled video that the index lacks cannot be returned, but still counts as relevant.
            return names.get(number, f"#{number}")

        self.positive = {
            query: {name(int(number)): label.upper() in _POSITIVE_LABELS for number, label in own.items()}
            for query, own in zip(self.queries, labels, strict=True)
        }
        self.excluded = {
            query: set(map(name, own)) for query, own in zip(self.queries, excluded, strict=True)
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
