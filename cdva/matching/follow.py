"""Following a locked seed: finding its line in time, then walking along it while the videos agree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cdva.matching.agreement import (
    PATIENCE,
    Aligned,
    Usual,
    gains,
    reach,
    still_gains,
    to_the_cut,
    with_soft_ends,
)
from cdva.matching.evidence import Evidence, Tally
from cdva.matching.lines import Line, best_line, fit_line
from cdva.matching.overlay import MIN_CELLS, Overlay, cosines

# Seconds of the query, on either side of the seed, for the first search and for the later ones.
FIRST_REACH = 2.5
SECOND_REACH = 6.0
REFINEMENTS = 3
MARGIN = 6
STRIDE_SECONDS = 12.0
# Seconds of the reference on either side that are searched, in a shot that moves and in one that does not.
OFFSET_REACH = 2.0
STILL_OFFSET_REACH = 600.0
SPEEDS = np.concatenate([[1 / 3, 0.4], 2.0 ** (np.arange(-12, 13) / 12), [2.5, 3]])
SPEED_STEPS = 1.015 ** np.arange(-9, 10)
COARSE_STEP, FINE_STEP = 0.07, 0.033


@dataclass(frozen=True)
class Alignment:
    """The query's pictures `first` to `last` show the reference along `line`, under `transform`."""

    line: Line
    first: int
    last: int
    transform: np.ndarray
    region: np.ndarray
    evidence: Evidence


