"""Resampling tiny pictures onto a grid, and taking their local brightness and contrast out.

A grid is stored flat, with a margin of one cell that holds zeros. A mask is 1 where a picture covers a cell.
"""

import numpy as np

from cdva.compiled import kernel
from cdva.matching.pictures import PictureArrays

MAX_TAPS = 4


@kernel
def resample(
    pictures: PictureArrays, indices: np.ndarray, warps: np.ndarray, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return these pictures' greys and masks. `warps`, one or one each, take -1..1 to the frame."""
    size = (rows + 2) * (columns + 2)
    greys, masks = np.zeros((len(indices), size), np.float32), np.zeros((len(indices), size), np.float32)
    plan, planned = np.empty((0, 4), np.int32), -1
    for row in range(len(indices)):
        index = indices[row]
        box, shape = pictures.boxes[index], pictures.shapes[index]
        same = planned >= 0 and len(warps) == 1
        for side in range(4 if same else 0):
            same &= box[side] == pictures.boxes[planned, side]
            same &= shape[side % 2] == pictures.shapes[planned, side % 2]
        if same:
            for cell in range(size):
                masks[row, cell] = masks[row - 1, cell]
        else:
            plan, planned = (
                _plan(box, shape, warps[min(row, len(warps) - 1)], rows, columns, masks[row]),
                index,
            )
        picture, target, mask = pictures.pixels[pictures.offsets[index] :], greys[row], masks[row]
        right, down = np.uint32(shape[1] > 1), np.uint32(shape[1] if shape[0] > 1 else 0)
        for tap in range(len(plan)):
            corner, fx, fy = np.uint32(plan[tap, 1]), plan[tap, 2], plan[tap, 3]
            a, b = np.int32(picture[corner]), np.int32(picture[corner + right])
            c, d = np.int32(picture[corner + down]), np.int32(picture[corner + down + right])
            upper, lower = (a << 8) + fx * (b - a), (c << 8) + fx * (d - c)
            target[np.uint32(plan[tap, 0])] += np.float32((upper << 8) + fy * (lower - upper))
        share = np.float32(rows * columns / len(plan) / 65536)
        for cell in range(size):
            target[cell] *= share * mask[cell]
    return greys, masks


@kernel
def _plan(
    box: np.ndarray, shape: np.ndarray, warp: np.ndarray, rows: int, columns: int, mask: np.ndarray
) -> np.ndarray:
    """Fill the mask, and return for each tap its cell, the picture's cell, and two fractions of 256."""
    height, width = shape[0], shape[1]
    to_cells = np.empty((3, 3), np.float32)
    for term in range(3):
        to_cells[0, term] = (warp[0, term] - box[0] * warp[2, term]) * width / (box[2] - box[0])
        to_cells[1, term] = (warp[1, term] - box[1] * warp[2, term]) * height / (box[3] - box[1])
        to_cells[2, term] = warp[2, term]
    (xu, xv, x0), (yu, yv, y0), (du, dv, d0) = to_cells
    span = 2 * np.sqrt(abs(xu * yv - xv * yu) / (rows * columns)) / max(abs(d0), 1e-3)
    # A finer picture is averaged over as much as leaves it as blurred as a track of the grid's size.
    spread = 1.56 * np.sqrt(max(1 - 1.8 / max(span * span, 1.0), 0.0))
    taps = min(max(int(spread * span / 1.4 + 0.8), 1), MAX_TAPS)
    plan = np.empty((taps * taps * rows * columns, 4), np.int32)
    us, count = np.empty(columns, np.float32), 0
    for tap in range(taps * taps):
        for column in range(columns):
            us[column] = (2 * column + 1 + spread * (2 * (tap % taps) + 1 - taps) / taps) / columns - 1
        for row in range(rows):
            v = np.float32((2 * row + 1 + spread * (2 * (tap // taps) + 1 - taps) / taps) / rows - 1)
            first, line = (row + 1) * (columns + 2) + 1, plan[count:]
            inside = mask[first:]
            for column in range(columns):
                u = us[column]
                depth = np.float32(1) / max(du * u + dv * v + d0, np.float32(1e-3))
                x, y = (xu * u + xv * v + x0) * depth, (yu * u + yv * v + y0) * depth
                inside[column] += np.float32((x >= 0) & (x <= width) & (y >= 0) & (y <= height))
                x = min(max(x - np.float32(0.5), np.float32(0)), np.float32(width - 1))
                y = min(max(y - np.float32(0.5), np.float32(0)), np.float32(height - 1))
                left, top = max(min(np.int32(x), width - 2), 0), max(min(np.int32(y), height - 2), 0)
                line[column, 0], line[column, 1] = first + column, top * width + left
                line[column, 2], line[column, 3] = 256 * (x - np.float32(left)), 256 * (y - np.float32(top))
            count += columns
    for cell in range(len(mask)):
        mask[cell] = mask[cell] > 0.6 * taps * taps
    return plan


@kernel
def local_mean(
    values: np.ndarray, weights: np.ndarray, stride: int, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Sum each cell's 3x3 neighbourhood, times its weight."""
    middle, right = values[1:], values[2:]
    for cell in range(len(values) - 2):
        scratch[cell] = values[cell] + middle[cell] + right[cell]
    below, further = scratch[stride:], scratch[2 * stride :]
    target, factors = out[stride + 1 :], weights[stride + 1 :]
    for cell in range(len(values) - 2 * stride - 2):
        target[cell] = (scratch[cell] + below[cell] + further[cell]) * factors[cell]


@kernel
def mean_weights(mask: np.ndarray, stride: int) -> np.ndarray:
    """Return the weights with which `local_mean` averages over covered cells alone."""
    weights = np.zeros(len(mask), np.float32)
    local_mean(mask, mask, stride, np.empty(len(mask), np.float32), weights)
    for cell in range(len(mask)):
        weights[cell] = mask[cell] / max(weights[cell], np.float32(1))
    return weights


@kernel
def smoothed(grids: np.ndarray, mask: np.ndarray, stride: int) -> np.ndarray:
    """Return each grid with every covered cell averaged over its neighbours."""
    weights, scratch = mean_weights(mask, stride), np.empty(len(mask), np.float32)
    out = np.zeros(grids.shape, np.float32)
    for row in range(len(grids)):
        local_mean(grids[row], weights, stride, scratch, out[row])
    return out


@kernel
def textures(greys: np.ndarray, masks: np.ndarray, steps: np.ndarray, stride: int, sign: float) -> np.ndarray:
    """Band-pass each picture and level its contrast, so that a bold caption weighs no more than its area."""
    size = greys.shape[1]
    out, work = np.empty(greys.shape, np.float32), np.zeros((3, size), np.float32)
    scratch, once, twice = work[0], work[1], work[2]
    for index in range(len(greys)):
        grey, texture, mask = greys[index], out[index], masks[index]
        weights = mean_weights(mask, stride)
        local_mean(grey, weights, stride, scratch, once)
        local_mean(once, weights, stride, scratch, twice)
        total, cells = np.float32(0), np.float32(1e-3)
        for cell in range(size):
            texture[cell] = (grey[cell] - twice[cell]) * mask[cell]
            once[cell] = texture[cell] * texture[cell]
            total += abs(texture[cell])
            cells += mask[cell]
        local_mean(once, weights, stride, scratch, twice)
        # The floor keeps the quantiser's noise in flat areas from being raised to the level of texture.
        floor = np.float32((0.5 * total / cells + 0.5 + 0.5 * steps[index]) ** 2)
        for cell in range(size):
            texture[cell] *= np.float32(sign) / np.sqrt(twice[cell] + floor)
    return out


@kernel
def cosine(a: np.ndarray, b: np.ndarray, mask: np.ndarray) -> float:
    """Return two textures' correlation under a mask. Next to no texture gives about 0."""
    both, ours, theirs = np.float32(0), np.float32(0.3), np.float32(0.3)
    for cell in range(len(a)):
        x, y = a[cell] * mask[cell], b[cell] * mask[cell]
        both, ours, theirs = both + x * y, ours + x * x, theirs + y * y
    return both / np.sqrt(ours * theirs)
