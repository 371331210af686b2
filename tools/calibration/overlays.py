"""What editors lay over footage, of random kind, size and place. Each draws on a picture at a time."""

import random
import string
from collections.abc import Callable

import cv2
import numpy as np

Painter = Callable[[np.ndarray, float], None]


def colour(r: random.Random) -> tuple[int, ...]:
    return r.choice([(255, 255, 255), (0, 0, 0), (255, 230, 0), *(tuple(r.randbytes(3)) for _ in range(3))])


def words(r: random.Random, count: int) -> str:
    letters = r.choice(
        [string.ascii_lowercase, string.ascii_uppercase, string.ascii_lowercase + string.digits]
    )
    return " ".join("".join(r.choices(letters, k=r.randint(2, 7))) for _ in range(count))


def write(
    picture: np.ndarray, text: str, x: float, y: float, size: float, ink: tuple, bold: float = 1
) -> None:
    """`x`, `y` and `size` are shares of the picture."""
    height, width = picture.shape[:2]
    scale = size * height / 28
    origin, thickness = (round(x * width), round(y * height)), max(round(2 * scale * bold), 1)
    cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, ink, thickness, cv2.LINE_AA)


def part(picture: np.ndarray, left: float, top: float, width: float, height: float) -> np.ndarray:
    rows, columns = picture.shape[:2]
    x, y = int(left * columns), int(top * rows)
    return picture[y : y + max(int(height * rows), 1), x : x + max(int(width * columns), 1)]


def _edge(r: random.Random, size: float) -> float:
    """Most things keep near an edge, but any may stand anywhere."""
    margin = r.uniform(0, 0.08)
    return r.choice([margin, 1 - size - margin, 1 - size - margin, r.uniform(0, 1 - size)])


def panel(r: random.Random, width: float, height: float, scroll: float = 0) -> Painter:
    left, top = _edge(r, width) if width < 0.9 else 0, _edge(r, height)
    ground, ink, text = colour(r), colour(r), words(r, 30 if scroll else r.choice([0, 1, 3, 6]))
    opacity, size = r.choice([1, 1, 0.9, r.uniform(0.4, 0.9)]), r.uniform(0.3, 0.8)

    def paint(picture: np.ndarray, time: float) -> None:
        area = part(picture, left, top, width, height)
        area[:] = cv2.addWeighted(area, 1 - opacity, np.full_like(area, ground), opacity, 0)
        write(area, text, 0.04 - scroll * time, 0.5 + size / 2.5, size, ink)

    return paint


def lettering(r: random.Random) -> Painter:
    """Subtitles, or a caption that stays."""
    lines = [words(r, r.randint(1, 5)) for _ in range(5)]
    seconds, size = r.choice([1e9, r.uniform(1, 3)]), r.uniform(0.05, 0.15)
    x, y, ink, outlined = r.uniform(0.02, 0.4), _edge(r, size) + size, colour(r), r.random() < 0.6

    def paint(picture: np.ndarray, time: float) -> None:
        line = lines[int(time / seconds) % len(lines)]
        if outlined:
            write(picture, line, x, y, size, (0, 0, 0), 2.5)
        write(picture, line, x, y, size, ink)

    return paint


def sticker(r: random.Random) -> Painter:
    centre, radius = np.array([r.random(), r.random()]), r.uniform(0.06, 0.25)
    drift = np.array([r.gauss(0, 0.1), r.gauss(0, 0.1)]) * (r.random() < 0.3)
    rings = [(colour(r), share) for share in (1, r.uniform(0.5, 0.9), r.uniform(0.1, 0.4))]

    def paint(picture: np.ndarray, time: float) -> None:
        x, y = ((centre + drift * time) * picture.shape[1::-1]).astype(int).tolist()
        for ink, share in rings:
            cv2.circle(picture, (x, y), round(share * radius * min(picture.shape[:2])), ink, -1, cv2.LINE_AA)

    return paint


def watermark(r: random.Random) -> Painter:
    text, opacity, size, tiled = words(r, 1), r.uniform(0.15, 0.5), r.uniform(0.1, 0.25), r.random() < 0.5
    places = (
        [(x, y) for x in (0, 0.5) for y in (0.2, 0.55, 0.9)] if tiled else [(r.uniform(0, 0.4), r.random())]
    )

    def paint(picture: np.ndarray, time: float) -> None:
        marked = picture.copy()
        for x, y in places:
            write(marked, text, x, y, size, (255, 255, 255))
        picture[:] = cv2.addWeighted(picture, 1 - opacity, marked, opacity, 0)

    return paint


def window(r: random.Random, footage: Callable[[float], np.ndarray]) -> Painter:
    """Other footage in a corner, as in a reaction video, or a patch blurred to hide something."""
    side, hides = r.uniform(0.2, 0.42), r.random() < 0.4
    left, top = _edge(r, side), _edge(r, side)

    def paint(picture: np.ndarray, time: float) -> None:
        area = part(picture, left, top, side, side)
        shown = cv2.resize(area, (3, 3), interpolation=cv2.INTER_AREA) if hides else footage(time)
        area[:] = cv2.resize(shown, area.shape[1::-1])

    return paint


def overlays(r: random.Random, footage: Callable[[float], np.ndarray]) -> list[Painter]:
    kinds = [
        lambda: panel(r, r.choice([1, 1, r.uniform(0.5, 0.9)]), r.uniform(0.08, 0.22)),
        lambda: panel(r, 1, r.uniform(0.08, 0.16), scroll=r.uniform(0.08, 0.25)),
        lambda: panel(r, r.uniform(0.08, 0.22), r.uniform(0.08, 0.2)),
        lambda: panel(r, r.uniform(0.15, 0.4), r.uniform(0.2, 0.5)),
        lambda: lettering(r),
        lambda: sticker(r),
        lambda: watermark(r),
        lambda: window(r, footage),
    ]
    return [kind() for kind in r.choices(kinds, [3, 1, 3, 1, 3, 1, 1, 1], k=r.choice([1, 1, 2, 2, 3]))]
