"""Laying the reference's tiny pictures over the query's, and adjusting the fit."""

import math

import numpy as np

from cdva.compiled import kernel
from cdva.matching.pictures import TrackPictures, local_mean, mean_weights

MIN_CELLS = 20
MAX_TAPS = 4
# Fewer cells cannot tell perspective from an overlay at their edge.
PERSPECTIVE_CELLS = 280
# Damping of the shifts, the linear terms and the perspective terms, as shares of the shifts' curvature.
_AFFINE_DAMPING = np.array([0.005, 0.005, 0.01, 0.005, 0.005, 0.01, 1e3, 1e3])
_PERSPECTIVE_DAMPING = np.array([0.003, 0.003, 0.01, 0.003, 0.003, 0.01, 0.01, 0.01])


class Overlay:
    """A grid over the query's picture, with cells as large as the coarser video's.

    `warp` takes -1..1 across the grid to the reference's frame. `mask` marks the cells that both show.
    """

    def __init__(
        self,
        query: TrackPictures,
        reference: TrackPictures,
        query_index: int,
        reference_index: int,
        transform: np.ndarray,
    ) -> None:
        """`transform` takes the query's frame to the reference's."""
        self.query, self.reference = query, reference
        self.query_index, self.reference_index = query_index, reference_index
        self._to_query = query.box_to_frame(query_index)
        self._from_reference = np.linalg.inv(reference.box_to_frame(reference_index))
        self.warp = transform @ self._to_query
        # How many reference cells one query cell spans, across and down.
        rows, columns = query.shapes[query_index]
        spans = np.hypot(*self._cell_map())
        shrink = np.where(spans < 0.85, spans, 1)
        self.columns, self.rows = max(round(columns * shrink[0]), 1), max(round(rows * shrink[1]), 1)
        self._query_taps = min(int(1 / max(shrink.min(), 0.1) + 0.7), MAX_TAPS)
        self._reference_taps = min(int(max(spans.max(), 1) + 0.7), MAX_TAPS)
        self.mask = np.zeros((self.rows + 2, self.columns + 2), np.float32)
        self.update_mask()

    @property
    def transform(self) -> np.ndarray:
        return self.warp @ np.linalg.inv(self._to_query)

    @property
    def box_warp(self) -> np.ndarray:
        """The transform from -1..1 across the query's picture to -1..1 across the reference's."""
        return self._from_reference @ self.warp

    @property
    def cells(self) -> int:
        return int(np.count_nonzero(self.mask))

    def nesting(self) -> float:
        """Return the larger of the shares of the two pictures that the other covers. A copy has about 1."""
        warp = self.box_warp
        of_query = self.cells / (self.rows * self.columns)
        return min(1.0, of_query * max(1.0, abs(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0])))

    def perspective(self) -> float:
        """Return how far the warp is from affine, across the smaller of the two pictures."""
        warp = self.box_warp
        if abs(np.linalg.det(warp[:2, :2])) > 1:
            warp = np.linalg.inv(warp)
        return float(np.abs(warp[2, :2] / warp[2, 2]).sum())

    def stretch(self) -> float:
        """Return how many times more the warp scales one direction than another."""
        most, least = np.linalg.svd(self._cell_map(), compute_uv=False)
        return float(most / max(least, 1e-6))

    def _cell_map(self) -> np.ndarray:
        """Return the linear map from the query's cells to the reference's."""
        ours, theirs = self.query.shapes[self.query_index], self.reference.shapes[self.reference_index]
        return self.box_warp[:2, :2] * theirs[::-1, None] / ours[::-1]

    def region(self) -> np.ndarray:
        """Return the four corners, in the query's frame, of the part that both pictures show."""
        corners = np.array([[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]], float)
        warp = self.box_warp
        if abs(np.linalg.det(warp[:2, :2])) > 1:
            corners = corners @ np.linalg.inv(warp).T
        return ((corners / corners[:, 2:]) @ self._to_query.T)[:, :2]

    def update_mask(self) -> None:
        mark_inside(self.box_warp, self.mask[1:-1, 1:-1])

    def query_textures(self, indices: np.ndarray) -> np.ndarray:
        return self.query.textures(indices, self._to_query, self.mask, self._query_taps)

    def reference_textures(self, indices: np.ndarray) -> np.ndarray:
        return self.reference.textures(indices, self.warp, self.mask, self._reference_taps)

    def reference_textures_at(self, times: np.ndarray) -> np.ndarray:
        """Return the reference's textures at any times, blended from the samples on either side."""
        positions = self.reference.positions(times)
        before = positions.astype(np.int64)
        after = np.minimum(before + 1, len(self.reference) - 1)
        needed = np.union1d(before, after)
        textures = self.reference_textures(needed)
        earlier, later = textures[needed.searchsorted(before)], textures[needed.searchsorted(after)]
        return earlier + (positions - before).astype(np.float32)[:, None] * (later - earlier)

    def fit_pair(self, query_index: int, reference_index: int, steps: int) -> float:
        """Adjust the warp to one pair of pictures, and return their correlation."""
        ours, index = self.query_textures(np.array([query_index])), np.array([reference_index])
        for _ in range(steps):
            if self._step(ours, self.reference_textures(index), _AFFINE_DAMPING) < 0.1:
                break
        return float(cosines(ours, self.reference_textures(index))[0])

    def fit_many(self, query_indices: np.ndarray, reference_times: np.ndarray, steps: int) -> None:
        """Adjust the warp, perspective included, to several pairs of pictures."""
        ours = self.query_textures(query_indices)
        damping = _PERSPECTIVE_DAMPING if self.cells >= PERSPECTIVE_CELLS else _AFFINE_DAMPING
        for _ in range(steps):
            if self._step(ours, self.reference_textures_at(reference_times), damping) < 0.05:
                break

    def _step(self, ours: np.ndarray, theirs: np.ndarray, damping: np.ndarray) -> float:
        """Take a Gauss-Newton step, and return about how many cells it moved the picture."""
        curvature, slope = np.zeros((8, 8)), np.zeros(8)
        _normal_equations(ours, theirs, self.mask, curvature, slope)
        curvature.flat[::9] += damping * (curvature[2, 2] + curvature[5, 5] + 1)
        change = np.linalg.solve(curvature, slope)
        self.warp = self.warp + self.warp @ np.append(change, 0).reshape(3, 3)
        return float(np.abs(change).max()) * math.sqrt(self.rows * self.columns) / 2


