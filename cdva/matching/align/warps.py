"""Fitting the warp under which the query's pictures lie best over the reference's."""

import math

import numpy as np

from cdva.compiled import kernel
from cdva.matching.grid import compose
from cdva.matching.pictures import PictureArrays
from cdva.matching.textures import cosine, local_mean, mean_weights, resample, textures

# What a fit may change. Each is a matrix whose columns are the allowed mixes of a homography's eight terms.
PERSPECTIVE = np.eye(8)
AFFINE = np.eye(8)[:, :6].copy()
# Fewer cells cannot tell perspective from an overlay at their edge.
PERSPECTIVE_CELLS = 250
# Of each term, as a share of the shifts' curvature. It keeps a picture with few features in shape.
DAMPING = 0.004
SETTLED_CELLS = 0.04
SHIFT_REACH = 3
# A shift of a whole cell or more must gain this much correlation, since edges and patterns repeat.
SHIFT_PRICE = 0.04


def freedom_of(rows: int, columns: int) -> np.ndarray:
    return PERSPECTIVE if rows * columns >= PERSPECTIVE_CELLS else AFFINE


def similarity(rows: int, columns: int) -> np.ndarray:
    """Return the freedom to shift, zoom and turn a grid of square cells."""
    freedom = np.zeros((8, 4))
    freedom[[2, 5, 0, 4, 1, 3], [0, 1, 2, 2, 3, 3]] = 1, 1, 1, 1, -rows / columns, columns / rows
    return freedom


