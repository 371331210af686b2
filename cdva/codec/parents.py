"""The encoder's choice of a parent for each local feature. The format leaves it free."""

from typing import Any

import numpy as np
from numba import types

from cdva.codec.arithmetic import bit_length, coding_step, instruction, kernel

NO_PARENT = -1

# Estimated costs, in quarters of a bit.
_PER_LEVEL_STEP = 8
_PER_SHIFT_BIT = 6
_PER_OTHER_SCALE_OR_ANGLE = 10
_SAVED_PER_ELEMENT = 4
_SAVED_PER_POINT = 16


@instruction
def _popcount(typing_context: Any, value: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, words: builder.ctpop(words[0])


@kernel
def _search(
    points: np.ndarray,
    codes: np.ndarray,
    bounds: np.ndarray,
    representative: int,
    budget: int,
    out: np.ndarray,
) -> None:
    for step in range(1, len(bounds) - 1):
        frame, neighbour = coding_step(step, representative)
        for row in range(bounds[frame], bounds[frame + 1]):
            best = budget
            for other in range(bounds[neighbour], bounds[neighbour + 1]):
                cost = 0
                for word in range(codes.shape[1]):
                    cost += _PER_LEVEL_STEP * _popcount(codes[row, word] ^ codes[other, word])
                if cost >= best:
                    continue
                for field in range(4):
                    change = abs(np.int64(points[row, field]) - np.int64(points[other, field]))
                    if field < 2:
                        cost += _PER_SHIFT_BIT * bit_length(change)
                    elif change:
                        cost += _PER_OTHER_SCALE_OR_ANGLE
                if cost < best:
                    best, out[row] = cost, other


def find_parents(
    points: np.ndarray, levels: np.ndarray, bounds: np.ndarray, representative: int
) -> np.ndarray:
    """Return for each row the cheapest row of its neighbour to predict from, or NO_PARENT if none pays."""
    count, elements = levels.shape
    # Two bits a level, so that the Hamming distance is the sum of the levels' differences.
    bits = np.zeros((count, -(-elements // 32) * 64), bool)
    bits[:, :elements], bits[:, elements : 2 * elements] = levels > 0, levels < 0
    codes = np.packbits(bits, axis=1).view(np.int64)
    parents = np.full(count, NO_PARENT, np.int64)
    _search(points, codes, bounds, representative, _SAVED_PER_POINT + _SAVED_PER_ELEMENT * elements, parents)
    return parents
