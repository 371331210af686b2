"""Comparing each frame of a few seconds of the query with the source's frames that it may show."""

from typing import NamedTuple

import numpy as np

from cdva.library.exact.footage import Excerpt
from cdva.library.exact.registration import NOISE, Fit, Pyramid, Registration, cost_of, without_perspective

# Two frames that cost more than this show different things.
UNRELATED = 0.65
# A warp holds for a frame unless fitting it anew leaves less than this share of the cost.
_STEADY = 0.7
# Under a moving camera the frames beside the right one fit nearly as well, and chance must not lead astray.
_CLEARLY_LESS = 0.9
_NEARLY_WHOLE = 0.15
# A fit that costs more than this may be stuck short of the right warp.
_POOR = 0.12
_FRAMES_BETWEEN_SEARCHES = 3
_MOST_MISSES = 3
_BLOCK = 48


class Comparison(NamedTuple):
    """Row i is the query's picture i, and column j the source's. Pairs that were not compared cost infinity.

    A gain is how strongly the query's frame shows the source's.
    """

    query: Excerpt
    source: Excerpt
    costs: np.ndarray
    gains: np.ndarray
    warps: list[np.ndarray]

    @property
    def is_tracked(self) -> bool:
        return self.warps[0] is not self.warps[-1]


def compare_frames(
    query: Excerpt,
    source: Excerpt,
    expected: np.ndarray,
    slack: float,
    sure: range,
    warp: np.ndarray,
    level: int,
) -> Comparison:
    """Each query frame shows the source within `slack` seconds of its `expected` time, if at all.

    The frames `sure` are taken to show it, and `warp` is a guess for the middle one of them.
    """
    last = len(source.pictures) - 1
    lows, middles, highs = (source.shown_at(expected + by).clip(0, last) for by in (-slack, 0, slack))
    registration = Registration(Pyramid(query.pictures), Pyramid(source.pictures), warp, level)
    search = _WarpSearch(registration, lows, middles, highs)
    warps = search.warps(sure, warp)
    costs = np.full((len(query.pictures), last + 1), np.inf, np.float32)
    gains = np.zeros_like(costs)
    for start in range(0, len(costs), _BLOCK):
        rows = slice(start, min(start + _BLOCK, len(costs)))
        columns = slice(lows[rows].min(), highs[rows].max() + 1)
        costs[rows, columns], gains[rows, columns] = search.block(rows, columns, warps[rows])
    numbers = np.arange(last + 1)
    costs[(numbers < lows[:, None]) | (numbers > highs[:, None])] = np.inf
    # The pictures are large, and of no further use.
    return Comparison(query._replace(pictures=[]), source._replace(pictures=[]), costs, gains, warps)


