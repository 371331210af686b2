"""Short runs of a video's frames, small and grey."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cdva.codec import DescriptorFile
from cdva.descriptor import Trailer
from cdva.errors import DescriptorError
from cdva.library.sources import is_descriptor
from cdva.library.timecode import ROUNDING, FrameCounter
from cdva.video import Frame, open_video

WORKING_AREA = 320 * 180
# Seconds before an excerpt that are kept, since the next one may begin a little earlier.
_KEPT = 4.0


class Excerpt(NamedTuple):
    """Picture i is on show from `times[i]` up to `times[i + 1]`. A still is on show for ever."""

    times: np.ndarray
    pictures: list[np.ndarray]
    reaches_start: bool
    reaches_end: bool

    def shown_at(self, times: np.ndarray) -> np.ndarray:
        """Return the pictures' numbers: -1 before the first, and their count after the last."""
        return self.times.searchsorted(times + ROUNDING, "right") - 1


class Footage:
    """An open video that decodes each frame once, as long as excerpts are asked for in about their order."""

    def __init__(self, path: str, programme: int | None) -> None:
        self._video = open_video(path, programme=programme)
        self.counter = FrameCounter.of(self._video.frame_rate, self._video.start_timecode)
        self._frames: Iterator[Frame] = iter(())
        self._times: list[float] = []
        self._pictures: list[np.ndarray] = []
        self._size: tuple[int, int] | None = None
        self._has_ended = False

    def close(self) -> None:
        self._video.close()

    @property
    def is_still(self) -> bool:
        """Known once an excerpt has been read."""
        return self._has_ended and self._times == [0]

    def excerpt(self, start: float, end: float) -> Excerpt:
        start, times, pictures = max(start, 0), self._times, self._pictures
        if not times or start < times[0] or (start > times[-1] + 1 and not self._has_ended):
            self._frames, self._has_ended = self._video.frames_from(start), False
            del times[:], pictures[:]
        while not self._has_ended and (len(times) < 2 or times[-1] <= end):
            if frame := next(self._frames, None):
                self._size = self._size or _working_size(frame)
                times.append(self.counter.unrounded(frame.time))
                pictures.append(frame.grey(*self._size))
            self._has_ended = frame is None
        kept, first = np.maximum(np.searchsorted(times, [start - _KEPT, start], "right") - 1, 0)
        last = max(int(np.searchsorted(times, end, "right")), first + 1)
        edges = np.array([*times, times[-1] + 1 / self.counter.rate][first : last + 1], float)
        excerpt = Excerpt(
            np.array([-np.inf, np.inf]) if self.is_still else edges,
            pictures[first:last],
            times[first] == 0,
            self._has_ended and last == len(times),
        )
        del times[:kept], pictures[:kept]
        return excerpt


def trailer_of(name: str) -> Trailer | None:
    """Return what a match's side says of its video, if that side is a descriptor that can still be read."""
    with suppress(DescriptorError):
        if os.path.isfile(name) and is_descriptor(name):
            with DescriptorFile(name) as file:
                return file.trailer
    return None


def programme_of(trailer: Trailer | None) -> int | None:
    facts = trailer and trailer.source.facts
    return facts.programme if facts and facts.programmes else None


def _working_size(frame: Frame) -> tuple[int, int]:
    """Shrinking by a whole factor is several times quicker."""
    factor = max(round(math.sqrt(frame.width * frame.height / WORKING_AREA)), 1)
    return max(frame.width // factor, 16), max(frame.height // factor, 16)
