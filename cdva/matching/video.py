"""A descriptor, prepared for comparing."""

from functools import cached_property

import numpy as np

from cdva.descriptor import Descriptor
from cdva.matching.geometry import PointSet, point_set
from cdva.matching.layout import layouts
from cdva.matching.pictures import TrackPictures
from cdva.matching.similarity import DeepSet, ScfvSet

# Seconds. A clip this short shows too little motion to be judged by it, so it counts as a still image.
LONGEST_STILL = 0.25
MANY_PROBES = 100
SAME_LAYOUT = 0.98


class PreparedVideo:
    """Holds what comparing needs of a descriptor, each part made on first use. Prepare once, compare often.

    The descriptor may hold only some of its video's segments. `name` is what results and errors call it.
    """

    def __init__(self, descriptor: Descriptor, name: str | None = None) -> None:
        self.descriptor = descriptor
        self.name = descriptor.trailer.source.name if name is None else name
        self.keyframes = descriptor.keyframes
        self.keyframe_times = np.array([keyframe.time_ms for keyframe in self.keyframes]) / 1000
        self.duration = descriptor.duration if descriptor.duration > LONGEST_STILL else 0.0

    @property
    def is_still(self) -> bool:
        return self.duration == 0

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
    def layouts(self) -> np.ndarray:
        return layouts(self.pictures)

    @cached_property
    def probes(self) -> np.ndarray:
        """The pictures whose layout is looked for in the other video: about two a second.

        Where a long video stands still, every third will do.
        """
        shown = np.flatnonzero(~self.pictures.blank)
        probes = shown[len(shown) > 1 :: 3]
        if len(probes) <= MANY_PROBES:
            return probes
        changed = np.vecdot(self.layouts[probes], self.layouts[np.roll(probes, 1)]) < SAME_LAYOUT
        return probes[changed | (np.arange(len(probes)) % 3 == 0)]

    @cached_property
    def content_span(self) -> tuple[float, float]:
        """The video's start and end, less any blank stretch at either."""
        film, shown = self.pictures, np.flatnonzero(~self.pictures.blank)
        if not len(shown):
            return 0.0, self.duration
        segments = self.descriptor.segments
        has_start, has_end = (
            segments[0].start_ms == 0,
            segments[-1].end_ms >= self.descriptor.trailer.duration_ms,
        )
        start = film.times[shown[0]] if has_start else 0.0
        end = film.times[shown[-1] + 1] if has_end and shown[-1] + 1 < len(film) else self.duration
        return float(start), float(end)
