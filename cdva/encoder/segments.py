"""Grouping keyframes into temporal segments."""

from dataclasses import dataclass, field, replace

import numpy as np

from cdva.descriptor import Keyframe, Segment
from cdva.encoder.profile import Profile
from cdva.encoder.samples import Sample, histogram_distance
from cdva.encoder.tracks import quantise_tracks
from cdva.features.local import strongest
from cdva.matching.similarity import scfv_similarities


@dataclass
class Draft:
    """A segment before rate control: unquantised samples, and local features in order of relevance."""

    start_ms: int
    end_ms: int
    samples: list[Sample] = field(default_factory=list)
    keyframes: list[Keyframe] = field(default_factory=list)

    def segment(self, coarseness: float, quality: float = 1.0) -> Segment:
        """Return the segment, in about the share `quality` of its full size."""
        # Points go first. Below half of them a keyframe is of little use, so whole keyframes go instead.
        point_share = max(quality, 0.5)
        kept = _spread(self.keyframes, quality / point_share)
        keyframes = tuple(_with_points(keyframe, point_share) for keyframe in kept)
        samples = _spread(self.samples, min(1.0, quality / 0.3))
        tracks = quantise_tracks(samples, coarseness / max(quality, 0.3))
        return Segment(self.start_ms, self.end_ms, keyframes, _representative(keyframes), tracks)


def _spread(items: list, share: float) -> list:
    count = round(len(items) * share + 0.3)
    return [items[int((index + 0.5) * len(items) / count)] for index in range(count)]


def _with_points(keyframe: Keyframe, share: float) -> Keyframe:
    local = keyframe.local
    return replace(keyframe, local=strongest(local, round(len(local.points) * share))) if local else keyframe


def _representative(keyframes: tuple[Keyframe, ...]) -> int:
    """Return the keyframe whose SCFV is most like all the others'."""
    if len(keyframes) < 3:
        return 0
    similarities = scfv_similarities(keyframes, keyframes)
    return int(np.argmax(similarities.sum(axis=1) - similarities.diagonal()))


class Segmenter:
    """Takes samples in time order, each with its keyframes, and closes drafts."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.open = Draft(0, 0)
        self._first_histogram = np.empty(0)

    def push(self, sample: Sample, keyframes: list[Keyframe]) -> Draft | None:
        """Add a sample, and return the draft that it closes, if any."""
        closed = None
        if self.open.samples and self._starts_a_segment(sample, keyframes):
            latest_end = self.open.start_ms + round(self._profile.longest_segment * 1000)
            closed = self.close(max(min(sample.time_ms, latest_end), self.open.samples[-1].time_ms + 1))
        if keyframes and not self.open.keyframes:
            self._first_histogram = sample.histogram
        self.open.samples.append(sample)
        self.open.keyframes += keyframes
        self.open.end_ms = sample.time_ms + 1
        return closed

    def close(self, end_ms: int) -> Draft:
        closed, self.open = self.open, Draft(end_ms, end_ms)
        closed.end_ms = end_ms
        return closed

    def _starts_a_segment(self, sample: Sample, keyframes: list[Keyframe]) -> bool:
        profile = self._profile
        if sample.time_ms - self.open.start_ms >= profile.longest_segment * 1000:
            return True
        return bool(
            keyframes
            and self.open.keyframes
            and histogram_distance(sample.histogram, self._first_histogram) > profile.segment_threshold
            and scfv_similarities(keyframes[:1], self.open.keyframes[-1:])[0, 0]
            <= profile.verification_threshold
        )
