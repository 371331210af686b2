"""The last seconds of a stream, as a query."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from cdva.descriptor import Descriptor, Header, Keyframe, Segment, SoundRun, Source, Trailer
from cdva.encoder.samples import SAMPLE_AREA, Sample
from cdva.encoder.segments import Draft
from cdva.features.extractor import size_with_area
from cdva.matching import PreparedVideo
from cdva.video.borders import crop

HISTORY_SECONDS = 30.0

SoundBetween = Callable[[int, int], tuple[SoundRun, ...]]


class Window:
    """Holds the samples of the last `HISTORY_SECONDS`, and when their frames arrived."""

    def __init__(self, header: Header, coarseness: float, sound_between: SoundBetween) -> None:
        self._header, self._coarseness, self._sound_between = header, coarseness, sound_between
        self._samples: deque[tuple[Sample, list[Keyframe]]] = deque()
        self._arrivals: deque[tuple[float, float]] = deque()
        self._source = Source("<stream>", 0, 0, 0, b"")

    @property
    def now(self) -> float:
        """The stream time of the newest sample."""
        return self._samples[-1][0].time_ms / 1000 if self._samples else 0.0

    def note_frame(self, stream_time: float, clock: float, source: Source) -> None:
        self._arrivals.append((stream_time, clock))
        self._source = source

    def add(self, sample: Sample, keyframes: list[Keyframe]) -> None:
        self._samples.append((sample, keyframes))
        oldest = self.now - HISTORY_SECONDS
        while self._samples[0][0].time_ms / 1000 < oldest:
            self._samples.popleft()
        while len(self._arrivals) > 1 and self._arrivals[1][0] < oldest:
            self._arrivals.popleft()

    def clock_at(self, stream_time: float) -> float:
        """Return the Unix time at which this recent moment of the stream arrived."""
        times, clocks = np.array(self._arrivals).T
        return float(np.interp(stream_time, times, clocks) + max(stream_time - times[-1], 0))

    def greys_at(self, stream_times: np.ndarray) -> list[np.ndarray]:
        """Return the small grey pictures of the samples at these times, as whole frames of one size."""
        by_time = {sample.time_ms: sample for sample, _ in self._samples}
        size = size_with_area(self._source.width, self._source.height, SAMPLE_AREA)
        greys = [np.zeros(size[::-1], np.uint8) for _ in stream_times]
        for grey, time in zip(greys, stream_times, strict=True):
            sample = by_time[round(time * 1000)]
            inside = crop(grey, sample.box)
            inside[:] = cv2.resize(sample.grey, inside.shape[::-1])
        return greys

    def query(self, seconds: float) -> tuple[PreparedVideo, float]:
        """Return the last `seconds` as a video of their own, and the stream time at which it starts."""
        recent = [entry for entry in self._samples if entry[0].time_ms / 1000 >= self.now - seconds]
        zero = recent[0][0].time_ms
        samples = [replace(sample, time_ms=sample.time_ms - zero) for sample, _ in recent]
        keyframes = [replace(one, time_ms=one.time_ms - zero) for _, group in recent for one in group]
        end_ms = samples[-1].time_ms + max(samples[-1].time_ms // len(samples), 1)
        segment = Draft(0, end_ms, samples, keyframes).segment(self._coarseness)
        segment = replace(segment, sound=self._sound_between(zero, zero + end_ms))
        return as_query(self._header, segment, self._source), zero / 1000


def as_query(header: Header, segment: Segment, source: Source) -> PreparedVideo:
    trailer = Trailer(replace(source, fingerprint=b""), segment.end_ms, ((0, segment.end_ms),))
    return PreparedVideo(Descriptor(header, (segment,), trailer))
