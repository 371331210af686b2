"""Confirming from the sources that two videos show the same, frame by frame.

Every frame of either is held against the most alike one of the other, as a thumbnail. Several times a
second, the pair that fits best is compared in full.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cdva.errors import VideoError
from cdva.library.dedup.footage import THUMBNAIL, Footage, Picture, View, pictures_of
from cdva.library.dedup.inspection import Inspection, Lead
from cdva.matching.differences import joined
from cdva.matching.residue import FRAME, frames_coincide, mapped, perspective
from cdva.matching.results import Difference, Match

# Seconds: how far a frame's partner may lie from its time, and how much one video may run on for.
PARTNER_WITHIN = 0.13
LENGTH_SLACK = 0.25
# Seconds between full comparisons: the usual, and the most, for a copy with very few frames.
SLOT = 0.2
LONGEST_SLOT = 1.0
# Grey levels by which a thumbnail's pixel may differ, beyond this many times the motion around it.
GLANCE_SLACK = 48
MOTION_WEIGHT = 1.5
# A frame is one that the other video lacks if it is so many times as far from its partner as the best is.
OWN_FRAME_DISTANCE = 2.0
# So many times the other's frames is another frame rate.
DENSER = 1.1


class Findings(NamedTuple):
    """`differences` have the times and regions of the first video, and `lead` is its lead over the second."""

    differences: tuple[Difference, ...]
    lead: Lead


@dataclass(slots=True)
class _Paired:
    """A picture, its times on our clock, and the other video's most alike one so far."""

    picture: Picture
    time: float
    until: float
    thumbnail: np.ndarray
    distance: float = math.inf
    partner: Picture | None = None


def compare_frames(
    ours: Footage, others: Sequence[tuple[Footage, Match]], tick: Callable[[], None]
) -> list[Findings | VideoError]:
    """Compare one source with several, decoding each once. It is the query of the matches."""
    with ExitStack() as stack:
        walks = [stack.enter_context(closing(_Walk(ours, *other))) for other in others]
        for picture in stack.enter_context(closing(pictures_of(ours))):
            if not (going := [walk for walk in walks if not walk.is_over]):
                break
            for walk in going:
                walk.take(picture)
            tick()
        for walk in walks:
            walk.take(None)
        return [walk.error or walk.findings() for walk in walks]


