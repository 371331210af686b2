"""How the times, steps and levels of one track are predicted and coded."""

import numpy as np

from cdva.codec.arithmetic import SIGNED_CONTEXTS, bit_length, code_bit, code_signed, is_encoding, kernel
from cdva.codec.fields import FormatError
from cdva.codec.limits import MAX_TIME_MS, MAX_TRACK_LEVEL

_MOVES = 0
_INTERVAL = 2
_STEP = _INTERVAL + SIGNED_CONTEXTS
_RESIDUAL = _STEP + SIGNED_CONTEXTS


@kernel
def code_track(coder: np.ndarray, times_ms: np.ndarray, steps: np.ndarray, levels: np.ndarray) -> None:
    count, rows, columns = levels.shape
    interval, step, moves = 0, 0, 1
    for picture in range(count):
        if picture:
            interval += code_signed(coder, _INTERVAL, times_ms[picture] - times_ms[picture - 1] - interval)
            times_ms[picture] = times_ms[picture - 1] + interval
            if interval < 1 or times_ms[picture] > MAX_TIME_MS:
                raise FormatError("a track's times do not rise, or are out of range")
        step += code_signed(coder, _STEP, steps[picture] - step)
        if not 1 <= step <= 255:
            raise FormatError("a track's step is out of range")
        steps[picture] = step
        moves = code_bit(coder, _MOVES + moves, int(is_encoding(coder) and levels[picture].any()))
        if not moves:
            continue
        for y in range(rows):
            for x in range(columns):
                west = np.int64(levels[picture, y, x - 1]) if x else 0
                north = np.int64(levels[picture, y - 1, x]) if y else 0
                base = (west + north + 1) >> 1 if picture == 0 else 0
                contexts = _RESIDUAL + SIGNED_CONTEXTS * bit_length(abs(west) + abs(north))
                level = base + code_signed(coder, contexts, levels[picture, y, x] - base)
                if abs(level) > MAX_TRACK_LEVEL:
                    raise FormatError("a track's level is out of range")
                levels[picture, y, x] = level
