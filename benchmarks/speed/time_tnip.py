"""Time TNIP's extraction against eight separate float32 torch passes, both on one thread.

    python -m benchmarks.speed.time_tnip VIDEO [--backbone NAME]

Exits with 1 unless it is at least twice as fast, with a cosine of at least 0.99 on every clip.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.figures import Table, save
from benchmarks.speed.timing import rounded, timed
from cdva.encoder import Settings
from cdva.encoder.clips import clip_picture
from cdva.errors import CdvaError
from cdva.features.acceleration import has_native_bfloat16
from cdva.features.clip_networks import ClipNetwork, clip_network
from cdva.features.deep import COMPONENTS, TnipFeature
from cdva.features.tnip import halves, pool_maps, transformed
from cdva.video import open_video

MIN_SPEED_UP = 2
MIN_COSINE = 0.99


@torch.inference_mode()
def plain_tnip(network: ClipNetwork, clip: np.ndarray) -> np.ndarray:
    scaled = (clip / 255 - network.mean) / network.deviation
    batch = torch.tensor(scaled, dtype=torch.float32).permute(3, 0, 1, 2)[None]
    transforms = [transform for half in halves(COMPONENTS) for transform in half]
    maps = {t: network.stages(transformed(batch, t).contiguous())[0] for t in transforms}
    return pool_maps(maps, COMPONENTS).numpy()


def clips_of(path: Path, feature: TnipFeature) -> Iterator[np.ndarray]:
    with open_video(path, threads=1) as video:
        frames = islice(video.frames(None), 0, None, feature.interval)
        while len(clip := list(islice(frames, feature.frames))) == feature.frames:
            yield np.stack([clip_picture(frame, feature.side) for frame in clip])


def run(arguments: argparse.Namespace) -> bool:
    torch.set_num_threads(1)
    feature = Settings("tnip", backbone=arguments.backbone, weights=arguments.weights).resolved_profile().deep
    assert isinstance(feature, TnipFeature)
    clips = list(islice(clips_of(arguments.video, feature), arguments.clips))
    if not clips:
        raise CdvaError(f"{arguments.video}: too short for a clip")
    network = clip_network(feature.backbone, arguments.weights)
    ways = (lambda clip: plain_tnip(network, clip)), (lambda clip: feature.pool(clip, "cpu"))
    if not arguments.cosine_only:
        for extract in ways:
            extract(clips[0])  # Loading and the choice of kernels happen once.
    # In turns, so that a change in the machine's load falls on both.
    plain, ours = zip(*([timed(partial(extract, clip)) for extract in ways] for clip in clips), strict=True)

    cosine = min(float(a @ b) for (_, a), (_, b) in zip(plain, ours, strict=True))
    precision = "bfloat16" if has_native_bfloat16() else "float32"
    print(f"{feature.backbone} in {precision}, {len(clips)} clips: lowest cosine {cosine:.5f}")
    if arguments.cosine_only:
        return cosine >= MIN_COSINE
    slow, fast = (statistics.median(seconds for seconds, _ in runs) for runs in (plain, ours))
    method = (
        f"One keyframe on one thread, in {precision}, beside eight separate float32 passes in plain torch."
    )
    row = [feature.backbone, rounded(fast), rounded(slow), round(cosine, 4)]
    table = Table(["Backbone", "cdva, s", "Plain passes, s", "Lowest cosine between them"], [row])
    save("speed-tnip", "TNIP", method, "python -m benchmarks.speed.time_tnip VIDEO", [table])
    return cosine >= MIN_COSINE and slow / fast >= MIN_SPEED_UP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--backbone", default="r3d-18-inflated")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--clips", type=int, default=3)
    parser.add_argument("--cosine-only", action="store_true")
    try:
        sys.exit(0 if run(parser.parse_args()) else 1)
    except CdvaError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