class Walk:
    """`aim` finds the line near the seed, `settle` refines it, and `follow` then finds how far it holds.

    `is_promising` says whether some evidence could belong to a copy, and so is worth walking on from.
    """

    def __init__(
        self, overlay: Overlay, still_reference: bool, is_promising: Callable[[Evidence], bool]
    ) -> None:
        self.overlay, self.ours, self.theirs = overlay, overlay.query, overlay.reference
        self._still, self._is_promising = still_reference, is_promising
        times = self.ours.times[overlay.query_index], self.theirs.times[overlay.reference_index]
        self.line = Line(*times, 0.0 if still_reference else 1.0)
        self._usual = Usual(1.0, 0.0)
        self._tally = Tally(overlay)
        self._points: list[tuple[float, float, int]] = []
        self._objection: Evidence | None = None

    def aim(self, search_far: bool) -> None:
        if not self._still:
            far = search_far and self._stands_still()
            self._search(
                self._around(FIRST_REACH), STILL_OFFSET_REACH if far else OFFSET_REACH, COARSE_STEP, SPEEDS
            )

    def settle(self) -> bool:
        """Refine the line and the transform, and say whether enough of the two pictures still overlaps."""
        overlay = self.overlay
        self._refit(np.array([overlay.query_index]) if self._still else self._around(FIRST_REACH))
        overlay.update_mask()
        if overlay.cells < MIN_CELLS:
            return False
        if not self._still:
            self._refine(self._around(SECOND_REACH))
        return True

    def follow(self) -> Alignment | None:
        overlay, window = self.overlay, self._around(SECOND_REACH)
        run, first, last = self._extent(window)
        if first > last:
            return None
        judged = slice(first, last + 1) if self._still else with_soft_ends(run, first, last)
        self._tally.add(run.ours[judged], run.theirs[judged])
        evidence, core = self._tally.evidence(), self.line
        start, end = int(window[first]), int(window[last])
        if self._is_promising(evidence):
            middle = (self.ours.times[start] + self.ours.times[end]) / 2
            self._points.append((middle, core.at(middle), end - start + 1))
            end = self._walk_on(end, window[-1], 1)
            self.line = fit_line(self._points, core)
            start = self._walk_on(start, window[0], -1)
            self.line = fit_line(self._points, core)
            if self._objection and not self._usual.moves:
                evidence = self._objection
            elif end - start > last - first:
                evidence = self._tally.evidence()
        return Alignment(self.line, start, end, overlay.transform, overlay.region(), evidence)

    def _extent(self, window: np.ndarray) -> tuple[Aligned, int, int]:
        """Return the window along the line, and the first and last pictures of the run around the seed."""
        run, centre = self._aligned(window), int(self.overlay.query_index - window[0])
        known = 0 if self._still else 7
        self._usual = Usual.of(run, slice(max(centre - known, 0), centre + known + 1))
        votes = self._gains(run)
        first, last = centre - reach(votes[:centre][::-1]), centre + reach(votes[centre + 1 :])
        if votes[first : last + 1].sum() <= 0:
            return run, 0, -1
        resembling = (run.appearance > 0.45 * self._usual.appearance) & run.inside & (not self._still)
        return run, first - to_the_cut(resembling[:first][::-1]), last + to_the_cut(resembling[last + 1 :])

    def _around(self, seconds: float) -> np.ndarray:
        return self.ours.between(self.line.query_time - seconds, self.line.query_time + seconds)

    def _stands_still(self) -> bool:
        """Say whether the shot looks the same a while away, so that the seed says little about the time."""
        textures = self.overlay.reference_textures_at(
            self.line.reference_time + np.array([-1, 0, 1]) * OFFSET_REACH
        )
        return bool(cosines(textures[:2], textures[1:]).min() > 0.6)

    def _refine(self, window: np.ndarray) -> None:
        """Improve the line and the transform in turn: in a pan, an error in one hides one in the other."""
        for _ in range(REFINEMENTS):
            before = self.line
            # Beyond a cut the query may copy another part of the reference, which would bend the line.
            _, first, last = self._extent(window)
            if first > last:
                return
            own = window[max(first - MARGIN, 0) : last + 1 + MARGIN]
            self._search(own, 0.5, FINE_STEP, np.append(before.speed * SPEED_STEPS, 1.0))
            self._refit(own)
            if (
                abs(self.line.reference_time - before.reference_time)
                + 3 * abs(self.line.speed - before.speed)
                < 0.1
            ):
                break

    def _search(self, indices: np.ndarray, seconds: float, step: float, speeds: np.ndarray) -> None:
        """Choose the best line that passes within `seconds` of the present one."""
        times, (pivot, centre, _) = self.ours.times[indices], self.line
        steps = int(
            min(seconds, max(centre - self.theirs.times[0], self.theirs.times[-1] - centre) + 0.3) / step
        )
        offsets = centre + step * np.arange(-steps, steps + 1)
        margin = step * steps + speeds.max() * np.abs(times - pivot).max() + 0.3
        others = self.theirs.between(centre - margin, centre + margin)
        if len(others):
            ours, theirs = self.overlay.query_textures(indices), self.overlay.reference_textures(others)
            self.line = best_line(ours, times, theirs, self.theirs.times[others], pivot, offsets, speeds)

    def _refit(self, indices: np.ndarray) -> None:
        """Adjust the transform to a few of the pictures that agree along the line."""
        run = self._aligned(indices[:: max(len(indices) // 12, 1)])
        appearance = run.appearance * run.inside
        good = run.indices[appearance > 0.7 * appearance.max()]
        if len(good):
            self.overlay.fit_many(good, self.line.at(self.ours.times[good]), 3)

    def _aligned(self, indices: np.ndarray) -> Aligned:
        overlay, their_times, times = self.overlay, self.theirs.times, self.line.at(self.ours.times[indices])
        nearest = np.rint(self.theirs.positions(times)).astype(int)
        inside = (times > their_times[0] - 0.12) & (times < their_times[-1] + 0.25)
        return Aligned(
            indices,
            overlay.query_textures(indices),
            overlay.reference_textures_at(times),
            inside & (np.abs(times - their_times[nearest]) < 1),
            self.ours.blank[indices] & self.theirs.blank[nearest],
            overlay.mask,
        )

    def _gains(self, run: Aligned) -> np.ndarray:
        return (still_gains if self._still else gains)(run, self._usual)

    def _walk_on(self, end: int, seen: int, direction: int) -> int:
        """Extend a run past `end` in strides, while it reaches about as far as the pictures `seen`."""
        times = self.ours.times
        while abs(seen - end) <= PATIENCE and 0 < seen + (direction > 0) < len(times):
            stride = self.ours.between(*sorted((times[end], times[end] + direction * STRIDE_SECONDS)))
            stride = stride[stride != end]
            if not len(stride):
                break
            middle = float(times[stride].mean())
            self.line = expected = Line(middle, self.line.at(middle), self.line.speed)
            if self._usual.moves:
                self._search(
                    stride, 0.2 if len(self._points) > 1 else 0.4, FINE_STEP, np.array([expected.speed])
                )
            run = self._aligned(stride)
            length = reach(self._gains(run)[::direction])
            taken = slice(length) if direction > 0 else slice(len(stride) - length, None)
            if not length or not self._take(run, taken):
                break
            if length > len(stride) / 2 and self._usual.moves:
                self._points.append((middle, self.line.reference_time, length))
                self.line = self.line._replace(speed=fit_line(self._points, expected).speed)
            end, seen = end + direction * length, stride[::direction][-1]
        return end

    def _take(self, run: Aligned, taken: slice) -> bool:
        """Count a stride as evidence, unless it shows that a motionless shot was another day's."""
        if not self._usual.moves and not self._still:
            usual, tally = Usual.of(run, taken), Tally(self.overlay)
            tally.add(run.ours[taken], run.theirs[taken])
            evidence = tally.evidence()
            if usual.moves:
                self._usual = usual
            elif evidence.most_motion > 0.005 and not self._is_promising(evidence):
                self._objection = evidence
                return False
        self._tally.add(run.ours[taken], run.theirs[taken])
        return True
