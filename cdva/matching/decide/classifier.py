"""The one function from evidence to the log odds of a copy. tools/calibration fits it."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel

THRESHOLD = 0.5
CALIBRATION = Path(__file__).with_name("calibration.npz")
# The score is the logistic function of the log odds over this, which keeps sure matches apart in a ranking.
TEMPERATURE = 2.0


class Classifier(NamedTuple):
    """Boosted trees, with all their nodes in one list. The bias includes the threshold.

    A node sends evidence to its first child if `features[node]` is at most `values[node]`. A leaf has the
    feature -1, and adds its value to the log odds.
    """

    roots: np.ndarray
    features: np.ndarray
    values: np.ndarray
    children: np.ndarray
    bias: np.ndarray

    @classmethod
    def load(cls, path: Path) -> "Classifier":
        with np.load(path, allow_pickle=False) as stored:
            return cls(*(stored[name] for name in cls._fields))

    def log_odds(self, evidence: np.ndarray) -> np.ndarray:
        """Take a vector of evidence in each row."""
        return _leaf_sums(self.roots, self.features, self.values, self.children, evidence) + self.bias


@kernel
def _leaf_sums(
    roots: np.ndarray, features: np.ndarray, values: np.ndarray, children: np.ndarray, evidence: np.ndarray
) -> np.ndarray:
    sums = np.zeros(len(evidence))
    for row in range(len(evidence)):
        for node in roots:
            while features[node] >= 0:
                node = children[node, int(evidence[row, features[node]] > values[node])]
            sums[row] += values[node]
    return sums


@cache
def shipped_classifier() -> Classifier:
    return Classifier.load(CALIBRATION)


def score_of(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / TEMPERATURE / 2)) / 2