def cosines(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return each row's correlation with its counterpart; rows with almost no texture give about 0."""
    return np.vecdot(ours, theirs) / np.sqrt((np.vecdot(ours, ours) + 1) * (np.vecdot(theirs, theirs) + 1))


@kernel
def mark_inside(warp: np.ndarray, mask: np.ndarray) -> None:
    """Mark the cells of a grid over -1..1 that `warp` takes to within -1..1."""
    rows, columns = mask.shape
    for row in range(rows):
        for column in range(columns):
            u, v = (2 * column + 1) / columns - 1, (2 * row + 1) / rows - 1
            x, y = warp[0, 0] * u + warp[0, 1] * v + warp[0, 2], warp[1, 0] * u + warp[1, 1] * v + warp[1, 2]
            mask[row, column] = max(abs(x), abs(y)) <= 0.98 * (warp[2, 0] * u + warp[2, 1] * v + warp[2, 2])


@kernel
def _normal_equations(
    ours: np.ndarray, theirs: np.ndarray, mask: np.ndarray, curvature: np.ndarray, slope: np.ndarray
) -> None:
    """Sum, over cells and pictures, the least-squares terms for a small homography of the grid."""
    rows, stride, flat = mask.shape[0], mask.shape[1], mask.ravel()
    weights = mean_weights(flat, stride)
    scratch, agreement, both = np.zeros_like(flat), np.zeros_like(flat), np.zeros_like(flat)
    sums = np.zeros((5, len(flat)), np.float32)
    for index in range(len(ours)):
        a, b = ours[index], theirs[index]
        for cell in range(len(flat)):
            both[cell] = a[cell] * b[cell]
        local_mean(both, weights, stride, scratch, agreement)
        for cell in range(len(flat)):
            both[cell] = a[cell] + b[cell]
        for cell in range(stride + 1, len(flat) - stride - 1):
            # Where the two disagree, something was laid over one of them.
            weight = min(max(agreement[cell] + 0.25, 0.05), 0.7) * flat[cell]
            gx = (both[cell + 1] - both[cell - 1]) * flat[cell + 1] * flat[cell - 1] * (stride - 2) / 8
            gy = (both[cell + stride] - both[cell - stride]) * flat[cell + stride] * flat[cell - stride]
            gy, error = gy * (rows - 2) / 8, (a[cell] - b[cell]) * weight
            sums[0, cell] += gx * gx * weight
            sums[1, cell] += gx * gy * weight
            sums[2, cell] += gy * gy * weight
            sums[3, cell] += gx * error
            sums[4, cell] += gy * error
    for row in range(1, rows - 1):
        for column in range(1, stride - 1):
            cell = row * stride + column
            if not flat[cell]:
                continue
            u, v = (2 * column - 1) / (stride - 2) - 1, (2 * row - 1) / (rows - 2) - 1
            dx, dy = (u, v, 1.0, 0.0, 0.0, 0.0, -u * u, -u * v), (0.0, 0.0, 0.0, u, v, 1.0, -u * v, -v * v)
            for i in range(8):
                along_x = sums[0, cell] * dx[i] + sums[1, cell] * dy[i]
                along_y = sums[1, cell] * dx[i] + sums[2, cell] * dy[i]
                slope[i] += sums[3, cell] * dx[i] + sums[4, cell] * dy[i]
                for j in range(8):
                    curvature[i, j] += along_x * dx[j] + along_y * dy[j]
