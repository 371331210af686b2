"""SIFT points of a picture, the most useful first.

Only the chosen points get an angle and a vector, and their gradients are sampled on fixed grids. That makes
it quicker than OpenCV's SIFT, with which its points and vectors agree.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cdva.compiled import kernel
from cdva.features.scale_space import Blobs, find_blobs

CANDIDATES_PER_POINT = 2.2
SPREAD_CELLS = 5
CROWDING_PENALTY = 0.12
# A second direction with this share of the strongest one's weight makes a second point.
SECOND_PEAK_SHARE = 0.8
MAX_ELEMENT_SHARE = 0.2


@dataclass(frozen=True)
class SiftPoints:
    """Positions in 0..1 of the picture, sigmas in pixels, angles in turns, and RootSIFT vectors."""

    positions: np.ndarray
    sigmas: np.ndarray
    angles: np.ndarray
    vectors: np.ndarray


class _Grid(NamedTuple):
    """Samples `spacing` sigmas apart. `weights` has a row for each cell and a column for each sample."""

    side: int
    spacing: float
    bins: int
    weights: np.ndarray


def _grid(side: int, spacing: float, bins: int, window: float, cells: int, cell_width: float) -> _Grid:
    offsets = spacing * (np.arange(side) - (side - 1) / 2)
    centres = cell_width * (np.arange(cells) - (cells - 1) / 2)
    shares = np.maximum(1 - np.abs(offsets - centres[:, None]) / cell_width, 0)
    along_one_axis = shares * np.exp(-0.5 * (offsets / window) ** 2)
    return _Grid(side, spacing, bins, np.kron(along_one_axis, along_one_axis).astype(np.float32))


_ANGLE_GRID = _grid(side=14, spacing=0.6, bins=36, window=1.5, cells=1, cell_width=1e9)
_VECTOR_GRID = _grid(side=20, spacing=0.75, bins=8, window=6, cells=4, cell_width=3)


def detect(grey: np.ndarray, count: int) -> SiftPoints:
    """Return up to `count` points in order of falling relevance."""
    stretched = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX) if np.ptp(grey) >= 32 else grey
    blobs = find_blobs(stretched)
    if not len(blobs.places):
        return SiftPoints(np.empty((0, 2)), np.empty(0), np.empty(0), np.empty((0, 128), np.float32))
    strongest = np.argsort(-blobs.responses, kind="stable")[: math.ceil(count * CANDIDATES_PER_POINT)]
    chosen = strongest[_most_relevant(blobs.take(strongest), grey, count)]
    owners, angles = _directions(_histograms(blobs.take(chosen), np.zeros(len(chosen)), _ANGLE_GRID))
    chosen = chosen[owners]
    best = _most_relevant(blobs.take(chosen), grey, count)
    points, angles = blobs.take(chosen[best]), angles[best]
    vectors = _histograms(points, angles, _VECTOR_GRID)
    vectors = np.minimum(vectors, MAX_ELEMENT_SHARE * np.linalg.norm(vectors, axis=1, keepdims=True))
    roots = np.sqrt(vectors / np.maximum(vectors.sum(axis=1, keepdims=True), 1e-9))
    return SiftPoints(*_in_picture(points, grey), angles, roots)


def _in_picture(blobs: Blobs, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = blobs.places * blobs.zooms[:, None]
    return (places[:, :2] + 0.5) / grey.shape[::-1], places[:, 2]


def _most_relevant(blobs: Blobs, grey: np.ndarray, count: int) -> np.ndarray:
    """Favour what survives copying (strong, large, central), and spread the points out.

    Without the spreading, the lettering of a caption would take most of them.
    """
    positions, sigmas = _in_picture(blobs, grey)
    off_centre = ((positions - 0.5) ** 2).sum(axis=1)
    relevance = np.sqrt(blobs.responses * np.minimum(sigmas, 4)) * (1 - 0.8 * off_centre)
    cells = (positions * SPREAD_CELLS).astype(int) @ (1, SPREAD_CELLS)
    order = np.lexsort((-relevance, cells))
    rank_in_cell = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    relevance[order] /= 1 + CROWDING_PENALTY * rank_in_cell
    return np.argsort(-relevance, kind="stable")[:count]


def _histograms(blobs: Blobs, angles: np.ndarray, grid: _Grid) -> np.ndarray:
    """Return each blob's gradients by cell and by direction, anticlockwise from its angle."""
    across, up = _gradients(blobs.pixels, blobs.layers, blobs.places, angles, grid.side, grid.spacing)
    lengths, radians = cv2.cartToPolar(across, up)
    return (grid.weights @ _by_direction(lengths, radians, grid.bins)).reshape(len(angles), -1)


