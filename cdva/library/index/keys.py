"""What the index knows a stretch of video by: its distinct SCFV words, and a deep code for each view."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.descriptor import GAUSSIANS, Keyframe, Model
from cdva.matching.bits import pack_words, popcount

CODE_BITS = 512
CODE_BYTES = CODE_BITS // 8
WORD_BITS = 32
# Words of one Gaussian this close are one word seen again, as all through a still shot.
SAME_WORD_BITS = 3
# Keyframes whose deep bits differ in at most this share show the same view.
SAME_VIEW_SHARE = 0.22


class Keys(NamedTuple):
    """Each word and each code has an owner: the number of the stretch that it stands for."""

    gaussians: np.ndarray
    words: np.ndarray
    word_owners: np.ndarray
    codes: np.ndarray
    code_owners: np.ndarray


def is_indexed(model: Model) -> bool:
    """The paper's profiles rank every pair by their own score, for which no shortlist stands in."""
    return not model.is_paper_profile and model.deep_bits == 1


def keys_of(stretches: Sequence[Sequence[Keyframe]], first_owner: int = 0) -> Keys:
    owned = [(owner, keyframe) for owner, frames in enumerate(stretches, first_owner) for keyframe in frames]
    return Keys(*_words(owned), *_codes(owned))


def _words(owned: list[tuple[int, Keyframe]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    vectors = [(owner, keyframe.scfv) for owner, keyframe in owned if keyframe.scfv]
    gaussians = np.concatenate([np.empty(0, np.uint16), *(vector.components for _, vector in vectors)])
    words = np.concatenate([np.empty(0, np.uint32), *(vector.means for _, vector in vectors)])
    owners = np.array([owner for owner, _ in vectors], np.uint32).repeat([len(v.means) for _, v in vectors])
    kept = _first_sightings(gaussians, words, owners)
    return gaussians[kept], words[kept], owners[kept]


@kernel
def _first_sightings(gaussians: np.ndarray, words: np.ndarray, owners: np.ndarray) -> np.ndarray:
    kept = np.zeros(len(words), np.bool_)
    # A chain of the kept words of each Gaussian, latest first.
    latest, earlier = np.full(GAUSSIANS, -1), np.empty(len(words), np.int64)
    for entry in range(len(words)):
        other, new = latest[gaussians[entry]], True
        while new and other >= 0 and owners[other] == owners[entry]:
            new = popcount(np.uint64(words[entry] ^ words[other])) > SAME_WORD_BITS
            other = earlier[other]
        if new:
            kept[entry], earlier[entry] = True, latest[gaussians[entry]]
            latest[gaussians[entry]] = entry
    return kept


def _codes(owned: list[tuple[int, Keyframe]]) -> tuple[np.ndarray, np.ndarray]:
    """Return each view's majority bits, which are fewer than its keyframes' and less noisy."""
    vectors = [(owner, keyframe.deep[:CODE_BITS]) for owner, keyframe in owned if keyframe.deep is not None]
    if not vectors:
        return np.empty((0, CODE_BYTES), np.uint8), np.empty(0, np.uint32)
    bits = np.array([vector for _, vector in vectors], np.uint8)
    owners = np.array([owner for owner, _ in vectors], np.uint32)
    votes = np.zeros((len(bits), CODE_BITS), np.int32)
    leaders = _vote_by_view(bits, pack_words(bits), owners, votes)
    return np.packbits(votes[leaders] > 0, axis=1), owners[leaders]


@kernel
def _vote_by_view(bits: np.ndarray, packed: np.ndarray, owners: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Add each keyframe's bits to the votes of the first one that shows its view, and mark those."""
    leaders, first = np.zeros(len(bits), np.bool_), 0
    for frame in range(len(bits)):
        if owners[frame] != owners[first]:
            first = frame
        leader = frame
        for other in range(first, frame):
            distance = 0
            for word in range(packed.shape[1]):
                distance += popcount(packed[frame, word] ^ packed[other, word])
            if leaders[other] and distance <= SAME_VIEW_SHARE * bits.shape[1]:
                leader = other
                break
        leaders[frame] = leader == frame
        weight = 3 if leader == frame else 2  # The leader settles ties.
        for bit in range(bits.shape[1]):
            votes[leader, bit] += weight if bits[frame, bit] else -weight
    return leaders
