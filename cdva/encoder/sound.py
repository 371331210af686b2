"""Sharing the sound out among segments, as finely as its bytes allow."""

from collections.abc import Sequence
from itertools import pairwise

from cdva.codec import sound_block
from cdva.codec.limits import MAX_SOUND_ROWS
from cdva.descriptor import SOUND_INTERVAL_MS, SoundRun
from cdva.video.spectrogram import Spectrogram, between, quantise

BYTES_PER_SECOND = 64
# A block's entry in the head, and its checksum.
BLOCK_FRAMING = 7
SHORTEST_BUDGET_MS = 2000
STEPS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20, 24, 32, 48, 64, 128, 255)


def fit_sound(pieces: Sequence[Spectrogram], bounds_ms: Sequence[int]) -> list[tuple[SoundRun, ...]]:
    """Return the runs between each two of `bounds_ms`, at the finest step that all can afford together."""
    parts = [
        between(pieces, start_ms, min(end_ms, start_ms + MAX_SOUND_ROWS * SOUND_INTERVAL_MS))
        for start_ms, end_ms in pairwise(bounds_ms)
    ]
    length_ms = sum(run.end_ms - run.start_ms for runs in parts for run in runs)
    room = BYTES_PER_SECOND * max(length_ms, SHORTEST_BUDGET_MS) // 1000
    for step in STEPS:
        quantised = [quantise(runs, step) for runs in parts]
        sizes = (
            len(sound_block.encode(runs, start_ms)) + BLOCK_FRAMING
            for runs, start_ms in zip(quantised, bounds_ms, strict=False)
            if runs
        )
        if sum(sizes) <= room:
            break
    return quantised