@kernel
def fit_warp(
    query: PictureArrays,
    indices: np.ndarray,
    sign: float,
    targets: np.ndarray,
    shape: tuple[int, int],
    warp: np.ndarray,
    freedom: np.ndarray,
    steps: int,
    may_jump: bool,
) -> tuple[np.ndarray, float]:
    """Return one warp, from the grid to the query's frame, for all these pictures, and their correlation."""
    rows, columns = shape
    quantisers = query.steps[indices]
    best, best_warp = -1.0, warp
    for step in range(steps + 1):
        greys, masks = resample(query, indices, warp.reshape(1, 3, 3), rows, columns)
        ours = textures(greys, masks, quantisers, columns + 2, sign)
        correlation = cosine(ours.ravel(), targets.ravel(), masks.ravel())
        if correlation > best:
            best, best_warp = correlation, warp
        if step == steps:
            break
        change = np.eye(3)
        if may_jump and step == 0:
            across, down = _best_shift(ours[0], targets[0], rows, columns)
            change[0, 2], change[1, 2] = 2 * across / columns, 2 * down / rows
        if change[0, 2] == 0 and change[1, 2] == 0:
            terms, moved = _gauss_newton(ours, targets, masks, rows, columns, freedom), 0.0
            for term in range(8):
                change[term // 3, term % 3] += terms[term]
                moved = max(moved, abs(terms[term]))
            if moved * math.sqrt(rows * columns) / 2 < SETTLED_CELLS:
                break
        warp = compose(warp, change)
    return best_warp, best


@kernel
def _best_shift(ours: np.ndarray, target: np.ndarray, rows: int, columns: int) -> tuple[int, int]:
    stride, size = columns + 2, len(ours)
    ones, best, shift = np.ones(size, np.float32), -1.0, (0, 0)
    reach = min(SHIFT_REACH, min(rows, columns) // 4)
    for down in range(-reach, reach + 1):
        for across in range(-reach, reach + 1):
            offset = down * stride + across
            start, end = max(offset, 0), size + min(offset, 0)
            score = cosine(ours[start:end], target[start - offset : end - offset], ones)
            score -= SHIFT_PRICE * math.sqrt(math.hypot(across, down))
            if score > best:
                best, shift = score, (across, down)
    return shift


@kernel
def _gauss_newton(
    ours: np.ndarray, targets: np.ndarray, masks: np.ndarray, rows: int, columns: int, freedom: np.ndarray
) -> np.ndarray:
    """Return the eight terms of the small homography that brings ours nearer to the targets."""
    stride, size = columns + 2, ours.shape[1]
    work, sums = np.zeros((3, size), np.float32), np.zeros((5, size), np.float32)
    scratch, agreement, both = work[0], work[1], work[2]
    xx, xy, yy, ex, ey = sums[0], sums[1], sums[2], sums[3], sums[4]
    for index in range(len(ours)):
        a, b, mask = ours[index], targets[index], masks[index]
        for cell in range(size):
            both[cell] = a[cell] * b[cell]
        local_mean(both, mean_weights(mask, stride), stride, scratch, agreement)
        for cell in range(size):
            both[cell] = a[cell] + b[cell]
        west, east, south = both[stride - 1 :], both[stride + 1 :], both[2 * stride :]
        in_west, in_east, in_south = mask[stride - 1 :], mask[stride + 1 :], mask[2 * stride :]
        own, target, alike, inside = a[stride:], b[stride:], agreement[stride:], mask[stride:]
        for cell in range(size - 2 * stride):
            # Where the two disagree, something was laid over one of them.
            weight = (
                min(max(alike[cell] + np.float32(0.25), np.float32(0.05)), np.float32(0.7)) * inside[cell]
            )
            gx = (east[cell] - west[cell]) * in_east[cell] * in_west[cell] * np.float32(columns / 7)
            gy = (south[cell] - both[cell]) * in_south[cell] * mask[cell] * np.float32(rows / 7)
            error = (target[cell] - own[cell]) * weight
            xx[cell] += gx * gx * weight
            xy[cell] += gx * gy * weight
            yy[cell] += gy * gy * weight
            ex[cell] += gx * error
            ey[cell] += gy * error
    # Each sum's moments, by the powers of u and of v.
    moments, powers = np.zeros((5, 5, 5)), np.ones((5, columns), np.float32)
    for power in range(1, 5):
        for column in range(columns):
            powers[power, column] = powers[power - 1, column] * ((2 * column + 1) / columns - 1)
    for kind in range(5):
        for row in range(rows):
            line, v = sums[kind, row * stride + 1 :], (2 * row + 1) / rows - 1
            for power in range(5):
                total = np.float32(0)
                for column in range(columns):
                    total += line[column] * powers[power, column]
                term = np.float64(total)
                for other in range(5 - power):
                    moments[kind, power, other] += term
                    term *= v
    return _solve(moments, freedom)


# How each term of a homography moves a cell across and down: (factor, power of u, power of v).
_MOTIONS = np.array(
    [
        [(1, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 0), (0, 0, 0), (0, 0, 0), (-1, 2, 0), (-1, 1, 1)],
        [(0, 0, 0), (0, 0, 0), (0, 0, 0), (1, 1, 0), (1, 0, 1), (1, 0, 0), (-1, 1, 1), (-1, 0, 2)],
    ]
)


@kernel
def _solve(moments: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    count = freedom.shape[1]
    system = np.zeros((count, count + 1))
    damping = DAMPING * (moments[0, 0, 0] + moments[2, 0, 0] + 1)
    for i in range(8):
        for p in range(count):
            for axis in range(2 if freedom[i, p] else 0):
                factor, u, v = (
                    _MOTIONS[axis, i, 0] * freedom[i, p],
                    _MOTIONS[axis, i, 1],
                    _MOTIONS[axis, i, 2],
                )
                system[p, count] += factor * moments[3 + axis, u, v]
                for j in range(8):
                    for other in range(2):
                        motion = _MOTIONS[other, j]
                        curvature = factor * motion[0] * moments[axis + other, u + motion[1], v + motion[2]]
                        for q in range(count):
                            system[p, q] += curvature * freedom[j, q]
    for p in range(count):
        system[p, p] += damping
    for p in range(count):
        for q in range(count):
            ratio = system[q, p] / system[p, p] if q != p else 0.0
            for column in range(count + 1):
                system[q, column] -= ratio * system[p, column]
    terms = np.zeros(8)
    for i in range(8):
        for p in range(count):
            terms[i] += freedom[i, p] * system[p, count] / system[p, p]
    return terms


@kernel
def follow_warp(
    query: PictureArrays,
    indices: np.ndarray,
    sign: float,
    targets: np.ndarray,
    shape: tuple[int, int],
    warp: np.ndarray,
    freedom: np.ndarray,
    anchor: int,
    least: float,
) -> np.ndarray:
    """Return a warp for each picture, fitted outwards from the anchor while the correlation is `least`."""
    warps = np.empty((len(indices), 3, 3))
    for direction in (-1, 1):
        latest, lost = warp, 0
        for row in range(anchor, len(indices) if direction > 0 else -1, direction):
            if lost < 4:
                own, target = indices[row : row + 1], targets[row : row + 1]
                fitted, correlation = fit_warp(query, own, sign, target, shape, latest, freedom, 4, True)
                latest, lost = (fitted, 0) if correlation >= least else (latest, lost + 1)
            for term in range(9):
                warps[row, term // 3, term % 3] = latest[term // 3, term % 3]
    return warps
