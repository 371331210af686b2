"""A picture's coarse layout, which finds whole-picture copies that have too little texture for SIFT."""

from functools import cache

import numpy as np

from cdva.matching.pictures import TrackPictures

SIDE = 8
_FREQUENCIES = np.arange(SIDE)
# Pictures' spectra fall with frequency. Levelled, every term helps to tell pictures apart.
_LEVELLING = np.hypot(*np.meshgrid(_FREQUENCIES, _FREQUENCIES)).astype(np.float32)

# The eight ways to turn and mirror a picture, as (transposed, x sign, y sign). The first changes nothing.
POSES = [(transposed, x, y) for transposed in (False, True) for x in (1, -1) for y in (1, -1)]


def layouts(film: TrackPictures) -> np.ndarray:
    """Return a unit vector of 64 low cosine terms for each picture, or zeros for a blank one."""
    terms = [_cosines(run.shape[1]) @ run.astype(np.float32) @ _cosines(run.shape[2]).T for run in film.runs]
    levelled = (np.concatenate([np.empty((0, SIDE, SIDE), np.float32), *terms]) * _LEVELLING).reshape(
        -1, SIDE**2
    )
    # The root keeps a few large terms, such as a banner's, from deciding alone.
    rooted = np.sign(levelled) * np.sqrt(np.abs(levelled)) * ~film.blank[:, None]
    return rooted / (np.linalg.norm(rooted, axis=1, keepdims=True) + np.float32(1e-6))


@cache
def _cosines(length: int) -> np.ndarray:
    return np.cos(np.pi * np.outer(_FREQUENCIES, np.arange(length) + 0.5) / length).astype(np.float32)


def posed(vectors: np.ndarray) -> np.ndarray:
    """Return (count, 8, 64): the layouts of these pictures in each of the `POSES`."""
    return vectors[:, _POSE_ORDERS] * _POSE_SIGNS


def pose_transform(pose: int) -> np.ndarray:
    """Return the transform from -1..1 across a picture to -1..1 across that picture in this pose."""
    transposed, x, y = POSES[pose]
    return np.array(
        [[0, x, 0], [y, 0, 0], [0, 0, 1]] if transposed else [[x, 0, 0], [0, y, 0], [0, 0, 1]], float
    )


_TERMS = np.arange(SIDE**2).reshape(SIDE, SIDE)
_POSE_ORDERS = np.array([(_TERMS.T if transposed else _TERMS).ravel() for transposed, _, _ in POSES])
_POSE_SIGNS = np.array([np.outer(y**_FREQUENCIES, x**_FREQUENCIES).ravel() for _, x, y in POSES], np.float32)
