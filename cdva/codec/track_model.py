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

# The planes, each with a border of one cell. The last two are overwritten as coding goes, so they hold
# this picture's values before the current cell, and the last picture's from there on.
_GREY, _CHANGE, _ERROR = range(3)


@inlined
def _half_octave(value: int) -> int:
    """Map 0, 1, 2, 3, 4, 6, 8, 12, ... to 0, 1, 2, 3, 4, 5, 6, 7, ..."""
    shift = max(bit_length(value) - 2, 0)
    return 2 * shift + (value >> shift)


@inlined
def _code_picture(
    coder: np.ndarray, levels: np.ndarray, step: int, planes: np.ndarray, weights: np.ndarray
) -> None:
    grey, change, error = planes[_GREY], planes[_CHANGE], planes[_ERROR]
    per_step = 0x10000 // step
    for row in range(levels.shape[0]):
        for column in range(levels.shape[1]):
            # Unsigned indices spare the tests for negative ones.
            up, y, down = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2)
            left, x, right = np.uint64(column), np.uint64(column + 1), np.uint64(column + 2)
            here = grey[y, x]
            slopes = grey[y, left] - here, grey[up, x] - here, grey[y, right] - here, grey[down, x] - here
            taps = (change[y, left], change[up, x], change[up, right], change[y, x], *slopes)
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
            activity = 4 * (error[y, left] + error[up, x]) + 2 * (error[up, left] + error[up, right])
            activity += 2 * error[y, x] + error[y, right] + error[down, x] + 2 * abs(prediction)
            activity = min(_half_octave(activity >> 4), _ACTIVITIES - 1)
            context = _OFFSETS * activity + 2 * ((abs(offset) * 11) >> 5) + (base != 0)
            sign = -1 if offset < 0 else 1
            level = base + sign * code_signed_apart(
                coder,
                _RESIDUAL + 2 * context,
                _MAGNITUDE + UNSIGNED_CONTEXTS * activity,
                sign * (levels[up, left] - base),
            )
            if abs(level) > MAX_TRACK_LEVEL:
                raise FormatError("a track's level is out of range")
            levels[up, left] = level

            miss = 16 * level - prediction
            error[y, x] = abs(miss)
            change[y, x] = min(max(here + level * step, 0), 255) - here
            gain = miss * (step * _LEARNING_RATE * 256 // energy)
            for tap in range(_TAPS):
                weights[tap] += (gain * taps[tap] + 128) >> 8


@inlined
def _apply_changes(planes: np.ndarray) -> None:
    """Add the changes to the picture, and repeat its edges in its border."""
    grey, change = planes[_GREY], planes[_CHANGE]
    bottom, right = grey.shape[0] - 1, grey.shape[1] - 1
    for y in range(bottom + 1):
        for x in range(right + 1):
            grey[y, x] += change[y, x]
        grey[y, 0], grey[y, right] = grey[y, 1], grey[y, right - 1]
    for x in range(right + 1):
        grey[0, x], grey[bottom, x] = grey[1, x], grey[bottom - 1, x]


@inlined
def _fill(values: np.ndarray, value: int) -> None:
    for index in range(values.size):
        values.flat[index] = value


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
    planes: np.ndarray,
    weights: np.ndarray,
) -> None:
    _fill(planes[_GREY], MID_GREY)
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
            _code_picture(coder, levels[picture], step, planes, weights)
            _apply_changes(planes)
        # The first picture is an image and not a change, so it says nothing about the next.
        if picture == 0:
            _fill(weights, 0)
        if picture == 0 or not moves:
            _fill(planes[_CHANGE], 0)
            _fill(planes[_ERROR], 0)


def code_track(coder: np.ndarray, times_ms: np.ndarray, steps: np.ndarray, levels: np.ndarray) -> None:
    """Write the arrays, or fill them. The first time is given either way."""
    _, rows, columns = levels.shape
    planes = np.zeros((3, rows + 2, columns + 2), np.int64)
    _code_track(coder, times_ms, steps, levels, planes, np.zeros(_TAPS, np.int64))
