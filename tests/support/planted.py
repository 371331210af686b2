"""Videos that are tracks and nothing else, to test the matcher's stages with no decoder and no network."""

import cv2
import numpy as np

from cdva.descriptor import Box, Descriptor, Header, Model, Segment, Source, Trailer
from cdva.encoder.samples import Sample, tiny_picture
from cdva.encoder.tracks import quantise_tracks
from cdva.matching import PreparedVideo

WIDTH, HEIGHT, INTERVAL = 256, 144, 0.2


def blotches(seed, width=WIDTH, height=HEIGHT):
    random = np.random.default_rng(seed)
    layers = (random.uniform(0, 85, (max(height // size, 2), max(width // size, 2))) for size in (30, 12, 6))
    grey = sum(cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers)
    return grey.clip(0, 255).astype(np.uint8)


def take(seed, place=0):
    """Return a function of time: figures cross one view, on paths that `seed` decides."""
    ground, figures = blotches(place), [blotches(place + number, 40, 56) for number in (101, 102, 103)]
    phases, rates = np.random.default_rng(seed).uniform((0, 0.15), (6, 0.4), (3, 2, 2)).transpose(2, 0, 1)

    def at(time):
        picture = ground.copy()
        places = (1 + np.sin(phases + rates * time)) / 2 * (WIDTH - 40, HEIGHT - 56)
        for figure, (x, y) in zip(figures, places, strict=True):
            shift = np.array([[1, 0, x], [0, 1, y]])
            cv2.warpAffine(figure, shift, (WIDTH, HEIGHT), picture, borderMode=cv2.BORDER_TRANSPARENT)
        return picture

    return at


def moments(start, end, speed=1.0):
    return np.arange(start, end - 1e-6 * speed, INTERVAL * speed)


def windowed(picture, left, top, side):
    """Return the part of a picture from (left, top) on, all in 0..1, at the full size."""
    warp = np.array([[1, 0, -left * WIDTH], [0, 1, -top * HEIGHT]]) / side
    return cv2.warpAffine(picture, warp, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def planted(greys):
    samples = [
        Sample(round(1000 * INTERVAL * number), Box(), np.empty(0), grey, tiny_picture(grey, 64 * 36))
        for number, grey in enumerate(greys)
    ]
    duration = round(1000 * INTERVAL * len(samples)) * (len(samples) > 1)
    segment = Segment(0, max(duration, 1), (), 0, quantise_tracks(samples, 0.68))
    trailer = Trailer(Source("planted", 0, WIDTH, HEIGHT, b""), duration, ((0, duration),))
    return PreparedVideo(Descriptor(Header(Model("default", "", "", 512, 1), 16), (segment,), trailer))
