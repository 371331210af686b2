#!/usr/bin/env python3
"""Calibrate the two thresholds of the nip and tnip profiles that depend on the SIFT tables.

    calibrate_paper_profiles.py FOLDER

FOLDER holds unrelated clips. Each figure is the score that one in a thousand unrelated pairs passes.
"""

import sys
from itertools import combinations, islice
from pathlib import Path

import numpy as np

from cdva.descriptor import Box, Keyframe
from cdva.encoder import Settings
from cdva.matching.paper.distrat import verify
from cdva.matching.similarity import scfv_similarities
from cdva.video import find_media, open_video

QUANTILE = 0.999


def two_keyframes(path: Path) -> list[Keyframe]:
    """Describe the frames at one and two seconds, past any fade-in."""
    sift, extractor, keyframes = Settings("nip").point().sift, Settings("tnip").extractor(), []
    with open_video(path, threads=1) as video:
        for frame in islice(video.frames(1.0), 1, 3):
            size = sift.size_for(frame.width, frame.height)
            scfv, local = extractor.handcrafted(frame.rgb(*size), sift)
            keyframes.append(Keyframe(0, Box(), size, scfv, None, local))
    return keyframes


def report(name: str, unrelated: np.ndarray, related: np.ndarray) -> None:
    threshold = np.quantile(unrelated, QUANTILE)
    print(
        f"{name}: {threshold:.3f} ({len(unrelated)} unrelated pairs, median {np.median(unrelated):.3f}); "
        f"{np.mean(related > threshold):.0%} of {len(related)} pairs a second apart in one clip pass it"
    )


def main(folder: Path) -> None:
    clips = [pair for pair in map(two_keyframes, find_media(folder)) if len(pair) == 2]
    first, second = ([pair[index] for pair in clips] for index in (0, 1))
    scores = scfv_similarities(first, second)
    report("verTh", scores[~np.eye(len(clips), dtype=bool)], scores.diagonal())
    unrelated = [verify(ours, theirs).weight for ours, theirs in combinations(first, 2)]
    report("DISTRAT", np.array(unrelated), np.array([verify(*pair).weight for pair in clips]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
