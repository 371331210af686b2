"""The one streaming encoder: frames are pushed in, and bytes come out as segments close."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO, Self

import cv2
from threadpoolctl import threadpool_limits

from cdva.codec import StreamWriter
from cdva.descriptor import Keyframe, SoundRun, Trailer
from cdva.encoder.rate import RateController
from cdva.encoder.samplers import Taken, View, make_sampler
from cdva.encoder.samples import Sample
from cdva.encoder.segments import Segmenter
from cdva.encoder.settings import Settings
from cdva.video import Frame
from cdva.video.colour import mean_colour
from cdva.video.spectrogram import Spectrogram, between, quantise

Listener = Callable[[Sample, list[Keyframe]], None]

# Samples that may wait for their keyframes, for each thread. This bounds the memory.
BACKLOG = 12
RECENT_SOUND_MS = 60_000


class StreamEncoder:
    """Encodes frames into `output`, which need not be seekable. Use it in a `with` block.

    `listener` is told of each sample and its keyframes, in order, as soon as they are extracted. With no
    `output` that is all, and nothing is coded. The bytes do not depend on `threads`.
    """

    def __init__(
        self, output: BinaryIO | None, settings: Settings, threads: int = 1, listener: Listener | None = None
    ) -> None:
        self.profile, self.point = settings.resolved_profile(), settings.point()
        self._extractor = settings.extractor()
        header = settings.header()
        self._rate = None
        if output is not None:
            self._rate = RateController(
                StreamWriter(output, header),
                header.model,
                settings.operating_point,
                self.point.track.coarseness,
                self.profile.rate_control,
            )
        self._sampler = make_sampler(self.profile, self.point)
        self._segmenter = Segmenter(self.profile)
        self._listener = listener
        self._pool = ThreadPoolExecutor(threads)
        self._backlog: deque[tuple[Sample, list[Future[Keyframe]]]] = deque()
        self._backlog_limit = BACKLOG * threads
        self._recent_sound: deque[Spectrogram] = deque()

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
        """Take the next frame: about one each `profile.sample_interval` seconds, or all if that is None."""
        self.push_sound([piece.shifted(round(1000 * frame.time)) for piece in frame.sound])
        self._submit(self._sampler.push(frame))

    def push_sound(self, pieces: list[Spectrogram]) -> None:
        """Take sound that no frame brought, timed from the first frame."""
        recent = self._recent_sound
        recent += pieces
        while recent and abs(recent[-1].start_ms - recent[0].end_ms) > RECENT_SOUND_MS:
            recent.popleft()
        if self._rate:
            self._rate.add_sound(pieces)

    def sound_between(self, start_ms: int, end_ms: int) -> tuple[SoundRun, ...]:
        """Return a stretch of the last minute's sound, timed from `start_ms`."""
        return quantise(run.shifted(-start_ms) for run in between(self._recent_sound, start_ms, end_ms))

    def finish(self, trailer: Trailer) -> None:
        self._submit(self._sampler.finish(trailer.duration_ms))
        self._drain(0)
        if self._rate:
            last = self._segmenter.close(max(trailer.duration_ms, self._segmenter.open.end_ms))
            self._rate.finish(last, trailer)

    def _submit(self, taken: Iterable[Taken]) -> None:
        for sample, views in taken:
            jobs = [self._pool.submit(self._describe, view, sample.time_ms) for view in views]
            self._backlog.append((sample, jobs))
            self._drain(self._backlog_limit)

    def _describe(self, view: View, time_ms: int) -> Keyframe:
        scfv, local = self._extractor.handcrafted(view.picture, self.point.sift)
        size = self.point.sift.size_for(view.picture.shape[1], view.picture.shape[0])
        deep = self._extractor.deep_values(view.picture if view.clip is None else view.clip)
        return Keyframe(time_ms, view.box, size, scfv, deep, local, mean_colour(view.picture))

    def _drain(self, limit: int) -> None:
        """Pass on the samples whose keyframes are ready, waiting until at most `limit` are left."""
        backlog = self._backlog
        while backlog and (len(backlog) > limit or all(job.done() for job in backlog[0][1])):
            sample, jobs = backlog.popleft()
            keyframes = [job.result() for job in jobs]
            if self._listener:
                self._listener(sample, keyframes)
            if self._rate and (closed := self._segmenter.push(sample, keyframes)):
                self._rate.add(closed)
