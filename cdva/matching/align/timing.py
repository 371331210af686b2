"""Finding the line through time along which a run of query pictures agrees best."""

from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.matching.durations import SECONDS
from cdva.matching.grid import Layer
from cdva.matching.path import Line
from cdva.matching.pictures import TrackPictures

SLOWEST, FASTEST = 1 / 8, 8
_FORWARD = np.concatenate([2.0 ** (np.arange(-18, -6, 2) / 6), 2.0 ** (np.arange(-8, 25) / 8)])
SPEEDS = np.concatenate([_FORWARD, -_FORWARD[::2], [0]])
LIVELY_SPEEDS = SPEEDS[np.abs(SPEEDS) > 0.3]
CALMER, STILL_UNREST = 0.6, 0.003
SPEED_STEPS = 1.008 ** np.arange(-10, 11)
# A gain runs from here, for a picture that the reference lacks, up to 1.
NO_GAIN = 0.35
# Shares of a line's gain that it loses for another speed than expected, and for each doubling.
OTHER_SPEED_PRICE = 0.025
OCTAVE_PRICE = 0.015
# In gains. It only breaks ties, and is for each second away from where the line was expected.
OFFSET_PRICE = 0.02
USUAL_LOSS = 0.15
VARIATION_WEIGHT = 1.2

_STEP = SECONDS.position_step


class Table(NamedTuple):
    """How well each query picture agrees with the reference at `start`, a step later, and so on.

    A gain is near 1 where a picture agrees as well as it can, be that within a hair in a motionless shot or
    roughly in a fast one.
    """

    query_times: np.ndarray
    start: float
    correlations: np.ndarray
    gains: np.ndarray
    # Whether the query changes so much less than the reference that it may be frozen or in slow motion.
    is_calmer: bool

    def column(self, time: float) -> int:
        return min(max(round((time - self.start) / _STEP), 0), self.gains.shape[1] - 1)

    def time(self, column: float) -> float:
        return self.start + column * _STEP

    def regret(self, rows: np.ndarray, times: np.ndarray) -> float:
        """Return the most that neighbouring pictures lose by showing these times and not their best."""
        columns = np.rint((times - self.start) / _STEP).astype(np.int64).clip(0, self.gains.shape[1] - 1)
        losses = self.gains[rows].max(axis=1) - self.gains[rows, columns] - USUAL_LOSS
        totals = np.concatenate([[0], losses.cumsum()])
        return float((totals - np.minimum.accumulate(totals)).max())

    def alike(self, row: int, time: float) -> tuple[float, float]:
        """Return the stretch of the reference around `time` that resembles this query picture."""
        line, column = self.correlations[row], self.column(time)
        breaks = np.flatnonzero(line < 0.55 * line[column])
        place = breaks.searchsorted(column)
        first, end = (
            breaks[place - 1] if place else 0,
            breaks[place] if place < len(breaks) else len(line) - 1,
        )
        return self.time(first), self.time(end)


def tabulate(
    query_times: np.ndarray,
    ours: Layer,
    in_shot: np.ndarray,
    reference: TrackPictures,
    others: np.ndarray,
    theirs: Layer,
) -> Table:
    their_times = reference.times[others]
    start = float(their_times[0]) - 2 * _STEP
    times = np.arange(start, their_times[-1] + SECONDS.sample, _STEP)
    positions = np.where(reference.shows(times), np.interp(times, their_times, np.arange(len(others))), -1)
    a, b = ours.textures, theirs.textures
    if (ours.masks[0] == ours.masks[1:]).all():
        b = b * ours.masks[0]
        energies, overlaps = np.vecdot(b, b)[None], np.vecdot(b[:-1], b[1:])[None]
    else:
        energies, overlaps = ours.masks @ (b * b).T, ours.masks @ (b[:-1] * b[1:]).T
    correlations = _blended_correlations(a @ b.T, np.vecdot(a, a), energies, overlaps, positions)
    gains = _gains(correlations, a)
    if in_shot.sum() > 2:
        gains[in_shot] += VARIATION_WEIGHT * _variations(a[in_shot], b, positions).clip(0)
    return Table(
        query_times, start, correlations, gains, _unrest(a[in_shot]) < CALMER * _unrest(b) + STILL_UNREST
    )


