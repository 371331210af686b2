"""Decode what the encoder samples of some videos, and do nothing with it: the least that encoding can take.

python -m benchmarks.speed.decode VIDEO...
"""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from cdva.files import usable_cores
from cdva.video import open_video

SAMPLE_INTERVAL = 0.2


def on_all_cores(function: Callable, items: Sequence) -> None:
    with ThreadPoolExecutor(usable_cores()) as threads:
        list(threads.map(function, items))


def decode(path: Path, interval: float | None = SAMPLE_INTERVAL, threads: int | None = None) -> None:
    with open_video(path, threads) as video:
        for _ in video.frames(interval):
            pass


def decode_all(paths: Sequence[Path], interval: float | None = SAMPLE_INTERVAL) -> None:
    on_all_cores(partial(decode, interval=interval, threads=1 if len(paths) > 1 else None), paths)


if __name__ == "__main__":
    decode_all([Path(name) for name in sys.argv[1:]])
