"""The local block: each keyframe's points, new or predicted from a parent in the neighbouring keyframe."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cdva.codec.arithmetic import (
    SIGNED_CONTEXTS,
    UNSIGNED_CONTEXTS,
    checked_array,
    code_bit,
    code_signed,
    code_uniform,
    code_unsigned,
    coding_step,
    finish_encoding,
    inlined,
    is_encoding,
    kernel,
    start_decoding,
    start_encoding,
)
from cdva.codec.fields import Cursor, FormatError, pack_numbers
from cdva.codec.limits import MAX_GRID_BITS, MAX_POINTS
from cdva.codec.parents import NO_PARENT, find_parents
from cdva.descriptor import ANGLE_LEVELS, MAX_ELEMENTS, SCALE_LEVELS, LocalFeatures

_X, _Y, _SCALE, _ANGLE = range(4)
_LOAD_PER_POINT = 16
_LEVELS_PER_GROUP = 8

_PREDICTED = 0
_GAP = _PREDICTED + 4
_NEW_SCALE = _GAP + UNSIGNED_CONTEXTS
_NEW_ANGLE = _NEW_SCALE + SCALE_LEVELS
_PARENT = _NEW_ANGLE + ANGLE_LEVELS
_CHANGE = _PARENT + SIGNED_CONTEXTS
_LEVEL_FAR = _CHANGE + 4 * SIGNED_CONTEXTS
_LEVEL_DIFFERS = _LEVEL_FAR + 2
_SURPRISE_CLASSES = 8


@inlined
def _code_tree(coder: np.ndarray, contexts: int, count: int, value: int) -> int:
    """Code one of a power of two of values, each bit in the context of those above it."""
    node, bit = 1, count >> 1
    while bit:
        node = 2 * node + code_bit(coder, contexts + node, value & bit)
        bit >>= 1
    return node - count


@inlined
def _code_new_levels(coder: np.ndarray, levels: np.ndarray) -> None:
    """The three levels are about equally likely, so they go in groups, as digits of one number."""
    for start in range(0, len(levels), _LEVELS_PER_GROUP):
        end = min(start + _LEVELS_PER_GROUP, len(levels))
        group, count = 0, 1
        for index in range(start, end):
            group += (levels[index] + 1) * count
            count *= 3
        digits = np.uint64(code_uniform(coder, count, group))
        for index in range(start, end):
            levels[index] = np.int64(digits % np.uint64(3)) - 1
            digits //= np.uint64(3)


@inlined
def _code_predicted_levels(coder: np.ndarray, levels: np.ndarray, parent: np.ndarray, surprise: int) -> int:
    """`surprise` is the recent share of levels that differed from their parents', in 1/4096."""
    for index in range(len(levels)):
        level, base = np.int64(levels[index]), np.int64(parent[index])
        outer = base & 1
        context = _LEVEL_DIFFERS + 2 * min(surprise >> 8, _SURPRISE_CLASSES - 1) + outer
        differs = code_bit(coder, context, level - base)
        surprise += ((differs << 12) - surprise) >> 5
        if differs:
            far = code_bit(coder, _LEVEL_FAR + outer, level if outer else level + 1)
            base = -base * far if outer else 2 * far - 1
        levels[index] = base
    return surprise


@inlined
def _code_change(coder: np.ndarray, field: int, change: int) -> int:
    return code_signed(coder, _CHANGE + field * SIGNED_CONTEXTS, change)


