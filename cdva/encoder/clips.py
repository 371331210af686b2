"""The clips that TNIP describes, cut from the last few frames."""

from collections import deque

import numpy as np

from cdva.video import Frame

# Kinetics networks see the middle 112 pixels of a frame scaled to 171x128. One more column makes the
# margins equal, so that a turned or mirrored video gives the same crop.
SCALED_SIZE = (172, 128)
CROP_SIDE = 112


def clip_picture(frame: Frame, side: int) -> np.ndarray:
    """Return the middle of a frame in RGB, `side` pixels square."""
    long, short = (length * side // CROP_SIDE for length in SCALED_SIZE)
    width, height = (long, short) if frame.width >= frame.height else (short, long)
    top, left = (height - side) // 2, (width - side) // 2
    return frame.rgb(width, height)[top : top + side, left : left + side]


class ClipBuffer:
    """Keeps just enough pictures for one clip of `frames` pictures, `interval` apart."""

    def __init__(self, frames: int, interval: int) -> None:
        self.count = 0
        self._frames, self._span = frames, (frames - 1) * interval + 1
        self._pictures: deque[np.ndarray] = deque(maxlen=self._span)

    def append(self, picture: np.ndarray) -> None:
        self._pictures.append(picture)
        self.count += 1

    def has_clip(self, number: int) -> bool:
        """Say whether the clip around this frame is complete. It is then there until the next append."""
        return self.count >= max(number - self._span // 2, 0) + self._span

    def clip(self) -> np.ndarray:
        """Return the newest clip. At the video's end, it is also that of the frames still without one."""
        chosen = np.linspace(0, len(self._pictures) - 1, self._frames).round().astype(int)
        return np.stack([self._pictures[index] for index in chosen])
