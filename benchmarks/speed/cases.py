"""What time_features.py times: a feature's command and API call on one input."""

import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cdva
from benchmarks.speed.timing import ENCODE, NEW_FOLDER, run


class Case(NamedTuple):
    """`floor` is the unavoidable work, and is given what `api` returned. `reset` undoes a run."""

    input: str
    command: Callable[[], object] | None
    api: Callable[[], object] | None
    floor: Callable[[object], object]
    reset: Callable[[], object] = lambda: None


def command(*words: object, **options: Path) -> Callable[[], object]:
    return partial(run, *words, **options)


def removal(*folders: Path) -> Callable[[], object]:
    return lambda: [shutil.rmtree(folder, ignore_errors=True) for folder in folders]


def encoding(name: str, source: Path, floor: Callable, **options: str) -> Case:
    flags = [f"--{option}={value}" for option, value in options.items()]
    api = partial(cdva.encode, source, cdva.Settings(**options))
    return Case(name, command(ENCODE, source, "-o", NEW_FOLDER, *flags), api, floor)


class Inputs:
    """The files that cases use. `copy` is a query video that holds part of the reference video `source`."""

    def __init__(self, clips: Path, benchmark: Path, evaluation: Path, library: Path, work: Path) -> None:
        self.clips, self.evaluation, self.library = clips, evaluation, library
        self.work, self.cache, self.out = work, work / "cache", work / "out"
        self.references, self.videos = (sorted((benchmark / n).iterdir()) for n in ("references", "queries"))
        self.db, self.queries = (benchmark / "descriptors" / "16" / n for n in ("references", "queries"))
        for folder in self.db, self.queries:
            run(ENCODE, benchmark / folder.name, "-o", folder)
        truth = json.loads((benchmark / "truth.json").read_text())["queries"]
        self.copy = next(video for video in self.videos if truth[video.stem].get("reference"))
        self.source = next(
            video for video in self.references if video.stem == truth[self.copy.stem]["reference"]
        )
        self.short_and_long = {"one short clip": self.copy, "405 s of 360p": clips / "360p.mp4"}

    def folder_of(self, files: list[Path]) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.work))
        for file in files:
            shutil.copy(file, folder)
        return folder

    def converted(self, source: Path, name: str, *options: object) -> Path:
        run("ffmpeg", "-nostdin", "-v", "error", "-y", "-i", source, *options, self.work / name)
        return self.work / name
