"""Following a seed: fixing its transform and its line in time, then walking on while the videos agree."""

from dataclasses import dataclass

import numpy as np

from cdva.matching.evidence import Evidence, Tally, motion
from cdva.matching.film import smoothed
from cdva.matching.lines import CHANGE_LAG, Line, best_line
from cdva.matching.overlay import MIN_CELLS, Overlay, cosines
from cdva.matching.seeds import Seed
from cdva.matching.video import Video

MIN_SEED_CORRELATION = 0.3
MIN_LOCKED_CORRELATION = 0.42
# Keyframes of a copy and of its source are at most about this many samples apart.
LOCK_REACH = 6
# Seconds of the query, on either side of the seed, for the first search and for the second.
FIRST_REACH = 2.5
SECOND_REACH = 6.0
STRIDE_SECONDS = 12.0
# Seconds of the reference on either side that are searched, in a shot that moves and in one that does not.
OFFSET_REACH = 2.0
STILL_OFFSET_REACH = 600.0
SPEEDS = 2.0 ** (np.arange(-13, 14) / 12)
# The walk ends once this many disagreeing samples outweigh what followed them.
PATIENCE = 7.0
SOFT_END = 5


@dataclass(frozen=True)
class Alignment:
    """The query's pictures `first` to `last` show the reference along `line`, under `transform`."""

    line: Line
    first: int
    last: int
    transform: np.ndarray
    region: np.ndarray
    evidence: Evidence


def follow(query: Video, reference: Video, seed: Seed, search_far: bool) -> Alignment | None:
    """Return the alignment that grows from a seed, or None if the pictures at the seed do not agree."""
    overlay = _lock(query, reference, seed)
    return _Walk(overlay, reference.is_still).run(search_far) if overlay else None


def _lock(query: Video, reference: Video, seed: Seed) -> Overlay | None:
    """Find the reference picture that fits the seed's query picture best, and the transform between them.

    The seed's two pictures are a moment apart, so its transform includes what the camera did meanwhile.
    """
    ours, theirs = query.film, reference.film
    anchor, start = ours.nearest(seed.query_time), theirs.nearest(seed.reference_time)
    overlay = Overlay(ours, theirs, anchor, start, seed.transform)
    if (
        overlay.cells < MIN_CELLS
        or (correlation := overlay.fit_pair(anchor, start, 4)) < MIN_SEED_CORRELATION
    ):
        return None
    overlay.update_mask()
    start_warp = overlay.warp
    best = correlation * overlay.nesting(), correlation, start, overlay.transform
    for direction in (-1, 1):
        overlay.warp = start_warp
        overlay.update_mask()
        for index in range(start + direction, start + direction * (LOCK_REACH + 1), direction):
            if not 0 <= index < len(theirs):
                break
            correlation = overlay.fit_pair(anchor, index, 3)
            overlay.update_mask()
            if (merit := correlation * overlay.nesting()) > best[0]:
                best = merit, correlation, index, overlay.transform
            elif merit < best[0] - 0.12:
                break
    _, correlation, index, transform = best
    overlay = Overlay(ours, theirs, anchor, index, transform)
    return overlay if correlation >= MIN_LOCKED_CORRELATION and overlay.cells >= MIN_CELLS else None


