"""Whether the query shows this very moment of the reference, or would fit its other moments as well.

It needs no motion in the query, so it also speaks for a photo or a freeze.
"""

from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.matching.durations import SECONDS
from cdva.matching.grid import Aligned, Grid
from cdva.matching.pictures import TrackPictures
from cdva.matching.textures import smoothed


class Moment(NamedTuple):
    """Each is measured against the reference a little before and after, and further off."""

    # The log of how far the reference then differs from itself, and of the query's distance over that.
    near_departure: float
    near_ratio: float
    # Among the cells that differ then: the share where the query is nearer to this moment, and its misfit.
    near_share: float
    near_misfit: float
    far_departure: float
    far_ratio: float
    far_share: float
    far_misfit: float


def measure_moment(
    run: Aligned, rows: np.ndarray, grid: Grid, reference: TrackPictures, times: np.ndarray
) -> Moment:
    measures: list[float] = []
    for lag in SECONDS.other_moments:
        others = np.rint(reference.positions(np.concatenate([times[rows] - lag, times[rows] + lag])))
        measures += _against(
            run, np.tile(rows, 2), grid.reference(reference, others.astype(np.int64)).textures, grid.stride
        )
    return Moment(*measures)


@kernel
def _against(
    run: Aligned, rows: np.ndarray, others: np.ndarray, stride: int
) -> tuple[float, float, float, float]:
    squares = np.empty((3, others.shape[1]), np.float32)
    energy, departure, distance, changed, nearer, misfit = 1.0, 0.0, 0.0, 1.0, 0.5, 0.5
    for index in range(len(rows)):
        a, b, mask, other = (
            run.ours[rows[index]],
            run.theirs[rows[index]],
            run.masks[rows[index]],
            others[index],
        )
        for cell in range(len(a)):
            squares[0, cell], squares[1, cell] = (
                (b[cell] - other[cell]) ** 2 * mask[cell],
                (a[cell] - b[cell]) ** 2,
            )
            squares[2, cell] = (a[cell] - other[cell]) ** 2 * mask[cell]
            energy += 2 * b[cell] ** 2
        departed, now, then = smoothed(squares, mask, stride)
        for cell in range(len(a)):
            weight = departed[cell] ** 2 / (departed[cell] ** 2 + np.float32(0.02))
            departure, distance, changed = departure + departed[cell], distance + now[cell], changed + weight
            nearer += weight * (2 * now[cell] < then[cell])
            misfit += weight * now[cell] / (now[cell] + departed[cell] + np.float32(1e-3))
    return (
        np.log(departure / energy + 1e-3),
        np.log((distance + 0.1) / (departure + 0.1)),
        nearer / changed,
        misfit / changed,
    )
