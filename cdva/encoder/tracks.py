"""Quantising the samples' tiny pictures into tracks."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from cdva.descriptor import MID_GREY, Track
from cdva.encoder.samples import Sample

# The step's bounds, as shares of the contrast between neighbouring cells.
FINEST_STEP = 0.16
COARSEST_STEP = 0.9
FIRST_STEP = 0.4
# Rounding towards zero by this much keeps noise from flipping a cell back and forth.
DEAD_ZONE = 0.15


def quantise_tracks(samples: Sequence[Sample], coarseness: float) -> tuple[Track, ...]:
    """Return one track for each run of samples that share a box."""
    runs = groupby(samples, key=lambda sample: (sample.box, sample.thumbnail.shape))
    return tuple(_quantise(list(run), coarseness) for _, run in runs)


def _quantise(samples: list[Sample], coarseness: float) -> Track:
    pictures = np.stack([sample.thumbnail for sample in samples])
    steps = _steps(pictures, coarseness)
    levels = np.empty(pictures.shape, np.int16)
    shown = np.full(pictures.shape[1:], MID_GREY, np.float32)
    for index, step in enumerate(steps.astype(np.float32)):
        wanted = (pictures[index] - shown) / step
        taken = np.trunc(wanted + np.copysign(np.float32(0.5 - DEAD_ZONE), wanted)).clip(-255, 255)
        levels[index] = taken
        shown += taken * step
    return Track(samples[0].box, np.array([sample.time_ms for sample in samples], np.int64), steps, levels)


def _steps(pictures: np.ndarray, coarseness: float) -> np.ndarray:
    """Fine where little moves, since small changes are then all that places a copy in time."""
    contrast = sum(
        np.abs(np.diff(pictures, axis=axis)).sum(axis=(1, 2)) / pictures[0].size for axis in (1, 2)
    )
    change = np.abs(np.diff(pictures, axis=0)).mean(axis=(1, 2))
    steps = np.concatenate([FIRST_STEP * contrast[:1], 1.5 * change])  # type: ignore[index]
    steps = coarseness * steps.clip(FINEST_STEP * contrast, COARSEST_STEP * contrast)
    return np.rint(steps).clip(1, 64).astype(np.uint8)
