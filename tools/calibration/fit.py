"""Fit the classifier and its threshold to the paths that `align` stored. Needs `pip install lightgbm`.

    python -m tools.calibration.fit SET...

Each set of look-alikes is left out in turn, and a share of all other groups with it. The threshold and the
printed figures come from those folds alone. Their classifiers are saved in the first SET as without-NAME.npz,
and the one fitted to everything replaces the shipped one.
"""

import argparse
import fileinput
import json
import zlib
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np

from benchmarks.figures import Table, save
from cdva.matching.decide.classifier import CALIBRATION, Classifier
from cdva.matching.weigh.evidence import Evidence

OWN_SETS = ("footage", "overlaid", "slides", "cameras")
# A path is the copy if this share of it is in place, and it covers this share of the copy.
IN_PLACE, FOUND = 0.7, 0.4
# Where the sources' own pixels differ by less, two takes show the same picture, and neither answer is wrong.
SAME_PICTURE = 1.5
# The share of pairs of look-alike videos that may pass. The halves of a clip are one take, and do not count.
FALSE_SHARE = 0.004
# Of a clip's two halves as other takes, of a photo or a freeze as a copy, and of a copy of a second or less.
NEXT_SECONDS_WEIGHT, ONE_PICTURE_WEIGHT, BRIEF_WEIGHT = 0.3, 2.5, 0.2
TREES = 400
BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.055,
    "num_leaves": 16,
    "lambda_l2": 3,
    "feature_fraction": 0.2,
    "max_bin": 63,
    "num_threads": 1,
    "verbose": -1,
}


class Paths(NamedTuple):
    """A row for each path. `labels` is 1 for a copy, 0 for another take, and -1 where neither is sure."""

    evidence: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    allowed: np.ndarray
    pairs: np.ndarray


def label(path: dict) -> int:
    if path["in_place"] >= IN_PLACE:
        return 1 if path["found_share"] >= FOUND else -1
    if path["is_source"]:
        return 1 if path["difference"] < SAME_PICTURE / 2 else -1
    return 0 if path["difference"] >= SAME_PICTURE else -1


def weight(path: dict, part: list[float]) -> float:
    """Lean towards what users bring, which has far fewer near misses and brief copies than these pairs."""
    measures, is_ordinary = dict(zip(Evidence.names(), part, strict=True)), path["set"] == "footage"
    is_one_picture = bool(measures["setting.single"] or measures["edit.frozen"])
    if not path["is_source"]:
        return (
            NEXT_SECONDS_WEIGHT ** (1 + is_one_picture * (not path["reference_is_still"]))
            if is_ordinary
            else 1
        )
    if is_one_picture:
        return ONE_PICTURE_WEIGHT * (1 + is_ordinary)
    return (BRIEF_WEIGHT if measures["setting.seconds"] < 0.1 else 1) * (1 + is_ordinary)


def load(folders: list[Path]) -> tuple[list[dict], Paths]:
    """Return the pairs, and a row for each part of each path."""
    pairs, rows = [], []
    with fileinput.input([folder / "paths.jsonl" for folder in folders]) as lines:
        for record in map(json.loads, lines):
            if "evidence" not in record:
                pairs.append(record)
            for part in record.get("evidence", []):
                rows.append(
                    (
                        np.float32(part),
                        label(record),
                        weight(record, part),
                        record["is_allowed"],
                        len(pairs) - 1,
                    )
                )
    return pairs, Paths(*map(np.array, zip(*rows, strict=True)))


def fitted(evidence: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Classifier:
    trees = lightgbm.train(BOOSTING, lightgbm.Dataset(evidence, labels, weight=weights), TREES).dump_model()[
        "tree_info"
    ]
    nodes: list[tuple] = []

    def add(node: dict) -> int:
        if "leaf_value" in node:
            nodes.append((-1, node["leaf_value"], (0, 0)))
        else:
            children = add(node["left_child"]), add(node["right_child"])
            nodes.append((node["split_feature"], node["threshold"], children))
        return len(nodes) - 1

    roots = np.int32([add(tree["tree_structure"]) for tree in trees])
    features, values, children = zip(*nodes, strict=True)
    return Classifier(roots, np.int16(features), np.float32(values), np.int32(children), np.float32(0))


def folds(pairs: list[dict]) -> tuple[list[str], np.ndarray]:
    names = sorted({pair["set"] for pair in pairs} - set(OWN_SETS))
    numbers = [
        names.index(pair["set"])
        if pair["set"] in names
        else zlib.crc32(pair["group"].removesuffix("-overlaid").encode()) % len(names)
        for pair in pairs
    ]
    return names, np.array(numbers)


def best_by_pair(paths: Paths, odds: np.ndarray, wanted: int, count: int) -> np.ndarray:
    best, rows = np.full(count, -np.inf), (paths.labels == wanted) & paths.allowed
    np.maximum.at(best, paths.pairs[rows], odds[rows])
    return best


def report(pairs: list[dict], paths: Paths, odds: np.ndarray) -> tuple[float, list[list]]:
    """Return the threshold, and for each set the copies and the other takes that pass it."""
    sets, is_source, is_still = (
        np.array([pair[key] for pair in pairs]) for key in ("set", "is_source", "is_still")
    )
    copies, others, same = (best_by_pair(paths, odds, wanted, len(pairs)) for wanted in (1, 0, -1))
    threshold = float(
        np.quantile(others[~is_source & ~is_still & (sets != "footage")].clip(-99), 1 - FALSE_SHARE)
    )
    rows = []
    for name, kind in [(name, (sets == name) & ~is_still) for name in np.unique(sets).tolist()] + [
        ("stills", is_still)
    ]:
        passing = copies[kind & is_source], others[kind & ~is_source], same[kind & ~is_source]
        rows.append([name, *(f"{(best >= threshold).sum():,} of {len(best):,}" for best in passing)])
    return threshold, rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    folders = parser.parse_args().sets
    folder = folders[0]
    pairs, paths = load(folders)
    names, numbers = folds(pairs)
    odds, classifiers = np.zeros(len(paths.labels)), {}
    for number, target in enumerate([*(folder / f"without-{name}.npz" for name in names), CALIBRATION]):
        left_out = numbers[paths.pairs] == number
        used = ~left_out & (paths.labels >= 0)
        classifiers[target] = fitted(paths.evidence[used], paths.labels[used], paths.weights[used])
        odds[left_out] = classifiers[target].log_odds(paths.evidence[left_out])
    threshold, rows = report(pairs, paths, odds)
    for target, classifier in classifiers.items():
        np.savez_compressed(
            target, **classifier._replace(bias=classifier.bias - np.float32(threshold))._asdict()
        )
    np.save(folder / "odds.npy", odds - threshold)
    save(
        "accuracy-calibration",
        "The classifier's own pairs",
        "Pairs that pass the threshold in the [calibration](matching.md#calibration), each judged by a "
        "classifier that had not seen its set or group. They are far harder than what users meet: a copy "
        "that the search did not find, or that its edits hid, counts as missed. The last column is pairs "
        "of other takes whose own pixels are the same.",
        "python -m tools.calibration.fit SET0 SET1",
        [Table(["Set", "Copies", "Other takes", "The same picture"], rows)],
    )


if __name__ == "__main__":
    main()
