"""One way of laying a window of the query over the reference, and its merit."""

from dataclasses import dataclass

import numpy as np

from cdva.matching.align.extent import Baseline
from cdva.matching.path import Line

# Merit is the sum of log((1 - CHANCE) / (1 - correlation + NOISE)) over a run's pictures.
CHANCE = 0.2
NOISE = 0.04


@dataclass(frozen=True)
class Account:
    """A time and a warp for each of the pictures `indices`, which hold from `first` to `last`."""

    indices: np.ndarray
    query_times: np.ndarray
    times: np.ndarray
    warps: np.ndarray
    line: Line
    agreement: np.ndarray
    usual: Baseline
    first: int
    last: int
    soft_ends: tuple[bool, bool]
    # Whether the run reaches about as far as the window could see, in the query or in the reference.
    open_ends: tuple[bool, bool]
    merit: float
    # Each picture's own moment and its weight. They differ from `times` and from 1 only if it `is_bent`.
    measured: np.ndarray
    weights: np.ndarray
    is_bent: bool = False
    warp_moves: bool = False

    def speed_at(self, picture: int) -> float:
        if not self.is_bent:
            return self.line.speed
        row = min(picture - int(self.indices[0]), len(self.times) - 2)
        return float(
            (self.times[row + 1] - self.times[row]) / (self.query_times[row + 1] - self.query_times[row])
        )

    @property
    def run(self) -> slice:
        return slice(self.first, self.last + 1)


def merits_of(correlations: np.ndarray | float) -> np.ndarray:
    return np.log((1 - CHANCE) / (1 - np.asarray(correlations) + NOISE))
