"""Finding the line in time, a speed and an offset, along which two runs of pictures agree best."""

from typing import NamedTuple, TypeVar

import numpy as np

from cdva.compiled import kernel

# Changes are taken between pictures this many samples apart.
CHANGE_LAG = 2
# Appearance is the same all through a still shot, so agreeing changes weigh more.
CHANGE_WEIGHT = 1.5
# Keeps the speed at 1 where the pictures say nothing about it.
OTHER_SPEED_COST = 0.02
_BAND = 8

Times = TypeVar("Times", float, np.ndarray)


class Line(NamedTuple):
    """Query time `query_time` shows reference time `reference_time`, and the reference runs at `speed`."""

    query_time: float
    reference_time: float
    speed: float

    def at(self, query_times: Times) -> Times:
        return self.reference_time + self.speed * (query_times - self.query_time)


def best_line(
    ours: np.ndarray,
    our_times: np.ndarray,
    theirs: np.ndarray,
    their_times: np.ndarray,
    pivot: float,
    offsets: np.ndarray,
    speeds: np.ndarray,
) -> Line:
    """Return the best line among those that show one of the times `offsets` at the query time `pivot`."""
    products = ours @ theirs.T
    our_band, their_band = _band(ours), _band(theirs)
    level = (products / np.sqrt((our_band[:, :1] + 1) * (their_band[:, 0] + 1))).max(axis=1)
    scores = np.zeros((len(speeds), len(offsets)))
    floor = float(0.45 * np.sort(level)[-1 - len(level) // 5])
    _score_lines(
        products, our_band, their_band, our_times - pivot, their_times, offsets, speeds, floor, scores
    )
    scores *= 1 - OTHER_SPEED_COST * ((speeds != 1) + np.abs(np.log2(speeds)))[:, None]
    # Of equal offsets, the middle one is the caller's guess.
    scores -= 1e-4 * np.abs(offsets - offsets[len(offsets) // 2])
    speed, offset = np.unravel_index(scores.argmax(), scores.shape)
    return Line(pivot, float(offsets[offset]), float(speeds[speed]))


def _band(textures: np.ndarray) -> np.ndarray:
    """Return each picture's inner products with itself and with the next few."""
    band = np.zeros((len(textures), _BAND), np.float32)
    for lag in range(min(_BAND, len(textures))):
        band[: len(textures) - lag, lag] = np.vecdot(textures[: len(textures) - lag], textures[lag:])
    return band


@kernel
def _blend_product(band: np.ndarray, a: int, f: float, b: int, g: float) -> float:
    """Return the inner product of the pictures blended at the positions a + f and b + g, where a <= b."""
    lag, last = min(b - a, _BAND - 2), len(band) - 1
    from_next = band[min(a + 1, last), lag - 1] if lag else band[a, 1]
    return (1 - f) * ((1 - g) * band[a, lag] + g * band[a, lag + 1]) + f * (
        (1 - g) * from_next + g * band[min(a + 1, last), lag]
    )


@kernel
def _score_lines(
    products: np.ndarray,
    our_band: np.ndarray,
    their_band: np.ndarray,
    our_times: np.ndarray,
    their_times: np.ndarray,
    offsets: np.ndarray,
    speeds: np.ndarray,
    floor: float,
    scores: np.ndarray,
) -> None:
    count, last = len(our_times), len(their_times) - 1
    before, fractions = np.zeros(count, np.int64), np.zeros(count)
    own, energies, agrees = np.zeros(count), np.zeros(count), np.zeros(count, np.bool_)
    for speed in range(len(speeds)):
        for ours in range(count):
            before[ours] = 0
        for offset in range(len(offsets)):
            total = 0.0
            for ours in range(count):
                time = offsets[offset] + speeds[speed] * our_times[ours]
                agrees[ours] = False
                if time < their_times[0] - 0.06 or time > their_times[last] + 0.12:
                    continue
                while before[ours] < last and their_times[before[ours] + 1] <= time:
                    before[ours] += 1
                a = before[ours]
                b = min(a + 1, last)
                f = max(time - their_times[a], 0.0) / (their_times[b] - their_times[a]) if b > a else 0.0
                fractions[ours], energies[ours] = f, _blend_product(their_band, a, f, a, f)
                own[ours] = (1 - f) * products[ours, a] + f * products[ours, b]
                appearance = own[ours] / np.sqrt((our_band[ours, 0] + 1) * (energies[ours] + 1))
                if appearance <= floor:
                    continue
                agrees[ours] = True
                total += appearance - floor
                earlier = ours - CHANGE_LAG
                if earlier < 0 or not agrees[earlier]:
                    continue
                c, g = before[earlier], fractions[earlier]
                crossed = (1 - f) * products[earlier, a] + f * products[earlier, b]
                crossed += (1 - g) * products[ours, c] + g * products[ours, min(c + 1, last)]
                our_change = our_band[ours, 0] + our_band[earlier, 0] - 2 * our_band[earlier, CHANGE_LAG]
                their_change = energies[ours] + energies[earlier] - 2 * _blend_product(their_band, c, g, a, f)
                change = (own[ours] + own[earlier] - crossed) / np.sqrt(
                    (abs(our_change) + 1) * (abs(their_change) + 1)
                )
                total += CHANGE_WEIGHT * change
            scores[speed, offset] = total


def fit_line(points: list[tuple[float, float, int]], prior: Line) -> Line:
    """Fit a line to (query time, reference time, weight) points, leaning towards the prior's speed."""
    xs, ys, weights = np.array(points, float).T
    x, y = np.average(xs, weights=weights), np.average(ys, weights=weights)
    lean = 2000.0 if prior.speed == 1 else 300.0
    speed = (weights @ ((xs - x) * (ys - y)) + lean * prior.speed) / (weights @ (xs - x) ** 2 + lean)
    return Line(float(x), float(y), float(speed))
