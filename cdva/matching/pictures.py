"""A video's tracks as one sequence of tiny pictures, and their resampling onto another video's grid."""

from collections.abc import Sequence

import numpy as np

from cdva.compiled import kernel
from cdva.descriptor import BOX_UNITS, Track

# Grey levels between the darkest and the brightest cell, up to which a picture is blank.
BLANK_RANGE = 5
PLAIN_SHARE = 0.55


class TrackPictures:
    """Picture i is at `times[i]` s, and shows `boxes[i]` (in 0..1 of the frame) on `shapes[i]` cells."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.runs = [track.pictures() for track in tracks]
        counts = np.array([len(run) for run in self.runs], np.int64)
        self.times = np.concatenate([np.empty(0), *(track.times_ms for track in tracks)]) / 1000
        self.boxes = (
            np.array([track.box for track in tracks]).reshape(-1, 4).repeat(counts, axis=0) / BOX_UNITS
        )
        self.shapes = (
            np.array([run.shape[1:] for run in self.runs], np.int64).reshape(-1, 2).repeat(counts, axis=0)
        )
        self.steps = np.concatenate([np.empty(0, np.float32), *(track.steps for track in tracks)])
        self.offsets = np.concatenate([[0], self.shapes.prod(axis=1).cumsum()])
        self.pixels = np.concatenate([np.empty(0, np.uint8), *(run.ravel() for run in self.runs)])
        starts = self.offsets[:-1]
        ranges = np.maximum.reduceat(self.pixels, starts) - np.minimum.reduceat(self.pixels, starts)
        self.blank = ranges <= BLANK_RANGE

    def __len__(self) -> int:
        return len(self.times)

    def is_identical(self, other: "TrackPictures") -> bool:
        """Say whether both hold the same pictures at the same times, and more than blank ones."""
        same = np.array_equal(self.times, other.times) and np.array_equal(self.pixels, other.pixels)
        return same and not self.blank.all()

    def picture(self, index: int) -> np.ndarray:
        return self.pixels[self.offsets[index] : self.offsets[index + 1]].reshape(self.shapes[index])

    def nearest(self, time: float) -> int:
        after = min(int(self.times.searchsorted(time)), len(self) - 1)
        return after - (after > 0 and time - self.times[after - 1] < self.times[after] - time)

    def positions(self, times: np.ndarray) -> np.ndarray:
        """Return the fractional picture numbers of these times, held at either end."""
        after = self.times.searchsorted(times).clip(0, len(self) - 1)
        before = np.maximum(after - 1, 0)
        gaps = np.maximum(self.times[after] - self.times[before], 1e-6)
        return before + ((times - self.times[before]) / gaps).clip(0, 1) * (after - before)

    def plain_share(self, first: int, last: int) -> float:
        """Return the share of these pictures that are mostly one flat colour, as title cards are."""
        indices = range(first, last + 1, 1 + (last - first) // 30)
        return sum(map(self._is_plain, indices)) / len(indices)

    def _is_plain(self, index: int) -> bool:
        picture, (left, top, right, bottom) = self.picture(index), self.boxes[index]
        flat = np.convolve(np.bincount(picture.ravel()), np.ones(BLANK_RANGE + 2)).max() / picture.size
        return flat > PLAIN_SHARE or (right - left) * (bottom - top) < 0.15

    def between(self, start: float, end: float) -> np.ndarray:
        return np.arange(self.times.searchsorted(start), self.times.searchsorted(end, "right"))

    def box_to_frame(self, index: int) -> np.ndarray:
        """Return the transform from -1..1 across a picture to 0..1 across its frame."""
        left, top, right, bottom = self.boxes[index]
        return np.array(
            [
                [(right - left) / 2, 0, (right + left) / 2],
                [0, (bottom - top) / 2, (bottom + top) / 2],
                [0, 0, 1],
            ]
        )

    def textures(self, indices: np.ndarray, warp: np.ndarray, mask: np.ndarray, taps: int) -> np.ndarray:
        """Return these pictures on a grid, with their local brightness and contrast taken out.

        `mask` marks the grid's cells, inside a margin of one unmarked cell. `warp` takes -1..1 across the
        grid to the frame. Each cell averages `taps` by `taps` samples. The result has one flat row a picture.
        """
        textures = np.zeros((len(indices), mask.size), np.float32)
        _resample(self.pixels, self.offsets, self.shapes, self.boxes, indices, warp, mask, taps, textures)
        _normalise(textures, self.steps[indices], mask.ravel(), mask.shape[1])
        return textures


@kernel
def _resample(
    pixels: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    boxes: np.ndarray,
    indices: np.ndarray,
    warp: np.ndarray,
    mask: np.ndarray,
    taps: int,
    out: np.ndarray,
) -> None:
    cells = np.empty(mask.size * taps * taps, np.uint32)
    corners = np.empty(len(cells), np.uint32)
    fractions = np.empty((len(cells), 2), np.float32)
    count, planned = 0, -1
    share = np.float32(1 / (taps * taps))
    for row in range(len(indices)):
        index = indices[row]
        same = planned >= 0
        for side in range(4 if same else 0):
            same &= (
                boxes[index, side] == boxes[planned, side]
                and shapes[index, side % 2] == shapes[planned, side % 2]
            )
        if not same:
            count = _plan(boxes[index], shapes[index], warp, mask, taps, cells, corners, fractions)
            planned = index
        picture, target = pixels[offsets[index] : offsets[index + 1]], out[row]
        right = np.uint32(shapes[index, 1] > 1)
        down = np.uint32(shapes[index, 1] if shapes[index, 0] > 1 else 0)
        for tap in range(count):
            corner, fx, fy = corners[tap], fractions[tap, 0], fractions[tap, 1]
            a, b = np.float32(picture[corner]), np.float32(picture[corner + right])
            c, d = np.float32(picture[corner + down]), np.float32(picture[corner + down + right])
            upper, lower = a + fx * (b - a), c + fx * (d - c)
            target[cells[tap]] += share * (upper + fy * (lower - upper))


@kernel
def _plan(
    box: np.ndarray,
    shape: np.ndarray,
    warp: np.ndarray,
    mask: np.ndarray,
    taps: int,
    cells: np.ndarray,
    corners: np.ndarray,
    fractions: np.ndarray,
) -> int:
    """List where each sample of each marked cell falls in a picture of this box and shape."""
    rows, columns = mask.shape[0] - 2, mask.shape[1] - 2
    height, width = shape[0], shape[1]
    x_scale, y_scale = width / (box[2] - box[0]), height / (box[3] - box[1])
    count = 0
    for fine_row in range(rows * taps):
        v, row = (2 * fine_row + 1) / (rows * taps) - 1, fine_row // taps + 1
        for column in range(1, columns + 1):
            for tap in range(taps if mask[row, column] else 0):
                u = (2 * ((column - 1) * taps + tap) + 1) / (columns * taps) - 1
                depth = 1 / max(warp[2, 0] * u + warp[2, 1] * v + warp[2, 2], 1e-3)
                x = ((warp[0, 0] * u + warp[0, 1] * v + warp[0, 2]) * depth - box[0]) * x_scale - 0.5
                y = ((warp[1, 0] * u + warp[1, 1] * v + warp[1, 2]) * depth - box[1]) * y_scale - 0.5
                x, y = min(max(x, 0.0), width - 1.0), min(max(y, 0.0), height - 1.0)
                left, top = max(min(int(x), width - 2), 0), max(min(int(y), height - 2), 0)
                cells[count], corners[count] = row * (columns + 2) + column, top * width + left
                fractions[count, 0], fractions[count, 1] = x - left, y - top
                count += 1
    return count


@kernel
def local_mean(
    values: np.ndarray, weights: np.ndarray, stride: int, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Sum each cell's 3x3 neighbourhood of a flat grid, times its weight. The margin must hold zeros."""
    middle, left, right = values[1:], values, values[2:]
    for cell in range(len(values) - 2):
        scratch[cell] = left[cell] + middle[cell] + right[cell]
    below, further, target, factors = (
        scratch[stride:],
        scratch[2 * stride :],
        out[stride + 1 :],
        weights[stride + 1 :],
    )
    for cell in range(len(values) - 2 * stride - 2):
        target[cell] = (scratch[cell] + below[cell] + further[cell]) * factors[cell]


