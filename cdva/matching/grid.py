"""Laying the query's pictures over the reference's."""

import math
from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.matching.pictures import TrackPictures, rectangle
from cdva.matching.textures import resample, textures

CORNERS = np.array([[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]], float)
MIN_SIDE = 4


class Layer(NamedTuple):
    """Pictures on a grid, a flat row each."""

    greys: np.ndarray
    textures: np.ndarray
    masks: np.ndarray


class Grid(NamedTuple):
    """Cells over a rectangle of the reference's frame. `to_frame` takes -1..1 across them to that frame.

    A warp takes the reference's frame to the query's, both in 0..1.
    """

    to_frame: np.ndarray
    rows: int
    columns: int

    @property
    def stride(self) -> int:
        return self.columns + 2

    def query(self, pictures: TrackPictures, indices: np.ndarray, warps: np.ndarray, sign: float) -> Layer:
        """`warps` is one warp, or one for each picture. A negative has the `sign` -1."""
        return self._layer(pictures, indices, (warps @ self.to_frame).reshape(-1, 3, 3), sign)

    def reference(self, pictures: TrackPictures, indices: np.ndarray) -> Layer:
        return self._layer(pictures, indices, self.to_frame[None], 1.0)

    def _layer(self, pictures: TrackPictures, indices: np.ndarray, warps: np.ndarray, sign: float) -> Layer:
        greys, masks = resample(pictures.arrays, indices, warps, self.rows, self.columns)
        return Layer(greys, textures(greys, masks, pictures.steps[indices], self.stride, sign), masks)


def grid_over(
    query: TrackPictures, index: int, reference: TrackPictures, other: int, warps: np.ndarray, cells: float
) -> Grid | None:
    """Return a grid over what a reference picture shares with the query under any of these warps.

    Its cells are the coarser picture's, or larger so that one warp covers about `cells` of them.
    """
    warps = warps.reshape(-1, 3, 3)
    left, top, right, bottom, rows, columns = _extent(
        query.boxes[index], query.shapes[index], reference.boxes[other], reference.shapes[other], warps, cells
    )
    return (
        Grid(rectangle(left, top, right, bottom), rows, columns) if min(rows, columns) >= MIN_SIDE else None
    )


