"""Bit counting for numba kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from cdva.compiled import kernel


@intrinsic
def _count_bits(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@kernel
def popcount(word: np.uint64) -> int:
    return _count_bits(np.uint64(word))  # type: ignore[call-arg]


def pack_words(bits: np.ndarray) -> np.ndarray:
    """Pack rows of bits into rows of uint64, lowest bit first, padded with zeros."""
    packed = np.zeros((len(bits), -(-bits.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-bits.shape[1] // 8)] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view("<u8")
