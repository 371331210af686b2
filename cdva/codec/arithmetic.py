"""The adaptive binary arithmetic coder.

Every `code_*` function serves both directions, so each block's syntax is written once: when encoding it
writes its argument, when decoding it ignores it, and either way it returns the value in the stream.
A coder is one int64 array, which is what numba passes fastest: registers, then contexts, then one byte
of the stream in each further element.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from cdva.codec.fields import FormatError, check_range
from cdva.codec.limits import MAX_LOAD, MAX_LOAD_PER_BYTE
from cdva.compiled import cached

# Kernels allocate nothing, so they run without reference counts, which would cost more than the coding.
_compile: Any = partial(njit, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
subroutine = _compile(no_cpython_wrapper=True)
inlined = _compile(no_cpython_wrapper=True, forceinline=True)
instruction: Any = intrinsic


def kernel(function: Any) -> Any:
    return cached(_compile(function))


# _LOW is the interval's lower end when encoding, and the stream's distance above it when decoding.
_ENCODING, _LOW, _RANGE, _POSITION, _CONTEXTS = range(5)
_MAX_CONTEXTS = 1024
_DATA = _CONTEXTS + _MAX_CONTEXTS
_WINDOW_BYTES = 4
_MIN_RANGE = 1 << 24

# A context holds the chance of a 1 in 1/65536, above a byte that counts its uses. The n-th use moves the
# chance by 1/(n + 1), which learns as fast as counting does.
_FRESH_CONTEXT = 0x8000 << 8
_MAX_USES = 254
_RATES = 0x10000 // (np.arange(_MAX_USES + 1) + 2)

_EXPONENT_CONTEXTS = 15
_MAX_EXPONENT = 42
UNSIGNED_CONTEXTS = 2 * _EXPONENT_CONTEXTS
SIGNED_CONTEXTS = 2 + UNSIGNED_CONTEXTS


def _new_coder(encoding: bool, capacity: int) -> np.ndarray:
    coder = np.empty(_DATA + capacity, np.int64)
    coder[:_CONTEXTS] = encoding, 0, 1 << 32, _DATA
    coder[_CONTEXTS:_DATA] = _FRESH_CONTEXT
    return coder


def start_encoding(load: int) -> np.ndarray:
    """Return a coder with room for a block of this load."""
    return _new_coder(True, 4 * check_range("a block's load", load, 0, MAX_LOAD) + 1024)


def finish_encoding(coder: np.ndarray, preamble: bytes, load: int) -> bytes:
    """Return the block's payload, padded to the size that its load demands."""
    # One more byte names a point of the last interval, given that the decoder reads zeros after it.
    digits = np.append(coder[_DATA : coder[_POSITION]], (coder[_LOW] + _MIN_RANGE - 1) >> 24)
    low, carries = (int.from_bytes(part.astype(np.uint8).tobytes()) for part in (digits, digits >> 8))
    payload = preamble + (low + (carries << 8)).to_bytes(len(digits))
    return payload.ljust(-(-load // MAX_LOAD_PER_BYTE), b"\0")


def start_decoding(payload: bytes, preamble_size: int, load: int) -> np.ndarray:
    """Return a coder on what follows the preamble. Call it before allocating: it checks the load."""
    check_range("a block's load", load, 0, min(MAX_LOAD, MAX_LOAD_PER_BYTE * len(payload)))
    data = payload[preamble_size:] + bytes(_WINDOW_BYTES - 1)
    if len(data) < _WINDOW_BYTES:
        raise FormatError("a block's coded data ends early")
    coder = _new_coder(False, len(data) - _WINDOW_BYTES)
    coder[_LOW] = int.from_bytes(data[:_WINDOW_BYTES])
    coder[_DATA:] = np.frombuffer(data, np.uint8)[_WINDOW_BYTES:]
    return coder


def checked_array(what: str, values: np.ndarray, shape: tuple[int, ...], low: int, high: int) -> np.ndarray:
    """Return a record's array if the syntax can hold it. Kernels check no bounds."""
    if values.shape != shape or values.dtype.kind not in "biu":
        raise FormatError(f"{what} must be integers of the shape {shape}, not {values.dtype} {values.shape}")
    if values.size and not (low <= int(values.min()) and int(values.max()) <= high):
        raise FormatError(f"{what} must lie within {low}..{high}")
    return values


@instruction
def bit_length(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(arguments[0], context.get_constant(types.boolean, False))
        return builder.sub(zeros.type(64), zeros)

    return types.int64(types.int64), generate


@inlined
def is_encoding(coder: np.ndarray) -> bool:
    return coder[_ENCODING] != 0


@inlined
def _narrow(coder: np.ndarray, start: int, size: int) -> None:
    low = coder[_LOW] + (start if is_encoding(coder) else -start)
    while size < _MIN_RANGE:
        position = coder[_POSITION]
        if position >= len(coder):
            raise FormatError("a block's coded data ends early")
        if is_encoding(coder):
            coder[position] = low >> 24  # It may exceed a byte; finish_encoding adds the carries.
            low = (low & (_MIN_RANGE - 1)) << 8
        else:
            low = low << 8 | coder[position]
        coder[_POSITION] = position + 1
        size <<= 8
    coder[_LOW] = low
    coder[_RANGE] = size


@inlined
def code_bit(coder: np.ndarray, context: int, value: int) -> int:
    slot = np.uint64(_CONTEXTS + context)  # An unsigned index spares the test for a negative one.
    chance, uses = coder[slot] >> 8, coder[slot] & 0xFF
    split = coder[_RANGE] * chance >> 16
    bit = int(value != 0 if is_encoding(coder) else coder[_LOW] < split)
    rate = _RATES[uses]
    chance += (0x10000 - chance) * rate >> 16 if bit else -(chance * rate >> 16)
    coder[slot] = chance << 8 | min(uses + 1, _MAX_USES)
    _narrow(coder, 0 if bit else split, split if bit else coder[_RANGE] - split)
    return bit


@inlined
def code_uniform(coder: np.ndarray, count: int, value: int) -> int:
    """Code one of `count` equally likely values, 65536 at most."""
    size = coder[_RANGE] // count
    if not is_encoding(coder):
        value = coder[_LOW] // size
        if value >= count:
            raise FormatError("a block's coded data leaves its interval")
    _narrow(coder, value * size, size)
    return value


@subroutine
def code_unsigned(coder: np.ndarray, contexts: int, value: int) -> int:
    """Code value + 1 as an exponent in unary and a mantissa, of which the first bit is adaptive."""
    value += 1
    exponent = 0
    while code_bit(coder, contexts + min(exponent, _EXPONENT_CONTEXTS - 1), value >> (exponent + 1)):
        exponent += 1
        if exponent > _MAX_EXPONENT:
            raise FormatError("a coded number is too long")
    if exponent == 0:
        return 0
    left = exponent - 1
    context = contexts + _EXPONENT_CONTEXTS + min(left, _EXPONENT_CONTEXTS - 1)
    result = 2 | code_bit(coder, context, value >> left & 1)
    while left:
        width = min(left, 16)
        left -= width
        result = result << width | code_uniform(coder, 1 << width, value >> left & ((1 << width) - 1))
    return result - 1


@inlined
def code_signed_apart(coder: np.ndarray, contexts: int, magnitude_contexts: int, value: int) -> int:
    """Code whether it is 0 and its sign in two contexts, and its magnitude in a set that may be shared."""
    if not code_bit(coder, contexts, value):
        return 0
    negative = code_bit(coder, contexts + 1, int(value < 0))
    magnitude = 1 + code_unsigned(coder, magnitude_contexts, abs(value) - 1)
    return -magnitude if negative else magnitude


@subroutine
def code_signed(coder: np.ndarray, contexts: int, value: int) -> int:
    return code_signed_apart(coder, contexts, contexts + 2, value)


@inlined
def coding_step(step: int, representative: int) -> tuple[int, int]:
    """Return the keyframe coded at this step and its coded neighbour (-1 for the representative).

    The order is outward from the representative: first back in time, then forward.
    """
    if step == 0:
        return representative, -1
    if step <= representative:
        return representative - step, representative - step + 1
    return step, step - 1