class _WarpSearch:
    """Query frame i is expected at the source's `middles[i]`, and lies from `lows[i]` to `highs[i]`."""

    def __init__(
        self, registration: Registration, lows: np.ndarray, middles: np.ndarray, highs: np.ndarray
    ) -> None:
        self._registration, self._lows, self._middles, self._highs = registration, lows, middles, highs
        frames = range(highs.max() + 1)
        self._textures = np.array(
            [registration.source.texture(j, registration.level).ravel() for j in frames]
        )

    def block(self, rows: slice, columns: slice, warps: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return the costs and the gains of these frames."""
        frames, theirs = range(rows.start, rows.stop), self._textures[columns]
        if all(warp is warps[0] for warp in warps):
            covered = self._registration.covered(warps[0])[None]
        else:
            covered = np.array([self._registration.covered(warp) for warp in warps])
        ours = np.array([self._registration.laid_over(*pair) for pair in zip(frames, warps, strict=True)])
        ours *= covered
        products, energies = ours @ theirs.T, covered @ np.square(theirs).T
        pixels = covered.sum(axis=1, keepdims=True)
        floor = NOISE * pixels + 1e-6
        costs = cost_of(products, np.vecdot(ours, ours)[:, None], energies, pixels)
        return costs, (products + floor) / (energies + floor)

    def warps(self, sure: range, guess: np.ndarray) -> list[np.ndarray]:
        """Return each frame's warp. A steady one is preferred, as a free one can mimic a camera's move."""
        middle, count = sure[len(sure) // 2], len(self._middles)
        probes = sorted({sure[len(sure) // 6], middle, sure[-1 - len(sure) // 6]})
        plain = np.round(guess / guess[2, 2])
        if np.abs(guess / guess[2, 2] - plain).max() < _NEARLY_WHOLE and self._holds(plain, probes):
            return [plain] * count
        anchors = []
        for frame in sorted(probes, key=lambda frame: abs(frame - middle)):
            place, fit = self._anchor(frame, guess)
            if self._holds(fit.warp, probes):
                return [fit.warp] * count
            anchors.append((fit.cost, frame, place, fit))
            if fit.cost < UNRELATED / 2:
                break
        _, frame, place, fit = min(anchors, key=lambda anchor: anchor[0])
        before = self._follow(range(frame - 1, -1, -1), sure, frame, place, fit)
        return [*before[::-1], fit.warp, *self._follow(range(frame + 1, count), sure, frame, place, fit)]

    def _nearest(self, frame: int, warp: np.ndarray) -> int:
        low = self._lows[frame]
        costs, _ = self.block(slice(frame, frame + 1), slice(low, self._highs[frame] + 1), [warp])
        return int(low + costs.argmin())

    def _holds(self, warp: np.ndarray, frames: list[int]) -> bool:
        for frame in frames:
            place = self._nearest(frame, warp)
            cost = self._registration.cost(frame, place, warp)
            if cost > UNRELATED or self._search(frame, place, warp)[1].cost < _STEADY * cost - 0.002:
                return False
        return True

    def _anchor(self, frame: int, guess: np.ndarray) -> tuple[int, Fit]:
        """Return the source frame that fits best, with a warp of its own for each."""
        registration, place = self._registration, self._nearest(frame, guess)
        fits = [(place, registration.fit(frame, place, guess, far)) for far in (False, True)]
        # Fitting leaves a perspective as it is, and the matcher's is often only noise.
        flat = without_perspective(guess)
        flat_place = self._nearest(frame, flat)
        fits.append((flat_place, registration.fit(frame, flat_place, flat, True)))
        if min(fit.cost for _, fit in fits) > _POOR:
            place = int(self._middles[frame])
            found = registration.warp_by_points(frame, place)
            fits.append((place, registration.fit(frame, place, guess if found is None else found, True)))
        start, first = min(fits, key=lambda pair: pair[1].cost)
        for places in (
            range(start + 2, self._highs[frame] + 1, 2),
            range(start - 2, self._lows[frame] - 1, -2),
        ):
            warp, pace = first.warp, np.zeros((3, 3))
            for place in places:
                fit = registration.fit(frame, place, warp + pace)
                fits.append((place, fit))
                if fit.cost > max(4 * first.cost, 0.2):
                    break
                warp, pace = fit.warp, fit.warp - warp
        place, fit = min(fits, key=lambda pair: pair[1].cost)
        return self._search(frame, place, fit.warp)

    def _search(self, frame: int, place: int, warp: np.ndarray, share: float = 1.0) -> tuple[int, Fit]:
        """Step through the source's frames for as long as each leaves less than this share of the cost."""
        start, best = place, self._registration.fit(frame, place, warp)
        for step in 1, -1:
            while self._lows[frame] <= place + step <= self._highs[frame]:
                fit = self._registration.fit(frame, place + step, best.warp)
                if fit.cost >= share * best.cost:
                    break
                place, best = place + step, fit
            if place != start:
                break
        return place, best

    def _follow(self, frames: range, sure: range, origin: int, place: int, fit: Fit) -> list[np.ndarray]:
        """Track the warp frame by frame. Where the source is lost, it moves on as it did."""
        warps, warp, pace, usual, misses = [], fit.warp, np.zeros((3, 3)), fit.cost, 0
        ahead = place - self._middles[origin]
        for count, frame in enumerate(frames, 1):
            place = int(np.clip(self._middles[frame] + ahead, self._lows[frame], self._highs[frame]))
            fit, is_due = Fit(1, warp), not count % _FRAMES_BETWEEN_SEARCHES
            if misses < _MOST_MISSES:
                place, fit = self._track(frame, place, warp, pace, 1.5 * usual + 0.01, is_due)
            if fit.cost > max(UNRELATED / 2, 1.5 * usual) and is_due and (frame in sure or not misses):
                place, fit = min(
                    (place, fit), self._anchor(frame, warp + pace), key=lambda pair: pair[1].cost
                )
            if fit.cost < max(UNRELATED, usual + 0.1):
                pace += 0 if misses else (fit.warp - warp - pace) / min(count, 4)
                warp, usual, misses = fit.warp, (usual + fit.cost) / 2, 0
                ahead = place - self._middles[frame]
            else:
                warp, misses = warp + pace, misses + 1
            warps.append(warp)
        return warps

    def _track(
        self, frame: int, place: int, warp: np.ndarray, pace: np.ndarray, limit: float, searches: bool
    ) -> tuple[int, Fit]:
        """Fit the next frame, and look further afield for as long as it costs more than `limit`."""
        registration = self._registration
        best, fit = place, registration.fit(frame, place, warp + pace)
        if fit.cost <= limit:
            return self._search(frame, place, fit.warp, _CLEARLY_LESS) if searches else (place, fit)
        for other, from_afar in (place + 1, False), (place - 1, False), (place, True):
            if fit.cost > limit and self._lows[frame] <= other <= self._highs[frame]:
                tried = registration.fit(frame, other, warp if from_afar else warp + pace, from_afar)
                if tried.cost < _CLEARLY_LESS * fit.cost:
                    best, fit = other, tried
        return (best, fit) if fit.cost <= limit else self._search(frame, best, fit.warp, _CLEARLY_LESS)
