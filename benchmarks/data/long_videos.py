"""Descriptors of 12 and 120 minutes, for timing the matcher: a generated film, its copy and a still view.

python -m benchmarks.data.long_videos FOLDER
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import cdva
from cdva.codec import dumps
from cdva.video import VideoWriter

KINDS = ("film", "copy", "static")
WIDTH, HEIGHT, RATE = 256, 144, 5
SHOT_SECONDS = 6


def view(shot: int) -> np.ndarray:
    random = np.random.default_rng(shot)
    size = 2 * WIDTH, 2 * HEIGHT
    layers = (
        cv2.resize(random.uniform(0, 85, (n, 2 * n, 3)), size, interpolation=cv2.INTER_CUBIC)
        for n in (6, 18, 50)
    )
    return sum(layers).clip(0, 255).astype(np.uint8)


def pictures(kind: str, seconds: int) -> Iterator[np.ndarray]:
    # The copy is mirrored, and its frames fall between the film's.
    delay, shown, world = 0.1 * (kind == "copy"), None, None
    for number in range(seconds * RATE):
        shot, time = (10**6, 0.0) if kind == "static" else divmod(number / RATE + delay, SHOT_SECONDS)
        if shot != shown:
            shown, world = shot, view(int(shot))
        x, y = (1 + np.sin(shot + np.array([0.2, 0.13]) * time)) / 2
        picture = cv2.warpAffine(world, np.array([[1, 0, -x * WIDTH], [0, 1, -y * HEIGHT]]), (WIDTH, HEIGHT))
        yield cv2.flip(picture, 1) if kind == "copy" else picture


def make_long_video(kind: str, seconds: int, target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with VideoWriter(video := Path(folder, f"{kind}.mp4"), WIDTH, HEIGHT, RATE) as writer:
            for picture in pictures(kind, seconds):
                writer.write(picture)
        cdva.encode_file(video, target)


def main(folder: Path) -> None:
    for kind in KINDS:
        long, short = folder / f"{kind}-120.cdva", folder / f"{kind}-12.cdva"
        if not long.exists():
            make_long_video(kind, 7200, long)
        whole = cdva.read(long)
        segments = tuple(segment for segment in whole.segments if segment.end_ms <= 720_000)
        end = segments[-1].end_ms
        trailer = replace(whole.trailer, duration_ms=end, spans_ms=((0, end),))
        short.write_bytes(dumps(replace(whole, segments=segments, trailer=trailer)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
