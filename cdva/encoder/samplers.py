"""Turning frames into samples, each with the pictures to describe as its keyframes."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from cdva.descriptor import Box
from cdva.encoder.clips import ClipBuffer, clip_picture
from cdva.encoder.keyframes import KeyframeSelector
from cdva.encoder.profile import KeyframeRule, OperatingPoint, Profile, StrideRule
from cdva.encoder.samples import Sample, histogram, histogram_distance, render, take_sample
from cdva.features.deep import TnipFeature
from cdva.video import Frame

RENDER_AREA = 320 * 180
# Between the track's pictures, where the profile has no interval of its own.
TRACK_INTERVAL_MS = 200
# Keeps a segment within the format's limit on keyframes at any frame rate.
MIN_KEYFRAME_GAP_MS = 10
# Beyond this, as in a slide show or a time-lapse, the cost must follow the frames and not the clock.
LONGEST_SAMPLED_HOLD_MS = 15_000


class View(NamedTuple):
    """The part `box` of a frame in RGB and, for TNIP, the clip around it."""

    box: Box
    picture: np.ndarray
    clip: np.ndarray | None = None


Taken = tuple[Sample, list[View]]


class Sampler(Protocol):
    def push(self, frame: Frame) -> Iterator[Taken]: ...

    def finish(self, end_ms: int) -> Iterator[Taken]: ...


def make_sampler(profile: Profile, point: OperatingPoint) -> Sampler:
    if isinstance(point.keyframes, KeyframeRule):
        assert profile.sample_interval
        return TimedSampler(point, point.keyframes, round(profile.sample_interval * 1000))
    sampler = StrideSampler(point, point.keyframes)
    return ClipSampler(sampler, profile.deep) if isinstance(profile.deep, TnipFeature) else sampler


def _repeats(sample: Sample, until_ms: int, interval_ms: int) -> Iterator[Sample]:
    """Yield a sample again while its frame stays on screen, or only at the end of a long hold."""
    if _is_long_hold(sample, until_ms):
        yield replace(sample, time_ms=until_ms - interval_ms)
        return
    while until_ms - sample.time_ms > 2.2 * interval_ms:
        sample = replace(sample, time_ms=sample.time_ms + interval_ms)
        yield sample


def _is_long_hold(sample: Sample, until_ms: int) -> bool:
    return until_ms - sample.time_ms > LONGEST_SAMPLED_HOLD_MS


class TimedSampler:
    """Samples every frame that it is given, which should be about `interval_ms` apart."""

    def __init__(self, point: OperatingPoint, rule: KeyframeRule, interval_ms: int) -> None:
        self._point, self._rule, self._interval_ms = point, rule, interval_ms
        self._selector = KeyframeSelector(rule)
        self._held: tuple[Frame, Sample] | None = None

    def push(self, frame: Frame) -> Iterator[Taken]:
        yield from self.finish(round(frame.time * 1000))
        sample = take_sample(frame, self._held[1].box if self._held else Box(), self._point.track.cells)
        self._held = frame, sample
        yield self._with_views(frame, sample)

    def finish(self, end_ms: int) -> Iterator[Taken]:
        if self._held:
            frame, sample = self._held
            for repeat in _repeats(sample, end_ms, self._interval_ms):
                yield (repeat, []) if _is_long_hold(sample, end_ms) else self._with_views(frame, repeat)
            if not end_ms and frame.is_transparent:
                yield from self._other_ground(frame.on_other_ground())

    def _other_ground(self, still: Frame) -> Iterator[Taken]:
        """A cut-out's copies are flattened on black as often as on white, so it is described on both."""
        still.time = self._interval_ms / 1000
        self._selector = KeyframeSelector(self._rule)
        sample, views = self._with_views(still, take_sample(still, Box(), self._point.track.cells))
        if views:
            yield sample, views

    def _with_views(self, frame: Frame, sample: Sample) -> Taken:
        area = max(RENDER_AREA, self._point.sift.area)
        return sample, [View(box, render(frame, box, area)) for box in self._selector.boxes(sample)]


class StrideSampler:
    """Takes every frame, and chooses keyframes as the paper does: whole frames, blank or not.

    The samples are the keyframes, and between them as many frames as the track needs.
    """

    def __init__(self, point: OperatingPoint, rule: StrideRule) -> None:
        self._point, self._rule = point, rule
        self._count = 0
        self._frame: Frame | None = None
        self._sample: Sample | None = None
        self._keyframe: Sample | None = None

    def push(self, frame: Frame) -> Iterator[Taken]:
        time_ms = round(frame.time * 1000)
        yield from self.finish(time_ms)
        self._frame, is_candidate = frame, self._count % self._rule.stride == 0
        self._count += 1
        # Two samples cannot share a millisecond.
        if self._sample and time_ms <= self._sample.time_ms:
            return
        if is_candidate:
            picture = frame.rgb(*self._point.sift.size_for(frame.width, frame.height))
            colours = histogram(picture)
            if self._is_keyframe(time_ms, colours):
                self._keyframe = replace(self._take(frame), histogram=colours)
                yield self._keyframe, [View(Box(), picture)]
                return
        if self._sample and time_ms - self._sample.time_ms >= 0.9 * TRACK_INTERVAL_MS:
            yield self._take(frame), []

    def finish(self, end_ms: int) -> Iterator[Taken]:
        frame = self._frame
        if not (frame and self._sample) or end_ms - frame.time * 1000 <= TRACK_INTERVAL_MS:
            return
        if self._sample.time_ms < round(frame.time * 1000):
            yield self._take(frame), []
        for repeat in _repeats(self._sample, end_ms, TRACK_INTERVAL_MS):
            yield repeat, []

    def _take(self, frame: Frame) -> Sample:
        self._sample = take_sample(
            frame, self._sample.box if self._sample else Box(), self._point.track.cells
        )
        return self._sample

    def _is_keyframe(self, time_ms: int, colours: np.ndarray) -> bool:
        last, threshold = self._keyframe, self._rule.threshold
        if last is None:
            return True
        changed = threshold is None or histogram_distance(colours, last.histogram) > threshold
        return changed and time_ms - last.time_ms >= MIN_KEYFRAME_GAP_MS


class ClipSampler:
    """Holds another sampler's keyframes back until the frames of their clips have come."""

    def __init__(self, sampler: Sampler, feature: TnipFeature) -> None:
        self._sampler, self._side = sampler, feature.side
        self._buffer = ClipBuffer(feature.frames, feature.interval)
        self._waiting: deque[tuple[int, Taken]] = deque()

    def push(self, frame: Frame) -> Iterator[Taken]:
        self._waiting.extend((self._buffer.count, taken) for taken in self._sampler.push(frame))
        self._buffer.append(clip_picture(frame, self._side))
        yield from self._release(ended=False)

    def finish(self, end_ms: int) -> Iterator[Taken]:
        yield from self._release(ended=True)
        yield from self._sampler.finish(end_ms)

    def _release(self, ended: bool) -> Iterator[Taken]:
        while self._waiting:
            number, (sample, views) = self._waiting[0]
            if views and not ended and not self._buffer.has_clip(number):
                return
            self._waiting.popleft()
            yield sample, [view._replace(clip=self._buffer.clip()) for view in views]
