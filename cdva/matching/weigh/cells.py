"""Measures of two aligned runs, from sums for each cell: what agrees, what moves alike, and what does not.

An overlay hides one video, so under it at most one of the two moves. Two takes differ where both move.
"""

from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.matching.align.extent import mismatches
from cdva.matching.grid import Aligned
from cdva.matching.textures import mean_weights, smoothed

# The sums. Each signal has three: ours times theirs, ours squared, theirs squared.
_PICTURE, _VARIATION, _CHANGE, _GLIDE = 0, 3, 6, 9
_DOUBT, _DECOY, _OUR_RHYTHM, _THEIR_RHYTHM, _MISMATCH, _LASTING = range(12, 18)
_BINS = 48


class Appearance(NamedTuple):
    """Distances are the log of 1 less a correlation. Shares are of the textured cells."""

    distance: float
    best_distance: float
    median_distance: float
    poor_distance: float
    worst_distance: float
    agreeing_cells: float
    agreeing_share: float
    central_share: float
    # Cells that disagree: with texture in both videos or in one, and while both move or neither does.
    two_sided_share: float
    one_sided_share: float
    moving_share: float
    motionless_share: float
    # The worst patch that has texture in both, anywhere and with the centre favoured, and the worst of all.
    two_sided_patch: float
    central_patch: float
    worst_patch: float
    # Cells that disagree amid ones that agree are details, such as other words, and no overlay.
    scattered_share: float


class Motion(NamedTuple):
    """Variation is a cell's difference from its own mean, and change that from the picture before."""

    least: float
    most: float
    moving_cells: float
    doubt: float
    variation: float
    strong_variation: float
    slow_variation: float
    slow_cells: float
    any_variation: float
    best_variation: float
    worst_variation: float
    # The same once both are smoothed in time, which leaves less to the moments that were sampled.
    glide: float
    strong_glide: float
    best_glide: float
    change: float
    strong_change: float
    any_change: float
    # The changes' correlation at a wrong moment, and how well one change foretells the next in each video.
    decoy: float
    least_rhythm: float
    most_rhythm: float
    confirming_cells: float
    contradicting_cells: float
    one_sided_cells: float
    # The share of cells that differ beyond their doubt: usually, at best, and at worst for two pictures.
    mismatch: float
    least_mismatch: float
    most_mismatch: float
    # The same cell by cell where both move: on average, and the worst that lasts two pictures.
    moving_mismatch: float
    lasting_mismatch: float