@kernel
def _extent(
    box: np.ndarray,
    shape: np.ndarray,
    other_box: np.ndarray,
    other_shape: np.ndarray,
    warps: np.ndarray,
    cells: float,
) -> tuple[float, float, float, float, int, int]:
    width, height = (
        (other_box[2] - other_box[0]) / other_shape[1],
        (other_box[3] - other_box[1]) / other_shape[0],
    )
    # In the reference's cells.
    left, top, right, bottom = 1e9, 1e9, -1e9, -1e9
    across = down = area = 0.0
    for warp in warps:
        back, corners = inverse(warp), np.empty((4, 2))
        for corner in range(4):
            x, y = project(back, box[2 * (corner % 2)], box[1 + 2 * (corner // 2)])
            x, y = (x - other_box[0]) / width, (y - other_box[1]) / height
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
            corners[corner, 0], corners[corner, 1] = x, y
        ux, uy = (corners[1, 0] - corners[0, 0]) / shape[1], (corners[1, 1] - corners[0, 1]) / shape[1]
        vx, vy = (corners[2, 0] - corners[0, 0]) / shape[0], (corners[2, 1] - corners[0, 1]) / shape[0]
        across, down = across + math.hypot(ux, vx) / len(warps), down + math.hypot(uy, vy) / len(warps)
        area += abs(ux * vy - uy * vx) * shape[0] * shape[1] / len(warps)
    if not 0 < area < 1e7:
        return 0.0, 0.0, 0.0, 0.0, 0, 0
    # Where the query goes on beyond the reference, its cells at the seam hold some of what surrounds it.
    left, top = across * (left < -across / 2) + max(left, 0.0), down * (top < -down / 2) + max(top, 0.0)
    right = min(right, other_shape[1]) - across * (right > other_shape[1] + across / 2)
    bottom = min(bottom, other_shape[0]) - down * (bottom > other_shape[0] + down / 2)
    left, top = math.ceil(left - 0.3), math.ceil(top - 0.3)
    right, bottom = math.floor(right + 0.3), math.floor(bottom + 0.3)
    across, down = across if across > 1.1 else 1.0, down if down > 1.1 else 1.0
    shrink = math.sqrt(max(min(area, (right - left) * (bottom - top)) / (across * down * cells), 1.0))
    return (
        other_box[0] + left * width,
        other_box[1] + top * height,
        other_box[0] + right * width,
        other_box[1] + bottom * height,
        round((bottom - top) / (down * shrink)),
        round((right - left) / (across * shrink)),
    )


@kernel
def project(warp: np.ndarray, x: float, y: float) -> tuple[float, float]:
    depth = max(warp[2, 0] * x + warp[2, 1] * y + warp[2, 2], 1e-3)
    return (warp[0, 0] * x + warp[0, 1] * y + warp[0, 2]) / depth, (
        warp[1, 0] * x + warp[1, 1] * y + warp[1, 2]
    ) / depth


@kernel
def inverse(warp: np.ndarray) -> np.ndarray:
    """Return the inverse, or something harmless for a warp that has none."""
    out, determinant = np.empty((3, 3)), 0.0
    for row in range(3):
        for column in range(3):
            a, b, c, d = (row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3
            out[column, row] = warp[a, c] * warp[b, d] - warp[a, d] * warp[b, c]
        determinant += warp[row, 0] * out[0, row]
    for row in range(3):
        for column in range(3):
            out[row, column] /= determinant if abs(determinant) > 1e-9 else 1e-9
    return out


@kernel
def compose(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    out = np.zeros((3, 3))
    for row in range(3):
        for column in range(3):
            for term in range(3):
                out[row, column] += outer[row, term] * inner[term, column]
    return out


class Aligned(NamedTuple):
    """The query's textures, and the reference's at the same moments, blended from the samples on each side.

    `doubt` is, for each cell, how wrong that blend may be for what happened between the two samples.
    """

    ours: np.ndarray
    theirs: np.ndarray
    doubt: np.ndarray
    masks: np.ndarray


@kernel
def aligned(ours: Layer, theirs: Layer, positions: np.ndarray) -> Aligned:
    """`positions` are fractional rows of `theirs`, one for each row of `ours`."""
    shape = ours.textures.shape
    a, b = np.empty(shape, np.float32), np.empty(shape, np.float32)
    doubt, masks = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for row in range(shape[0]):
        position = min(max(positions[row], 0.0), len(theirs.masks) - 1)
        before = max(min(int(position), len(theirs.masks) - 2), 0)
        share, after = np.float32(position - before), min(before + 1, len(theirs.masks) - 1)
        earlier, later, covered = (
            theirs.textures[before],
            theirs.textures[after],
            theirs.masks[round(position)],
        )
        # Even a sample's own moment is known only roughly.
        weight = np.float32(0.15 + 3.4 * share * (1 - share))
        for cell in range(shape[1]):
            mask, change = ours.masks[row, cell] * covered[cell], later[cell] - earlier[cell]
            a[row, cell], b[row, cell] = (
                ours.textures[row, cell] * mask,
                (earlier[cell] + share * change) * mask,
            )
            doubt[row, cell], masks[row, cell] = weight * change * change * mask, mask
    return Aligned(a, b, doubt, masks)


def blended(layer: Layer, positions: np.ndarray) -> np.ndarray:
    """Return a layer's textures at fractional rows."""
    before = positions.astype(np.int64)
    earlier, later = layer.textures[before], layer.textures[np.minimum(before + 1, len(layer.textures) - 1)]
    return earlier + (positions - before).astype(np.float32)[:, None] * (later - earlier)


def reference_around(grid: Grid, pictures: TrackPictures, times: np.ndarray) -> tuple[Layer, np.ndarray]:
    """Return the reference's pictures on either side of these times, and the times as rows of those."""
    positions = pictures.positions(times)
    before = positions.astype(np.int64)
    needed = np.unique(np.concatenate([before, np.minimum(before + 1, len(pictures) - 1)]))
    return grid.reference(pictures, needed), needed.searchsorted(before) + positions - before
