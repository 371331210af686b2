"""The deep block: each keyframe's network descriptor, against the representative's and its neighbour's."""

from collections.abc import Sequence

import numpy as np

from cdva.codec.arithmetic import (
    SIGNED_CONTEXTS,
    checked_array,
    code_bit,
    code_signed,
    coding_step,
    finish_encoding,
    kernel,
    start_decoding,
    start_encoding,
)
from cdva.codec.fields import FormatError
from cdva.descriptor import Model


@kernel
def _code_block(coder: np.ndarray, values: np.ndarray, bits: int, representative: int) -> None:
    for step in range(values.shape[0]):
        frame, neighbour = coding_step(step, representative)
        for index in range(values.shape[1]):
            base, context = (1 << bits) >> 1, 0
            if step:
                anchor, near = np.int64(values[representative, index]), np.int64(values[neighbour, index])
                base = int(3 * near + anchor + 2) >> 2
                context = 1 if neighbour == representative else 2 + (near != anchor)
            value = np.int64(values[frame, index])
            if bits == 1:
                value = base ^ code_bit(coder, context, value ^ base)
            else:
                value = base + code_signed(coder, context * SIGNED_CONTEXTS, value - base)
                if value >> bits:
                    raise FormatError("a deep value is out of range")
            values[frame, index] = value


def _load(count: int, model: Model) -> int:
    if not model.deep_dimension:
        raise FormatError("there is a deep block, but the model has no deep feature")
    return count * model.deep_dimension * model.deep_bits


def encode(vectors: Sequence[np.ndarray], representative: int, model: Model) -> bytes:
    load = _load(len(vectors), model)
    coder = start_encoding(load)
    shape = len(vectors), model.deep_dimension
    values = checked_array("deep values", np.stack(vectors), shape, 0, 2**model.deep_bits - 1)
    _code_block(coder, values.astype(np.uint16, order="C"), model.deep_bits, representative)
    return finish_encoding(coder, b"", load)


def decode(payload: bytes, count: int, representative: int, model: Model) -> list[np.ndarray]:
    coder = start_decoding(payload, 0, _load(count, model))
    values = np.zeros((count, model.deep_dimension), np.uint16)
    _code_block(coder, values, model.deep_bits, representative)
    return list(values)