@kernel
def _sums(run: Aligned, stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each cell's smoothed means, the cells that most pictures cover, and each picture's mismatch."""
    count, size = run.ours.shape
    sums, work = np.zeros((18, size), np.float32), np.zeros((5, size), np.float32)
    means, counts, before = (
        np.zeros((2, size), np.float32),
        np.zeros(size, np.float32),
        np.zeros(size, np.float32),
    )
    changes, by_picture = np.zeros((2, count + 1, size), np.float32), np.zeros(count)
    glides, glide_means = np.zeros((2, size), np.float32), np.zeros((2, size), np.float32)
    for row in range(count):
        a, b, mask, earlier = run.ours[row], run.theirs[row], run.masks[row], max(row - 1, 0)
        by_picture[row] = mismatches(a, b, run.doubt[row], mean_weights(mask, stride), stride, work)
        for side in range(2):
            own, mean, change = run.theirs if side else run.ours, means[side], changes[side, row]
            for cell in range(size):
                mean[cell] += own[row, cell]
                change[cell] = (own[row, cell] - own[earlier, cell]) * mask[cell] * run.masks[earlier, cell]
            # Theirs is a blend already, so ours is smoothed more.
            later, glide, spread = min(row + 1, count - 1), glides[side], np.float32(0.22 if side else 0.28)
            for cell in range(size):
                neighbours = (own[later, cell] - own[row, cell]) * run.masks[later, cell] - change[cell]
                glide[cell] = own[row, cell] + spread * neighbours * mask[cell]
                glide_means[side, cell] += glide[cell]
        ours, theirs, far = changes[0], changes[1], max(row - 2, 0)
        for target, x, y in (
            (_PICTURE, a, b),
            (_PICTURE + 1, a, a),
            (_PICTURE + 2, b, b),
            (_CHANGE, ours[row], theirs[row]),
            (_CHANGE + 1, ours[row], ours[row]),
            (_CHANGE + 2, theirs[row], theirs[row]),
            (_GLIDE, glides[0], glides[1]),
            (_GLIDE + 1, glides[0], glides[0]),
            (_GLIDE + 2, glides[1], glides[1]),
            (_DOUBT, run.doubt[row], mask),
            (_DECOY, ours[row], theirs[far]),
            (_DECOY, ours[far], theirs[row]),
            (_OUR_RHYTHM, ours[row], ours[earlier]),
            (_THEIR_RHYTHM, theirs[row], theirs[earlier]),
            (_MISMATCH, work[1], mask),
        ):
            total = sums[target]
            for cell in range(size):
                total[cell] += x[cell] * y[cell]
        for cell in range(size):
            sums[_LASTING, cell] = max(sums[_LASTING, cell], min(before[cell], work[1, cell]))
            before[cell] = work[1, cell]
            counts[cell] += mask[cell]
    covered = np.empty(size, np.float32)
    for cell in range(size):
        covered[cell], share = counts[cell] >= 0.4 * count, 1 / max(counts[cell], 1)
        for target in range(_LASTING):
            sums[target, cell] *= share * covered[cell]
        sums[_LASTING, cell] *= covered[cell]
        for target, source, mean in ((_VARIATION, _PICTURE, means), (_GLIDE, _GLIDE, glide_means)):
            x, y = mean[0, cell] * share * covered[cell], mean[1, cell] * share * covered[cell]
            sums[target, cell] = sums[source, cell] - x * y
            sums[target + 1, cell] = max(sums[source + 1, cell] - x * x, 0)
            sums[target + 2, cell] = max(sums[source + 2, cell] - y * y, 0)
    return smoothed(sums, covered, stride), covered, by_picture


@kernel
def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    """A weighted mean that tends to 0 when the weights add up to less than a cell."""
    total, weight = np.float32(0), np.float32(0.3)
    for cell in range(len(values)):
        total, weight = total + values[cell] * weights[cell], weight + weights[cell]
    return float(total / weight)


@kernel
def _total(values: np.ndarray) -> float:
    total = np.float32(0)
    for value in values:
        total += value
    return float(total)


@kernel
def _largest(values: np.ndarray) -> float:
    largest = np.float32(0)
    for value in values:
        largest = max(largest, value)
    return float(largest)


@kernel
def _distance(correlation: float) -> float:
    return np.log(max(1.01 - correlation, 0.01))


@kernel
def quantiles(
    values: np.ndarray, weights: np.ndarray, shares: tuple[float, float, float, float]
) -> np.ndarray:
    """Return weighted quantiles of values in 0..2, finest near 0."""
    counts, total, out = np.zeros(_BINS), 1e-3, np.full(len(shares), 1.0)
    for cell in range(len(values)):
        counts[min(int(np.sqrt(max(values[cell], 0) / 2) * _BINS), _BINS - 1)] += weights[cell]
        total += weights[cell]
    for index in range(len(shares)):
        left = shares[index] * total
        for place in range(_BINS):
            if counts[place] >= left:
                out[index] = 2 * ((place + left / counts[place]) / _BINS) ** 2
                break
            left -= counts[place]
    return out


@kernel
def _ramp(value: float, low: float, high: float) -> np.float32:
    return np.float32(min(max((value - low) / (high - low), 0), 1))


@kernel
def _appearance(sums: np.ndarray, covered: np.ndarray, stride: int) -> Appearance:
    size = len(covered)
    maps, patches = np.zeros((9, size), np.float32), np.zeros((3, size), np.float32)
    textured, distance, agrees, central, two_sided, one_sided, moving, motionless, scattered = maps
    x0 = y0 = xx = yy = count = 1e-6
    for cell in range(size):
        both, ours, theirs = sums[_PICTURE, cell], sums[_PICTURE + 1, cell], sums[_PICTURE + 2, cell]
        textured[cell], distance[cell] = (
            _ramp(max(ours, theirs), 0.05, 0.25),
            1 - 2 * both / (ours + theirs + 1e-3),
        )
        differs, in_both = _ramp(distance[cell], 0.25, 0.6), _ramp(min(ours, theirs), 0.08, 0.25)
        least, most = (
            min(sums[_VARIATION + 1, cell], sums[_VARIATION + 2, cell]),
            max(sums[_VARIATION + 1, cell], sums[_VARIATION + 2, cell]),
        )
        agrees[cell], two_sided[cell], one_sided[cell] = (
            1 - differs,
            differs * in_both,
            differs * (1 - in_both),
        )
        moving[cell], motionless[cell] = differs * _ramp(least, 0.02, 0.1), differs * _ramp(most, 0.06, 0.01)
        patches[0, cell], patches[1, cell] = distance[cell] * in_both, ours + theirs - 2 * both
        patches[2, cell] = differs * textured[cell]
        x, y, weight = cell % stride, cell // stride, covered[cell]
        x0, y0, xx, yy, count = (
            x0 + weight * x,
            y0 + weight * y,
            xx + weight * x * x,
            yy + weight * y * y,
            count + weight,
        )
    x0, y0, patches = x0 / count, y0 / count, smoothed(patches, covered, stride)
    around = smoothed(smoothed(patches[2:], covered, stride), covered, stride)[0]
    xx, yy, central_patch = xx / count - x0 * x0 + 1, yy / count - y0 * y0 + 1, 0.0
    for cell in range(size):
        nearness = max(1 - ((cell % stride - x0) ** 2 / xx + (cell // stride - y0) ** 2 / yy) / 4, 0) ** 2
        central[cell], central_patch = (
            nearness * textured[cell],
            max(central_patch, nearness * patches[0, cell]),
        )
        scattered[cell] = (1 - agrees[cell]) * _ramp(around[cell], 0.6, 0.3)
    best, median, poor, worst = quantiles(distance, textured, (0.15, 0.5, 0.8, 0.96))
    ours, theirs = _total(sums[_PICTURE + 1]), _total(sums[_PICTURE + 2])
    return Appearance(
        _distance(_total(sums[_PICTURE]) / np.sqrt((ours + 0.3) * (theirs + 0.3))),
        _distance(1 - best),
        _distance(1 - median),
        _distance(1 - poor),
        _distance(1 - worst),
        np.log(1 + _mean(agrees, textured) * _total(textured)),
        _mean(agrees, textured),
        _mean(agrees, central),
        np.sqrt(_mean(two_sided, textured)),
        np.sqrt(_mean(one_sided, textured)),
        np.sqrt(_mean(moving, textured)),
        np.sqrt(_mean(motionless, textured)),
        np.sqrt(_largest(patches[0])),
        np.sqrt(central_patch),
        np.sqrt(_largest(patches[1])),
        np.sqrt(_mean(scattered, textured)),
    )


@kernel
def _motion(sums: np.ndarray, by_picture: np.ndarray) -> Motion:
    size = sums.shape[1]
    maps, weights = np.zeros((11, size), np.float32), np.zeros((9, size), np.float32)
    variation, distance, change, decoy, our_rhythm, their_rhythm, confirms, contradicts, lasting = maps[:9]
    glide, glide_distance, gliding, strongly_gliding = maps[9], maps[10], weights[7], weights[8]
    moving, strong, slow, either, changing, strongly_changing, one_sided = weights[:7]
    for cell in range(size):
        both, ours, theirs = sums[_VARIATION, cell], sums[_VARIATION + 1, cell], sums[_VARIATION + 2, cell]
        least, most = min(ours, theirs), max(ours, theirs)
        variation[cell] = both / np.sqrt((ours + 3e-4) * (theirs + 3e-4))
        moving[cell], strong[cell], either[cell] = (
            least**2 / (least**2 + 3e-4),
            10 * least,
            most**2 / (most**2 + 1e-3),
        )
        slow[cell] = moving[cell] * (least / (least + 2 * sums[_DOUBT, cell] + 1e-4)) ** 2
        distance[cell], lasting[cell] = 1 - variation[cell], sums[_LASTING, cell] * moving[cell]
        one_sided[cell] = _ramp(most, 0.04, 0.15) * _ramp(least / (most + 1e-4), 0.3, 0.1)
        confirms[cell], contradicts[cell] = (
            _ramp(variation[cell], 0.5, 0.8),
            _ramp(variation[cell], 0.45, 0.15),
        )
        ours, theirs = sums[_GLIDE + 1, cell] + 2e-4, sums[_GLIDE + 2, cell] + 2e-4
        glide[cell], least = sums[_GLIDE, cell] / np.sqrt(ours * theirs), min(ours, theirs) - 2e-4
        gliding[cell], strongly_gliding[cell], glide_distance[cell] = (
            least**2 / (least**2 + 1e-4),
            20 * least,
            1 - glide[cell],
        )
        ours, theirs = sums[_CHANGE + 1, cell] + 5e-4, sums[_CHANGE + 2, cell] + 5e-4
        scale, least = 1 / np.sqrt(ours * theirs), min(ours, theirs) - 5e-4
        change[cell], decoy[cell] = sums[_CHANGE, cell] * scale, sums[_DECOY, cell] * scale / 2
        changing[cell], strongly_changing[cell] = least / (least + 0.02), 10 * least
        our_rhythm[cell], their_rhythm[cell] = (
            sums[_OUR_RHYTHM, cell] / ours,
            sums[_THEIR_RHYTHM, cell] / theirs,
        )
    _, best, _, worst = quantiles(distance, moving, (0.1, 0.2, 0.5, 0.8))
    textured = _total(sums[_PICTURE + 1]) + _total(sums[_PICTURE + 2]) + 1
    ours, theirs, cells = _total(sums[_VARIATION + 1]), _total(sums[_VARIATION + 2]), _total(moving)
    rhythms = _mean(our_rhythm, changing), _mean(their_rhythm, changing)
    usual, least_mismatch, most_mismatch = 0.0, 1.0, 0.0
    for row in range(len(by_picture)):
        usual, least_mismatch = (
            usual + by_picture[row] / len(by_picture),
            min(least_mismatch, by_picture[row]),
        )
        most_mismatch = max(most_mismatch, min(by_picture[row], by_picture[row - 1]))
    return Motion(
        np.log(min(ours, theirs) / textured + 3e-4),
        np.log(max(ours, theirs) / textured + 3e-4),
        np.log(1 + cells),
        np.log(_total(sums[_DOUBT]) / textured + 3e-4),
        _distance(_mean(variation, moving)),
        _distance(_mean(variation, strong)),
        _distance(_mean(variation, slow)),
        np.log(1 + _total(slow)),
        _distance(_mean(variation, either)),
        _distance(1 - best),
        _distance(1 - worst),
        _distance(_mean(glide, gliding)),
        _distance(_mean(glide, strongly_gliding)),
        _distance(1 - quantiles(glide_distance, gliding, (0.1, 0.3, 0.5, 0.8))[1]),
        _distance(_mean(change, changing)),
        _distance(_mean(change, strongly_changing)),
        _distance(_mean(change, either)),
        _mean(decoy, changing),
        min(rhythms),
        max(rhythms),
        np.log(1 + cells * _mean(confirms, moving)),
        np.log(1 + cells * _mean(contradicts, moving)),
        np.log(1 + _total(one_sided)),
        np.log(usual + 0.02),
        np.log(least_mismatch + 0.02),
        np.log(most_mismatch + 0.02),
        np.log(_mean(sums[_MISMATCH], moving) + 0.02),
        _largest(lasting),
    )


@kernel
def measure_cells(run: Aligned, stride: int) -> tuple[Appearance, Motion]:
    sums, covered, by_picture = _sums(run, stride)
    return _appearance(sums, covered, stride), _motion(sums, by_picture)
