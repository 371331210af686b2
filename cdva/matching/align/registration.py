"""Registering a seed: which of the reference's pictures the query's shows, and under what warp."""

import numpy as np

from cdva.compiled import kernel
from cdva.matching.align.warps import AFFINE, fit_warp
from cdva.matching.durations import SECONDS
from cdva.matching.grid import compose, grid_over, inverse, project
from cdva.matching.path import Seed
from cdva.matching.pictures import PictureArrays, TrackPictures
from cdva.matching.textures import resample, textures

CELLS = 260
MIN_SEED_CORRELATION = 0.3
MIN_REGISTERED_CORRELATION = 0.45
MIN_NESTING = 0.3
# The search in one direction ends when the fit has fallen this far under the best.
GIVE_UP = 0.12


def register(query: TrackPictures, reference: TrackPictures, seed: Seed) -> Seed | None:
    """Return the seed moved to the best-fitting picture nearby, with their correlation as its strength.

    The seed's two pictures are a moment apart, so its warp includes what the camera did meanwhile.
    Stepping through the reference takes that out again.
    """
    start = reference.nearest(seed.reference_time)
    grid = grid_over(query, seed.picture, reference, start, seed.warp, CELLS)
    if not grid:
        return None
    time = reference.times[start]
    first, end = reference.times.searchsorted(
        (time - SECONDS.registration_reach, time + SECONDS.registration_reach)
    )
    correlation, other, warp = _step_through(
        query.arrays,
        seed.picture,
        seed.sign,
        reference.arrays,
        (first, start, end),
        grid.to_frame,
        grid[1:],
        seed.warp,
    )
    if correlation < MIN_REGISTERED_CORRELATION:
        return None
    return Seed(correlation, seed.picture, float(reference.times[other]), warp, seed.sign)


@kernel
def _step_through(
    query: PictureArrays,
    index: int,
    sign: float,
    reference: PictureArrays,
    others: tuple[int, int, int],
    to_frame: np.ndarray,
    shape: tuple[int, int],
    warp: np.ndarray,
) -> tuple[float, int, np.ndarray]:
    first, start, end = others
    own, from_frame, at_start = np.full(1, index), inverse(to_frame), compose(warp, to_frame)
    best_merit, best = 0.0, (0.0, start, warp)
    for direction in (-1, 1):
        latest = at_start
        for other in range(start + (direction > 0), end if direction > 0 else first - 1, direction):
            greys, masks = resample(reference, np.full(1, other), to_frame.reshape(1, 3, 3), *shape)
            target = textures(greys, masks, reference.steps[other : other + 1], shape[1] + 2, 1.0)
            steps = 5 if other == start else 3
            latest, correlation = fit_warp(query, own, sign, target, shape, latest, AFFINE, steps, True)
            if other == start:
                at_start = latest
                if correlation < MIN_SEED_CORRELATION:
                    return best
            warp = compose(latest, from_frame)
            nesting = max(
                covered(warp, reference.boxes[other], query.boxes[index]),
                covered(inverse(warp), query.boxes[index], reference.boxes[other]),
            )
            merit = correlation * nesting * (nesting >= MIN_NESTING)
            if merit > best_merit:
                best_merit, best = merit, (correlation, other, warp)
            elif merit < best_merit - GIVE_UP:
                break
    return best


@kernel
def covered(warp: np.ndarray, box: np.ndarray, other_box: np.ndarray) -> float:
    """Return about the share of a box that the warp takes into another."""
    total, side = 0.0, 8
    for row in range(side):
        for column in range(side):
            u, v = column / (side - 1), row / (side - 1)
            x, y = project(warp, box[0] + u * (box[2] - box[0]), box[1] + v * (box[3] - box[1]))
            beyond_x = max(other_box[0] - x, x - other_box[2], 0.0) / (other_box[2] - other_box[0])
            beyond_y = max(other_box[1] - y, y - other_box[3], 0.0) / (other_box[3] - other_box[1])
            total += max(1 - 2 * side * max(beyond_x, beyond_y) / 3, 0.0)
    return total / side**2
