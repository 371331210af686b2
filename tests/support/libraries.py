"""Libraries for tests: a few encoded films, cut and joined as descriptors, among random ones."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from cdva import encode
from cdva.codec import dumps
from cdva.library.library import TINY_FILES
from support.footage import scene, write_video
from support.synthetic_descriptors import make_descriptor

RATE = 5


def encoded(pictures):
    with tempfile.TemporaryDirectory() as folder:
        return encode(write_video(Path(folder, "clip.mp4"), pictures, RATE), threads=1)


@cache
def film(seed, seconds=4):
    return encoded(scene(seed, seconds, RATE))


@cache
def copy_of(seed, seconds=4):
    return encoded([cv2.resize(picture, (256, 144)) for picture in scene(seed, seconds, RATE)])


@cache
def black(seconds=12):
    return encoded([np.zeros((180, 320, 3), np.uint8)] * seconds * RATE)


@cache
def noise(seed, segments=2):
    """Random features under the real model, two seconds a segment."""
    descriptor, random = (
        make_descriptor(seed=seed, segments=segments, gaussians=40),
        np.random.default_rng(seed),
    )

    def flickering(track):
        pictures = random.integers(-5, 6, track.levels.shape, np.int16)
        return replace(track, steps=np.full_like(track.steps, 8), levels=np.diff(pictures, axis=0, prepend=0))

    parts = tuple(replace(s, tracks=tuple(map(flickering, s.tracks))) for s in descriptor.segments)
    return replace(descriptor, header=film(1).header, segments=parts)


def joined(*descriptors):
    segments, start = [], 0
    for descriptor in descriptors:
        segments += [
            replace(
                segment,
                start_ms=segment.start_ms + start,
                end_ms=segment.end_ms + start,
                keyframes=tuple(replace(k, time_ms=k.time_ms + start) for k in segment.keyframes),
                tracks=tuple(replace(t, times_ms=t.times_ms + start) for t in segment.tracks),
            )
            for segment in descriptor.segments
        ]
        start += descriptor.trailer.duration_ms
    trailer = replace(film(1).trailer, duration_ms=start, spans_ms=((0, start),))
    return replace(film(1), segments=tuple(segments), trailer=trailer)


def save(path, descriptor):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(dumps(descriptor))
    return path


def fill(folder):
    """Make a library of film1.cdva and film2.cdva, and enough others to need an index."""
    for seed in (1, 2):
        save(folder / f"film{seed}.cdva", film(seed))
    for seed in range(TINY_FILES + 4):
        save(folder / "others" / f"{seed:02}.cdva", noise(seed))
    return folder


def names(results):
    return sorted(Path(result.reference).stem for result in results)