@kernel
def _code_block(
    coder: np.ndarray,
    points: np.ndarray,
    levels: np.ndarray,
    parents: np.ndarray,
    bounds: np.ndarray,
    grid_bits: int,
    representative: int,
) -> None:
    """Keyframe k owns the rows from bounds[k] up to bounds[k + 1]. Only encoding reads `parents`."""
    surprise = 1024
    for step in range(len(bounds) - 1):
        frame, neighbour = coding_step(step, representative)
        first, last = (bounds[neighbour], bounds[neighbour + 1]) if step else (0, 0)
        parent, history, cell, drift_x, drift_y = first - 1, 0, 0, 0, 0
        for row in range(bounds[frame], bounds[frame + 1]):
            x, y = np.int64(points[row, _X]), np.int64(points[row, _Y])
            scale, angle = np.int64(points[row, _SCALE]), np.int64(points[row, _ANGLE])
            chosen = parents[row] if is_encoding(coder) else NO_PARENT
            predicted = code_bit(coder, _PREDICTED + history, chosen - NO_PARENT) if last > first else 0
            history = (2 * history + predicted) & 3
            if predicted:
                parent += 1 + code_signed(coder, _PARENT, chosen - parent - 1)
                if not first <= parent < last:
                    raise FormatError("a point's parent does not exist")
                from_x, from_y = np.int64(points[parent, _X]), np.int64(points[parent, _Y])
                base_x, base_y = from_x + ((drift_x + 8) >> 4), from_y + ((drift_y + 8) >> 4)
                x = base_x + _code_change(coder, _X, x - base_x)
                y = base_y + _code_change(coder, _Y, y - base_y)
                drift_x += (16 * (x - from_x) - drift_x + 2) >> 2
                drift_y += (16 * (y - from_y) - drift_y + 2) >> 2
                base = np.int64(points[parent, _SCALE])
                scale = (base + _code_change(coder, _SCALE, scale - base)) % SCALE_LEVELS
                base = np.int64(points[parent, _ANGLE])
                turn = (angle - base + ANGLE_LEVELS // 2) % ANGLE_LEVELS - ANGLE_LEVELS // 2
                angle = (base + _code_change(coder, _ANGLE, turn)) % ANGLE_LEVELS
                surprise = _code_predicted_levels(coder, levels[row], levels[parent], surprise)
            else:
                place = cell + code_unsigned(coder, _GAP, max((y << grid_bits) + x - cell, 0))
                x, y = place & ((1 << grid_bits) - 1), place >> grid_bits
                scale = _code_tree(coder, _NEW_SCALE, SCALE_LEVELS, scale)
                angle = _code_tree(coder, _NEW_ANGLE, ANGLE_LEVELS, angle)
                _code_new_levels(coder, levels[row])
            if (x | y) >> grid_bits:
                raise FormatError("a point lies outside the grid")
            if (y << grid_bits) + x < cell:
                raise FormatError("points are out of order")
            cell = (y << grid_bits) + x
            points[row, _X], points[row, _Y], points[row, _SCALE], points[row, _ANGLE] = x, y, scale, angle


class _Preamble(NamedTuple):
    grid_bits: int
    elements: int
    bounds: list[int]
    size: int

    @property
    def load(self) -> int:
        return self.bounds[-1] * (self.elements + _LOAD_PER_POINT)


def _parse_preamble(payload: bytes, count: int) -> _Preamble:
    cursor = Cursor(payload)
    grid_bits = cursor.number("the grid's bit depth", 1, MAX_GRID_BITS)
    elements = cursor.number("the count of elements", 1, MAX_ELEMENTS)
    counts = [cursor.number("the count of points", 0, MAX_POINTS) for _ in range(count)]
    return _Preamble(grid_bits, elements, [0, *accumulate(counts)], cursor.position)


def encode(features: Sequence[LocalFeatures], representative: int) -> bytes:
    counts = [len(feature.points) for feature in features]
    packed = pack_numbers(features[0].grid_bits, features[0].levels.shape[-1], *counts)
    grid_bits, elements, bounds, _ = preamble = _parse_preamble(packed, len(features))
    for feature, count in zip(features, counts, strict=True):
        if (feature.grid_bits, feature.levels.shape) != (grid_bits, (count, elements)):
            raise FormatError("the keyframes of a segment must share one grid and one count of elements")
    coder = start_encoding(preamble.load)
    points = np.concatenate([feature.points for feature in features])
    levels = np.concatenate([feature.levels for feature in features])
    points = checked_array("points", points, (bounds[-1], 4), 0, 255).astype(np.uint8, order="C")
    levels = checked_array("levels", levels, (bounds[-1], elements), -1, 1).astype(np.int8, order="C")
    if (points >= (1 << grid_bits, 1 << grid_bits, SCALE_LEVELS, ANGLE_LEVELS)).any():
        raise FormatError("a point's place, scale or angle is out of range")
    frames = np.repeat(np.arange(len(counts)), counts)
    if (np.diff((frames * 256 + points[:, _Y]) * 256 + points[:, _X]) < 0).any():
        raise FormatError("points must be sorted by y, then x")
    rows = np.array(bounds)
    parents = find_parents(points, levels, rows, representative)
    _code_block(coder, points, levels, parents, rows, grid_bits, representative)
    return finish_encoding(coder, packed, preamble.load)


def decode(payload: bytes, count: int, representative: int) -> list[LocalFeatures]:
    grid_bits, elements, bounds, size = preamble = _parse_preamble(payload, count)
    coder = start_decoding(payload, size, preamble.load)
    points, levels = np.zeros((bounds[-1], 4), np.uint8), np.zeros((bounds[-1], elements), np.int8)
    _code_block(coder, points, levels, np.empty(0, np.int64), np.array(bounds), grid_bits, representative)
    return [LocalFeatures(grid_bits, points[start:end], levels[start:end]) for start, end in pairwise(bounds)]
