"""The straight pieces in which a query plays its source, from the costs of their frames."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cdva.library.exact.comparison import UNRELATED, Comparison

# A regret is the logarithm of how much more a pair of frames costs than the best of its row, up to 1.
_LEAST_COST = 0.002
# In regrets: a further piece, and for each frame a speed that is neither the usual one nor the matcher's.
_PIECE_COST = 2.0
_FREE_SPEED_COST = 0.04
# What the frame beside the right one still regrets. Frames jitter so after a change of frame rate.
_NEIGHBOUR_SHARE = 0.35
# Frames by which a retimed piece may stray from the frames that were found.
_STRAYING = 0.9
# A warp that was tracked favours the frames that it was fitted to, so its regrets count less.
_TRACKED_SHARE = 0.25
_MOST_ANCHORS = 120
_USUAL_SPEED_WITHIN = 0.25


class Piece(NamedTuple):
    """In these rows the query's time t shows the source's `offset + speed * t`."""

    rows: range
    offset: float
    speed: float

    def source_times(self, table: "CostTable") -> np.ndarray:
        return self.offset + self.speed * table.times[self.rows]


class CostTable:
    """The comparisons of one shot in time order, as one table with a row for each query frame."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.comparisons = comparisons
        self.starts = np.concatenate([one.query.times[:-1] for one in comparisons])
        self.ends = np.concatenate([one.query.times[1:] for one in comparisons])
        self.times = np.nan_to_num(self.starts, neginf=0)
        self.first_rows = np.cumsum([0, *(len(one.costs) for one in comparisons)])
        self._costs = [_padded(one.costs, np.inf) for one in comparisons]
        self._regrets = [
            _regrets(costs) * (_TRACKED_SHARE if one.is_tracked else 1)
            for one, costs in zip(comparisons, self._costs, strict=True)
        ]
        self._soft_regrets = [
            _NEIGHBOUR_SHARE * regrets + (1 - _NEIGHBOUR_SHARE) * _best_of_three(regrets)
            for regrets in self._regrets
        ]
        steps = np.concatenate([np.diff(one.source.times) for one in comparisons])
        self.source_step = float(np.median(steps))
        self.query_step = float(np.median(self.ends - self.starts))
        self.is_related = np.concatenate([one.costs.min(axis=1) < UNRELATED for one in comparisons])

    def best_source_times(self) -> np.ndarray:
        """Return the middle of the source frame that costs least in each row."""
        found = [(one.source.times, one.costs.argmin(axis=1)) for one in self.comparisons]
        return np.concatenate([(times[best] + times[best + 1]) / 2 for times, best in found])

    def regrets(self, source_times: np.ndarray, rows: range, soft: bool = False) -> np.ndarray:
        """Look up source times, given with one of `rows` a column."""
        return self._look_up(self._soft_regrets if soft else self._regrets, source_times, rows)

    def along(self, source_times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's cost and gain at its source time, or at the frame beside that if it is better."""
        rows = range(len(self.times))
        costs = [np.where(np.isfinite(costs), _best_of_three(costs), 1) for costs in self._costs]
        gains = [-_best_of_three(-_padded(one.gains, 0)) for one in self.comparisons]
        cost = self._look_up(costs, source_times, rows)
        return cost, self._look_up(gains, source_times, rows) * (cost < 1)

    def _look_up(self, tables: list[np.ndarray], source_times: np.ndarray, rows: range) -> np.ndarray:
        values = np.empty(source_times.shape, np.float32)
        for one, table, first in zip(self.comparisons, tables, self.first_rows, strict=False):
            own = np.arange(max(first, rows.start), min(first + len(table), rows.stop))
            columns = one.source.shown_at(source_times[..., own - rows.start]) + 1
            values[..., own - rows.start] = table[own - first, columns]
        return values


def straight_pieces(table: CostTable, expected: np.ndarray, speeds: Sequence[float]) -> list[Piece]:
    """Return the fewest pieces that explain the table. `expected` and `speeds` are the matcher's."""
    rows = range(len(table.times))
    if not np.isfinite(table.source_step):
        return [Piece(rows, 0, 0)]
    # Over a long shot the matcher's speed is precise.
    doubt = min(_USUAL_SPEED_WITHIN, 1 / (table.ends[-1] - table.starts[0]))
    usual = sorted({float(np.sign(speed)) if abs(abs(speed) - 1) < doubt else speed for speed in speeds})
    offsets, slopes, surcharges = _candidate_lines(table, expected, usual)
    times = offsets[:, None] + slopes[:, None] * table.times
    # Where nothing moves, the matcher's word stands.
    losses = table.regrets(times, rows, soft=True) + 0.001 * np.abs(times - expected).clip(0, 1)
    choices = _cheapest_sequence(losses + surcharges[:, None] * table.is_related)
    path = times[choices, rows]
    pieces: list[Piece] = []
    for line, group in groupby(rows, choices.__getitem__):
        own = list(group)
        piece = polished(table, Piece(range(own[0], own[-1] + 1), offsets[line], slopes[line]))
        path[piece.rows] = piece.source_times(table)
        while pieces and (both := _joined(table, pieces[-1], piece, path)):
            piece = both
            pieces.pop()
        pieces.append(piece)
    return pieces


def _joined(table: CostTable, first: Piece, second: Piece, path: np.ndarray) -> Piece | None:
    """Return one piece for two, if it fits as well or, where they are retimed, stays within their frames."""
    rows = range(first.rows.start, second.rows.stop)
    related = rows.start + np.flatnonzero(table.is_related[rows])
    if len(related) < 2:
        return None
    speed, offset = np.polyfit(table.times[related], path[related], 1)
    straying = np.abs(offset + speed * table.times[related] - path[related]).max()
    if straying > 4 * table.source_step:
        return None
    both = polished(table, Piece(rows, offset, speed))
    losses = [table.regrets(piece.source_times(table), piece.rows).sum() for piece in (both, first, second)]
    is_retimed = not abs(first.speed) == abs(second.speed) == 1
    is_close = straying <= _STRAYING * max(table.source_step, table.query_step)
    return both if (is_retimed and is_close) or losses[0] <= losses[1] + losses[2] + _PIECE_COST else None


def polished(table: CostTable, piece: Piece) -> Piece:
    """Return the nearby line that shows the most frames right: of equals, the simplest and the earliest."""
    if not np.isfinite(step := table.source_step):
        return piece
    times = table.times[piece.rows.start : piece.rows.stop]
    length, at_start = max(times[-1] - times[0], 1e-3), piece.offset + piece.speed * times[0]
    is_free = piece.speed not in (0, 1, -1)
    speeds = piece.speed + np.arange(-6, 7) / 4 * step / length if is_free else np.array([piece.speed])
    # Editors type speeds such as 25% or 150%, and conforming plays one frame for each of another rate.
    simple = [
        round(piece.speed),
        round(piece.speed * 20) / 20,
        np.copysign(step / table.query_step, piece.speed),
    ]
    simple = [speed for speed in simple if is_free and abs(speed - piece.speed) * length < 2 * step]
    bonuses = np.concatenate([0.3 + 0.02 * len(times) / np.arange(1, len(simple) + 1), np.zeros(len(speeds))])
    speeds = np.concatenate([simple, speeds])
    frame_starts = np.concatenate([one.source.times[:-1] for one in table.comparisons])
    nearest = frame_starts[np.abs(frame_starts - at_start).argmin()]
    near = nearest + step * (round((at_start - nearest) / step) + np.arange(-24, 25) / 12)
    lines = near[:, None, None] + speeds[:, None] * (times - times[0])
    losses = table.regrets(lines, piece.rows).sum(axis=2) - bonuses
    # Whole frames come first, and then the frame that the line was already on.
    losses += 1e-4 * (np.arange(len(near)) % 12 + 12 * np.abs(np.arange(len(near)) // 12 - 2))[:, None]
    start, speed = np.unravel_index(losses.argmin(), losses.shape)
    if not speeds[speed] and np.isfinite(table.query_step):
        # A held frame stands for all its time, so the query's frame meets it middle to middle.
        near += max(step - table.query_step, 0) / 2
    return Piece(piece.rows, float(near[start] - speeds[speed] * times[0]), float(speeds[speed]))


def _candidate_lines(
    table: CostTable, expected: np.ndarray, usual: list[float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return lines through pairs of well-matched frames, and lines of the usual speeds at every offset."""
    step, times = table.source_step, table.times
    anchors = np.flatnonzero(table.is_related)
    anchors = anchors[:: 1 + len(anchors) // _MOST_ANCHORS]
    at, shown = times[anchors], table.best_source_times()[anchors]
    lines = [np.empty((0, 3))]
    for speed in {*usual, 1.0, 0.0}:
        offsets = np.concatenate([shown - speed * at, expected - speed * times if speed in usual else []])
        halves = np.unique(np.round(offsets / step * 2)[:, None] + np.arange(-2, 3))
        surcharge = _FREE_SPEED_COST * (2 if speed not in usual else 0 if abs(speed) in (0, 1) else 0.9)
        lines.append(
            np.column_stack([(halves + 0.25) * step / 2, *np.tile([[speed], [surcharge]], len(halves))])
        )
    apart = max(len(anchors) * 7 // 8, 1)
    while apart >= 3:
        slopes = (shown[apart:] - shown[:-apart]) / (at[apart:] - at[:-apart])
        surprise = np.abs(slopes[:, None] - usual).min(axis=1) / max(np.abs(usual).max(), 1)
        surcharges = _FREE_SPEED_COST * (1 + surprise.clip(0, 1))
        lines.append(np.column_stack([shown[apart:] - slopes * at[apart:], slopes, surcharges]))
        apart = apart * 2 // 3
    offsets, slopes, surcharges = np.concatenate(lines).T
    return offsets, slopes, surcharges


def _cheapest_sequence(losses: np.ndarray) -> list[int]:
    """Choose a line for each column (Viterbi), paying for each change."""
    totals, leaders, changes = np.zeros(len(losses)), [], []
    for column in np.ascontiguousarray(losses.T):
        leaders.append(int(totals.argmin()))
        limit = totals[leaders[-1]] + _PIECE_COST
        changes.append(totals > limit)
        totals = np.minimum(totals, limit) + column
    line, choices = int(totals.argmin()), []
    for leader, changed in zip(leaders[::-1], changes[::-1], strict=True):
        choices.append(line)
        line = leader if changed[line] else line
    return choices[::-1]


def _padded(table: np.ndarray, value: float) -> np.ndarray:
    return np.pad(table, ((0, 0), (1, 1)), constant_values=value)


def _best_of_three(table: np.ndarray) -> np.ndarray:
    wide = _padded(table, np.inf)
    return np.minimum(np.minimum(wide[:, :-2], wide[:, 2:]), table)


def _regrets(costs: np.ndarray) -> np.ndarray:
    least = costs.min(axis=1, keepdims=True)
    regrets = np.log((costs.clip(0) + _LEAST_COST) / (least.clip(0) + _LEAST_COST)).clip(0, 1)
    # A frame that shows something else has no say.
    return regrets * (least < UNRELATED)
