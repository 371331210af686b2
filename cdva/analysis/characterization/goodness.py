"""The goodness criterion (the paper's Eq. 1), its time series, and the categories of Table 6."""

import enum
from dataclasses import dataclass

import numpy as np

from cdva.analysis.characterization.similarity import CPU_BLOCKS, Blocks, nearest, nearest_of_other_label

# Below what float32 products resolve: a tie must not fall on either side of zero by chance.
GOODNESS_DECIMALS = 5
# A mean of equal values can differ from them in the last bit, which must not cross a boundary.
ROUNDING_SLACK = 1e-12


class Category(enum.StrEnum):
    NC = "Not consistent"
    W = "Worst"
    NS = "Not separable"
    PS = "Partially separable"
    FS = "Fully separable"


@dataclass(frozen=True, slots=True)
class Frames:
    """Unit vectors of frames of copies. Those of equal reference and step show the same picture."""

    vectors: np.ndarray
    references: np.ndarray
    steps: np.ndarray

    def twins(self) -> list[np.ndarray]:
        """Return the rows of each picture that occurs at least twice, by reference and then step."""
        order = np.lexsort((self.steps, self.references))
        changes = (np.diff(self.references[order]) != 0) | (np.diff(self.steps[order]) != 0)
        return [rows for rows in np.split(order, np.flatnonzero(changes) + 1) if len(rows) > 1]


@dataclass(frozen=True, slots=True)
class Series:
    """The statistics of goodness, with one entry for each index: a reference at one step in time."""

    references: np.ndarray
    steps: np.ndarray
    counts: np.ndarray
    minimum: np.ndarray
    mean: np.ndarray
    maximum: np.ndarray
    sigma: np.ndarray
    tau: np.ndarray


@dataclass(frozen=True, slots=True)
class Categorization:
    """`beta` and `categories` (their short names) go by index. Beta is NaN where nothing defines it."""

    series: Series
    alpha: float
    beta: np.ndarray
    categories: np.ndarray

    def counts(self) -> dict[str, int]:
        return {category.name: int((self.categories == category.name).sum()) for category in Category}


def goodness(frames: Frames, negatives: np.ndarray, blocks: Blocks = CPU_BLOCKS) -> np.ndarray:
    """Return each frame's lowest similarity with a twin, less its highest with an unrelated frame.

    A frame without a twin gets NaN.
    """
    rival = np.maximum(
        nearest(frames.vectors, negatives, blocks)[0],
        nearest_of_other_label(frames.vectors, frames.references, blocks),
    )
    farthest_twin = np.full(len(rival), np.nan)
    for rows in frames.twins():
        vectors = frames.vectors[rows].astype(np.float32)
        scores = vectors @ vectors.T
        np.fill_diagonal(scores, np.inf)
        farthest_twin[rows] = scores.min(axis=1)
    return (farthest_twin - rival).round(GOODNESS_DECIMALS)


def time_series(frames: Frames, values: np.ndarray) -> Series:
    """Gather the frames' goodness `values` by index."""
    twins = frames.twins()
    firsts = np.array([rows[0] for rows in twins], int)
    observations = [values[rows] for rows in twins]
    return Series(
        references=frames.references[firsts],
        steps=frames.steps[firsts],
        counts=np.array([len(z) for z in observations]),
        minimum=np.array([z.min() for z in observations]),
        mean=np.array([z.mean() for z in observations]),
        maximum=np.array([z.max() for z in observations]),
        sigma=np.array([z.std() for z in observations]),
        # The paper's Table 1 counts z > 0 and its Table 6 z >= 0; only the latter leaves no index out.
        tau=np.array([(z >= 0).mean() for z in observations]),
    )


def elbow(values: np.ndarray) -> float:
    """Return the value where the cumulative distribution rises farthest above its chord.

    Without a bend that is the largest value, so that none is called an outlier.
    """
    ordered = np.sort(values)
    span = ordered[-1] - ordered[0]
    if span <= ROUNDING_SLACK:
        return float(ordered[-1])
    height = np.linspace(0, 1, len(ordered)) - (ordered - ordered[0]) / span
    return float(ordered[height >= height.max() - ROUNDING_SLACK][-1])


def categorize(series: Series, alpha: float | None = None) -> Categorization:
    """Apply Table 6, with `alpha` at the elbow of sigma unless it is given."""
    alpha = elbow(series.sigma) if alpha is None else alpha
    inconsistent = series.sigma > alpha + ROUNDING_SLACK
    inseparable = ~inconsistent & (series.maximum < 0)
    beta = np.full(len(series.sigma), np.nan)
    for reference in np.unique(series.references[inseparable]):
        own = series.references == reference
        beta[own] = series.mean[own & inseparable].mean()
    first_that_holds = {
        Category.NC.name: inconsistent,
        Category.W.name: inseparable & (series.maximum < beta - ROUNDING_SLACK),
        Category.NS.name: inseparable,
        Category.PS.name: series.minimum < 0,
    }
    categories = np.select(list(first_that_holds.values()), list(first_that_holds), Category.FS.name)
    return Categorization(series, alpha, beta, categories)
