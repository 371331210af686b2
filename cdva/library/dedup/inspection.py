"""Comparing pairs of frames in full: their pixels, their colours and their detail."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from cdva.library.dedup.footage import Footage, Picture, Size, View
from cdva.library.dedup.pixels import detail_lead, misfits
from cdva.matching.differences import rectangle
from cdva.matching.results import Corners, Difference, DifferenceKind

# Pixels. Larger pictures are compared at this size.
VIDEO_AREA = 1920 * 1080
STILL_AREA = 4800 * 3600
COLOUR_SIZE = (64, 36)
# The roughness and the misfit that are forgiven. Video is often coded more roughly than any photo is.
VIDEO_LIMITS = 2.0, 1.2
STILL_LIMITS = 0.8, 1.0
# Seconds. A misfit counts if it lasts into the next pair, or if its own pair is on show for this long.
LASTING = 0.39
# Levels: the mean error of luma, and of chroma the mean and the worst, each plus a share of the saturation.
TONE_SLACK = 4.5
CHROMA_SLACK = 1.5, 0.15
WORST_CHROMA_SLACK = 14, 0.5
BRIGHTEST_BAR = 48
# Pixels along the edge of bars, where the two may part at slightly different places.
BAR_MARGIN = 4
# Pixels at a picture's edge, which scalers and coders each treat in their own way.
EDGE = 2
DETAIL_SAMPLES = 4


class Lead(NamedTuple):
    """How much more one copy has than another: in seconds, and as logarithms of its detail and its frames."""

    seconds: float = 0.0
    detail: float = 0.0
    frames: float = 0.0

    def __neg__(self) -> "Lead":
        return Lead(-self.seconds, -self.detail, -self.frames)


class Inspection:
    """Takes pairs in order of time. `differences` have the times and regions of the first video."""

    def __init__(self, footage: tuple[Footage, Footage], views: tuple[View, View]) -> None:
        self.differences: list[Difference] = []
        self._views, self._duration = views, footage[0].duration
        self._own_sizes = [view.size_in(one) for view, one in zip(views, footage, strict=True)]
        width, height = map(min, *self._own_sizes)
        shrink = min(math.sqrt((VIDEO_AREA if self._duration else STILL_AREA) / (width * height)), 1)
        self._size = max(round(width * shrink), 1), max(round(height * shrink), 1)
        self._has_bars = views != (View(), View())
        self._before: tuple[float, list[np.ndarray]] | None = None
        self._detail_leads: list[float] = []

    @property
    def detail_lead(self) -> float:
        return float(np.mean(self._detail_leads or [0]))

    def add(self, ours: Picture, theirs: Picture, start: float, end: float) -> None:
        """Compare a pair that stands for this stretch of the first video."""
        pair = ours, theirs
        is_fleeting = min(picture.until - picture.time for picture in pair) < LASTING < self._duration
        if is_fleeting and self._before and not any(marks.any() for marks in self._before[1]):
            # What lasts long enough to be read is still there in the next pair.
            self._before = None
            return
        roughest, limit = VIDEO_LIMITS if self._duration else STILL_LIMITS
        octaves = misfits(*self._registered(pair), roughest)
        wrong = [self._wrong_colours(pair), *(errors > limit for errors in octaves)]
        before, self._before = self._before, (start, wrong)
        if is_fleeting:
            start, earlier = before or (start, [np.zeros_like(marks) for marks in wrong])
            wrong = [now & then for now, then in zip(wrong, earlier, strict=True)]
        if wrong[0].all():
            self._note("colour", start, end)
        elif (marks := next((marks for marks in wrong[1:] if marks.any()), None)) is not None:
            self._note("overlay", start, end, self.region_of(marks))
        elif wrong[0].any():
            self._note("colour", start, end, self.region_of(wrong[0]))
        if any(map(self._has_marked_bars, self._views, pair)):
            self._note("inset", start, end)
        if end > self._duration * len(self._detail_leads) / DETAIL_SAMPLES and not ours.is_blank:
            whole = (
                self._trim(v.draw(p, size))
                for v, p, size in zip(self._views, pair, self._own_sizes, strict=True)
            )
            self._detail_leads.append(detail_lead(*whole))

    def region_of(self, marks: np.ndarray) -> Corners:
        """Return the part of the first video's frame that holds the marked cells of a grid over its view."""
        left, top, width, height = cv2.boundingRect(marks.astype(np.uint8))
        corners = np.array([(left, top), (left + width, top + height)]) / marks.shape[::-1]
        return rectangle(0.5 + (corners - 0.5) * self._views[0])

    def _note(self, kind: DifferenceKind, start: float, end: float, region: Corners = ()) -> None:
        times = (round(min(max(time, 0), self._duration), 3) for time in (start, end))
        self.differences.append(Difference(kind, next(times), next(times), region))

    def _draw(
        self, pair: tuple[Picture, Picture], size: Size, in_colour: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        ours, theirs = (
            self._trim(v.draw(p, size, in_colour)) for v, p in zip(self._views, pair, strict=True)
        )
        return ours, theirs

    def _registered(self, pair: tuple[Picture, Picture]) -> tuple[np.ndarray, np.ndarray]:
        """Draw both without their outermost pixels. A picture may lie a little off the middle of its bars."""
        ours, theirs = self._draw(pair, self._size)
        if min(ours.shape) <= 4 * EDGE:
            return ours, theirs
        inner = ours[EDGE:-EDGE, EDGE:-EDGE]
        errors = cv2.matchTemplate(theirs, inner, cv2.TM_SQDIFF) if self._has_bars else None
        left, top = (EDGE, EDGE) if errors is None else cv2.minMaxLoc(errors)[2]
        return inner, theirs[top : top + inner.shape[0], left : left + inner.shape[1]]

    def _trim(self, picture: np.ndarray) -> np.ndarray:
        down, across = (side // 50 + 1 if self._has_bars and side > 2 else 0 for side in picture.shape[:2])
        return picture[down : len(picture) - down, across : picture.shape[1] - across]

    def _wrong_colours(self, pair: tuple[Picture, Picture]) -> np.ndarray:
        """Mark the cells whose colours differ, or all of them if the whole picture's do."""
        ours, theirs = self._draw(pair, COLOUR_SIZE, in_colour=True)
        errors = cv2.blur(ours.astype(np.float32) - theirs, (3, 3))
        chroma = np.hypot(errors[..., 1], errors[..., 2])
        saturation = np.hypot(ours[..., 1] - np.float32(128), ours[..., 2] - np.float32(128))
        # Medians leave an overlay to the other tests.
        is_graded = np.median(np.abs(errors[..., 0])) > TONE_SLACK or (
            np.median(chroma - CHROMA_SLACK[1] * saturation) > CHROMA_SLACK[0]
        )
        return (chroma > WORST_CHROMA_SLACK[0] + WORST_CHROMA_SLACK[1] * saturation) | is_graded

    def _has_marked_bars(self, view: View, picture: Picture) -> bool:
        if view == View():
            return False
        whole = picture.draw(view.whole_size(self._size))
        rows, columns = (
            max((a - b) // 2 - BAR_MARGIN, 0) for a, b in zip(whole.shape, self._size[::-1], strict=True)
        )
        bars = (
            whole[:rows],
            whole[len(whole) - rows :],
            whole[:, :columns],
            whole[:, whole.shape[1] - columns :],
        )
        return max(bar.max(initial=0) for bar in bars) > BRIGHTEST_BAR
