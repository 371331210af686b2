"""Making and editing short videos, as lists of RGB arrays at 25 frames a second, and describing them."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

import cdva
from cdva.matching import PreparedVideo
from support.footage import texture, write_video

RATE = 25
SIZE = (320, 180)


def described(pictures, operating_point=16, rate=RATE, crf=23):
    with tempfile.TemporaryDirectory() as folder:
        path = write_video(
            Path(folder, "clip.mp4"), pictures, rate, options={"preset": "veryfast", "crf": str(crf)}
        )
        return PreparedVideo(cdva.encode(path, cdva.Settings(operating_point=operating_point)))


def described_still(picture):
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(path := f"{folder}/still.jpg", picture[..., ::-1])
        return PreparedVideo(cdva.encode(path))


def part(pictures, start, end, speed=1.0):
    return [pictures[int(position)] for position in np.arange(round(start * RATE), round(end * RATE), speed)]


def resized(picture, size=SIZE):
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def pasted(picture, ground, left, top, size):
    ground = ground.copy()
    ground[top : top + size[1], left : left + size[0]] = resized(picture, size)
    return ground


def flat(colour, size=SIZE):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def with_banner(picture):
    picture = picture.copy()
    height, width = picture.shape[:2]
    picture[int(0.78 * height) : int(0.94 * height)] = (10, 20, 120)
    picture[int(0.05 * height) : int(0.2 * height), int(0.8 * width) : int(0.96 * width)] = (220, 0, 0)
    cv2.putText(picture, "LATEST NEWS at nine", (12, int(0.91 * height)), 0, 0.8, (255, 255, 255), 2)
    cv2.putText(picture, "TV5", (int(0.82 * width), int(0.17 * height)), 0, 0.6, (255, 255, 255), 2)
    return picture


def title_card(words):
    card = flat(0)
    cv2.putText(card, words, (50, 100), 0, 0.9, (255, 255, 255), 2, cv2.LINE_AA)
    return card


def fixed_camera(seed, seconds, place=77):
    """Figures wander through one unmoving view; `seed` decides their paths."""
    random = np.random.default_rng(seed)
    ground, count = texture(place, *SIZE), round(seconds * RATE)
    figures = [texture(place + 1 + number, 24, 44) for number in range(3)]
    stops = random.uniform((0, 0), (SIZE[0] - 24, SIZE[1] - 44), (3, int(seconds / 3) + 2, 2))
    for number in range(count):
        picture, (leg, share) = ground, divmod(number / RATE / 3, 1)
        for figure, path in zip(figures, stops, strict=True):
            left, top = (path[int(leg)] * (1 - share) + path[int(leg) + 1] * share).astype(int)
            picture = pasted(figure, picture, left, top, (24, 44))
        yield picture


def times(segment):
    return segment.query_start, segment.query_end, segment.reference_start, segment.reference_end