@kernel
def _gradients(
    pixels: np.ndarray, layers: np.ndarray, places: np.ndarray, angles: np.ndarray, side: int, spacing: float
) -> np.ndarray:
    """Return the gradients along and across each turned grid. Outside the picture they are 0."""
    gradients = np.empty((2, len(places), side * side), np.float32)
    corners, inside = np.empty((2, side + 1, side + 1), np.float32)
    for point in range(len(places)):
        start, height, width = layers[point]
        centre_x, centre_y, sigma = places[point]
        step, turn = spacing * sigma, 2 * math.pi * angles[point]
        cos, sin = step * math.cos(turn), step * math.sin(turn)
        for row in range(side + 1):
            for column in range(side + 1):
                x = centre_x + (column - side / 2) * cos - (row - side / 2) * sin
                y = centre_y + (column - side / 2) * sin + (row - side / 2) * cos
                left, top = min(max(int(x), 0), width - 2), min(max(int(y), 0), height - 2)
                fx, fy = np.float32(x - left), np.float32(y - top)
                at, below = np.uint64(start + top * width + left), np.uint64(start + (top + 1) * width + left)
                upper = pixels[at] + fx * (pixels[at + np.uint64(1)] - pixels[at])
                lower = pixels[below] + fx * (pixels[below + np.uint64(1)] - pixels[below])
                corners[row, column] = upper + fy * (lower - upper)
                inside[row, column] = (min(fx, fy) >= 0) & (max(fx, fy) <= 1)
        for row in range(side):
            across, up = gradients[0, point, row * side :], gradients[1, point, row * side :]
            for column in range(side):
                falling = corners[row + 1, column + 1] - corners[row, column]
                rising = corners[row, column + 1] - corners[row + 1, column]
                counts = inside[row, column] * inside[row, column + 1]
                counts *= inside[row + 1, column] * inside[row + 1, column + 1]
                across[column], up[column] = counts * (rising + falling), counts * (rising - falling)
    return gradients


@kernel
def _by_direction(lengths: np.ndarray, radians: np.ndarray, bins: int) -> np.ndarray:
    """Share each gradient's length between the two nearest of `bins` directions."""
    shared = np.zeros((*lengths.shape, bins), np.float32)
    for point in range(lengths.shape[0]):
        for sample in range(lengths.shape[1]):
            position = radians[point, sample] * np.float32(bins / (2 * math.pi))
            lower = min(int(position), bins - 1)
            upper_part = lengths[point, sample] * min(position - np.float32(lower), np.float32(1))
            shared[point, sample, lower] = lengths[point, sample] - upper_part
            shared[point, sample, lower + 1 if lower + 1 < bins else 0] = upper_part
    return shared


def _directions(histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the angle, in turns clockwise, of each high peak of the smoothed histograms."""
    wrapped = np.hstack([histograms[:, -3:], histograms, histograms[:, :3]])
    for _ in range(4):
        wrapped = wrapped[:, 1:] + wrapped[:, :-1]
    before, here, after = wrapped[:, :-2], wrapped[:, 1:-1], wrapped[:, 2:]
    peaks = (here > before) & (here >= after) & (here >= SECOND_PEAK_SHARE * here.max(axis=1, keepdims=True))
    rows, bins = np.nonzero(peaks)
    before, here, after = before[peaks], here[peaks], after[peaks]
    return rows, -(bins + (before - after) / (2 * (before - 2 * here + after))) / histograms.shape[1] % 1


def mirror_permutation() -> np.ndarray:
    """Return the reordering of a SIFT vector that mirroring the picture causes."""
    return np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
