"""Splitting a video at its cuts."""

import numpy as np

from cdva.matching.propose.layouts import gists

# At a cut, 1 less the correlation of two layouts is at least this, and so many times what it is nearby.
CUT_DISTANCE = 0.3
CUT_RISE = 1.5
# Hands that come into view change a layout as much, but not its gist.
CUT_GIST_CORRELATION = 0.75


def shot_numbers(layouts: np.ndarray) -> np.ndarray:
    """Return for each picture how many cuts came before it."""
    distances = np.zeros(len(layouts) + 2)
    distances[2:-1] = 0.5 * np.square(layouts[1:] - layouts[:-1]).sum(axis=1)
    nearby = np.maximum(distances[:-2], distances[2:])
    is_cut = distances[1:-1] > np.maximum(CUT_DISTANCE, CUT_RISE * nearby)
    after = np.flatnonzero(is_cut)
    is_cut[after] = np.vecdot(gists(layouts[after]), gists(layouts[after - 1])) < CUT_GIST_CORRELATION
    return is_cut.cumsum()


def spaced(times: np.ndarray, shots: np.ndarray, indices: np.ndarray, interval: float) -> np.ndarray:
    """Return some of these pictures, about `interval` seconds apart, and at least one of each shot."""
    if not len(indices):
        return indices
    own, numbers = times[indices], shots[indices]
    starts = own[numbers.searchsorted(numbers)]
    lengths = own[numbers.searchsorted(numbers, "right") - 1] - starts + 1e-3
    slots = ((own - starts) / lengths * np.maximum(np.rint(lengths / interval), 1)).astype(np.int64)
    firsts = np.flatnonzero((np.diff(slots, prepend=-1) != 0) | (np.diff(numbers, prepend=-1) != 0))
    return indices[(firsts + np.append(firsts[1:], len(indices)) - 1) // 2]
