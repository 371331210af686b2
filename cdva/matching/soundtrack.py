"""A video's sound as rows in time order, and what is known of the stretches that have none."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdva.descriptor import SOUND_BANDS, SOUND_INTERVAL_MS, SOUND_STEPS_PER_DECIBEL, Descriptor, SoundRun

ROW_SECONDS = SOUND_INTERVAL_MS / 1000
# Decibels above silence.
AUDIBLE = 25.0
# Sound is taken to be absent only this far from any row: it starts late, and arrives late when live.
SHORTEST_GAP = 1.0
LONGEST_SEARCHED = 24 * 3600

Span = tuple[float, float]
_ALL_TIME = ((-math.inf, math.inf),)


class Rows(NamedTuple):
    """Seconds, decibels (count, SOUND_BANDS), and the decibels in which each row was counted."""

    times: np.ndarray
    levels: np.ndarray
    steps: np.ndarray

    def part(self, first: int, last: int) -> "Rows":
        return Rows(self.times[first:last], self.levels[first:last], self.steps[first:last])


class Soundtrack:
    """Within `complete`, a stretch without rows had no sound. Elsewhere it is unknown."""

    def __init__(self, runs: Sequence[SoundRun], complete: Sequence[Span] = _ALL_TIME) -> None:
        runs = [*runs, SoundRun(0, 1, np.empty((0, SOUND_BANDS), np.uint8))]
        times = np.concatenate(
            [run.start_ms / 1000 + ROW_SECONDS * np.arange(len(run.levels)) for run in runs]
        )
        levels = np.concatenate([run.decibels() for run in runs])
        steps = np.concatenate([np.full(len(run.levels), run.step / SOUND_STEPS_PER_DECIBEL) for run in runs])
        times, order = np.unique(times, return_index=True)
        self.rows = Rows(times, levels[order], steps[order])
        self.end = float(times[-1]) if len(times) else 0.0
        self._complete = np.array(complete, np.float64).reshape(-1, 2)

    @classmethod
    def of(cls, descriptor: Descriptor) -> "Soundtrack":
        trailer, facts = descriptor.trailer, descriptor.trailer.source.facts
        runs = [run for segment in descriptor.segments for run in segment.sound]
        if facts and not facts.sound:
            return cls(runs)
        if trailer.damaged or not runs:
            return cls(runs, ())
        return cls(runs, [(one.start_ms / 1000, one.end_ms / 1000) for one in descriptor.segments])

    def between(self, start: float, end: float) -> Rows:
        return self.rows.part(*np.searchsorted(self.rows.times, [start, end]))

    def changes(self) -> np.ndarray:
        """Return how the bands rise and fall, within -1..1, on an even grid from the first row on."""
        places = np.rint((self.rows.times - self.rows.times[0]) / ROW_SECONDS).astype(int)
        kept = places < LONGEST_SEARCHED / ROW_SECONDS
        changes = np.zeros((places[kept][-1] + 1, SOUND_BANDS), np.float32)
        changes[places[kept]] = np.tanh(
            np.diff(self.rows.levels, axis=0, prepend=self.rows.levels[:1])[kept] / 4
        )
        return changes

    def audible_times(self, start: float, end: float) -> np.ndarray:
        rows = self.between(start, end)
        return rows.times[rows.levels.max(axis=1) > AUDIBLE]

    def is_audible(self, spans: Sequence[Span]) -> bool | None:
        """Tell whether anything can be heard in the spans, or return None if nothing is known of them."""
        if any(len(self.audible_times(*span)) for span in spans):
            return True
        is_known = any(len(self.between(*span).times) for span in spans)
        return False if is_known or self.lacks(np.array([sum(span) / 2 for span in spans])).any() else None

    def lacks(self, times: np.ndarray) -> np.ndarray:
        """Tell for each time whether the video is known to have no sound there."""
        if not len(self._complete):
            return np.zeros(len(times), bool)
        starts, ends = self._complete.T
        index = np.searchsorted(starts, times, "right") - 1
        return (index >= 0) & (times < ends[index]) & ~self.has_rows(times, SHORTEST_GAP)

    def has_rows(self, times: np.ndarray, reach: float) -> np.ndarray:
        return np.searchsorted(self.rows.times, times - reach) < np.searchsorted(
            self.rows.times, times + reach
        )