def _unrest(textures: np.ndarray) -> float:
    """Return how much a picture differs from the one before, when it is livelier than most."""
    changes = textures[1:] - textures[:-1]
    distances = np.sort(np.vecdot(changes, changes) / (2 * np.vecdot(textures[1:], textures[1:]) + 1))
    return float(distances[len(distances) * 2 // 3]) if len(distances) else 0.0


def _variations(ours: np.ndarray, theirs: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Correlate the pictures' differences from their shot's mean, from which a steady overlay drops out."""
    mean = ours.mean(axis=0)
    likeness = theirs @ mean
    weights = (likeness - 0.6 * likeness.max()).clip(1e-6)
    a, b = ours - mean, theirs - weights @ theirs / weights.sum()
    energies, overlaps = np.vecdot(b, b)[None], np.vecdot(b[:-1], b[1:])[None]
    return _blended_correlations(a @ b.T, np.vecdot(a, a), energies, overlaps, positions)


@kernel
def _blended_correlations(
    products: np.ndarray, own: np.ndarray, energies: np.ndarray, overlaps: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    out, last = np.zeros((len(products), len(positions)), np.float32), products.shape[1] - 1
    scales = np.zeros(len(positions), np.float32)
    befores, shares = np.empty(len(positions), np.uint32), np.empty(len(positions), np.float32)
    for column in range(len(positions)):
        befores[column] = max(int(positions[column]), 0)
        shares[column] = positions[column] - befores[column]
    for row in range(len(products)):
        for column in range(len(positions) if row < len(energies) else 0):
            a, f = befores[column], shares[column]
            energy = energies[row, a]
            if f > 0:
                energy = (
                    (1 - f) ** 2 * energy + 2 * f * (1 - f) * overlaps[row, a] + f * f * energies[row, a + 1]
                )
            scales[column] = (f >= 0) / np.sqrt(max(energy, 0) + 0.3)
        line, scale = products[row], np.float32(1 / np.sqrt(own[row] + 0.3))
        for column in range(len(positions)):
            a = befores[column]
            product = line[a] + shares[column] * (line[min(a + 1, last)] - line[a])
            out[row, column] = product * scales[column] * scale
    return out


@kernel
def _gains(correlations: np.ndarray, ours: np.ndarray) -> np.ndarray:
    count, columns = correlations.shape
    least, unrest, top = np.ones(count), np.ones(count), 0.0
    for row in range(count):
        best = np.float32(0)
        for column in range(columns):
            best = max(best, correlations[row, column])
        least[row], top = 1 - best, max(top, float(best))
        if row:
            both, energy = np.float32(0), np.float32(0.6)
            for cell in range(ours.shape[1]):
                both += ours[row, cell] * ours[row - 1, cell]
                energy += ours[row, cell] ** 2 + ours[row - 1, cell] ** 2
            unrest[row] = 1 - 2 * both / energy
            unrest[row - 1] = min(unrest[row - 1], unrest[row])
    gains = np.empty((count, columns), np.float32)
    # What even the best picture lacks is an overlay or noise, and says nothing about time.
    base = np.float32(0.7 * (1 - top) - 0.003)
    for row in range(count):
        # Fast motion excuses a poor best. Without it, the reference does not hold this picture.
        attainable = np.float32(min(least[row], 1.5 * (1 - top) + 0.4 * unrest[row] + 0.01) - base)
        weight = np.float32(min(max(((1 - least[row]) / max(top, 0.1) - 0.35) / 0.3, 0.0), 1.0))
        for column in range(columns):
            gain = np.sqrt(attainable / (np.float32(1) - correlations[row, column] - base))
            gains[row, column] = weight * max(gain - np.float32(NO_GAIN), np.float32(0))
        # A fast shot agrees so roughly that even the worst place would seem to gain.
        worst = (
            max(np.sqrt(attainable / (np.float32(1) - base)) - np.float32(NO_GAIN), np.float32(0)) * weight
        )
        scale = np.float32(1 / max(1 - NO_GAIN - worst, 0.2))
        for column in range(columns):
            gains[row, column] = max(gains[row, column] - worst, np.float32(0)) * scale
    return gains


def best_line(
    table: Table,
    weights: np.ndarray,
    expected: Line,
    span: tuple[float, float],
    speeds: np.ndarray,
    usual_speed: float,
) -> Line:
    """Return the best line that shows some time in `span` at the expected line's query time."""
    first, last = table.column(span[0]), table.column(span[1])
    ratios = np.maximum(np.abs(speeds), SLOWEST) / max(abs(usual_speed), SLOWEST)
    prices = OTHER_SPEED_PRICE * (
        (speeds != usual_speed) * 1 + (speeds * usual_speed < 0)
    ) + OCTAVE_PRICE * np.abs(np.log2(ratios))
    lags, centre = (
        (table.query_times - expected.query_time) / _STEP,
        (expected.reference_time - table.start) / _STEP,
    )
    speed, column = _best_line(table.gains, weights, lags, speeds, prices, first, last + 1, centre)
    return Line(expected.query_time, table.time(column), float(speeds[speed]))


@kernel
def _best_line(
    gains: np.ndarray,
    weights: np.ndarray,
    lags: np.ndarray,
    speeds: np.ndarray,
    prices: np.ndarray,
    first: int,
    end: int,
    centre: float,
) -> tuple[int, float]:
    totals = np.empty(end - first, np.float32)
    best, best_speed, best_column = -1e9, 0, centre
    for speed in range(len(speeds)):
        totals[:] = 0
        for row in range(len(gains)):
            place = speeds[speed] * lags[row]
            shift = int(np.floor(place))
            low, high = max(first, -shift), min(end, gains.shape[1] - 1 - shift)
            if weights[row] and low < high:
                later = np.float32(weights[row] * (place - shift))
                earlier = np.float32(weights[row]) - later
                target, before, after = (
                    totals[low - first :],
                    gains[row, low + shift :],
                    gains[row, low + shift + 1 :],
                )
                for column in range(high - low):
                    target[column] += earlier * before[column] + later * after[column]
        for column in range(first, end):
            total = totals[column - first] * (1 - prices[speed]) - OFFSET_PRICE * min(
                _STEP * abs(column - centre), 3.0
            )
            if total > best:
                best, best_speed, best_column = total, speed, float(column)
    return best_speed, best_column
