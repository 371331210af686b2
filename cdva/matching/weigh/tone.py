"""Whether one curve takes the reference's greys to the query's, as it does under any grading.

Textures drop brightness, so they miss another shirt or another skin before the same backdrop.
"""

from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.matching.grid import Layer
from cdva.matching.weigh.cells import quantiles

_LEVELS = 12


class Tone(NamedTuple):
    """Misfits are the logs of what the curve leaves, relative to the local contrast, among textured cells."""

    best_misfit: float
    median_misfit: float
    poor_misfit: float
    worst_misfit: float
    # How far the curve is from leaving the greys as they are, and the query's contrast over the reference's.
    grading: float
    gain: float
    # The coarser of the two quantisers' steps, as the log of a share of its video's contrast.
    coarseness: float


@kernel
def measure_tone(
    ours: Layer,
    theirs: Layer,
    positions: np.ndarray,
    masks: np.ndarray,
    stride: int,
    steps: tuple[float, float],
) -> Tone:
    size = masks.shape[1]
    maps = np.zeros((6, size), np.float32)
    a, b, counts, contrast, weights, misfit = maps
    for row in range(len(masks)):
        other = theirs.greys[min(max(round(positions[row]), 0), len(theirs.greys) - 1)]
        for cell in range(size):
            a[cell] += ours.greys[row, cell] * masks[row, cell]
            b[cell] += other[cell] * masks[row, cell]
            counts[cell] += masks[row, cell]
    low, high, our_contrast, their_contrast = 255.0, 0.0, 1.0, 1.0
    for cell in range(size):
        a[cell], b[cell] = a[cell] / max(counts[cell], 1), b[cell] / max(counts[cell], 1)
        if counts[cell]:
            low, high = min(low, b[cell]), max(high, b[cell])
    for cell in range(stride, size - stride):
        if min(
            counts[cell], counts[cell - 1], counts[cell + 1], counts[cell - stride], counts[cell + stride]
        ):
            own = (abs(a[cell + 1] - a[cell - 1]) + abs(a[cell + stride] - a[cell - stride])) / 2
            other = (abs(b[cell + 1] - b[cell - 1]) + abs(b[cell + stride] - b[cell - stride])) / 2
            contrast[cell], weights[cell] = min(own, other), 0.1 + max(own, other) / (max(own, other) + 5)
            our_contrast, their_contrast = our_contrast + own, their_contrast + other
    scale, grading, total = (_LEVELS - 1) / max(high - low, 1.0), 0.0, 1e-3
    # Each level's own line, fitted again with less weight on what it missed, which is mostly overlays.
    for _ in range(3):
        moments = np.zeros((_LEVELS, 5))
        for cell in range(size):
            if weights[cell]:
                place, weight = (b[cell] - low) * scale, 1 / (1 + 16 * misfit[cell] ** 2)
                level = moments[round(place)]
                x = place - round(place)
                level[0], level[1], level[2] = (
                    level[0] + weight,
                    level[1] + weight * x,
                    level[2] + weight * x * x,
                )
                level[3], level[4] = level[3] + weight * a[cell], level[4] + weight * x * a[cell]
        grading, total = 0.0, 1e-3
        for cell in range(size):
            if weights[cell]:
                place = (b[cell] - low) * scale
                count, x, xx, y, xy = moments[round(place)]
                slope = (xy - x * y / count) / (xx - x * x / count + 0.05)
                expected = y / count + slope * (place - round(place) - x / count)
                misfit[cell] = abs(a[cell] - expected) / (6 + contrast[cell])
                grading, total = (
                    grading + weights[cell] * min(abs(expected - b[cell]), 30),
                    total + weights[cell],
                )
    best, median, poor, worst = quantiles(misfit, weights, (0.25, 0.5, 0.8, 0.97))
    gain = abs(np.log(our_contrast / their_contrast))
    return Tone(
        np.log(best + 0.01),
        np.log(median + 0.01),
        np.log(poor + 0.01),
        np.log(worst + 0.01),
        np.log(1 + grading / total),
        np.sqrt(gain),
        np.log(size * max(steps[0] / our_contrast, steps[1] / their_contrast)),
    )