class _Walk:
    def __init__(self, overlay: Overlay, still_reference: bool) -> None:
        self.overlay, self.ours, self.theirs = overlay, overlay.query, overlay.reference
        self.still_reference = still_reference
        self.anchor = overlay.query_index
        speed = 0.0 if still_reference else 1.0
        self.line = Line(self.ours.times[self.anchor], self.theirs.times[overlay.reference_index], speed)
        self.usual_appearance, self.usual_change = 1.0, 0.0

    def run(self, search_far: bool) -> Alignment | None:
        overlay, pivot = self.overlay, self.line.query_time
        near = self.ours.between(pivot - FIRST_REACH, pivot + FIRST_REACH)
        reach = STILL_OFFSET_REACH if search_far and self._looks_alike_far_off() else OFFSET_REACH
        self._search(near, reach, 0.07, SPEEDS)
        self._refit(near)
        overlay.update_mask()
        if overlay.cells < MIN_CELLS:
            return None
        window = self.ours.between(pivot - SECOND_REACH, pivot + SECOND_REACH)
        speeds = self.line.speed * 1.015 ** np.arange(-9, 10)
        self._search(window, 0.5, 0.033, np.append(speeds, 1.0))
        self._refit(window)

        ours, theirs = self._textures(window)
        centre = self.anchor - window[0]
        self._learn_the_usual(ours, theirs, centre)
        gains = self._gains(window, ours, theirs)
        first, last = centre - _reach(gains[:centre][::-1]), centre + _reach(gains[centre + 1 :])
        if gains[first : last + 1].sum() <= 0:
            return None
        tally = Tally(overlay)
        judged = self._with_soft_ends(window, ours, theirs, first, last)
        tally.add(ours[judged], theirs[judged])
        transform, core = overlay.transform, self.line
        first, last = window[first], window[last]
        middle = (self.ours.times[first] + self.ours.times[last]) / 2
        points = [(middle, core.at(middle), last - first + 1)]
        last = self._walk_on(last, window[-1], 1, tally, points)
        self.line = core
        first = self._walk_on(first, window[0], -1, tally, points)
        line = _fit_line(points, core)
        return Alignment(line, int(first), int(last), transform, overlay.region(), tally.evidence())

    def _with_soft_ends(
        self, window: np.ndarray, ours: np.ndarray, theirs: np.ndarray, first: int, last: int
    ) -> slice:
        """Widen a run where neither video cuts, so that it is not judged by its best part alone.

        A copy ends at a cut. Two takes of one scene drift into agreement and out of it.
        """
        flows = np.minimum(cosines(ours[1:], ours[:-1]), cosines(theirs[1:], theirs[:-1]))
        if first < last:
            inside = self._in_reference(window)
            continuous = (flows > 0.6 * np.median(flows[first:last])) & inside[1:] & inside[:-1]
            first -= int(continuous[:first][::-1][:SOFT_END].cumprod().sum())
            last += int(continuous[last:][:SOFT_END].cumprod().sum())
        return slice(first, last + 1)

    def _looks_alike_far_off(self) -> bool:
        """Say whether the shot stands still, so that the seed says little about the time."""
        pair = self.overlay.reference_textures_at(
            self.line.reference_time + np.array([-1, 0, 1]) * OFFSET_REACH
        )
        return bool(cosines(pair[:2], pair[1:]).min() > 0.6)

    def _search(self, indices: np.ndarray, reach: float, step: float, speeds: np.ndarray) -> None:
        """Choose the best line that passes within `reach` seconds of the present one."""
        if self.still_reference:
            return
        times, pivot, centre = self.ours.times[indices], self.line.query_time, self.line.reference_time
        reach = min(reach, max(centre - self.theirs.times[0], self.theirs.times[-1] - centre) + step)
        offsets = centre + step * np.arange(-int(reach / step), int(reach / step) + 1)
        margin = reach + speeds.max() * np.abs(times - pivot).max() + 0.3
        others = self.theirs.between(centre - margin, centre + margin)
        if len(others):
            ours, theirs = self.overlay.query_textures(indices), self.overlay.reference_textures(others)
            self.line = best_line(ours, times, theirs, self.theirs.times[others], pivot, offsets, speeds)

    def _refit(self, indices: np.ndarray) -> None:
        """Adjust the transform to a few of the pictures that agree along the line."""
        spread = indices[:: max(len(indices) // 12, 1)]
        appearance = cosines(*self._textures(spread)) * self._in_reference(spread)
        good = spread[appearance > 0.7 * appearance.max()]
        if len(good):
            self.overlay.fit_many(good, self.line.at(self.ours.times[good]), 3)

    def _textures(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        times = self.line.at(self.ours.times[indices])
        return self.overlay.query_textures(indices), self.overlay.reference_textures_at(times)

    def _in_reference(self, indices: np.ndarray) -> np.ndarray:
        times = self.line.at(self.ours.times[indices])
        nearest = self.theirs.times[np.rint(self.theirs.positions(times)).astype(int)]
        return (
            (times > self.theirs.times[0] - 0.12)
            & (times < self.theirs.times[-1] + 0.2)
            & (abs(times - nearest) < 1)
        )

    def _learn_the_usual(self, ours: np.ndarray, theirs: np.ndarray, centre: int) -> None:
        """See how well this copy agrees around the seed. Edits lower that, so the walk judges against it."""
        around = slice(max(centre - 7, 0), centre + 8)
        appearance = cosines(ours[around], theirs[around])
        self.usual_appearance = max(float(np.quantile(appearance, 0.7)), 0.3)
        change, moving = _changes(ours[around], theirs[around], appearance > 0.6 * self.usual_appearance)
        self.usual_change = float(change @ moving / (moving.sum() + 1))

    def _gains(self, indices: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        """Return for each picture how much it speaks for going on, from -1 to 1."""
        appearance = cosines(ours, theirs) / self.usual_appearance
        gains = ((appearance - (0.9 if self.still_reference else 0.5)) / 0.3).clip(-1, 1)
        if len(ours) > 1 and not self.still_reference:
            # Fast motion blurs the agreement of fine detail, as the two videos' samples fall at other moments.
            pace = ((0.75 - np.maximum(_steadiness(ours), _steadiness(theirs))) / 0.3).clip(0, 1)
            coarse = cosines(
                *smoothed(smoothed(np.stack([ours, theirs]), self.overlay.mask), self.overlay.mask)
            )
            gains += pace * np.maximum(
                (coarse / self.usual_appearance - 0.4).clip(-0.3, 0.3) / 0.3 - gains, 0
            )
        if self.usual_change > 0.35:
            # A fixed camera looks the same after a cut; only what moves shows that the copy has ended.
            change, moving = _changes(ours, theirs, gains > 0)
            moving *= ((_steadiness(theirs) - 0.5) / 0.25).clip(0, 1)
            gains = np.minimum(gains, 1 + moving * ((3 * change / self.usual_change - 1).clip(-1, 1) - 1))
        theirs_blank = self.theirs.blank[
            np.rint(self.theirs.positions(self.line.at(self.ours.times[indices]))).astype(int)
        ]
        gains[self.ours.blank[indices] & theirs_blank] = 0.05
        gains[~self._in_reference(indices)] = -PATIENCE
        return gains

    def _walk_on(self, end: int, seen: int, direction: int, tally: Tally, points: list) -> int:
        """Extend a run past `end` in strides, while it reaches about as far as the pictures `seen`."""
        times = self.ours.times
        while abs(seen - end) <= PATIENCE and 0 < seen + (direction > 0) < len(times):
            stride = self.ours.between(*sorted((times[end], times[end] + direction * STRIDE_SECONDS)))
            stride = stride[stride != end]
            if not len(stride):
                break
            middle = float(times[stride].mean())
            self.line = expected = Line(middle, self.line.at(middle), self.line.speed)
            if self.usual_change > 0.35:
                self._search(stride, 0.2 if len(points) > 1 else 0.4, 0.033, np.array([expected.speed]))
            ours, theirs = self._textures(stride)
            length = _reach(self._gains(stride, ours, theirs)[::direction])
            if not length:
                break
            tally.add(ours[::direction][:length], theirs[::direction][:length])
            if length > len(stride) / 2:
                points.append((middle, self.line.reference_time, length))
                self.line = self.line._replace(speed=_fit_line(points, expected).speed)
            end, seen = end + direction * length, stride[::direction][-1]
        return end


def _changes(ours: np.ndarray, theirs: np.ndarray, agrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each picture how the changes around it correlate, and how far (0..1) it moves at all."""
    change, moving = np.zeros(len(ours)), np.zeros(len(ours))
    a, b = ours[CHANGE_LAG:] - ours[:-CHANGE_LAG], theirs[CHANGE_LAG:] - theirs[:-CHANGE_LAG]
    inner = slice(CHANGE_LAG // 2, CHANGE_LAG // 2 + len(a))
    energy = np.minimum(motion(a).sum(axis=1), motion(b).sum(axis=1))
    change[inner] = cosines(a, b)
    moving[inner] = energy / (energy + 0.3) * (agrees[CHANGE_LAG:] & agrees[:-CHANGE_LAG])
    return change, moving


def _steadiness(textures: np.ndarray) -> np.ndarray:
    """Return each picture's correlation with the more alike of its two neighbours."""
    flows = np.concatenate([[0], cosines(textures[1:], textures[:-1]), [0]])
    return np.maximum(flows[1:], flows[:-1])


def _reach(gains: np.ndarray) -> int:
    """Return how many of these pictures to take: up to the best total before patience runs out."""
    totals = np.concatenate([[0], gains.cumsum()])
    lost = np.flatnonzero(np.maximum.accumulate(totals) - totals >= PATIENCE)
    return int(totals[: lost[0] if len(lost) else None].argmax())


def _fit_line(points: list, prior: Line) -> Line:
    """Fit a line to (query time, reference time, weight) points, leaning towards the prior's speed."""
    xs, ys, weights = np.array(points, float).T
    x, y = np.average(xs, weights=weights), np.average(ys, weights=weights)
    lean = 2000.0 if prior.speed == 1 else 300.0
    speed = (weights @ ((xs - x) * (ys - y)) + lean * prior.speed) / (weights @ (xs - x) ** 2 + lean)
    return Line(float(x), float(y), float(speed))
