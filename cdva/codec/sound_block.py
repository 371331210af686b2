"""The sound block: runs of a coarse spectrogram, each level predicted from those before and below it."""

from collections.abc import Sequence

import numpy as np

from cdva.codec import limits
from cdva.codec.arithmetic import (
    SIGNED_CONTEXTS,
    checked_array,
    code_signed,
    finish_encoding,
    kernel,
    start_decoding,
    start_encoding,
)
from cdva.codec.fields import Cursor, FormatError, check_range, pack_numbers, pack_signed
from cdva.descriptor import SOUND_BANDS, SOUND_INTERVAL_MS, SoundRun


@kernel
def _code_run(coder: np.ndarray, levels: np.ndarray) -> None:
    for row in range(levels.shape[0]):
        rise, miss = 0, 0
        for band in range(SOUND_BANDS):
            if row:
                before = int(levels[row - 1, band])
                base = before + ((3 * rise + 2) >> 2)
                context = 1 + min(abs(miss), 2) if band else 4
            else:
                before = base = int(levels[0, band - 1]) if band else 0
                context = 0
            miss = code_signed(coder, context * SIGNED_CONTEXTS, int(levels[row, band]) - base)
            if (base + miss) >> 8:
                raise FormatError("a sound level is out of range")
            levels[row, band] = base + miss
            rise = base + miss - before


def _parse_preamble(payload: bytes, start_ms: int) -> tuple[list[tuple[int, int, int]], int, int]:
    """Return each run's start, step and count of rows, the preamble's size and the block's load."""
    cursor = Cursor(payload)
    outlines: list[tuple[int, int, int]] = []
    end_ms = start_ms
    for _ in range(cursor.number("the count of sound runs", 1, limits.MAX_SOUND_ROWS)):
        gap = cursor.number("a sound run's time") if outlines else cursor.signed("a sound run's time")
        step = cursor.number("a sound run's step", 1, 255)
        count = cursor.number("a sound run's count of rows", 1, limits.MAX_SOUND_ROWS)
        outlines.append((check_range("a sound run's time", end_ms + gap, 0, limits.MAX_TIME_MS), step, count))
        end_ms = check_range("a sound run's time", _last_ms(end_ms + gap, count), 0, limits.MAX_TIME_MS) + 1
    return outlines, cursor.position, SOUND_BANDS * sum(count for _, _, count in outlines)


def _last_ms(first_ms: int, count: int) -> int:
    return first_ms + (count - 1) * SOUND_INTERVAL_MS


def encode(runs: Sequence[SoundRun], start_ms: int) -> bytes:
    preamble, end_ms = bytearray(pack_numbers(len(runs))), start_ms
    for index, run in enumerate(runs):
        preamble += (pack_numbers if index else pack_signed)(run.start_ms - end_ms)
        preamble += pack_numbers(run.step, len(run.levels))
        end_ms = _last_ms(run.start_ms, len(run.levels)) + 1
    *_, load = _parse_preamble(bytes(preamble), start_ms)
    coder = start_encoding(load)
    for run in runs:
        levels = checked_array("sound levels", run.levels, (len(run.levels), SOUND_BANDS), 0, 255)
        _code_run(coder, levels.astype(np.uint8, order="C"))
    return finish_encoding(coder, bytes(preamble), load)


def decode(payload: bytes, start_ms: int) -> tuple[SoundRun, ...]:
    outlines, preamble_size, load = _parse_preamble(payload, start_ms)
    coder = start_decoding(payload, preamble_size, load)
    runs = tuple(
        SoundRun(first, step, np.zeros((rows, SOUND_BANDS), np.uint8)) for first, step, rows in outlines
    )
    for run in runs:
        _code_run(coder, run.levels)
    return runs
