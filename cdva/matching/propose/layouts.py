"""A picture's coarse layout, which finds copies that have too little texture, or too few pixels, for SIFT."""

from functools import cache, lru_cache

import numpy as np

from cdva.compiled import kernel
from cdva.matching.pictures import TrackPictures

SIDE = 8
_FREQUENCIES = np.arange(SIDE)
# Pictures' spectra fall with frequency. Levelled, every term helps to tell pictures apart.
_LEVELLING = np.hypot(*np.meshgrid(_FREQUENCIES, _FREQUENCIES)).astype(np.float32)
# A window lies a little off the true place, which spoils its higher terms.
WINDOW_SIDE = 6
WINDOW_SCALES = 0.88 ** np.arange(11)
WINDOW_STEP = 0.09

# The eight ways to turn and mirror a picture, as (transposed, x sign, y sign). The second only mirrors.
POSES = [(transposed, x, y) for transposed in (False, True) for y in (1, -1) for x in (1, -1)]


def layouts(pictures: TrackPictures) -> np.ndarray:
    """Return a unit vector of 64 low cosine terms for each picture, or zeros for a blank one."""
    terms = [
        _cosines(run.shape[1]) @ run.astype(np.float32) @ _cosines(run.shape[2]).T for run in pictures.runs
    ]
    stacked = np.concatenate([np.empty((0, SIDE), np.float32), *(run.reshape(-1, SIDE) for run in terms)])
    return _unit_vectors(stacked, SIDE) * ~pictures.blank[:, None]


@cache
def _cosines(length: int) -> np.ndarray:
    return np.cos(np.pi * np.outer(_FREQUENCIES, np.arange(length) + 0.5) / length).astype(np.float32)


@kernel
def _unit_vectors(terms: np.ndarray, side: int) -> np.ndarray:
    """Return one for each block of `side` by `side` terms, row by row."""
    across = terms.shape[1] // side
    out = np.empty((len(terms) // side * across, side * side), np.float32)
    for block in range(len(out)):
        top, left, total = block // across * side, block % across * side, np.float32(1e-6)
        for row in range(side):
            for column in range(side):
                out[block, row * side + column] = term = (
                    terms[top + row, left + column] * _LEVELLING[row, column]
                )
                total += abs(term)
        # The root keeps a few large terms, such as a banner's, from deciding alone.
        vector = out[block]
        for index in range(side * side):
            vector[index] = np.copysign(np.sqrt(abs(vector[index]) / total), vector[index])
    return out


def gists(vectors: np.ndarray) -> np.ndarray:
    """Return layouts with their levelling undone. These stay alike while figures move through a scene."""
    terms = vectors * np.abs(vectors) / np.maximum(_LEVELLING.ravel(), 1)
    return terms / (np.linalg.norm(terms, axis=-1, keepdims=True) + np.float32(1e-9))


def posed(vectors: np.ndarray) -> np.ndarray:
    """Return (count, 8, 64): the layouts of these pictures in each of the `POSES`."""
    return vectors[:, _POSE_ORDERS] * _POSE_SIGNS


def pose_transform(pose: int) -> np.ndarray:
    """Return the transform from -1..1 across a picture to -1..1 across that picture in this pose."""
    transposed, x, y = POSES[pose]
    return np.array(
        [[0, x, 0], [y, 0, 0], [0, 0, 1]] if transposed else [[x, 0, 0], [0, y, 0], [0, 0, 1]], float
    )


def for_windows(vectors: np.ndarray) -> np.ndarray:
    """Return (count, 2, terms): these layouts, plain and mirrored, as `window_layouts` has them."""
    lower = (vectors[:, None] * _POSE_SIGNS[:2])[..., _TERMS[:WINDOW_SIDE, :WINDOW_SIDE].ravel()]
    return lower / (np.linalg.norm(lower, axis=2, keepdims=True) + np.float32(1e-6))


@lru_cache(maxsize=64)
def window_layouts(
    pixels: bytes, rows: int, columns: int, log_aspect: float, smallest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the layouts of a picture's windows of one shape, and their (left, top, right, bottom) in -1..1.

    A query's are asked for again with every reference.
    """
    grey = np.frombuffer(pixels, np.uint8).reshape(rows, columns).astype(np.float32)
    grey -= grey.mean()
    bases, places = _windows(rows, columns, log_aspect, smallest)
    return np.concatenate(
        [_unit_vectors(down @ grey @ across, WINDOW_SIDE) for down, across in bases]
    ), places


@lru_cache(maxsize=256)
def _windows(
    rows: int, columns: int, log_aspect: float, smallest: float
) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
    aspect = np.exp(log_aspect)
    height = min(rows, columns / aspect)
    bases, places = [], []
    for scale in WINDOW_SCALES[smallest <= WINDOW_SCALES]:
        (down, ys), (across, xs) = (
            _sliding(rows, round(scale * height * 2) / 2 or 1),
            _sliding(columns, round(scale * height * aspect * 2) / 2 or 1),
        )
        bases.append((down, across.T.copy()))
        places.append(
            np.stack([np.tile(xs, (len(ys), 1)), ys.repeat(len(xs), axis=0)], axis=2).reshape(-1, 4)
        )
    return bases, np.concatenate(places)


@lru_cache(maxsize=2048)
def _sliding(length: int, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosines of every window along one axis, a row for each term, and the windows' ends."""
    starts = np.linspace(0, max(length - size, 0), 1 + round(max(length - size, 0) / (WINDOW_STEP * size)))
    if len(starts) == 1:
        starts += (length - size) / 2
    edges = ((np.arange(length + 1) - starts[:, None]) / size).clip(0, 1)[:, None]
    frequencies = _FREQUENCIES[:WINDOW_SIDE, None]
    basis = np.diff(edges * np.sinc(frequencies * edges))
    ends = 2 * np.column_stack([starts, starts + size]) / length - 1
    return basis.reshape(-1, length).astype(np.float32), ends


_TERMS = np.arange(SIDE**2).reshape(SIDE, SIDE)
_POSE_ORDERS = np.array([(_TERMS.T if transposed else _TERMS).ravel() for transposed, _, _ in POSES])
_POSE_SIGNS = np.array([np.outer(y**_FREQUENCIES, x**_FREQUENCIES).ravel() for _, x, y in POSES], np.float32)
