"""Time every feature by command and by API, beside the work that it cannot avoid. Needs ffmpeg.

    time_features.py CLIPS BENCHMARK EVALUATION LIBRARY [--features NAME ...]

CLIPS is what make_timing_clips.sh wrote. BENCHMARK is what make_copies.py wrote, after measure_accuracy.py.
EVALUATION holds fivr/ and vcsl/ with labels and results. LIBRARY is a large folder of descriptors, whose
index is rebuilt. The API's libraries and networks are loaded beforehand; a command loads its own.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cdva
from benchmarks.trials.load_server import server
from cdva.analysis.characterization import report as characterization_report
from cdva.analysis.characterization import study
from cdva.analysis.characterization.features import BATCH_FRAMES, load_describer
from cdva.analysis.evaluation import open_benchmark, read_results
from cdva.descriptor import Block
from cdva.files import usable_cores
from cdva.library import index_folder
from cdva.library.workers.executor import open_executor
from cdva.video import open_video
from cdva.web.report.document import write_report
from cdva.web.report.pictures import source_frames

CDVA = Path(sys.executable).with_name("cdva")


class Case(NamedTuple):
    """`floor` is given what `api` returned. `reset` removes what a run would find already done."""

    input: str
    command: Callable[[], object]
    api: Callable[[], object]
    floor: Callable[[object], object]
    reset: Callable[[], object] = lambda: None


def command(*arguments: object, stdin: Path = Path(os.devnull)) -> Callable[[], None]:
    def run() -> None:
        with open(stdin, "rb") as source:
            done = subprocess.run([CDVA, *map(str, arguments)], stdin=source, capture_output=True)
        if done.returncode > (arguments[0] == "match"):
            sys.exit(done.stderr.decode())

    return run


def on_all_cores(function: Callable, items: list) -> None:
    with ThreadPoolExecutor(usable_cores()) as threads:
        list(threads.map(function, items))


def decode(path: Path, interval: float | None = 0.2, threads: int | None = None) -> None:
    with open_video(path, threads) as video:
        for _ in video.frames(interval):
            pass


def read_all(folder: Path, blocks: Block = Block.ALL) -> None:
    for path in folder.rglob("*.cdva"):
        cdva.read(path, blocks)


class Features:
    """Each public method yields a small case and a large one. Its docstring names the unavoidable work."""

    def __init__(self, paths: argparse.Namespace, work: Path) -> None:
        self.paths, self.work, self.out = paths, work, work / "out"
        self.videos = sorted((paths.benchmark / "queries").iterdir())
        self.db, self.queries = (
            paths.benchmark / "descriptors/16" / name for name in ("references", "queries")
        )
        self.clear = partial(shutil.rmtree, self.out, ignore_errors=True)
        truth = json.loads((paths.benchmark / "truth.json").read_text())["queries"]
        self.copy = next(video for video in self.videos if truth[video.stem].get("reference"))

    def _folder(self, files: list[Path]) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.work))
        for file in files:
            shutil.copy(file, folder)
        return folder

    def _encoding(self, name: str, source: Path, floor: Callable, **options: str) -> Case:
        flags = [f"--{option}={value}" for option, value in options.items()]
        api = partial(cdva.encode, source, cdva.Settings(**options))
        return Case(name, command("encode", source, "-o", self.out, *flags), api, floor, self.clear)

    def _paper_profile(self, shape: tuple[int, ...], **options: str) -> Iterator[Case]:
        pool = partial(cdva.Settings(**options).resolved_profile().deep.pool, device="cpu")
        for name, source in ("5 s of 1080p", "5-seconds.mp4"), ("30 s of 1080p", "no-b-frames.mp4"):

            def floor(descriptor: cdva.Descriptor, source: str = source) -> None:
                decode(self.paths.clips / source, None)
                on_all_cores(pool, [np.zeros(shape, np.uint8)] * len(descriptor.keyframes))

            yield self._encoding(name, self.paths.clips / source, floor, **options)

    def encode(self) -> Iterator[Case]:
        """Decoding"""
        for name, source in ("one short clip", self.copy), ("405 s of 360p", self.paths.clips / "360p.mp4"):
            yield self._encoding(name, source, lambda _, source=source: decode(source))

    def nip(self) -> Iterator[Case]:
        """Decoding, and the network"""
        return self._paper_profile((480, 640, 3), profile="nip")

    def tnip(self) -> Iterator[Case]:
        """Decoding, and the network"""
        return self._paper_profile((16, 112, 112, 3), profile="tnip", backbone="r3d-18-inflated")

    def train(self) -> Iterator[Case]:
        """Decoding, and the network"""
        pool = partial(cdva.Settings().resolved_profile().deep.pool, device="cpu")
        for count in 15, 100:
            videos = self.videos[:count]

            def floor(_: object, videos: list[Path] = videos) -> None:
                on_all_cores(partial(decode, interval=1, threads=1), videos)
                samples = json.loads(next(self.out.glob("whitening-*.json")).read_text())["samples"]
                on_all_cores(pool, [np.zeros((160, 160, 3), np.uint8)] * samples)

            api = partial(cdva.train, videos, self.out)
            yield Case(f"{count} clips", command("train", *videos, "-o", self.out), api, floor, self.clear)

    def evaluate(self) -> Iterator[Case]:
        """Parsing the JSON"""
        for name, file in ("vcsl", "predictions.json"), ("fivr", "results.json"):
            truth = self.paths.evaluation / name

            def api(name: str = name, truth: Path = truth, file: str = file) -> None:
                benchmark = open_benchmark(name, truth)
                benchmark.score(read_results(benchmark, truth / file))

            def floor(_: object, truth: Path = truth) -> None:
                for path in truth.glob("*.json"):
                    json.loads(path.read_bytes())

            yield Case(
                name, command("evaluate", name, "--truth", truth, "--results", truth / file), api, floor
            )

    def characterize(self) -> Iterator[Case]:
        """The network"""
        cache, network = self.work / "cache/characterization", load_describer("vgg16.tv_in1k", "cpu")
        with open_video(self.copy) as video:
            picture = network.prepare(next(video.frames()))

        def api(folder: Path) -> None:
            characterization_report.write_report(study.characterize(folder), self.out)

        def floor(_: object) -> None:
            for path in (cache / "features").iterdir():
                frames = len(np.load(path)["mac"])
                for start in range(0, frames, BATCH_FRAMES):
                    network.describe([picture] * min(BATCH_FRAMES, frames - start))

        for count in 5, 20:
            folder, reset = (
                self._folder(self.videos[:count]),
                partial(shutil.rmtree, cache, ignore_errors=True),
            )
            run = command("characterize", folder, "-o", self.out)
            yield Case(f"{count} clips", run, partial(api, folder), floor, reset)

    def index(self) -> Iterator[Case]:
        """Reading two blocks, on one core"""

        def api(folder: Path) -> None:
            with open_executor() as executor:
                index_folder(folder, rebuild=True, executor=executor)

        for folder in self.db, self.paths.library:
            yield Case(
                f"{len(list(folder.rglob('*.cdva'))):,} files",
                command("index", folder, "--rebuild"),
                partial(api, folder),
                lambda _, folder=folder: read_all(folder, Block.GLOBAL | Block.DEEP),
            )

    def dedup(self) -> Iterator[Case]:
        """Reading, on one core"""
        references, queries = (sorted(folder.glob("*.cdva")) for folder in (self.db, self.queries))
        for files in references[:12], references + queries[::8]:
            folder = self._folder(files)
            yield Case(
                f"{len(files)} files",
                command("dedup", folder),
                partial(cdva.find_duplicates, folder),
                lambda _, folder=folder: read_all(folder),
                partial(shutil.rmtree, folder / ".cdva-state", ignore_errors=True),
            )

    def report(self) -> Iterator[Case]:
        """Searching, and fetching the frames"""
        page = self.work / "report.html"

        def search(queries: list[Path]) -> list[cdva.Match]:
            with open_executor() as executor:
                spread = executor if len(queries) > 1 else None
                return [
                    m for found in cdva.Library(self.db).search_many(queries, executor=spread) for m in found
                ]

        def frame(place: tuple[str, str, float]) -> None:
            folder, descriptor, seconds = place
            source_frames(self.paths.benchmark / folder / Path(descriptor).stem, [seconds], 400)

        def floor(_: object, queries: list[Path]) -> None:
            pairs = [(match, segment) for match in search(queries) for segment in match.segments]
            places = [("queries", m.query, (s.query_start + s.query_end) / 2) for m, s in pairs]
            places += [
                ("references", m.reference, (s.reference_start + s.reference_end) / 2) for m, s in pairs
            ]
            on_all_cores(frame, places)

        for queries in [self.queries / f"{self.copy.name}.cdva"], sorted(self.queries.glob("*.cdva")):
            yield Case(
                f"{len(queries)} queries" if len(queries) > 1 else "1 query",
                command("match", *queries, self.db, "--report", page),
                lambda queries=queries: write_report(page, search(queries)),
                partial(floor, queries=queries),
            )

    def watch(self) -> Iterator[Case]:
        """Decoding"""

        def api(stream: Path) -> None:
            with open(stream, "rb") as source:
                list(cdva.watch(source, self.db))

        for name, source in ("one short clip", self.copy), ("405 s of 360p", self.paths.clips / "360p.mp4"):
            stream = self.work / f"{source.stem}.ts"
            subprocess.run(
                ["ffmpeg", "-nostdin", "-v", "error", "-i", source, "-c", "copy", stream], check=True
            )
            run = command("watch", "-", self.db, stdin=stream)
            yield Case(name, run, partial(api, stream), lambda _, stream=stream: decode(stream))

    def serve(self) -> Iterator[Case]:
        """Decoding"""
        library = cdva.Library(self.db)
        with server(self.db) as served:
            served.search(self.copy.read_bytes())
            for name, source in (
                ("one short clip", self.copy),
                ("30 s of 1080p", self.paths.clips / "hevc.mp4"),
            ):
                upload = partial(served.search, source.read_bytes())
                yield Case(
                    name, upload, partial(library.search, source), lambda _, source=source: decode(source)
                )


def timed(function: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def main() -> None:
    names = [name for name in vars(Features) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in "clips", "benchmark", "evaluation", "library":
        parser.add_argument(name, type=Path)
    parser.add_argument("--features", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    print("| Feature | Input | Command | API | Unavoidable | Which is |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        os.environ["CDVA_CACHE"] = os.path.join(work, "cache")
        features = Features(arguments, Path(work))
        command("encode", features.copy, "-o", features.out)()
        for name in arguments.features:
            method = getattr(features, name)
            for number, case in enumerate(method()):
                if not number:
                    case.reset()
                    case.api()
                times = []
                for way in case.command, case.api:
                    case.reset()
                    seconds, result = timed(way)
                    times.append(seconds)
                times.append(timed(partial(case.floor, result))[0])
                cells = name, case.input, *(f"{seconds:.3g} s" for seconds in times), method.__doc__
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
