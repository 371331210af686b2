"""A source's frames one after another, each drawn once however many others it is compared with."""

from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cdva.video import Frame, open_video

THUMBNAIL = (64, 36)
BLANK_RANGE = 12
# A still, or a last frame, is taken to be on show for at least this many seconds.
SHORTEST_HOLD = 0.001

Size = tuple[int, int]


class Footage(NamedTuple):
    """A source file, and what its descriptor says of it. A still has the duration 0."""

    path: Path
    width: int
    height: int
    duration: float
    frame_count: int = 0
    programme: int | None = None


class Picture:
    """A frame that is on show from `time` to `until`, with the thumbnails of those `beside` it."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.time, self.until = frame, frame.time, frame.time
        self._drawn: dict[tuple[Size, bool], np.ndarray] = {}
        self.thumbnail = frame.grey(*THUMBNAIL)
        self.beside: list[np.ndarray] = []

    @property
    def is_blank(self) -> bool:
        return int(np.ptp(self.thumbnail)) <= BLANK_RANGE

    def draw(self, size: Size, in_colour: bool = False) -> np.ndarray:
        """Return the luma, or YCrCb."""
        if (key := (size, in_colour)) not in self._drawn:
            self._drawn[key] = (
                cv2.cvtColor(self.frame.rgb(*size), cv2.COLOR_RGB2YCrCb)
                if in_colour
                else self.frame.grey(*size)
            )
        return self._drawn[key]


class View(NamedTuple):
    """The middle of a frame, which has these shares of its width and height. The rest is black bars."""

    across: float = 1.0
    down: float = 1.0

    def whole_size(self, size: Size) -> Size:
        return round(size[0] / self.across), round(size[1] / self.down)

    def draw(self, picture: Picture, size: Size, in_colour: bool = False) -> np.ndarray:
        whole = picture.draw(self.whole_size(size), in_colour)
        top, left = (whole.shape[0] - size[1]) // 2, (whole.shape[1] - size[0]) // 2
        return whole[top : top + size[1], left : left + size[0]]

    def shrink(self, thumbnail: np.ndarray) -> np.ndarray:
        if self == View():
            return thumbnail
        (width, height), (across, down) = THUMBNAIL, self
        zoom = [[across, 0, (1 - across) * (width - 1) / 2], [0, down, (1 - down) * (height - 1) / 2]]
        return cv2.warpAffine(
            thumbnail, np.array(zoom), THUMBNAIL, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )

    def size_in(self, footage: Footage) -> Size:
        return max(round(footage.width * self.across), 1), max(round(footage.height * self.down), 1)


def pictures_of(footage: Footage) -> Generator[Picture, None, None]:
    """Decode every frame. Raises `VideoError`."""
    with open_video(footage.path, 1, footage.programme) as video:
        frames = video.frames(None)
        shown = Picture(next(frames))
        for following in map(Picture, frames):
            shown.until = following.time
            shown.beside.append(following.thumbnail)
            following.beside.append(shown.thumbnail)
            yield shown
            shown = following
        shown.until = max(footage.duration, shown.time + SHORTEST_HOLD)
        yield shown


def glimpse(footage: Footage, size: Size) -> np.ndarray:
    """Return the grey frame at the middle."""
    with open_video(footage.path, 1, footage.programme) as video:
        return video.frame_at(footage.duration / 2).grey(*size)
