"""A picture at ever greater blurs, and the blobs in it: the first half of Lowe's SIFT."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from cdva.compiled import kernel

BASE_SIGMA = 1.6
STEPS_PER_OCTAVE = 3
LAYERS = STEPS_PER_OCTAVE + 3
# In grey levels. Low, because selection picks the best points anyway, and dull pictures need some too.
MIN_RESPONSE = 0.68
MAX_CURVATURE_RATIO = 10
MARGIN = 5
MAX_MOVES = 5

_SIGMAS = BASE_SIGMA * 2 ** (np.arange(LAYERS) / STEPS_PER_OCTAVE)
_ADDED_SIGMAS = np.sqrt(np.diff(_SIGMAS**2)).tolist()
# A picture is taken to come with a sigma of half a pixel, which doubling makes one.
_FIRST_SIGMA = math.sqrt(BASE_SIGMA**2 - 1)


class Blobs(NamedTuple):
    """Each blob lies in one layer of `pixels`, which its `layers` row gives as (start, height, width).

    `places` are (x, y, sigma) in that layer's pixels, each of which is `zooms` pixels of the picture.
    """

    pixels: np.ndarray
    layers: np.ndarray
    places: np.ndarray
    zooms: np.ndarray
    responses: np.ndarray

    def take(self, chosen: np.ndarray) -> "Blobs":
        return Blobs(self.pixels, *(column[chosen] for column in self[1:]))


def find_blobs(grey: np.ndarray) -> Blobs:
    """Return the extrema of the differences of Gaussians of a uint8 picture."""
    height, width = 2 * grey.shape[0], 2 * grey.shape[1]
    pixels = np.empty(LAYERS * (height * width * 4 // 3 + 1), np.float32)
    base = _blur(_doubled(grey), _FIRST_SIGMA, np.empty((height, width), np.float32))
    tables, start, zoom = [np.empty((0, 8))], 0, 0.5
    while min(base.shape) > 2 * MARGIN:
        octave = pixels[start : start + LAYERS * base.size].reshape(LAYERS, *base.shape)
        octave[0] = base
        for layer, sigma in enumerate(_ADDED_SIGMAS):
            _blur(octave[layer], sigma, octave[layer + 1])
        tables.append(_extrema(octave, start, zoom))
        height, width = height // 2, width // 2
        base = octave[STEPS_PER_OCTAVE, : 2 * height : 2, : 2 * width : 2]
        start, zoom = start + octave.size, 2 * zoom
    table = np.concatenate(tables)
    return Blobs(pixels, table[:, :3].astype(np.int64), table[:, 3:6], table[:, 6], table[:, 7])


def _blur(picture: np.ndarray, sigma: float, out: np.ndarray) -> np.ndarray:
    taps = 2 * math.ceil(3.3 * sigma) + 1
    return cv2.GaussianBlur(picture, (taps, taps), sigma, out)


@kernel
def _doubled(grey: np.ndarray) -> np.ndarray:
    """Put pixel (x, y) at (2x, 2y), as halving takes it from there. Resizing would shift it."""
    height, width = grey.shape
    doubled = np.empty((2 * height, 2 * width), np.float32)
    for y in range(2 * height):
        above, below = grey[y // 2], grey[min((y + 1) // 2, height - 1)]
        for x in range(width):
            right = min(x + 1, width - 1)
            here = np.float32(above[x]) + np.float32(below[x])
            doubled[y, 2 * x] = here / 2
            doubled[y, 2 * x + 1] = (here + np.float32(above[right]) + np.float32(below[right])) / 4
    return doubled


@kernel
def _extrema(octave: np.ndarray, start: int, zoom: float) -> np.ndarray:
    """Return a row for each blob of an octave, with the columns of `Blobs`."""
    _, height, width = octave.shape
    differences = octave[1:] - octave[:-1]
    taken = np.zeros(differences.shape, np.bool_)
    table, count = np.empty((height * width // 8, 8)), 0
    peaks = np.zeros(width, np.uint8)
    for layer in range(1, STEPS_PER_OCTAVE + 1):
        for y in range(MARGIN, height - MARGIN):
            _mark_peaks(differences[layer, y - 1], differences[layer, y], differences[layer, y + 1], peaks)
            for x in range(MARGIN, width - MARGIN):
                if not peaks[x] or count == len(table) or not _is_peak_in_scale(differences, layer, y, x):
                    continue
                response, (at, row, column), (ds, dy, dx) = _settle(differences, layer, y, x)
                if response >= MIN_RESPONSE and not taken[at, row, column]:
                    taken[at, row, column] = True
                    sigma = BASE_SIGMA * 2 ** ((at + ds) / STEPS_PER_OCTAVE)
                    table[count, :3] = start + at * height * width, height, width
                    table[count, 3:] = column + dx, row + dy, sigma, zoom, response
                    count += 1
    return table[:count]


@kernel
def _mark_peaks(above: np.ndarray, row: np.ndarray, below: np.ndarray, peaks: np.ndarray) -> None:
    """Mark the values that none of their eight neighbours passes. Free of branches, so that it vectorises."""
    floor, marks = np.float32(MIN_RESPONSE / 2), peaks[1:]
    for x in range(len(row) - 2):
        a, b, c, d = above[x], above[x + 1], above[x + 2], row[x]
        e, f, g, h = row[x + 2], below[x], below[x + 1], below[x + 2]
        marks[x] = (row[x + 1] >= max(a, b, c, d, e, f, g, h, floor)) | (
            row[x + 1] <= min(a, b, c, d, e, f, g, h, -floor)
        )


@kernel
def _is_peak_in_scale(differences: np.ndarray, layer: int, y: int, x: int) -> bool:
    value, passed = differences[layer, y, x], False
    for other in layer - 1, layer + 1:
        for row in range(y - 1, y + 2):
            for column in range(x - 1, x + 2):
                passed |= (differences[other, row, column] - value) * value > 0
    return not passed


@kernel
def _settle(
    d: np.ndarray, s: int, y: int, x: int
) -> tuple[float, tuple[int, int, int], tuple[float, float, float]]:
    """Fit a quadratic around a peak. Return its height, the nearest cell, and the offset from that.

    The height is 0 for a peak that drifts away or lies on an edge.
    """
    for _ in range(MAX_MOVES):
        centre = float(d[s, y, x])
        gs = (d[s + 1, y, x] - d[s - 1, y, x]) / 2
        gy = (d[s, y + 1, x] - d[s, y - 1, x]) / 2
        gx = (d[s, y, x + 1] - d[s, y, x - 1]) / 2
        ss = d[s + 1, y, x] + d[s - 1, y, x] - 2 * centre
        yy = d[s, y + 1, x] + d[s, y - 1, x] - 2 * centre
        xx = d[s, y, x + 1] + d[s, y, x - 1] - 2 * centre
        sy = (d[s + 1, y + 1, x] - d[s + 1, y - 1, x] - d[s - 1, y + 1, x] + d[s - 1, y - 1, x]) / 4
        sx = (d[s + 1, y, x + 1] - d[s + 1, y, x - 1] - d[s - 1, y, x + 1] + d[s - 1, y, x - 1]) / 4
        yx = (d[s, y + 1, x + 1] - d[s, y + 1, x - 1] - d[s, y - 1, x + 1] + d[s, y - 1, x - 1]) / 4
        # The Hessian's cofactors, for Cramer's rule.
        css, csy, csx = yy * xx - yx * yx, sx * yx - sy * xx, sy * yx - sx * yy
        cyy, cyx, cxx = ss * xx - sx * sx, sy * sx - ss * yx, ss * yy - sy * sy
        determinant = ss * css + sy * csy + sx * csx
        if abs(determinant) < 1e-9:
            break
        ds = -(css * gs + csy * gy + csx * gx) / determinant
        dy = -(csy * gs + cyy * gy + cyx * gx) / determinant
        dx = -(csx * gs + cyx * gy + cxx * gx) / determinant
        if max(abs(ds), abs(dy), abs(dx)) < 0.5:
            if (xx + yy) ** 2 * MAX_CURVATURE_RATIO >= (MAX_CURVATURE_RATIO + 1) ** 2 * css:
                break
            return abs(centre + (gs * ds + gy * dy + gx * dx) / 2), (s, y, x), (ds, dy, dx)
        inside = MARGIN <= y + dy <= d.shape[1] - 1 - MARGIN and MARGIN <= x + dx <= d.shape[2] - 1 - MARGIN
        if not inside or not 0.5 < s + ds < STEPS_PER_OCTAVE + 0.5:
            break
        s, y, x = round(s + ds), round(y + dy), round(x + dx)
    return 0.0, (0, 0, 0), (0.0, 0.0, 0.0)