class _Walk:
    """Goes through the other video in step with ours. Sides are numbered: 0 is ours, and 1 the other's."""

    def __init__(self, ours: Footage, theirs: Footage, match: Match) -> None:
        self.error: VideoError | None = None
        self._footage, self._views = (ours, theirs), _views(ours, theirs, match)
        self._inspection = Inspection(self._footage, self._views)
        self._offset, self._pace = _clock(ours, theirs, match)
        self._spans = (0.0, ours.duration), (self._our_time(0), self._our_time(theirs.duration))
        self._coming = pictures_of(theirs)
        self._windows: tuple[deque[_Paired], deque[_Paired]] = deque(), deque()
        self._reached = -math.inf
        # The side with more frames has one for each of the other's, so it chooses the pairs to inspect.
        self._leading = int(theirs.frame_count > ours.frame_count)
        self._is_denser = max(ours.frame_count, theirs.frame_count) > DENSER * min(
            ours.frame_count, theirs.frame_count
        )
        self._slot: list[_Paired] = []
        self._frames = self._own_frames = 0
        self._surplus = [0.0, 0.0]
        self._shows_more = False
        self._strays: list[Difference] = []
        # The descriptors have named the differences already, so one more is enough to confirm them.
        self._is_hasty = bool(match.differences)

    @property
    def is_over(self) -> bool:
        return bool(self.error or (self._is_hasty and (self._strays or self._inspection.differences)))

    def close(self) -> None:
        self._coming.close()

    def take(self, picture: Picture | None) -> None:
        """Take our next picture, or None after the last."""
        if self.is_over:
            return
        until = picture.until if picture else math.inf
        if picture:
            self._enter(0, picture, picture.time, picture.until)
        try:
            while self._reached <= until + PARTNER_WITHIN and (theirs := next(self._coming, None)):
                self._reached = self._our_time(theirs.until)
                self._enter(1, theirs, self._our_time(theirs.time), self._reached)
                self._leave(1, until)
        except VideoError as error:
            self.error = error
        self._leave(1, until)
        self._leave(0, self._reached if picture and self._reached > until else math.inf)
        if not picture and self._slot:
            self._inspect()

    def findings(self) -> Findings:
        differences = [*self._strays, *self._inspection.differences]
        (_, our_end), (their_start, their_end) = self._spans
        if self._surplus[0] > LENGTH_SLACK:
            start, end = max([(0.0, their_start), (their_end, our_end)], key=lambda span: span[1] - span[0])
            differences.append(Difference("length", round(start, 3), round(end, 3)))
        if self._surplus[1] > LENGTH_SLACK:
            differences.append(Difference("length"))
        counts = [max(footage.frame_count, 1) for footage in self._footage]
        # Repeated frames count for nothing, and noise must not pass for more frames than there are.
        frames = min(self._frames / max(self._frames - self._own_frames, 1), max(counts) / min(counts))
        sign = -1 if self._leading else 1
        lead = Lead(
            seconds=self._surplus[0] - self._surplus[1] + sign * self._shows_more * LENGTH_SLACK,
            detail=self._inspection.detail_lead,
            frames=math.log(max(frames, 1)) * sign,
        )
        return Findings(joined(differences), lead)

    def _our_time(self, their_time: float) -> float:
        return self._offset + their_time * self._pace

    def _enter(self, side: int, picture: Picture, time: float, until: float) -> None:
        new = _Paired(picture, time, until, self._views[side].shrink(picture.thumbnail))
        self._windows[side].append(new)
        for old in self._windows[1 - side]:
            apart = max(old.time - until, time - old.until)
            if apart <= PARTNER_WITHIN:
                # Of frames that look the same, the one at the same time is the partner.
                distance = cv2.norm(new.thumbnail, old.thumbnail, cv2.NORM_L1) + min(abs(old.time - time), 1)
                for one, other in ((new, old), (old, new)):
                    if distance < one.distance:
                        one.distance, one.partner = distance, other.picture

    def _leave(self, side: int, other_reached: float) -> None:
        """Judge the pictures for which no better partner can come."""
        window, (start, end) = self._windows[side], self._spans[1 - side]
        while window and window[0].until + PARTNER_WITHIN < other_reached:
            paired = window.popleft()
            beyond = max(min(start, paired.until) - paired.time, 0) + max(
                paired.until - max(end, paired.time), 0
            )
            if beyond and not paired.picture.is_blank:
                self._surplus[side] += beyond
            if paired.partner and not (paired.until <= start or paired.time >= end > start):
                self._glance(side, paired, paired.partner)
                if side == self._leading:
                    self._slot.append(paired)
                    gap = min(paired.partner.until - paired.partner.time, LONGEST_SLOT)
                    if paired.until - self._slot[0].time >= max(SLOT, gap) - 1e-3:
                        self._inspect()

    def _glance(self, side: int, paired: _Paired, partner: Picture) -> None:
        """Note what a single frame shows that neither its partner nor the motion around that explains."""
        view = self._views[1 - side]
        expected = view.shrink(partner.thumbnail)
        if cv2.norm(paired.thumbnail, expected, cv2.NORM_INF) <= GLANCE_SLACK:
            return
        moved = [cv2.absdiff(expected, view.shrink(other)) for other in [partner.thumbnail, *partner.beside]]
        motion = cv2.dilate(np.max(moved, axis=0), np.ones((5, 5), np.uint8))
        edges = cv2.morphologyEx(expected, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        wrong = cv2.absdiff(paired.thumbnail, expected) > GLANCE_SLACK + MOTION_WEIGHT * motion + edges / 2
        if self._views != (View(), View()):
            # The bars bleed into the thumbnail's rim.
            wrong[[0, -1]] = wrong[:, [0, -1]] = False
        if wrong.any() and self._is_denser and side == self._leading:
            # It may have passed between two of the other's frames. Then this video is the more complete.
            self._shows_more = True
        elif wrong.any():
            times = round(paired.time, 3), round(paired.until, 3)
            self._strays.append(Difference("overlay", *times, self._inspection.region_of(wrong)))

    def _inspect(self) -> None:
        slot, self._slot = self._slot, []
        best = min(slot, key=lambda paired: paired.distance)
        self._frames += len(slot)
        floor = OWN_FRAME_DISTANCE * best.distance + 0.1 * math.prod(THUMBNAIL)
        self._own_frames += sum(paired.distance > floor for paired in slot)
        assert best.partner
        pair = (best.partner, best.picture) if self._leading else (best.picture, best.partner)
        self._inspection.add(*pair, slot[0].time, slot[-1].until)


def _clock(ours: Footage, theirs: Footage, match: Match) -> tuple[float, float]:
    """Return the offset and the pace that take the other video's times to ours."""
    first, last = match.segments[0], max(match.segments, key=lambda segment: segment.query_end)
    their_seconds = last.reference_end - first.reference_start
    if abs(ours.duration - theirs.duration) <= LENGTH_SLACK or their_seconds <= 0:
        return 0.0, 1.0
    pace = (last.query_end - first.query_start) / their_seconds
    return first.query_start - first.reference_start * pace, pace


def _views(ours: Footage, theirs: Footage, match: Match) -> tuple[View, View]:
    """Return the parts that should be the same: the whole frames, unless one is the other between bars."""
    segment, wider = match.segments[0], ours.width * theirs.height / (ours.height * theirs.width)
    if frames_coincide(segment) or abs(math.log(wider)) < 0.02:
        return View(), View()
    outline = mapped(perspective(segment.reference_region, segment.query_region), FRAME)
    if np.ptp(outline, axis=0).prod() < 1:
        return View(min(1 / wider, 1), min(wider, 1)), View()
    return View(), View(min(wider, 1), min(1 / wider, 1))
