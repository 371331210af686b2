#!/usr/bin/env python3
"""Fit the classifier behind the score, and its threshold, to make_calibration_set.py's videos.

    calibrate.py SET

Descriptors are kept in SET/descriptors; delete that folder after changing the encoder. The figures
printed are cross-validated, each clip's pairs being scored by a classifier that never saw that clip.
"""

import random
import sys
import warnings
import zlib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from calibration_pairs import Pair, pairs
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from cdva import Settings, encode_file
from cdva.matching.compare import alignments
from cdva.matching.decision import CALIBRATION, Classifier, is_admissible
from cdva.matching.search import Found

OPERATING_POINTS = (16, 1)
NETWORKS, HIDDEN, FOLDS = 5, 12, 4
LINEAR_SHARE = 0.35
# The threshold lets through this share of the same-scene pairs, which are the hardest that can be made,
# and lies this far in log odds above the best unrelated pair, for the sake of large libraries.
SAME_SCENE_SHARE = {"video": 0.015, "still": 0.1}
UNRELATED_MARGIN = 2.0
# Few unrelated pairs get as far as an alignment, but a library is made of them. A still cannot show whether
# a difference is an overlay or another moment, so its same-scene pairs weigh less.
WEIGHTS = {
    ("video", "unrelated"): 4,
    ("video", "shared overlay"): 3,
    ("still", "unrelated"): 4,
    ("still", "shared overlay"): 3,
    ("still", "same scene"): 0.4,
}


class Example(NamedTuple):
    pair: tuple[int, int]
    kind: str
    fold: int
    inputs: np.ndarray
    admissible: bool


def shows_the_copy(pair: Pair, found: Found) -> bool:
    first, last = pair.copied
    if pair.reference.is_still:
        return found.query_span[0] - 0.4 <= first <= found.query_span[1] + 0.4
    start, end = found.reference_span
    return min(end, last) - max(start, first) > 0.6 * (max(end, last) - min(start, first))


def cannot_be_told(pair: Pair, found: Found) -> bool:
    """Say whether a scene stood so still that its two moments are the same picture."""
    e = found.alignment.evidence
    if pair.reference.is_still:
        return e.best_appearance > 0.93 and e.central_share > 0.75 and e.unshared < 0.03
    if pair.query.name != pair.reference.name:
        return e.most_motion < 0.005
    return e.most_motion < 0.01 and e.agreeing_share > 0.93 and e.appearance > 0.8


def gather(folder: Path, point: int) -> tuple[dict[str, list[Example]], Counter]:
    descriptors = folder / "descriptors" / str(point)
    for video in (
        path for part in ("references", "queries", "overlaid") for path in (folder / part).iterdir()
    ):
        if not (target := descriptors / video.parent.name / f"{video.name}.cdva").exists():
            encode_file(video, target, Settings(operating_point=point), threads=1)
    examples, totals = {"video": [], "still": []}, Counter()
    for number, pair in enumerate(pairs(folder / "truth.json", descriptors, random.Random(point))):
        model = "still" if pair.reference.is_still else "video"
        totals[model, pair.kind] += 1
        for found in alignments(pair.query, pair.reference)[0]:
            if pair.copied and not shows_the_copy(pair, found):
                continue
            if pair.kind == "same scene" and cannot_be_told(pair, found):
                continue
            spans = found.query_span, found.reference_span
            admissible = is_admissible(
                found.alignment, found.features[-1] ** 2, pair.query, pair.reference, spans
            )
            fold = zlib.crc32(pair.clip.encode()) % FOLDS
            examples[model].append(Example((point, number), pair.kind, fold, found.features, admissible))
    return examples, totals


def fit(model: str, examples: list[Example]) -> Classifier:
    """Average a few small networks and a linear model, which is steadier far from the examples."""
    inputs, labels = np.array([e.inputs for e in examples]), [e.kind == "copy" for e in examples]
    counts = Counter(e.pair for e in examples)
    weights = np.array([WEIGHTS.get((model, e.kind), 1) / counts[e.pair] for e in examples])
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.02
    standard = (inputs - mean) / spread
    with warnings.catch_warnings(action="ignore"):
        linear = LogisticRegression(C=3, max_iter=500).fit(standard, labels, weights)
        networks = [
            MLPClassifier((HIDDEN,), alpha=1.5, solver="lbfgs", random_state=seed).fit(
                standard, labels, weights
            )
            for seed in range(NETWORKS)
        ]
    share = (1 - LINEAR_SHARE) / NETWORKS
    hidden = np.hstack([network.coefs_[0] for network in networks]) / spread[:, None]
    direct = LINEAR_SHARE * linear.coef_[0] / spread
    bias = LINEAR_SHARE * linear.intercept_[0] + share * sum(
        network.intercepts_[1][0] for network in networks
    )
    return Classifier(
        hidden,
        np.hstack([network.intercepts_[0] for network in networks]) - mean @ hidden,
        share * np.hstack([network.coefs_[1][:, 0] for network in networks]),
        direct,
        np.array(bias - mean @ direct),
    )


def calibrate(model: str, examples: list[Example], totals: Counter) -> Classifier:
    best: dict[str, dict] = {kind: {} for name, kind in totals if name == model}
    for fold in range(FOLDS):
        classifier = fit(model, [e for e in examples if e.fold != fold])
        for e in (e for e in examples if e.fold == fold and e.admissible):
            best[e.kind][e.pair] = max(best[e.kind].get(e.pair, -99), classifier.log_odds(e.inputs))
    odds = {
        kind: sorted(found.values(), reverse=True) + [-99] * totals[model, kind]
        for kind, found in best.items()
    }
    threshold = max(
        odds["same scene"][int(SAME_SCENE_SHARE[model] * totals[model, "same scene"])],
        odds["unrelated"][0] + UNRELATED_MARGIN,
    )
    print(f"{model}: threshold {threshold:.2f}")
    for kind, values in odds.items():
        passed = sum(value > threshold for value in values)
        print(f"  {kind}: {passed} of {totals[model, kind]} pass; highest {values[0] - threshold:+.1f}")
    classifier = fit(model, examples)
    return classifier._replace(bias=classifier.bias - threshold)


def main(folder: Path) -> None:
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        gathered = list(pool.map(gather, repeat(folder), OPERATING_POINTS))
    totals = sum((counts for _, counts in gathered), Counter())
    arrays = {}
    threadpool_limits(1)
    for model in ("video", "still"):
        classifier = calibrate(model, [e for examples, _ in gathered for e in examples[model]], totals)
        arrays |= {f"{model}_{name}": array for name, array in classifier._asdict().items()}
    np.savez(CALIBRATION, **arrays)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
