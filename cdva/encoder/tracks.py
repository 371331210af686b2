"""Quantising the samples' tiny pictures into tracks: fine where little moves, and coarse where much does.

Takes before one camera differ in small things, which cost few bytes. A moving camera costs many, and no
other footage resembles it even coarsely.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from cdva.compiled import kernel
from cdva.descriptor import MID_GREY, Track
from cdva.encoder.samples import CutDetector, Sample, tiny_picture

# The step's bounds, as shares of the contrast between neighbouring cells.
FINEST_STEP = 0.2
COARSEST_STEP = 1.1
FIRST_STEP = 0.4
# Rounding towards zero by this much keeps noise from flipping a cell back and forth.
DEAD_ZONE = 0.15
# A shot keeps all its cells while up to this share of them change from picture to picture. Beyond, it keeps
# as many as make the same number of changes, and at least the second share.
CALM_SHARE = 0.2
LEAST_CELL_SHARE = 0.32
# A cell has changed if it moves by this share of the contrast, and by a grey level.
CHANGED = 0.14


def quantise_tracks(samples: Sequence[Sample], coarseness: float) -> tuple[Track, ...]:
    """Return one track for each run of samples that share a box and a shot."""
    return tuple(_quantise(run, coarseness) for run in _runs(samples))


def _runs(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    for _, boxed in groupby(samples, key=lambda sample: (sample.box, sample.thumbnail.shape)):
        cuts, run = CutDetector(), []  # type: ignore[var-annotated]
        for sample in boxed:
            if cuts.starts_a_shot(sample) and len(run) > 1:
                yield run
                run = []
            run.append(sample)
        yield run


def _quantise(samples: list[Sample], coarseness: float) -> Track:
    pictures = np.stack([sample.thumbnail for sample in samples])
    contrast, _, changed = _activity(pictures)
    share = max(CALM_SHARE / max(changed.mean(), CALM_SHARE), LEAST_CELL_SHARE)
    if share < 1:
        cells = round(share * pictures[0].size)
        pictures = np.stack([tiny_picture(sample.grey, cells) for sample in samples])
    contrast, change, _ = _activity(pictures)
    # Fine where little moves, since small changes are then all that places a copy in time.
    steps = np.concatenate([FIRST_STEP * contrast[:1], 1.5 * change[1:]])
    steps = coarseness * steps.clip(FINEST_STEP * contrast, COARSEST_STEP * contrast)
    steps = np.rint(steps).clip(1, 64).astype(np.uint8)
    times = np.array([sample.time_ms for sample in samples], np.int64)
    return Track(samples[0].box, times, steps, _levels(pictures, steps))


@kernel
def _activity(pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each picture's contrast between neighbours, its mean change, and its share of changed cells."""
    count, rows, columns = pictures.shape
    contrast, change, changed = np.zeros(count), np.zeros(count), np.zeros(count)
    for index in range(count):
        picture, before = pictures[index], pictures[max(index - 1, 0)]
        for y in range(rows):
            for x in range(columns):
                grey = picture[y, x]
                contrast[index] += abs(grey - picture[y, max(x - 1, 0)]) + abs(
                    grey - picture[max(y - 1, 0), x]
                )
        contrast[index] /= picture.size
        for y in range(rows):
            for x in range(columns):
                moved = abs(picture[y, x] - before[y, x])
                change[index] += moved / picture.size
                changed[index] += (moved > max(CHANGED * contrast[index], 1)) / picture.size
    return contrast, change, changed


@kernel
def _levels(pictures: np.ndarray, steps: np.ndarray) -> np.ndarray:
    count = len(pictures)
    flat, levels = pictures.reshape(count, -1), np.empty((count, pictures[0].size), np.int16)
    shown = np.full(flat.shape[1], MID_GREY, np.int32)
    for index in range(count):
        step = np.int32(steps[index])
        for cell in range(len(shown)):
            wanted = (flat[index, cell] - shown[cell]) / step
            levels[index, cell] = min(max(int(wanted + np.copysign(0.5 - DEAD_ZONE, wanted)), -255), 255)
            shown[cell] += levels[index, cell] * step
    return levels.reshape(pictures.shape)
