"""The records that pass between the stages."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Seed(NamedTuple):
    """A guess that the query's `picture` shows the reference at about `reference_time`.

    `warp` takes the reference's frame to the query's, both in 0..1. A negative has the `sign` -1.
    `strength` orders the seeds.
    """

    strength: float
    picture: int
    reference_time: float
    warp: np.ndarray
    sign: float = 1.0


class Line(NamedTuple):
    """Query time `query_time` shows `reference_time`, and the reference runs at `speed`, which has a sign."""

    query_time: float
    reference_time: float
    speed: float

    def at(self, query_times: np.ndarray | float) -> np.ndarray:
        return np.asarray(self.reference_time + self.speed * (query_times - self.query_time))


@dataclass(frozen=True)
class Path:
    """A knot for each of the query's pictures from `first` on: its time, the reference's, and the warp.

    Time runs straight along `lines[k]` from the knot `bends[k]` up to the next bend. `agreement` is each
    knot's correlation. An end is soft if the two videos drift apart there, with no cut. `searched` is the
    stretch of the reference, all much alike, in which the path was the best.
    """

    first: int
    query_times: np.ndarray
    reference_times: np.ndarray
    warps: np.ndarray
    sign: float
    bends: tuple[int, ...]
    lines: tuple[Line, ...]
    agreement: np.ndarray
    soft_ends: tuple[bool, bool]
    warp_moves: bool
    searched: tuple[float, float]

    def __len__(self) -> int:
        return len(self.query_times)

    @property
    def last(self) -> int:
        return self.first + len(self) - 1
