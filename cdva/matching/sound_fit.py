"""Laying a couple of seconds of one soundtrack over another, and finding where the two then differ."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.descriptor import SOUND_BANDS
from cdva.matching.soundtrack import ROW_SECONDS, Rows, Span

GRID_SECONDS = 0.01
FEWEST_ROWS = 6
# A place must give a partner to this share of the rows that the best one does.
LEAST_OVERLAP = 0.7
# Kernels are compiled to assume that no number is infinite.
_ABSENT, _NO_FIT = -1e6, 1e12

# All in decibels. What lies farther than DEPTH under a window's loudest is left out, as codecs leave it out.
DEPTH = 28.0
NOISE_FLOOR = 10.0
# With less than this above the floor, much that differs would agree.
CLEAR = 20.0
MOST_GAIN = 35.0
# Sound that changes by less than this, beyond its rounding, could be any hum.
LIVELY = 2.0


class Tolerance(NamedTuple):
    """Over so many rows and bands, copies differ by their rounding, `fixed` and a `share` of their change."""

    rows: int
    bands: int
    rounding: float
    fixed: float
    share: float


# The briefest comes first, as it tells best where. The narrowest hears a voice under loud music.
TOLERANCES = (
    Tolerance(rows=6, bands=SOUND_BANDS, rounding=1.6, fixed=1.0, share=0.3),
    Tolerance(rows=20, bands=SOUND_BANDS, rounding=1.5, fixed=0.55, share=0.25),
    Tolerance(rows=20, bands=1, rounding=3.5, fixed=0.9, share=0.33),
)
# Changing the speed smears sound, whichever way it is done.
RETIMED_SLACK = 1.3


class Pace(NamedTuple):
    """The query plays at `speed` times the reference's, and sounds `pitch` bands higher."""

    speed: float
    pitch: float


class Fit(NamedTuple):
    """The query's time `middle` is the reference's `place`."""

    middle: float
    place: float
    pace: Pace
    differing: list[Span]
    agreeing: float
    is_clear: bool


