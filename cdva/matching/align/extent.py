"""Picture by picture, how far two aligned runs agree, and so where a copy starts and ends."""

from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.matching.durations import SECONDS
from cdva.matching.grid import Aligned
from cdva.matching.textures import cosine, local_mean, mean_weights

# A texture must change by more than this to be motion, as opposed to compression noise.
NOISE = 0.3
# From this correlation on, changes are known to agree in this copy, and their agreeing counts.
TELLING_CHANGE = 0.35
CLOSE_CHANGE = 0.75
# Under the slowest speed there is only a freeze, whose pictures are at most this far apart.
STALLED_SPEED, FROZEN_LEAP = 0.11, 0.004
# The share of differing cells may rise by this much, as when a subtitle appears.
MISMATCH_ALLOWANCE = 0.16


class Agreement(NamedTuple):
    """Measures of each picture.

    `mismatch` is the share of textured cells that differ by more than motion excuses. `change` is the
    correlation of the changes since the picture before, and `motion` how far (0..1) both videos have any.
    `leaps` is each video's distance from its picture before.
    """

    appearance: np.ndarray
    coarse_appearance: np.ndarray
    mismatch: np.ndarray
    change: np.ndarray
    motion: np.ndarray
    leaps: np.ndarray


class Baseline(NamedTuple):
    """How well a copy agrees where it is known to be one. Edits lower that, so the rest is judged by it."""

    appearance: float
    mismatch: float
    change: float


@kernel
def measure(run: Aligned, stride: int) -> Agreement:
    count, size = run.ours.shape
    out, work = np.zeros((5, count)), np.zeros((7, size), np.float32)
    leaps = np.zeros((2, count + 1))
    scratch, first, second, third, fourth, fifth = work[0], work[1], work[2], work[3], work[4], work[5]
    for row in range(count):
        a, b, mask = run.ours[row], run.theirs[row], run.masks[row]
        weights = mean_weights(mask, stride)
        out[0, row] = cosine(a, b, mask)
        local_mean(a, weights, stride, scratch, first)
        local_mean(b, weights, stride, scratch, second)
        out[1, row] = cosine(first, second, mask)
        out[2, row] = mismatches(a, b, run.doubt[row], weights, stride, work)
        if row:
            ours, theirs = np.float32(0), np.float32(0)
            for cell in range(size):
                third[cell] = both = mask[cell] * run.masks[row - 1, cell]
                fourth[cell] = x = (a[cell] - run.ours[row - 1, cell]) * both
                fifth[cell] = y = (b[cell] - run.theirs[row - 1, cell]) * both
                ours += max(abs(x) - np.float32(NOISE), np.float32(0)) ** 2
                theirs += max(abs(y) - np.float32(NOISE), np.float32(0)) ** 2
            out[3, row], out[4, row] = (
                cosine(fourth, fifth, third),
                min(ours, theirs) / (min(ours, theirs) + 0.2),
            )
            leaps[0, row] = 1 - cosine(a, run.ours[row - 1], third)
            leaps[1, row] = 1 - cosine(b, run.theirs[row - 1], third)
    return Agreement(out[0], out[1], out[2], out[3], out[4], leaps)


@kernel
def mismatches(
    a: np.ndarray, b: np.ndarray, doubt: np.ndarray, weights: np.ndarray, stride: int, work: np.ndarray
) -> float:
    """Return the share of textured cells that differ beyond their doubt. `work[1]` gets each cell's."""
    scratch, residual, energy, excuse, values = work[0], work[1], work[2], work[3], work[4]
    for cell in range(len(a)):
        values[cell] = (a[cell] - b[cell]) ** 2
    local_mean(values, weights, stride, scratch, residual)
    for cell in range(len(a)):
        values[cell] = a[cell] ** 2 + b[cell] ** 2
    local_mean(values, weights, stride, scratch, energy)
    local_mean(doubt, weights, stride, scratch, excuse)
    total, textured = np.float32(0), np.float32(0.3)
    for cell in range(len(a)):
        residual[cell] /= residual[cell] + np.float32(0.1) + np.float32(0.12) * energy[cell] + excuse[cell]
        weight = energy[cell] / (energy[cell] + np.float32(0.25))
        total, textured = total + weight * residual[cell], textured + weight
    return float(total / textured)


