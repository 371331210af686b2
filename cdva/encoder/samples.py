"""The cheap look that the encoder takes at every sampled frame."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from cdva.descriptor import BOX_UNITS, Box
from cdva.features.extractor import size_with_area
from cdva.video import Frame
from cdva.video.borders import crop, picture_box

SAMPLE_AREA = 256 * 144
HISTOGRAM_BINS = 32
MAX_TRACK_SIDE = 128
MAX_RENDER_AREA = 1280 * 720
# At a cut, 1 less the correlation of two pictures is at least this, and so many times what it just was.
CUT_DISTANCE = 0.25
CUT_RISE = 2.0


@dataclass(frozen=True)
class Sample:
    """A frame's box inside its borders, with that part's colour histogram and its small and tiny pictures."""

    time_ms: int
    box: Box
    histogram: np.ndarray
    grey: np.ndarray
    thumbnail: np.ndarray


class CutDetector:
    """Takes samples in order, and looks only back, as a live encoder must."""

    def __init__(self) -> None:
        self._picture, self._distance = np.empty(0), 1.0

    def starts_a_shot(self, sample: Sample) -> bool:
        before, usual = self._picture, self._distance
        picture = sample.thumbnail - sample.thumbnail.mean()
        self._picture = picture / (np.linalg.norm(picture) + 1e-6)
        if before.shape != picture.shape:
            self._distance = 0.0
            return True
        distance = 0.5 * float(np.square(self._picture - before).sum())
        is_cut = distance > max(CUT_DISTANCE, CUT_RISE * usual)
        self._distance = (usual + distance) / 4 if is_cut else distance
        return is_cut


def take_sample(frame: Frame, previous_box: Box, cells: int) -> Sample:
    rgb = frame.rgb(*size_with_area(frame.width, frame.height, SAMPLE_AREA))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    box = picture_box(grey, previous_box)
    inside = crop(grey, box)
    return Sample(
        round(frame.time * 1000), box, histogram(crop(rgb, box)), inside, tiny_picture(inside, cells)
    )


def histogram(rgb: np.ndarray) -> np.ndarray:
    """Return 32 bins for each of red, green and blue, each row of unit length."""
    counts = np.array([cv2.calcHist([rgb], [c], None, [HISTOGRAM_BINS], [0, 256]).ravel() for c in range(3)])
    return counts / np.sqrt((counts * counts).sum(axis=1, keepdims=True))


def histogram_distance(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.sqrt(((a - b) ** 2).sum(axis=1)).sum())


def tiny_picture(grey: np.ndarray, cells: int) -> np.ndarray:
    columns, rows = size_with_area(grey.shape[1], grey.shape[0], cells, MAX_TRACK_SIDE)
    return _shrinker(grey.shape[0], rows) @ grey.astype(np.float32) @ _shrinker(grey.shape[1], columns).T


@lru_cache(maxsize=256)
def _shrinker(length: int, cells: int) -> np.ndarray:
    """Return the matrix that shrinks one axis. Two products are far quicker than resizing and blurring."""
    doubled = cv2.resize(np.eye(length, dtype=np.float32), (length, 2 * cells), interpolation=cv2.INTER_AREA)
    # Plain averaging aliases, and a copy's cells do not fall where the original's do.
    smooth = cv2.GaussianBlur(doubled, (1, 3), 0.7, borderType=cv2.BORDER_REPLICATE)
    return (smooth[::2] + smooth[1::2]) / 2


def render(frame: Frame, box: Box, area: int) -> np.ndarray:
    """Return the part `box` of the frame in RGB, with about `area` pixels."""
    share = (box.right - box.left) * (box.bottom - box.top) / BOX_UNITS**2
    whole_area = min(round(area / share), max(area, MAX_RENDER_AREA))
    return crop(frame.rgb(*size_with_area(frame.width, frame.height, whole_area)), box)
