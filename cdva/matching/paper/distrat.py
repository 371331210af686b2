"""CDVS's geometric check of two keyframes: a ratio test, then DISTRAT (distance ratio coherence).

Between true matches, the distance in one picture is a near-constant multiple of that in the other. So the
logarithms of their ratios pile up in a peak, which the ratios of chance matches lack.
"""

from typing import NamedTuple

import numpy as np

from cdva.descriptor import Keyframe

MAX_RATIO = 0.81
MIN_MATCHES = 5
BIN_WIDTH = 0.2
# Bins on either side of the ratio 1: they reach a log ratio of 2.5.
BINS_EACH_SIDE = 12
SMOOTHING = (0.04, 0.92, 0.04)
# The 80th percentile of chi-square with 24 degrees of freedom.
CHI_SQUARE_LIMIT = 29.553
SAMPLE_CAP = 5000
POWER_ITERATIONS = 4
# Well over what tools/calibrate_paper_profiles.py prints, since re-ranking takes the best of several pairs.
THRESHOLD = 2.5


class GeometricCheck(NamedTuple):
    """`weight` adds up the inliers' weights. `inliers` are rows of our x and y, then theirs, in pixels."""

    weight: float
    inliers: np.ndarray

    @property
    def accepted(self) -> bool:
        return self.weight > THRESHOLD

    @property
    def score(self) -> float:
        """The weight in 0..1, where a half is the threshold."""
        return self.weight / (self.weight + THRESHOLD)


NO_INLIERS = GeometricCheck(0.0, np.empty((0, 4)))


def verify(ours: Keyframe, theirs: Keyframe) -> GeometricCheck:
    """Check two keyframes as they are and with ours mirrored, and return the better verdict."""
    if (
        not (ours.local and theirs.local)
        or min(len(ours.local.points), len(theirs.local.points)) < MIN_MATCHES
    ):
        return NO_INLIERS
    elements = min(ours.local.levels.shape[1], theirs.local.levels.shape[1])
    levels, other_levels = ours.local.levels[:, :elements], theirs.local.levels[:, :elements]
    best = NO_INLIERS
    for signs in (1, np.resize([1, -1], elements)):
        rows, columns, weights = match_codes(levels * signs, other_levels)
        places = np.hstack([_pixels(ours)[rows], _pixels(theirs)[columns]])
        kept = _one_for_each_place(places, weights)
        inliers = kept[coherent_matches(places[kept])]
        if weights[inliers].sum() > best.weight:
            best = GeometricCheck(float(weights[inliers].sum()), places[inliers])
    return best


def match_codes(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row numbers and the weights of the mutual nearest codes that pass the ratio test."""
    a, b = (np.hstack([levels > 0, levels < 0]).astype(np.float32) for levels in (ours, theirs))
    distances = a @ (1 - b).T + (1 - a) @ b.T
    rows, columns = np.arange(len(a)), distances.argmin(axis=1)
    nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
    other_second = np.partition(distances, 1, axis=0)[1, columns]
    # The small term makes a tie at the distance 0 the ratio 1.
    ratios = (nearest + 1e-6) / (np.stack([second, other_second]) + 1e-6)
    passed = ratios <= MAX_RATIO
    weights = (passed * np.cos(np.pi / 2 * np.sqrt(ratios.clip(max=1)))).mean(axis=0)
    kept = (distances.argmin(axis=0)[columns] == rows) & passed.any(axis=0)
    return rows[kept], columns[kept], weights[kept]


def coherent_matches(places: np.ndarray) -> np.ndarray:
    """Return the numbers of the inliers among rows (x, y, x', y'), no two of which share a point."""
    count, none = len(places), np.empty(0, np.int64)
    if count < MIN_MATCHES:
        return none
    first, second = np.triu_indices(count, 1)
    steps = places[first] - places[second]
    ours, theirs = np.log(np.hypot(steps[:, 0::2], steps[:, 1::2])).T / BIN_WIDTH
    bins = np.rint(ours - theirs).astype(int) + BINS_EACH_SIDE
    counted = (bins >= 0) & (bins <= 2 * BINS_EACH_SIDE)
    observed = np.bincount(bins[counted], minlength=2 * BINS_EACH_SIDE + 1)
    model = _outlier_model(ours, theirs)
    if not observed.any() or not model.any() or _fits(observed, model):
        return none

    residuals = observed - model * (observed @ model) / (model @ model)
    coherence = np.zeros((count, count))
    coherence[first[counted], second[counted]] = residuals[bins[counted]]
    coherence += coherence.T
    vector, eigenvalue = np.full(count, count**-0.5), 0.0
    for _ in range(POWER_ITERATIONS):
        vector = coherence @ vector
        eigenvalue = float(np.linalg.norm(vector))
        vector /= max(eigenvalue, 1e-12)
    # The allowance is for rounding: where all the matches agree, the quotient is a whole number.
    inliers = 1 + int(eigenvalue / max(residuals.max(), 1e-12) + 1e-6)
    return np.argsort(-vector, kind="stable")[:inliers] if inliers >= MIN_MATCHES else none


def _outlier_model(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return the share of each bin if the two pictures' log distances, given in bins, were independent."""
    levels = np.rint(np.stack([ours, theirs]) - min(ours.min(), theirs.min())).astype(int)
    length = max(levels.max(), BINS_EACH_SIDE) + 1
    counts = [np.bincount(row, minlength=length).astype(float) for row in levels]
    lags = np.convolve(np.correlate(counts[0], counts[1], "full"), SMOOTHING, "same")
    model = lags[length - 1 - BINS_EACH_SIDE : length + BINS_EACH_SIDE]
    return model / max(model.sum(), 1e-12)


def _fits(observed: np.ndarray, model: np.ndarray) -> bool:
    """Pearson's test. The sample count is capped softly, as a large one would fault any model."""
    total, expected = observed.sum(), model > 0
    divergence = ((observed / total - model)[expected] ** 2 / model[expected]).sum()
    return bool(divergence * total * SAMPLE_CAP / (total + SAMPLE_CAP) < CHI_SQUARE_LIMIT)


def _pixels(keyframe: Keyframe) -> np.ndarray:
    assert keyframe.local
    return (keyframe.local.points[:, :2] + 0.5) * keyframe.size / (1 << keyframe.local.grid_bits)


def _one_for_each_place(places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the heaviest match of each place, since SIFT repeats a point for each of its orientations."""
    kept = np.argsort(-weights, kind="stable")
    for points in (places[:, :2], places[:, 2:]):
        kept = kept[np.sort(np.unique(points[kept] @ (1, 1j), return_index=True)[1])]
    return kept
