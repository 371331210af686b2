"""How the times, steps and levels of one track are predicted and coded.

A normalised LMS filter predicts each cell's change from its neighbours' changes and from the slopes of
the picture before, which turn a moving camera into a few weights.
"""

import numpy as np

from cdva.codec.arithmetic import (
    SIGNED_CONTEXTS,
    UNSIGNED_CONTEXTS,
    bit_length,
    code_bit,
    code_signed,
    code_signed_apart,
    inlined,
    is_encoding,
    kernel,
)
from cdva.codec.fields import FormatError
from cdva.codec.limits import MAX_TIME_MS, MAX_TRACK_LEVEL
from cdva.descriptor import MID_GREY

_TAPS = 8
_HALF_WEIGHT = 1 << 15
_LEARNING_RATE = 512
_FLOOR = 2
_ACTIVITIES = 16
_OFFSETS = 6
_MAX_PREDICTION = 16 * MAX_TRACK_LEVEL

_MOVES = 0
_INTERVAL = 2
_STEP = _INTERVAL + SIGNED_CONTEXTS
_RESIDUAL = _STEP + SIGNED_CONTEXTS
_MAGNITUDE = _RESIDUAL + 2 * _ACTIVITIES * _OFFSETS

# The picture is kept with a border of one cell. Change and error are overwritten as coding goes, so they
# are this picture's before the current cell, and the last picture's from there on.
_CELL = np.dtype([("grey", np.int64), ("change", np.int64), ("error", np.int64)])


@inlined
def _half_octave(value: int) -> int:
    """Map 0, 1, 2, 3, 4, 6, 8, 12, ... to 0, 1, 2, 3, 4, 5, 6, 7, ..."""
    shift = max(bit_length(value) - 2, 0)
    return 2 * shift + (value >> shift)


@inlined
def _code_picture(
    coder: np.ndarray, levels: np.ndarray, step: int, cells: np.ndarray, weights: np.ndarray
) -> None:
    per_step = 0x10000 // step
    for y in range(levels.shape[0]):
        above, row, below, row_levels = cells[y], cells[y + 1], cells[y + 2], levels[y]
        for column in range(levels.shape[1]):
            # Unsigned indices spare the tests for negative ones.
            left, x, right = np.uint64(column), np.uint64(column + 1), np.uint64(column + 2)
            cell, west, north, east, south = row[x], row[left], above[x], row[right], below[x]
            north_west, north_east, grey = above[left], above[right], cell.grey
            slopes = west.grey - grey, north.grey - grey, east.grey - grey, south.grey - grey
            taps = (west.change, north.change, north_east.change, cell.change, *slopes)
            total, energy = 0, _FLOOR * step * step
            for tap in range(_TAPS):
                total += weights[tap] * taps[tap]
                energy += taps[tap] * taps[tap]

            # Predictions and errors are in sixteenths of a level.
            prediction = min(
                max(((total >> 12) * per_step + 0x8000) >> 16, -_MAX_PREDICTION), _MAX_PREDICTION
            )
            base = (prediction + 8) >> 4
            offset = prediction - 16 * base
            activity = 4 * (west.error + north.error) + 2 * (north_west.error + north_east.error)
            activity += 2 * cell.error + east.error + south.error + 2 * abs(prediction)
            activity = min(_half_octave(activity >> 4), _ACTIVITIES - 1)
            context = _OFFSETS * activity + 2 * ((abs(offset) * 11) >> 5) + (base != 0)
            sign = -1 if offset < 0 else 1
            level = base + sign * code_signed_apart(
                coder,
                _RESIDUAL + 2 * context,
                _MAGNITUDE + UNSIGNED_CONTEXTS * activity,
                sign * (row_levels[left] - base),
            )
            if abs(level) > MAX_TRACK_LEVEL:
                raise FormatError("a track's level is out of range")
            row_levels[left] = level

            miss = 16 * level - prediction
            cell.error = abs(miss)
            cell.change = min(max(grey + level * step, 0), 255) - grey
            gain = miss * (step * _LEARNING_RATE * 256 // energy)
            for tap in range(_TAPS):
                weights[tap] += (gain * taps[tap] + 128) >> 8


@inlined
def _apply_changes(cells: np.ndarray) -> None:
    """Add the changes to the picture, and repeat its edges in its border."""
    for y in range(1, len(cells) - 1):
        row = cells[y]
        for x in range(len(row)):
            row[x].grey += row[x].change
        row[0].grey, row[-1].grey = row[1].grey, row[-2].grey
    for x in range(cells.shape[1]):
        cells[0, x].grey, cells[-1, x].grey = cells[1, x].grey, cells[-2, x].grey


@inlined
def _forget_changes(cells: np.ndarray) -> None:
    for index in range(cells.size):
        cells.flat[index].change = cells.flat[index].error = 0


@inlined
def _any(values: np.ndarray) -> int:
    union = 0
    for index in range(values.size):
        union |= values.flat[index]
    return union


@kernel
def _code_track(
    coder: np.ndarray,
    times_ms: np.ndarray,
    steps: np.ndarray,
    levels: np.ndarray,
    cells: np.ndarray,
    weights: np.ndarray,
) -> None:
    weights[0] = weights[1] = _HALF_WEIGHT
    interval, step, moves = 0, 0, 1
    for picture in range(len(levels)):
        if picture:
            interval += code_signed(coder, _INTERVAL, times_ms[picture] - times_ms[picture - 1] - interval)
            times_ms[picture] = times_ms[picture - 1] + interval
            if interval < 1 or times_ms[picture] > MAX_TIME_MS:
                raise FormatError("a track's times do not rise, or are out of range")
        step += code_signed(coder, _STEP, steps[picture] - step)
        if not 1 <= step <= 255:
            raise FormatError("a track's step is out of range")
        steps[picture] = step
        moves = code_bit(coder, _MOVES + moves, _any(levels[picture]) if is_encoding(coder) else 0)
        if moves:
            _code_picture(coder, levels[picture], step, cells, weights)
            _apply_changes(cells)
        # The first picture is an image and not a change, so it says nothing about the next.
        if picture == 0:
            weights[:] = 0
        if picture == 0 or not moves:
            _forget_changes(cells)


def code_track(coder: np.ndarray, times_ms: np.ndarray, steps: np.ndarray, levels: np.ndarray) -> None:
    """Write the arrays, or fill them. The first time is given either way."""
    _, rows, columns = levels.shape
    cells = np.zeros((rows + 2, columns + 2), _CELL)
    cells["grey"] = MID_GREY
    _code_track(coder, times_ms, steps, levels, cells, np.zeros(_TAPS, np.int64))
