"""Choosing which samples become keyframes."""

import numpy as np

from cdva.descriptor import Box
from cdva.encoder.insets import find_inset
from cdva.encoder.profile import KeyframeRule
from cdva.encoder.samples import CutDetector, Sample, histogram_distance

# Grey levels between the darkest and the brightest cell, under which a picture has nothing to describe.
BLANK_RANGE = 3
# Mean change of a cell, as a share of the picture's contrast, from which the picture counts as changed.
MOVED_SHARE = 0.1
# Doors and screens pass for insets too, so these keyframes are rationed.
INSET_GAP_MS = 2500
# Every shot gets a keyframe, unless the last one is this recent, as under a strobe.
SHOT_GAP = 0.3


class KeyframeSelector:
    def __init__(self, rule: KeyframeRule) -> None:
        self._rule = rule
        self._last: Sample | None = None
        self._next_inset_ms = 0
        self._cuts = CutDetector()
        self._shot_is_new = False

    def boxes(self, sample: Sample) -> list[Box]:
        """Return the parts of this next sample's frame to describe as keyframes, if any."""
        if self._cuts.starts_a_shot(sample):
            self._shot_is_new, self._next_inset_ms = True, 0
        if np.ptp(sample.thumbnail) < BLANK_RANGE or (self._last and not self._is_due(sample, self._last)):
            return []
        self._last, self._shot_is_new = sample, False
        if (
            self._rule.insets
            and sample.time_ms >= self._next_inset_ms
            and (box := find_inset(sample.grey, sample.box))
        ):
            self._next_inset_ms = sample.time_ms + INSET_GAP_MS
            return [sample.box, box]
        return [sample.box]

    def _is_due(self, sample: Sample, last: Sample) -> bool:
        rule, gap = self._rule, (sample.time_ms - last.time_ms) / 1000
        if self._shot_is_new and gap >= min(SHOT_GAP, rule.min_gap):
            return True
        if gap < rule.min_gap:
            return False
        if gap >= rule.still_gap or histogram_distance(sample.histogram, last.histogram) > rule.threshold:
            return True
        if gap < rule.moving_gap:
            return False
        if sample.thumbnail.shape != last.thumbnail.shape:
            return True
        return bool(np.abs(sample.thumbnail - last.thumbnail).mean() > MOVED_SHARE * last.thumbnail.std())
