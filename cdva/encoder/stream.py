"""The one streaming encoder: frames are pushed in, and bytes come out as segments close."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import BinaryIO, Self

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from cdva.codec import StreamWriter
from cdva.descriptor import Box, Keyframe, Trailer
from cdva.encoder.keyframes import KeyframeSelector
from cdva.encoder.rate import RateController
from cdva.encoder.samples import Sample, render, take_sample
from cdva.encoder.segments import Segmenter
from cdva.encoder.settings import Settings
from cdva.video import Frame

Listener = Callable[[Sample, list[Keyframe]], None]

RENDER_AREA = 320 * 180
# Samples that may wait for their keyframes, for each thread. This bounds the memory.
BACKLOG = 12


class StreamEncoder:
    """Encodes frames into `output`, which need not be seekable. Use it in a `with` block.

    `listener` is told of each sample and its keyframes, in order, as soon as they are extracted.
    The bytes do not depend on `threads`.
    """

    def __init__(
        self, output: BinaryIO, settings: Settings, threads: int = 1, listener: Listener | None = None
    ) -> None:
        self.profile, self.point = settings.resolved_profile(), settings.point()
        self._extractor = settings.extractor()
        header = settings.header()
        self._rate = RateController(
            StreamWriter(output, header), header.model, settings.operating_point, self.point.track.coarseness
        )
        self._selector = KeyframeSelector(self.point.keyframes)
        self._segmenter = Segmenter(self.profile)
        self._listener = listener
        self._pool = ThreadPoolExecutor(threads)
        self._backlog: deque[tuple[Sample, list[Future[Keyframe]]]] = deque()
        self._backlog_limit = BACKLOG * threads
        self._held: tuple[Frame, Sample] | None = None

    def __enter__(self) -> Self:
        # The pictures are too small for the libraries' own threads, which would only compete with ours.
        self._blas_limit = threadpool_limits(1, "blas")
        self._opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(self._opencv_threads)
        self._blas_limit.restore_original_limits()

    def push(self, frame: Frame) -> None:
        """Take the next frame. Frames should come about `profile.sample_interval` seconds apart."""
        self._hold_until(round(frame.time * 1000))
        sample = take_sample(frame, self._held[1].box if self._held else Box(), self.point.track.cells)
        self._add(frame, sample)

    def finish(self, trailer: Trailer) -> None:
        self._hold_until(trailer.duration_ms)
        self._drain(0)
        last = self._segmenter.close(max(trailer.duration_ms, self._segmenter.open.end_ms))
        self._rate.finish(last, trailer)

    def _hold_until(self, time_ms: int) -> None:
        """Sample the last frame again while it stays on screen, as in a slide show or a screen recording."""
        interval_ms = round(self.profile.sample_interval * 1000)
        while self._held and time_ms - self._held[1].time_ms > 2.2 * interval_ms:
            frame, sample = self._held
            self._add(frame, replace(sample, time_ms=sample.time_ms + interval_ms))

    def _add(self, frame: Frame, sample: Sample) -> None:
        self._held = frame, sample
        jobs = []
        for box in self._selector.boxes(sample):
            picture = render(frame, box, max(RENDER_AREA, self.point.sift.area))
            jobs.append(self._pool.submit(self._describe, picture, sample.time_ms, box))
        self._backlog.append((sample, jobs))
        self._drain(self._backlog_limit)

    def _describe(self, picture: np.ndarray, time_ms: int, box: Box) -> Keyframe:
        scfv, local = self._extractor.handcrafted(picture, self.point.sift)
        size = self.point.sift.size_for(picture.shape[1], picture.shape[0])
        return Keyframe(time_ms, box, size, scfv, self._extractor.deep_values(picture), local)

    def _drain(self, limit: int) -> None:
        """Pass on the samples whose keyframes are ready, waiting until at most `limit` are left."""
        backlog = self._backlog
        while backlog and (len(backlog) > limit or all(job.done() for job in backlog[0][1])):
            sample, jobs = backlog.popleft()
            keyframes = [job.result() for job in jobs]
            if self._listener:
                self._listener(sample, keyframes)
            if closed := self._segmenter.push(sample, keyframes):
                self._rate.add(closed)
