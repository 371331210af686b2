"""A recording's descriptor, played as if its stream arrived again."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cdva.codec import DescriptorFile
from cdva.descriptor import MID_GREY, Segment, Track
from cdva.library.watch.window import as_query
from cdva.matching import PreparedVideo

_SEGMENTS_KEPT = 64


class Replay:
    """Gives the queries that a `Window` would, sample by sample."""

    def __init__(self, file: DescriptorFile) -> None:
        self.now = 0.0
        self._file, self._began = file, time.time()
        self._segment = lru_cache(_SEGMENTS_KEPT)(file.segment)
        self._starts = [entry[0] for entry in file.directory]
        self._times = self._sample_times()

    def advance(self) -> bool:
        """Go on to the next sample, and say whether there was one."""
        later = next(self._times, None)
        self.now = self.now if later is None else later
        return later is not None

    def _sample_times(self) -> Iterator[float]:
        for index in range(len(self._starts)):
            for track in self._segment(index).tracks:
                yield from (track.times_ms / 1000).tolist()

    def clock_at(self, stream_time: float) -> float:
        return self._began + stream_time

    def greys_at(self, stream_times: np.ndarray) -> None:
        """A descriptor has no pictures but its tiny ones."""

    def query(self, seconds: float) -> tuple[PreparedVideo, float]:
        start, end = round((self.now - seconds) * 1000), round(self.now * 1000)
        first = max(bisect_left(self._starts, start) - 1, 0)
        segments = [self._segment(index) for index in range(first, bisect_right(self._starts, end))]
        tracks = [track for segment in segments for track in segment.tracks]
        times = np.concatenate([track.times_ms for track in tracks])
        times = times[(times >= start) & (times <= end)]
        zero = int(times[0])
        keyframes = [one for segment in segments for one in segment.keyframes if zero <= one.time_ms <= end]
        recent = Segment(
            0,
            end - zero + max((end - zero) // len(times), 1),
            tuple(replace(one, time_ms=one.time_ms - zero) for one in keyframes),
            0,
            tuple(part for track in tracks if (part := _part_of(track, zero, end))),
            tuple(
                replace(run, start_ms=run.start_ms - zero) for segment in segments for run in segment.sound
            ),
        )
        return as_query(self._file.header, recent, self._file.trailer.source), zero / 1000


def _part_of(track: Track, start_ms: int, end_ms: int) -> Track | None:
    """Return the same pictures from `start_ms` to `end_ms`, timed from the former."""
    kept = np.flatnonzero((track.times_ms >= start_ms) & (track.times_ms <= end_ms))
    if not len(kept):
        return None
    levels, steps = track.levels[kept], track.steps[kept]
    if kept[0]:
        levels[0], steps[0] = track.pictures()[kept[0]].astype(np.int16) - MID_GREY, 1
    return Track(track.box, track.times_ms[kept] - start_ms, steps, levels)