@kernel
def mean_weights(mask: np.ndarray, stride: int) -> np.ndarray:
    """Return the weights with which `local_mean` averages over marked cells alone."""
    weights = np.zeros(len(mask), np.float32)
    local_mean(mask, mask, stride, np.empty_like(mask), weights)
    for cell in range(len(mask)):
        weights[cell] = mask[cell] / max(weights[cell], np.float32(1))
    return weights


def smoothed(textures: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return flat grids, in an array of any shape, with each marked cell averaged over its neighbours."""
    out = np.zeros(textures.shape, np.float32)
    _smooth(textures.reshape(-1, mask.size), mask.ravel(), mask.shape[1], out.reshape(-1, mask.size))
    return out


@kernel
def _smooth(textures: np.ndarray, mask: np.ndarray, stride: int, out: np.ndarray) -> None:
    weights, scratch = mean_weights(mask, stride), np.zeros_like(mask)
    for row in range(len(textures)):
        local_mean(textures[row], weights, stride, scratch, out[row])


@kernel
def _normalise(pictures: np.ndarray, steps: np.ndarray, mask: np.ndarray, stride: int) -> None:
    """Band-pass each picture and level its contrast, so that a bold caption weighs no more than its area."""
    weights = mean_weights(mask, stride)
    scratch, once, twice = np.zeros_like(mask), np.zeros_like(mask), np.zeros_like(mask)
    cells = max(mask.sum(), 1)
    for index in range(len(pictures)):
        picture = pictures[index]
        local_mean(picture, weights, stride, scratch, once)
        local_mean(once, weights, stride, scratch, twice)
        total = np.float32(0)
        for cell in range(len(mask)):
            picture[cell] -= twice[cell]
            once[cell] = picture[cell] * picture[cell]
            total += abs(picture[cell])
        local_mean(once, weights, stride, scratch, twice)
        # The floor keeps the quantiser's noise in flat areas from being raised to the level of texture.
        floor = np.float32((0.4 * total / cells + 0.2 + 0.5 * steps[index]) ** 2)
        for cell in range(len(mask)):
            picture[cell] /= np.sqrt(twice[cell] + floor)
