"""A video's tracks as one sequence of tiny pictures."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cdva.descriptor import BOX_UNITS, Track
from cdva.matching.durations import SECONDS

# Grey levels between the darkest and the brightest cell, up to which a picture is blank.
BLANK_RANGE = 5
FLICKER = 6
# A picture is plain if this share of its cells lie within so many grey levels.
PLAIN_SHARE, PLAIN_RANGE = 0.6, 4


class PictureArrays(NamedTuple):
    """What kernels need of `TrackPictures`."""

    pixels: np.ndarray
    offsets: np.ndarray
    shapes: np.ndarray
    boxes: np.ndarray
    steps: np.ndarray


class TrackPictures:
    """Picture i is at `times[i]` s, and shows `boxes[i]` (in 0..1 of the frame) on `shapes[i]` cells."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        runs = [track.pictures() for track in tracks]
        counts = np.array([len(run) for run in runs], np.int64)
        self.times = np.concatenate([np.empty(0), *(track.times_ms for track in tracks)]) / 1000
        self.boxes = np.array([t.box for t in tracks]).reshape(-1, 4).repeat(counts, axis=0) / BOX_UNITS
        self.shapes = (
            np.array([run.shape[1:] for run in runs], np.int64).reshape(-1, 2).repeat(counts, axis=0)
        )
        self.steps = np.concatenate([np.empty(0, np.float32), *(track.steps for track in tracks)])
        self.offsets = np.concatenate([[0], self.shapes.prod(axis=1).cumsum()])
        self.pixels = np.concatenate([np.empty(0, np.uint8), *(run.ravel() for run in runs)])
        self.run_starts = np.concatenate([[0], counts.cumsum()])
        starts = self.offsets[:-1]
        ranges = np.maximum.reduceat(self.pixels, starts) - np.minimum.reduceat(self.pixels, starts)
        self.blank = ranges <= BLANK_RANGE
        self.arrays = PictureArrays(self.pixels, self.offsets, self.shapes, self.boxes, self.steps)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def runs(self) -> list[np.ndarray]:
        """Each track's pictures, as (count, rows, columns)."""
        return [
            self.pixels[self.offsets[first] : self.offsets[end]].reshape(-1, *self.shapes[first])
            for first, end in zip(self.run_starts, self.run_starts[1:], strict=False)
        ]

    @cached_property
    def shown_until(self) -> np.ndarray:
        """When each picture gives way. A long gap is a held frame, or else time of which nothing is known."""
        until = np.append(self.times[1:], np.inf)[: len(self)]
        for index in np.flatnonzero(until - self.times > SECONDS.longest_gap).tolist():
            if index + 1 == len(self) or not self.is_unchanged(index, index + 1):
                until[index] = self.times[index] + SECONDS.sample
        return until

    def stands_still(self, first: int, last: int) -> bool:
        """Say whether these are one picture, but for the flicker of its coding."""
        return all(
            self.is_unchanged(first, other, FLICKER)
            for other in range(last, first, -1 - (last - first) // 40)
        )

    def is_unchanged(self, index: int, other: int, slack: int = 0) -> bool:
        """Say whether two pictures differ by no more than their quantisation, and `slack` grey levels."""
        a, b = self.picture(index), self.picture(other)
        steps = self.steps[index] + self.steps[other]
        return a.shape == b.shape and bool(np.abs(a.astype(np.int16) - b).max() <= steps + slack)

    def is_identical(self, other: "TrackPictures") -> bool:
        """Say whether both hold the same pictures at the same times, and more than blank ones."""
        same = np.array_equal(self.times, other.times) and np.array_equal(self.pixels, other.pixels)
        return same and not self.blank.all()

    def picture(self, index: int) -> np.ndarray:
        return self.pixels[self.offsets[index] : self.offsets[index + 1]].reshape(self.shapes[index])

    def nearest(self, time: float) -> int:
        after = min(int(self.times.searchsorted(time)), len(self) - 1)
        return after - int(after > 0 and time - self.times[after - 1] < self.times[after] - time)

    def positions(self, times: np.ndarray) -> np.ndarray:
        """Return the fractional picture numbers of these times, held at either end."""
        first, end = self.times.searchsorted((times.min(initial=np.inf), times.max(initial=-np.inf)))
        near = np.arange(max(min(first, end) - 1, 0), min(end + 1, len(self)))
        return np.interp(times, self.times[near], near)

    def shows(self, times: np.ndarray) -> np.ndarray:
        """Say for each time whether a picture stands for it."""
        margin = SECONDS.sample / 2
        before = self.times.searchsorted(times + margin) - 1
        return (before >= 0) & (times < self.shown_until[before] + margin / 2)

    def plain_share(self, first: int, last: int) -> float:
        """Return the share of these pictures that are mostly one flat colour, as title cards are."""
        indices = range(first, last + 1, 1 + (last - first) // 8)
        return sum(map(self._is_plain, indices)) / len(indices)

    def _is_plain(self, index: int) -> bool:
        picture, (left, top, right, bottom) = self.picture(index), self.boxes[index]
        flat = np.convolve(np.bincount(picture.ravel()), np.ones(PLAIN_RANGE)).max() / picture.size
        return flat > PLAIN_SHARE or (right - left) * (bottom - top) < 0.15

    def between(self, start: float, end: float) -> np.ndarray:
        return np.arange(self.times.searchsorted(start), self.times.searchsorted(end, "right"))

    def box_to_frame(self, index: int) -> np.ndarray:
        """Return the transform from -1..1 across a picture to 0..1 across its frame."""
        return rectangle(*self.boxes[index].tolist())


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """Return the transform from -1..1 to a rectangle."""
    return np.array(
        [[(right - left) / 2, 0, (right + left) / 2], [0, (bottom - top) / 2, (bottom + top) / 2], [0, 0, 1]]
    )
