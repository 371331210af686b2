"""Finding a picture that was set into the frame: over other footage, a blurred fill or a pattern."""

import numpy as np

from cdva.compiled import kernel
from cdva.descriptor import Box

MIN_STEP = 6
CANDIDATE_LINES = 7
# Each side that is not the frame's own must be an edge along this much of its length, and all along more.
MIN_SIDE_SHARE = 0.5
MIN_MEAN_SHARE = 0.66
AREA_RANGE = (0.04, 0.7)
# A smaller rectangle in a corner is a logo.
MIN_CORNER_AREA = 0.1
MAX_ASPECT = 2.6


def find_inset(grey: np.ndarray, outer: Box) -> Box | None:
    """Return the most clearly outlined rectangle in `grey`, which shows the part `outer` of the frame."""
    if min(grey.shape) < 32:
        return None
    height, width = grey.shape
    columns, rows = _edge_totals(np.ascontiguousarray(grey)), _edge_totals(np.ascontiguousarray(grey.T))
    left, top, right, bottom = _best_rectangle(
        columns, _strongest_lines(columns), rows, _strongest_lines(rows)
    )
    in_a_corner = (left == 0 or right == width) and (top == 0 or bottom == height)
    if right == 0 or (in_a_corner and (right - left) * (bottom - top) < MIN_CORNER_AREA * grey.size):
        return None
    x_scale, y_scale = (outer.right - outer.left) / width, (outer.bottom - outer.top) / height
    return Box(
        outer.left + round((left + (left > 0)) * x_scale),
        outer.top + round((top + (top > 0)) * y_scale),
        outer.left + round(right * x_scale),
        outer.top + round(bottom * y_scale),
    )


def _edge_totals(grey: np.ndarray) -> np.ndarray:
    """Return running counts, down each column, of the pixels where brightness steps sharply across it."""
    steps = np.abs(grey[:, 2:].astype(np.int16) - grey[:, :-2])
    middle = steps[:, 2:-2]
    sharp = (middle >= MIN_STEP) & (2 * middle >= 3 * np.maximum(steps[:, :-4], steps[:, 4:]))
    totals = np.zeros((grey.shape[0] + 1, grey.shape[1]), np.int16)
    np.cumsum(sharp, axis=0, out=totals[1:, 3:-3])
    return totals


def _strongest_lines(totals: np.ndarray) -> np.ndarray:
    """Return the frame's two sides and the columns with the densest stretch of edge, in order."""
    stretch = len(totals) // 4
    strength = (totals[stretch::4] - totals[:-stretch:4]).max(axis=0) + totals[-1] / 4
    peaks = np.flatnonzero((strength[1:-1] > strength[:-2]) & (strength[1:-1] >= strength[2:])) + 1
    best = peaks[np.argsort(-strength[peaks], kind="stable")[:CANDIDATE_LINES]]
    return np.sort(np.append(best, [0, totals.shape[1]]))


@kernel
def _best_rectangle(
    columns: np.ndarray, xs: np.ndarray, rows: np.ndarray, ys: np.ndarray
) -> tuple[int, int, int, int]:
    width, height = xs[-1], ys[-1]
    best, best_merit = (0, 0, 0, 0), 0.0
    for left in xs:
        for right in xs:
            for top in ys:
                for bottom in ys:
                    across, down = right - left, bottom - top
                    if across <= 0 or not AREA_RANGE[0] <= across * down / (width * height) <= AREA_RANGE[1]:
                        continue
                    sides, found, length, weakest = 0, 0, 0, 1.0
                    for totals, line, start, end in (
                        (columns, left, top, bottom),
                        (columns, right, top, bottom),
                        (rows, top, left, right),
                        (rows, bottom, left, right),
                    ):
                        if 0 < line < totals.shape[1]:
                            count = totals[end, line] - totals[start, line]
                            sides, found, length = sides + 1, found + count, length + end - start
                            weakest = min(weakest, count / (end - start))
                    if (
                        sides < 2
                        or weakest < MIN_SIDE_SHARE
                        or max(across, down) > MAX_ASPECT * min(across, down)
                    ):
                        continue
                    merit = found - 0.5 * length
                    if merit > best_merit and found >= MIN_MEAN_SHARE * length:
                        best, best_merit = (left, top, right, bottom), merit
    return best
