"""The global block: each keyframe's SCFV, in the context of the representative's and the latest one."""

from collections.abc import Sequence

import numpy as np

from cdva.codec.arithmetic import (
    checked_array,
    code_bit,
    code_uniform,
    coding_step,
    finish_encoding,
    inlined,
    kernel,
    start_decoding,
    start_encoding,
)
from cdva.codec.fields import FormatError
from cdva.descriptor import GAUSSIANS, Scfv

_LOAD_PER_KEYFRAME = 4096
_WORD_BITS = 32
_NO_WORD = -1

_HAS_VARIANCES = 0
_CHOSEN = 1
_SIGN = _CHOSEN + 9
_SIGN_CONTEXTS = 4


@inlined
def _code_word(coder: np.ndarray, contexts: int, word: int, anchor: int, latest: int) -> int:
    if latest == _NO_WORD:
        high = code_uniform(coder, 0x10000, word >> 16)
        return high << 16 | code_uniform(coder, 0x10000, word & 0xFFFF)
    changes = 0
    for shift in range(_WORD_BITS):
        if anchor == _NO_WORD:
            context = 0
        elif anchor == latest:
            context = 1
        else:
            context = 2 + ((anchor ^ latest) >> shift & 1)
        changes |= code_bit(coder, contexts + context, (word ^ latest) >> shift & 1) << shift
    return latest ^ changes


@kernel
def _code_block(
    coder: np.ndarray, words: np.ndarray, has_variances: np.ndarray, latest: np.ndarray, representative: int
) -> None:
    """`words` is (mean or variance, keyframe, Gaussian); `latest` keeps each Gaussian's last coded words."""
    for step in range(len(has_variances)):
        frame, neighbour = coding_step(step, representative)
        has_variances[frame] = code_bit(coder, _HAS_VARIANCES, np.int64(has_variances[frame]))
        for gaussian in range(GAUSSIANS):
            context = 0
            if step:
                context = 1 + (words[0, representative, gaussian] != _NO_WORD)
                context += 2 * (words[0, neighbour, gaussian] != _NO_WORD)
                context += 4 * (latest[0, gaussian] != _NO_WORD)
            if not code_bit(coder, _CHOSEN + context, int(words[0, frame, gaussian] != _NO_WORD)):
                continue
            for kind in range(1 + has_variances[frame]):
                words[kind, frame, gaussian] = latest[kind, gaussian] = _code_word(
                    coder,
                    _SIGN + kind * _SIGN_CONTEXTS,
                    words[kind, frame, gaussian],
                    words[kind, representative, gaussian],
                    latest[kind, gaussian],
                )


def _no_words(*shape: int) -> np.ndarray:
    return np.full((2, *shape, GAUSSIANS), _NO_WORD, np.int64)


def encode(vectors: Sequence[Scfv], representative: int) -> bytes:
    load = len(vectors) * _LOAD_PER_KEYFRAME
    coder = start_encoding(load)
    words = _no_words(len(vectors))
    for frame, vector in enumerate(vectors):
        shape = (vector.components.size,)
        components = checked_array("SCFV components", vector.components, shape, 0, GAUSSIANS - 1)
        if (components[1:] <= components[:-1]).any():
            raise FormatError("SCFV components must rise")
        for kind, signs in enumerate((vector.means, vector.variances)):
            if signs is not None:
                words[kind, frame, components] = checked_array("SCFV words", signs, shape, 0, 0xFFFFFFFF)
    has_variances = np.array([vector.variances is not None for vector in vectors], np.uint8)
    _code_block(coder, words, has_variances, _no_words(), representative)
    return finish_encoding(coder, b"", load)


def decode(payload: bytes, count: int, representative: int) -> list[Scfv]:
    coder = start_decoding(payload, 0, count * _LOAD_PER_KEYFRAME)
    words, has_variances = _no_words(count), np.zeros(count, np.uint8)
    _code_block(coder, words, has_variances, _no_words(), representative)
    chosen = np.flatnonzero(words[0] != _NO_WORD)
    components = (chosen % GAUSSIANS).astype(np.uint16)
    means, variances = words.reshape(2, -1).take(chosen, axis=1).astype(np.uint32)
    bounds = chosen.searchsorted(np.arange(count + 1) * GAUSSIANS).tolist()
    return [
        Scfv(components[start:end], means[start:end], variances[start:end] if has else None)
        for start, end, has in zip(bounds, bounds[1:], has_variances.tolist(), strict=False)
    ]