@kernel
def baseline(agreement: Agreement, first: int, end: int) -> Baseline:
    """Return what the better half of these pictures reach."""
    top, weights = 0.3, np.zeros(end - first)
    for row in range(first, end):
        top = max(top, agreement.appearance[row])
    appearance = mismatch = change = total = moving = 0.0
    for row in range(first, end):
        weights[row - first] = weight = max(agreement.appearance[row] / top - 0.6, 1e-6)
        appearance += weight * agreement.appearance[row]
        mismatch += weight * agreement.mismatch[row]
        total += weight
        if row > first and min(weight, weights[row - first - 1]) > 1e-3:
            change, moving = (
                change + agreement.motion[row] * agreement.change[row],
                moving + agreement.motion[row],
            )
    return Baseline(max(appearance / total, 0.3), mismatch / total, change / (moving + 0.5))


@kernel
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def votes(agreement: Agreement, usual: Baseline, blank: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return for each picture how much it speaks for the copy going on, from -1 to 1."""
    count, leaps = len(blank), agreement.leaps
    out = np.empty(count)
    for row in range(count):
        before, after = row if row else min(1, count), row + 1 if row + 1 < count else row
        vote = _clip((agreement.appearance[row] / usual.appearance - 0.5) / 0.3, -1, 1)
        # Fast motion blurs the agreement of fine detail, as the two videos' samples fall at other moments.
        unrest = min(leaps[0, before], leaps[0, after], leaps[1, before], leaps[1, after])
        pace = _clip((unrest - 0.2) / 0.3, 0, 1)
        coarse = _clip((agreement.coarse_appearance[row] / usual.appearance - 0.35) / 0.3, -1, 1)
        vote += pace * max(coarse - vote, 0)
        # A fixed camera looks the same after a cut. Only details and what moves show that the copy ended.
        close = _clip((usual.mismatch + MISMATCH_ALLOWANCE - agreement.mismatch[row]) / 0.08, -1, 1)
        if usual.change > TELLING_CHANGE:
            change = max(agreement.change[before], agreement.change[after]) / usual.change
            motion = min(agreement.motion[before], agreement.motion[after])
            close += motion * (_clip(4 * change - 1.8, -1, 1) - close)
        out[row] = min(vote, close + pace * (1 - close))
        if blank[row]:
            out[row] = 0.05
        if not inside[row]:
            out[row] = -100
    return out


def unplayable(agreement: Agreement, query_times: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Mark where the reference would jump, or stand still though the query moves on, as past its end."""
    speeds, leaps = np.abs(np.gradient(times, query_times)), agreement.leaps[0]
    steps = np.pad(np.abs(np.diff(times)), 2, "edge")
    jumps = steps[1:-1] > np.maximum(steps[:-2], steps[2:]) + 2 * SECONDS.slip
    stalls = (speeds < STALLED_SPEED) & (np.minimum(leaps[:-1], leaps[1:]) > FROZEN_LEAP)
    return stalls | jumps[1:]


@kernel
def reach(votes: np.ndarray, times: np.ndarray, start: int, direction: int, patience: float) -> int:
    """Return the last picture to take from `start` on: that of the best total before patience runs out."""
    total = best = 0.0
    last = start
    for row in range(start + direction, len(votes) if direction > 0 else -1, direction):
        total += votes[row] * min(abs(times[row] - times[row - direction]), 2 * SECONDS.sample)
        if total > best:
            best, last = total, row
        elif best - total >= patience:
            break
    return last


@kernel
def is_cut(leaps: np.ndarray, row: int) -> bool:
    """Say whether a video leaps from the picture before this one much further than it does nearby."""
    nearby = max(leaps[max(row - 1, 0)], leaps[min(row + 1, len(leaps) - 1)])
    return leaps[row] > min(1.6 * nearby + 0.03, 0.8)


@kernel
def to_the_end(
    agreement: Agreement, usual: Baseline, inside: np.ndarray, last: int, direction: int
) -> tuple[int, bool]:
    """Take the few poor pictures up to a cut that soon follows a run. Also say whether its end stays soft."""
    for row in range(last, last + 3 * direction, direction):
        beyond, edge = row + direction, max(row, row + direction)
        if not 0 <= beyond < len(inside) or not inside[beyond]:
            return row, False
        if is_cut(agreement.leaps[0], edge) or is_cut(agreement.leaps[1], edge):
            return row, False
        # Amid lively figures a jump cut is no greater leap, but changes that agreed closely stop doing so.
        if (
            usual.change > CLOSE_CHANGE
            and agreement.change[edge] < TELLING_CHANGE
            and agreement.motion[edge] > 0.5
        ):
            return row, False
        if agreement.coarse_appearance[beyond] < 0.3 * usual.appearance:
            break
    return last, True
