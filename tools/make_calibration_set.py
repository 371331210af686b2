#!/usr/bin/env python3
"""Build the videos that the match threshold is fitted on. Needs ffmpeg on PATH.

    make_calibration_set.py FOOTAGE OUT

OUT gets a benchmark of every edit (see make_copies.py), and two folders of hard negatives.
In scenes/, NAME.early and NAME.late are two stretches of one clip that share no frame.
In overlaid/, unrelated clips carry the same banner, or the same ticker and subtitles.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.data.make_copies import BANNER, EDITS, boxed, build, read_clips, transcode
from benchmarks.data.more_edits import MORE_EDITS, SUBTITLES, TICKER

SEED = 100
COPIES_PER_EDIT = 7


def hard_negatives(footage: Path, out: Path) -> None:
    jobs = []
    for number, (clip, *_) in enumerate(read_clips(footage).values()):
        name, length = clip.path.stem, min(5.0, clip.seconds * 0.4)
        overlay = f"{TICKER},{SUBTITLES}" if number % 3 == 0 else BANNER
        jobs.append((clip, 0.3, 3.0, f"{boxed()},{overlay}", out / "overlaid" / f"{name}.mp4"))
        if length >= 2:
            for part, start in ("early", 0.0), ("late", min(clip.seconds, 15) - length):
                jobs.append((clip, start, length, "null", out / "scenes" / f"{name}.{part}.mp4"))

    def render(clip, start, length, graph, target):
        target.parent.mkdir(exist_ok=True)
        transcode(["-ss", str(start), "-t", str(length), "-i", str(clip.path)], graph, ("-crf", "27"), target)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda job: render(*job), jobs))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    footage, out = map(Path, sys.argv[1:])
    build(footage, out, [], SEED, COPIES_PER_EDIT, EDITS | MORE_EDITS)
    hard_negatives(footage, out)
