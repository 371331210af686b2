"""Precision, recall and F1 of finding a testing frame's reference by its nearest training frame."""

from dataclasses import dataclass, replace

import numpy as np

from cdva.analysis.characterization.goodness import Frames
from cdva.analysis.characterization.similarity import CPU_BLOCKS, Blocks, nearest

THRESHOLDS = np.arange(1001) / 1000
# The paper's Table 4: 172,700 negative testing frames to 10,800 positive ones.
PAPER_NEGATIVES_PER_POSITIVE = 172_700 / 10_800


@dataclass(frozen=True, slots=True)
class Curve:
    """The true and false positives at each of `THRESHOLDS`, out of so many testing frames."""

    true_positives: np.ndarray
    false_positives: np.ndarray
    positives: int
    negatives: int

    @property
    def precision(self) -> np.ndarray:
        """One where nothing is detected."""
        detected = self.true_positives + self.false_positives
        return np.divide(self.true_positives, detected, out=np.ones(len(detected)), where=detected > 0)

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / self.positives

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.true_positives / (self.true_positives + self.false_positives + self.positives)

    @property
    def top_f1(self) -> float:
        return float(self.f1.max())

    def best(self) -> tuple[float, float, float, float]:
        """Return the top F1, the highest threshold that gives it, and the precision and recall there."""
        at = np.flatnonzero(self.f1 == self.top_f1)[-1]
        return self.top_f1, THRESHOLDS[at], self.precision[at], self.recall[at]

    def at_paper_ratio(self) -> "Curve":
        """Return the curve if negatives were as common as in the paper; few negatives flatter a feature."""
        negatives = PAPER_NEGATIVES_PER_POSITIVE * self.positives
        false_positives = self.false_positives * negatives / self.negatives
        return replace(self, false_positives=false_positives, negatives=round(negatives))


def detection_curve(
    training: Frames,
    training_negatives: np.ndarray,
    testing: Frames,
    testing_negatives: np.ndarray,
    blocks: Blocks = CPU_BLOCKS,
) -> Curve:
    """Score as the paper's authors do.

    A copied frame whose nearest frame has another reference, or none, is a miss. A negative frame is a false
    positive when it reaches the threshold, whichever training frame it resembles. Without testing negatives,
    each copied frame stands in for one by being matched as if its own reference were absent.
    """
    scores, rows = nearest(testing.vectors, training.vectors, blocks)
    negative_scores = nearest(testing.vectors, training_negatives, blocks)[0]
    right = (training.references[rows] == testing.references) & (scores > negative_scores)
    if len(testing_negatives):
        rivals = [
            nearest(testing_negatives, each, blocks)[0] for each in (training.vectors, training_negatives)
        ]
    else:
        labels = testing.references, training.references
        rivals = [nearest(testing.vectors, training.vectors, blocks, labels)[0], negative_scores]
    false_scores = np.max(rivals, axis=0)
    return Curve(_reaching(scores[right]), _reaching(false_scores), len(scores), len(false_scores))


def _reaching(scores: np.ndarray) -> np.ndarray:
    return len(scores) - np.searchsorted(np.sort(scores), THRESHOLDS.astype(np.float32))