def best_fit(window: Rows, reference: Rows, place: float, reach: float, paces: Sequence[Pace]) -> Fit | None:
    """Fit the window with its middle within `reach` of `place`. Return None if too few rows lie there."""
    middle = float(window.times.mean())
    margin = (
        reach + max(pace.speed for pace in paces) * (window.times[-1] - window.times[0]) + 2 * ROW_SECONDS
    )
    reference = reference.part(*np.searchsorted(reference.times, [place - margin, place + margin]))
    grid = place + GRID_SECONDS * np.arange(-round(margin / GRID_SECONDS), round(margin / GRID_SECONDS) + 1)
    fine = _interpolated(reference.times, reference.levels, grid)
    shifts = np.arange(-round(reach / GRID_SECONDS), round(reach / GRID_SECONDS) + 1)
    weights = ((window.levels - window.levels.max() + DEPTH) / 10).clip(0.05, 1)
    tried = []
    for pace in paces:
        cells = np.rint((window.times - middle) * pace.speed / GRID_SECONDS).astype(int) + len(grid) // 2
        pitched = fine @ _pitch_matrix(pace.pitch) if pace.pitch else fine
        cost, shift = _search(window.levels, weights, pitched, cells, shifts)
        tried.append((cost, shift, pace, pitched[cells + shift]))
    cost, shift, pace, levels = min(tried, key=lambda one: one[0])
    if cost == _NO_FIT:
        return None
    present = levels[:, 0] > _ABSENT / 2
    # A changed pitch brings in sound from beyond the outermost bands.
    bands = slice(None) if not pace.pitch else slice(1, -1)
    ours = Rows(window.times[present], window.levels[present, bands], window.steps[present])
    theirs, how = levels[present, bands], (float(reference.steps.max()), pace.speed != 1)
    differing, agreeing, is_clear = _judge(ours, theirs, *how)
    if differing:
        # The part that differs misleads about the level of the rest, so thirds tell better where it is.
        edges = np.linspace(0, len(theirs), max(len(theirs) // (FEWEST_ROWS + 1), 1) + 1).astype(int)
        parts = (
            _judge(ours.part(first, last), theirs[first:last], *how)[0] for first, last in pairwise(edges)
        )
        differing = [span for part in parts for span in part if span in differing] or differing
    return Fit(middle, place + shift * GRID_SECONDS, pace, differing, agreeing, is_clear)


def _judge(
    window: Rows, theirs: np.ndarray, their_step: float, is_retimed: bool
) -> tuple[list[Span], float, bool]:
    ours = window.levels
    depths = np.maximum(ours.max() - ours, theirs.max() - theirs)
    loud = depths <= depths.min() + DEPTH / 2
    gain = float(np.clip(np.median((ours - theirs)[loud]), -MOST_GAIN, MOST_GAIN))
    theirs = theirs + gain
    top = max(ours.max(), theirs.max())
    floor = max(top - DEPTH, NOISE_FLOOR + max(gain, 0))
    ours, theirs = np.maximum(ours, floor), np.maximum(theirs, floor)
    counted = np.maximum(ours, theirs) > floor

    rounding = (window.steps.max() ** 2 + their_step**2) / 12
    change = min(_mean_square(levels - levels.mean(axis=0), counted) for levels in (ours, theirs))
    change = max(change - rounding / 2, 0.0)
    # An equaliser may colour sound that is lively. Steady sound has nothing but its colour.
    residual = (ours - theirs) * counted
    colouring = (residual.sum(axis=0) / counted.sum(axis=0).clip(1)).clip(-1 - change**0.5, 1 + change**0.5)
    errors = ((residual - colouring) * counted) ** 2

    times = window.times[:0]
    for rows, bands, rounding_share, fixed, share in TOLERANCES:
        length = min(rows, len(errors))
        sums, cells = (_sliding_sums(values, length, bands) for values in (errors, counted))
        # A few cells alone prove little, so there count as at least so many.
        means = (sums / cells.clip(max(length * bands / 4, rows))).max(axis=1)
        allowed = rounding_share * rounding + fixed**2 + share**2 * change
        is_over = means > allowed * (RETIMED_SLACK**2 if is_retimed else 1)
        if is_over.any():
            times = window.times[np.pad(is_over, ((length - 1) // 2, length // 2), "edge")]
            break
    differing = [(float(time - ROW_SECONDS / 2), float(time + ROW_SECONDS / 2)) for time in times]
    is_clear = bool(top - floor >= CLEAR)
    is_evidence = is_clear and change >= LIVELY**2 and not differing
    return differing, float(counted.any(axis=1).sum() * ROW_SECONDS) if is_evidence else 0.0, is_clear


def _sliding_sums(values: np.ndarray, rows: int, bands: int) -> np.ndarray:
    totals = np.zeros((len(values) + 1, values.shape[1] + 1))
    totals[1:, 1:] = values.cumsum(axis=0).cumsum(axis=1)
    strips, bands = totals[rows:] - totals[:-rows], min(bands, values.shape[1])
    return strips[:, bands:] - strips[:, :-bands]


def _mean_square(values: np.ndarray, counted: np.ndarray) -> float:
    return float((values**2 * counted).sum() / max(counted.sum(), 1))


def _pitch_matrix(pitch: float) -> np.ndarray:
    bands = np.arange(SOUND_BANDS, dtype=np.float64)
    places = ((bands - pitch).clip(0, SOUND_BANDS - 1)) * ROW_SECONDS
    return _interpolated(bands * ROW_SECONDS, np.eye(SOUND_BANDS, dtype=np.float32), places).T


@kernel
def _interpolated(times: np.ndarray, levels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return cubic curves through the rows at rising times, and `_ABSENT` where there are no rows."""
    result = np.full((len(wanted), levels.shape[1]), _ABSENT, np.float32)
    row, last = 0, len(times) - 1
    for index, time in enumerate(wanted):
        while row < last - 1 and times[row + 1] <= time:
            row += 1
        if last < 1 or times[row + 1] - times[row] > 1.5 * ROW_SECONDS:
            continue
        x = (time - times[row]) / (times[row + 1] - times[row])
        if -0.01 <= x <= 1.01:
            before, after = max(row - 1, 0), min(row + 2, last)
            for band in range(levels.shape[1]):
                a, b, c, d = (
                    levels[before, band],
                    levels[row, band],
                    levels[row + 1, band],
                    levels[after, band],
                )
                curve = c - a + x * (2 * a - 5 * b + 4 * c - d + x * (3 * (b - c) + d - a))
                result[index, band] = b + 0.5 * x * curve
    return result


@kernel
def _search(
    levels: np.ndarray, weights: np.ndarray, fine: np.ndarray, cells: np.ndarray, shifts: np.ndarray
) -> tuple[float, int]:
    """Return the least weighted variance of the differences, and the shift that gives it."""
    costs, counts = np.zeros(len(shifts)), np.zeros(len(shifts), np.int64)
    sums = np.empty((3, SOUND_BANDS), np.float32)
    for index, shift in enumerate(shifts):
        sums[:] = 0
        for row, cell in enumerate(cells):
            theirs = fine[cell + shift]
            if theirs[0] > _ABSENT / 2:
                counts[index] += 1
                for band in range(SOUND_BANDS):
                    weight, difference = weights[row, band], levels[row, band] - theirs[band]
                    sums[0, band] += weight
                    sums[1, band] += weight * difference
                    sums[2, band] += weight * difference * difference
        if counts[index]:
            total = sums[0].sum()
            gain, colouring = sums[1].sum() ** 2 / total, 0.0
            for band in range(SOUND_BANDS):
                colouring += sums[1, band] ** 2 / sums[0, band]
            costs[index] = (sums[2].sum() - 0.8 * colouring - 0.2 * gain) / total
    enough = np.nonzero(counts >= max(FEWEST_ROWS, LEAST_OVERLAP * counts.max()))[0]
    if not len(enough):
        return _NO_FIT, 0
    best = enough[costs[enough].argmin()]
    return costs[best], shifts[best]
