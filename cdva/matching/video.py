"""A descriptor, prepared for comparing."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from cdva.descriptor import Descriptor
from cdva.matching.durations import SECONDS
from cdva.matching.pictures import TrackPictures
from cdva.matching.propose.layouts import for_windows, layouts
from cdva.matching.propose.points import PointSet, point_set
from cdva.matching.propose.shots import shot_numbers
from cdva.matching.similarity import DeepSet, ScfvSet


class PreparedVideo:
    """Holds what comparing needs of a descriptor, each part made on first use. Prepare once, compare often.

    The descriptor may hold only some of its video's segments. `name` is what results and errors call it.
    """

    def __init__(self, descriptor: Descriptor, name: str | None = None) -> None:
        self.descriptor = descriptor
        self.name = descriptor.trailer.source.name if name is None else name
        self.keyframes = descriptor.keyframes
        self.keyframe_times = np.array([keyframe.time_ms for keyframe in self.keyframes]) / 1000
        self.duration = descriptor.duration if descriptor.duration > SECONDS.longest_still else 0.0

    @property
    def is_still(self) -> bool:
        return self.duration == 0

    @property
    def size(self) -> tuple[int, int]:
        source = self.descriptor.trailer.source
        return source.width or 1, source.height or 1

    @cached_property
    def holes(self) -> list[list[float]]:
        """The stretches that did not decode, but for those that a segment may bridge."""
        gaps = (
            [end / 1000, start / 1000] for (_, end), (start, _) in pairwise(self.descriptor.trailer.spans_ms)
        )
        return [gap for gap in gaps if gap[1] - gap[0] > SECONDS.segment_gap]

    @cached_property
    def has_sound(self) -> bool:
        return any(segment.sound for segment in self.descriptor.segments)

    @cached_property
    def scfv(self) -> ScfvSet:
        return ScfvSet(self.keyframes)

    @cached_property
    def deep(self) -> DeepSet:
        return DeepSet(self.keyframes, self.descriptor.header.model)

    @cached_property
    def points(self) -> PointSet:
        return point_set(self.keyframes)

    @cached_property
    def pictures(self) -> TrackPictures:
        return TrackPictures([track for segment in self.descriptor.segments for track in segment.tracks])

    @cached_property
    def keyframe_pictures(self) -> np.ndarray:
        """The number of the picture at each keyframe's time."""
        return np.rint(self.pictures.positions(self.keyframe_times)).astype(np.int64)

    @cached_property
    def layouts(self) -> np.ndarray:
        return layouts(self.pictures)

    @cached_property
    def layouts_as_windows(self) -> np.ndarray:
        return for_windows(self.layouts)

    @cached_property
    def shots(self) -> np.ndarray:
        """The number of each picture's shot."""
        return shot_numbers(self.layouts)

    @cached_property
    def keyframe_shots(self) -> np.ndarray:
        return (
            self.shots[self.keyframe_pictures] if len(self.pictures) else np.zeros(len(self.keyframes), int)
        )

    @cached_property
    def content_span(self) -> tuple[float, float]:
        """The video's start and end, less any blank stretch at either."""
        times, shown = self.pictures.times, np.flatnonzero(~self.pictures.blank)
        if not len(shown):
            return 0.0, self.duration
        segments = self.descriptor.segments
        has_start, has_end = (
            segments[0].start_ms == 0,
            segments[-1].end_ms >= self.descriptor.trailer.duration_ms,
        )
        start = times[shown[0]] if has_start else 0.0
        end = times[shown[-1] + 1] if has_end and shown[-1] + 1 < len(times) else self.duration
        return float(start), float(end)
