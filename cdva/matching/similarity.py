"""Global similarity between keyframes: SCFV, the deep feature, and their fusion."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from cdva.compiled import kernel
from cdva.descriptor import GAUSSIANS, Keyframe, Model
from cdva.matching.bits import pack_words, popcount

# What a shared Gaussian adds, by the Hamming distance of its words. Chance gives about 16.
WORD_SCORES = (np.maximum(1 - np.arange(33) / 16, 0) ** 3).astype(np.float32)
# Unrelated keyframes' SCFV scores spread about this many times less than their deep scores.
SCFV_GAIN = 4.0
# Similarities are computed in blocks of about this many, which bounds the memory for long videos.
BLOCK_VALUES = 4_000_000


class ScfvSet:
    """Many keyframes' SCFV words, listed by keyframe and by Gaussian."""

    def __init__(self, keyframes: Sequence[Keyframe]) -> None:
        vectors = [keyframe.scfv for keyframe in keyframes if keyframe.scfv]
        counts = np.array([len(k.scfv.components) if k.scfv else 0 for k in keyframes], np.int64)
        self.has_variances = all(vector.variances is not None for vector in vectors)
        self.norms = (1 / np.sqrt(np.maximum(counts, 8))).astype(np.float32)
        self.starts = np.concatenate([[0], counts.cumsum()])
        self.components = np.concatenate([np.empty(0, np.uint16), *(vector.components for vector in vectors)])
        # The means in the low half of a word, the variances in the high one.
        self.words = np.concatenate([np.empty(0, np.uint64), *(vector.means for vector in vectors)])
        if vectors and self.has_variances:
            self.words |= np.concatenate([v.variances for v in vectors]).astype(np.uint64) << np.uint64(32)
        order = np.argsort(self.components, kind="stable")
        self.posting_starts = np.searchsorted(self.components[order], np.arange(GAUSSIANS + 1))
        self.posting_keyframes = np.repeat(np.arange(len(counts), dtype=np.int32), counts)[order]
        self.posting_words = self.words[order]

    def similarities(self, other: "ScfvSet", rows: slice = slice(None)) -> np.ndarray:
        """Return scores in 0..1 of these `rows` of our keyframes against all of the other's."""
        first, last, _ = rows.indices(len(self.norms))
        scores = np.zeros((last - first, len(other.norms)), np.float32)
        postings = other.posting_starts, other.posting_keyframes, other.posting_words
        both_have_variances = self.has_variances and other.has_variances
        _add_word_scores(
            self.starts[first:], self.components, self.words, *postings, both_have_variances, scores
        )
        return scores * self.norms[rows, None] * other.norms


@kernel
def _add_word_scores(
    starts: np.ndarray,
    components: np.ndarray,
    words: np.ndarray,
    posting_starts: np.ndarray,
    posting_keyframes: np.ndarray,
    posting_words: np.ndarray,
    with_variances: bool,
    scores: np.ndarray,
) -> None:
    for row in range(len(scores)):
        for entry in range(starts[row], starts[row + 1]):
            component = components[entry]
            for posting in range(posting_starts[component], posting_starts[component + 1]):
                differing = words[entry] ^ posting_words[posting]
                score = WORD_SCORES[popcount(differing & np.uint64(0xFFFFFFFF))]
                if with_variances:
                    score = (score + WORD_SCORES[popcount(differing >> np.uint64(32))]) / 2
                scores[row, posting_keyframes[posting]] += score


def scfv_similarities(rows: Sequence[Keyframe], columns: Sequence[Keyframe]) -> np.ndarray:
    return ScfvSet(rows).similarities(ScfvSet(columns))


class DeepSet:
    """Many keyframes' deep features: packed bits, or unit vectors where a value has several bits."""

    def __init__(self, keyframes: Sequence[Keyframe], model: Model) -> None:
        self.dimension, self.binary = model.deep_dimension, model.deep_bits == 1
        self.present = np.array([keyframe.deep is not None for keyframe in keyframes], np.float32)
        values = np.zeros((len(keyframes), self.dimension), np.uint16)
        for row, keyframe in zip(values, keyframes, strict=True):
            if keyframe.deep is not None:
                row[:] = keyframe.deep
        if self.binary:
            self.vectors = pack_words(values)
            self.columns = self.vectors.T.copy()
        else:
            centred = values.astype(np.float32) - ((1 << model.deep_bits) - 1) / 2
            self.vectors = centred / np.linalg.norm(centred, axis=1, keepdims=True)

    def similarities(self, other: "DeepSet", rows: slice = slice(None)) -> np.ndarray:
        """Return the cosines of these `rows` of our keyframes with all of the other's."""
        if self.binary:
            distances = np.zeros((len(self.vectors[rows]), len(other.vectors)), np.int32)
            add_hamming_distances(self.vectors[rows], other.columns, distances)
            cosines = 1 - distances.astype(np.float32) * np.float32(2 / max(self.dimension, 1))
        else:
            cosines = self.vectors[rows] @ other.vectors.T
        return cosines * self.present[rows, None] * other.present


@kernel
def add_hamming_distances(rows: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> None:
    """`columns` is word by word (words, count), so that the inner loop becomes vector popcounts."""
    for row in range(rows.shape[0]):
        for word in range(rows.shape[1]):
            bits = rows[row, word]
            for column in range(columns.shape[1]):
                distances[row, column] += popcount(bits ^ columns[word, column])


class Features(Protocol):
    @property
    def deep(self) -> DeepSet: ...

    @property
    def scfv(self) -> ScfvSet: ...


def fused_similarities(query: Features, reference: Features, rows: slice = slice(None)) -> np.ndarray:
    """Return the default profile's keyframe similarities, to which both features contribute alike."""
    deep, scfv = query.deep.similarities(reference.deep, rows), query.scfv.similarities(reference.scfv, rows)
    return (deep + np.tanh(SCFV_GAIN * scfv)) / 2


def blocks(rows: int, columns: int) -> Iterator[slice]:
    size = max(BLOCK_VALUES // max(columns, 1), 1)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))
