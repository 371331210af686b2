"""Take make_set's pairs through the matcher, and store every path's evidence with the truth about it.

    python -m tools.calibration.align SET [--copies-only]

Each copy meets its own take, the takes of its group that are most like it, and one of another group.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

import cdva
from cdva.matching import PreparedVideo
from cdva.matching.decide.classifier import Classifier, shipped_classifier
from cdva.matching.decide.verdict import Verdict
from cdva.matching.search import search
from cdva.matching.similarity import fused_similarities
from tools.calibration.edits import INTERVAL

# Whole takes of a large group meet more of it, since the rare pair that nearly fits sets the threshold.
RIVALS, RIVALS_OF_A_TAKE = 3, 16
# A knot is in place within this many seconds of the truth.
TOLERANCE = 0.35


class CalibrationSet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rows = [json.loads(line) for line in (folder / "truth.jsonl").read_text().splitlines()]
        self.groups = defaultdict(list)
        for row in self.rows:
            if row["name"] == row["take"]:
                self.groups[row["group"]].append(row["name"])
        self.video = lru_cache(256)(lambda name: PreparedVideo(cdva.read(folder / f"{name}.cdva")))
        self._source = lru_cache(512)(lambda take: dict(np.load(folder / f"{take}.npz")))

    def references(self, row: dict) -> list[str]:
        query, r = self.video(row["name"]), random.Random(row["name"])
        rivals = [name for name in self.groups[row["group"]] if name != row["take"]]
        rivals.sort(key=lambda name: -fused_similarities(query, self.video(name)).max(initial=0))
        stranger = r.choice(self.groups[r.choice([group for group in self.groups if group != row["group"]])])
        if row["name"] == row["take"]:
            return [*rivals[: RIVALS if query.is_still else RIVALS_OF_A_TAKE], stranger]
        return [row["take"], *rivals[:RIVALS], stranger]

    def weighed(self, row: dict, classifier: Classifier) -> Iterator[dict]:
        """Yield a record for each path, and an empty one for each pair, so that misses count too."""
        query, shown = self.video(row["name"]), np.array(row["times"], float)
        for name in self.references(row):
            pair = {key: row[key] for key in ("name", "set", "group")} | {"reference": name}
            pair |= {
                "is_source": name == row["take"],
                "is_still": query.is_still,
                "reference_is_still": self.video(name).is_still,
            }
            yield pair
            if self.video(name).is_still and not query.is_still:
                continue
            for verdict in search(query, self.video(name), classifier).verdicts:
                truth = shown[
                    np.rint(verdict.path.query_times / INTERVAL).astype(int).clip(0, len(shown) - 1)
                ]
                in_place = np.abs(truth - verdict.path.reference_times) <= TOLERANCE
                yield pair | {
                    "in_place": float(in_place.mean()) * pair["is_source"],
                    "found_share": float(in_place.sum() / np.isfinite(shown).sum()),
                    "difference": self._difference(row["take"], truth, name, verdict),
                    "is_allowed": verdict.is_allowed,
                    "evidence": [part.vector().round(4).tolist() for part in verdict.evidence],
                }

    def _difference(self, take: str, truth: np.ndarray, other: str, verdict: Verdict) -> float:
        """Return how much the sources' own pixels differ along a path, at worst, over their contrast."""
        ours, theirs, worst = self._source(take), self._source(other), []
        knots = np.flatnonzero(np.isfinite(truth))
        for knot in knots[:: 1 + len(knots) // 6]:
            a = ours["greys"][max(ours["times"].searchsorted(truth[knot] + 1e-4) - 1, 0)].astype(np.float32)
            gaps = np.abs(theirs["times"] - verdict.path.reference_times[knot])
            partners = theirs["greys"][gaps <= gaps.min() + 0.1].astype(np.float32)
            b = partners[np.abs(partners - a).mean(axis=(1, 2)).argmin()]
            contrast = np.minimum(*(np.sqrt((_patches(x * x) - _patches(x) ** 2).clip(0)) for x in (a, b)))
            worst.append((_patches(np.abs(a - b)) / (4 + contrast)).max())
        return float(np.quantile(worst, 0.7)) if worst else 10.0


def _patches(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument(
        "--copies-only", action="store_true", help="for a further seed, whose takes are the same"
    )
    args = parser.parse_args()
    calibration = CalibrationSet(args.set)
    rows = [row for row in calibration.rows if row["name"] != row["take"] or not args.copies_only]
    with open(calibration.folder / "paths.jsonl", "w") as paths:
        for row in rows:
            paths.writelines(
                json.dumps(path) + "\n" for path in calibration.weighed(row, shipped_classifier())
            )


if __name__ == "__main__":
    main()
