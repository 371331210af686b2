"""Where a shot ends: at a cut, at a jump within its scene, or in a dissolve."""

from typing import NamedTuple

import numpy as np

SHORTEST_DISSOLVE = 3
# A jump within one scene multiplies the cost by this much, and adds at least so much.
_JUMP_FACTOR, _LEAST_JUMP = 3.0, 0.02
# The share of a cut's squared error that a dissolve may leave.
_DISSOLVE_ERROR = 0.3
_GONE = 0.2


class Edge(NamedTuple):
    """The shot has `frames` of those that were looked at, and a `dissolve` of so many is centred there.

    If it is `open`, the shot or its dissolve may go on beyond them.
    """

    frames: int
    dissolve: int = 0
    open: bool = False


def find_edge(costs: np.ndarray, gains: np.ndarray, sure: int, expected: range) -> Edge:
    """The frames run outwards. The first `sure` belong to the shot, which the matcher ends in `expected`."""
    inside = slice(max(sure - 12, 0), sure)
    halfway = (1 + np.median(costs[inside])) / 2
    frames = sure + int(np.cumsum([0, *(halfway - costs[sure:])]).argmax())
    strengths = gains / max(np.median(gains[inside]), 1e-3)
    if dissolve := _dissolve(strengths, frames):
        return dissolve
    for frame in range(max(expected.start, sure), min(expected.stop, frames - 1)):
        before = costs[max(frame - 6, 0) : frame].max()
        if costs[frame:frames].min() > _JUMP_FACTOR * before + _LEAST_JUMP:
            return Edge(frame)
    return Edge(frames, open=frames > len(costs) - 2)


def _dissolve(strengths: np.ndarray, cut: int) -> Edge | None:
    """Fit a straight fall from full strength to none."""
    numbers = np.arange(len(strengths))
    between = np.flatnonzero((strengths > _GONE) & (strengths < 1 - _GONE) & (numbers < cut + 30))
    if len(between) < 2:
        return None
    # The last run of such frames.
    run = np.split(between, np.flatnonzero(np.diff(between) > 2) + 1)[-1]
    slope, level = np.polyfit(run, strengths[run], 1) if len(run) > 1 else (0, 0)
    if slope > -0.004:
        return None
    near = slice(max(run[0] - len(run), 0), run[-1] + len(run) + 1)
    ramp_error = np.square(strengths - (level + slope * numbers).clip(0, 1))[near].sum()
    cut_error = np.square(strengths - (strengths > 0.5))[near].sum()
    length, middle = round(-1 / slope), (0.5 - level) / slope
    if length < SHORTEST_DISSOLVE or ramp_error > _DISSOLVE_ERROR * cut_error:
        return None
    return Edge(int(np.clip(round(middle), 1, len(strengths))), length, open=run[-1] >= len(strengths) - 2)
