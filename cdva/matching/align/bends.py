"""Ways through time whose speed changes: measuring each picture's moment, and joining those by few lines."""

import numpy as np

from cdva.compiled import kernel
from cdva.matching.align.timing import FASTEST, Table
from cdva.matching.durations import SECONDS
from cdva.matching.path import Line

# A bend must save this much of the weighted squared error, in square seconds.
BEND_ERROR = 0.035
LEAST_WEIGHT = 0.02
# Pictures in a line at most, which keeps the fit's time linear. `straight_stretches` joins them again.
LONGEST_LINE = 400

_STEP = SECONDS.position_step


def measured_times(table: Table, rows: slice, backwards: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the moment that each of these pictures shows, in order, and how sharply it does."""
    gains = np.ascontiguousarray(table.gains[rows, :: -1 if backwards else 1])
    columns, last = _rising_columns(gains, table.query_times[rows]).astype(np.int64), gains.shape[1] - 1
    around = (columns[:, None] + np.array([0, -1, 1]) * round(SECONDS.slip / _STEP)).clip(0, last)
    own, before, after = np.take_along_axis(gains, around, axis=1).T
    weights = (own - (before + after) / 2).clip(LEAST_WEIGHT, 1).astype(float)
    return table.start + _STEP * (last - columns if backwards else columns), weights


@kernel
def _rising_columns(gains: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the columns, never falling and never rising too fast, whose gains add up to the most."""
    count, columns = gains.shape
    totals, sources = np.zeros((count + 1, columns), np.float32), np.zeros((count, columns), np.int32)
    for row in range(count):
        reach = int(FASTEST * (times[row] - times[max(row - 1, 0)]) / _STEP)
        before, source = totals[row], 0
        for column in range(columns):
            if before[column] >= before[source]:
                source = column
            elif source < column - reach:
                source = column
                for other in range(column - reach, column):
                    if before[other] > before[source]:
                        source = other
            totals[row + 1, column], sources[row, column] = before[source] + gains[row, column], source
    chosen, column = np.empty(count), 0
    for other in range(columns):
        if totals[count, other] > totals[count, column]:
            column = other
    for row in range(count - 1, -1, -1):
        chosen[row], column = column, sources[row, column]
    return chosen


@kernel
def along_few_lines(xs: np.ndarray, ys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the values of the lines that fit best when each bend has its price, and the number of bends."""
    count = len(xs)
    costs, firsts, lines = np.zeros(count + 1), np.zeros(count + 1, np.int64), np.zeros((count + 1, 2))
    for end in range(1, count + 1):
        costs[end] = 1e9
        total = sx = sy = xx = xy = yy = 0.0
        for first in range(end - 1, max(end - LONGEST_LINE, 0) - 1, -1):
            x, y, weight = xs[first] - xs[end - 1], ys[first] - ys[end - 1], weights[first]
            total, sx, sy = total + weight, sx + weight * x, sy + weight * y
            xx, xy, yy = xx + weight * x * x, xy + weight * x * y, yy + weight * y * y
            if -x >= SECONDS.shortest_bend or (first == 0 and end == count):
                slope = (xy - sx * sy / total) / (xx - sx * sx / total + 1e-9)
                cost = costs[first] + BEND_ERROR + yy - sy * sy / total - slope * (xy - sx * sy / total)
                if cost < costs[end]:
                    costs[end], firsts[end] = cost, first
                    lines[end, 0], lines[end, 1] = ys[end - 1] + (sy - slope * sx) / total, slope
    fitted, end, bends = np.empty(count), count, -1
    while end:
        for row in range(firsts[end], end):
            fitted[row] = lines[end, 0] + lines[end, 1] * (xs[row] - xs[end - 1])
        end, bends = firsts[end], bends + 1
    return fitted, bends


def straight_stretches(
    query_times: np.ndarray, reference_times: np.ndarray, tolerance: float
) -> list[tuple[int, Line]]:
    """Return the fewest lines that keep near these times, each with the index from which it holds."""
    stretches, pending = [], [(0, len(query_times))]
    while pending:
        first, end = pending.pop()
        xs, ys = query_times[first:end], reference_times[first:end]
        x, y = float(xs.mean()), float(ys.mean())
        speed = float((xs - x) @ (ys - y) / ((xs - x) @ (xs - x))) if len(xs) > 1 else 1.0
        line = Line(x, y, round(speed, 6))
        inner = np.flatnonzero(np.minimum(xs - xs[0], xs[-1] - xs) >= SECONDS.shortest_bend)
        strays = np.count_nonzero(np.abs(line.at(xs) - ys) > tolerance)
        if not len(inner) or strays * SECONDS.sample < SECONDS.shortest_bend:
            stretches.append((first, line))
        else:
            chord = np.interp(xs, xs[[0, -1]], ys[[0, -1]])
            bend = first + int(inner[np.abs(ys - chord)[inner].argmax()])
            pending += [(bend, end), (first, bend)]
    return stretches
