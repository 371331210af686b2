"""The research features' cases, in the manner of main_cases.py."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import cdva
from benchmarks.speed.cases import Case, Inputs, command, encoding, removal
from benchmarks.speed.decode import decode, decode_all, on_all_cores
from benchmarks.speed.timing import CDVA
from cdva.analysis.characterization import study
from cdva.analysis.characterization.features import BATCH_FRAMES, load_describer
from cdva.analysis.characterization.report import write_report
from cdva.analysis.evaluation import open_benchmark, read_results
from cdva.video import open_video


def _run_network(count: int, shape: tuple[int, ...], **options: str) -> None:
    pool = partial(cdva.Settings(**options).resolved_profile().deep.pool, device="cpu")
    on_all_cores(pool, [np.zeros(shape, np.uint8)] * count)


def _paper_profile(inputs: Inputs, shape: tuple[int, ...], **options: str) -> Iterator[Case]:
    for name, file in ("5 s of 1080p", "5-seconds.mp4"), ("30 s of 1080p", "no-b-frames.mp4"):

        def floor(descriptor: cdva.Descriptor, file: str = file) -> None:
            decode(inputs.clips / file, None)
            _run_network(len(descriptor.keyframes), shape, **options)

        yield encoding(name, inputs.clips / file, floor, **options)


def nip(inputs: Inputs) -> Iterator[Case]:
    """Decoding, and the network"""
    return _paper_profile(inputs, (480, 640, 3), profile="nip")


def tnip(inputs: Inputs) -> Iterator[Case]:
    """Decoding, and the network"""
    return _paper_profile(inputs, (16, 112, 112, 3), profile="tnip", backbone="r3d-18-inflated")


def train(inputs: Inputs) -> Iterator[Case]:
    """Decoding, and the network"""
    for count in 15, 100:
        videos = inputs.videos[:count]

        def floor(_: object, videos: list[Path] = videos) -> None:
            decode_all(videos, interval=1)
            record = json.loads(next(inputs.out.glob("whitening-*.json")).read_text())
            _run_network(record["samples"], (160, 160, 3))

        ways = command(CDVA, "train", *videos, "-o", inputs.out), partial(cdva.train, videos, inputs.out)
        yield Case(f"{count} clips", *ways, floor, removal(inputs.out))


def evaluate(inputs: Inputs) -> Iterator[Case]:
    """Parsing the JSON"""
    for name, file in ("vcsl", "predictions.json"), ("fivr", "results.json"):
        truth = inputs.evaluation / name

        def api(name: str = name, truth: Path = truth, file: str = file) -> None:
            benchmark = open_benchmark(name, truth)
            benchmark.score(read_results(benchmark, truth / file))

        def floor(_: object, truth: Path = truth) -> None:
            for path in truth.glob("*.json"):
                json.loads(path.read_bytes())

        yield Case(
            name, command(CDVA, "evaluate", name, "--truth", truth, "--results", truth / file), api, floor
        )


def characterize(inputs: Inputs) -> Iterator[Case]:
    """The network"""
    cache, network = inputs.cache / "characterization", load_describer("vgg16.tv_in1k", "cpu")
    with open_video(inputs.copy) as video:
        picture = network.prepare(next(video.frames()))

    def api(folder: Path) -> None:
        write_report(study.characterize(folder), inputs.out)

    def floor(_: object) -> None:
        for path in (cache / "features").iterdir():
            frames = len(np.load(path)["mac"])
            for start in range(0, frames, BATCH_FRAMES):
                network.describe([picture] * min(BATCH_FRAMES, frames - start))

    for count in 5, 20:
        folder = inputs.folder_of(inputs.videos[:count])
        ways = command(CDVA, "characterize", folder, "-o", inputs.out), partial(api, folder)
        yield Case(f"{count} clips", *ways, floor, removal(cache))


FEATURES = nip, tnip, train, evaluate, characterize
