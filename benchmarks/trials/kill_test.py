"""Kill cdva-encode and cdva index with SIGKILL at random moments, and check what the next run makes of it.

    python -m benchmarks.trials.kill_test VIDEOS [--kills 50] [--seed 0]

VIDEOS is a folder of a few short clips; it is only read. Kills take turns among encoding, indexing, and
following moved videos. A moment is a random number of changes to the library's files, then a random delay,
so that kills land amid the writing and not the start-up. A second run works on the same target meanwhile.
Half of the time it is killed too, and otherwise it must succeed.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from cdva.codec import DescriptorFile
from cdva.library import Library, index_folder, library
from cdva.library.sources import source_path
from cdva.library.state import STATE_FOLDER

POLL_SECONDS = 0.003
MAX_DELAY_SECONDS = 0.01
ENCODE, INDEX = ("encode", "videos", "-o", "db"), ("index", "db")
PHASES = {"encoding": ENCODE, "indexing": INDEX, "moving": ENCODE}


def require(condition: object, fault: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {fault}")


def sizes(folder: Path) -> dict[Path, int]:
    found = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):
                found[path] = path.stat().st_size
    return found


class Trial:
    """Works in `folder`, on a copy of the videos."""

    def __init__(self, videos: Path, folder: Path, workers: int) -> None:
        self._folder, self._videos, self._db = folder, folder / "videos", folder / "db"
        self._workers = workers
        shutil.copytree(videos, self._videos)
        self._originals = sorted(sizes(self._videos))
        self._changes: dict[str, int] = {}
        self._expected: dict[str, tuple] = {}
        self._sound: set[bytes] = set()
        for phase in PHASES:
            self._prepare(phase)
            self._changes[phase] = self._run(phase)[0]
            self._sound |= set(self._files().values())
            if phase == "encoding":
                shutil.copytree(self._db, folder / "encoded")
            self._expected[phase] = self._results()

    def kill(self, phase: str, chance: random.Random) -> bool:
        """Kill one run and check the next. Return False if the run ended before the kill."""
        self._prepare(phase)
        before = self._contents()
        moment = chance.randint(1, self._changes[phase]), chance.uniform(0, MAX_DELAY_SECONDS)
        with self._start(phase) as rival:
            _, finished, killed = self._run(phase, moment)
            if kills_both := chance.random() < 0.5:
                _kill(rival, phase)
            _require_success(rival, phase, may_be_killed=kills_both)
        if not killed:
            return False
        left = {path: data for path, data in self._files().items() if path.suffix == ".cdva"}
        require(set(left.values()) <= self._sound, f"{phase}: a descriptor is damaged")
        require(before <= self._contents(), f"{phase}: a descriptor is lost")
        require(phase == "moving" or finished <= left.keys(), f"{phase}: a new descriptor is lost")
        self._run(phase)
        require(self._results() == self._expected[phase], f"{phase}: the next run has other results")
        return True

    def _prepare(self, phase: str) -> None:
        shutil.rmtree(self._db, ignore_errors=True)
        for path in self._originals:
            moved = self._videos / "moved" / path.relative_to(self._videos).with_name(f"new {path.name}")
            source, target = (path, moved) if phase == "moving" else (moved, path)
            if source.exists():
                os.renames(source, target)
        if phase != "encoding":
            shutil.copytree(self._folder / "encoded", self._db)
        if phase == "indexing":
            # With half of the files changed since, the run has to forget, add and merge.
            index_folder(self._db)
            for path in sorted(self._db.rglob("*.cdva"))[::2]:
                path.touch()

    def _start(self, phase: str) -> subprocess.Popen:
        command = [Path(sys.executable).with_name("cdva"), *PHASES[phase], "--workers", str(self._workers)]
        return subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def _run(self, phase: str, moment: tuple[int, float] | None = None) -> tuple[int, set[Path], bool]:
        """Return how many changes were seen, the descriptors that were seen, and whether it was killed."""
        changes, seen, finished = 0, sizes(self._db), set()
        process = self._start(phase)
        while process.poll() is None:
            time.sleep(POLL_SECONDS)
            now = sizes(self._db)
            changes, seen = changes + (now != seen), now
            finished |= {path for path in now if path.suffix == ".cdva"}
            if moment and changes >= moment[0]:
                time.sleep(moment[1])
                _kill(process, phase)
        _require_success(process, phase, may_be_killed=bool(moment))
        return changes, finished, process.returncode == -signal.SIGKILL

    def _files(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in sizes(self._db) if STATE_FOLDER not in path.parts}

    def _contents(self) -> set[bytes]:
        """Return the fingerprints of the videos that have a descriptor."""
        contents = set()
        for path in self._db.rglob("*.cdva"):
            with DescriptorFile(path) as file:
                contents.add(file.trailer.source.fingerprint)
        return contents

    def _results(self) -> tuple:
        searched = Library(self._db)
        videos = [source_path(path) for path in searched.paths()]
        require(all(videos), "a descriptor's video is not on record")
        return self._files(), videos, [searched.search(path) for path in searched.paths()]


def _kill(process: subprocess.Popen, phase: str) -> None:
    with suppress(psutil.NoSuchProcess):
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        process.wait()
        require(all(map(_has_ended, workers)), f"{phase}: a worker outlived its parent")


def _require_success(process: subprocess.Popen, phase: str, may_be_killed: bool) -> None:
    errors = process.communicate()[1].decode(errors="replace")
    allowed = (0, -signal.SIGKILL) if may_be_killed else (0,)
    require(process.returncode in allowed, f"{phase}: exit status {process.returncode}: {errors}")


def _has_ended(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        for _ in range(1000):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.01)
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    library.TINY_FILES = 0  # So few files would otherwise be searched without the index.
    chance, kills = random.Random(options.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(options.videos, Path(folder), options.workers)
        while kills.total() < options.kills:
            phase = list(PHASES)[kills.total() % len(PHASES)]
            kills[phase] += trial.kill(phase, chance)
    counts = ", ".join(f"{count} while {phase}" for phase, count in kills.items())
    print(f"{kills.total()} kills ({counts}): nothing lost or damaged, and the same results")


if __name__ == "__main__":
    main()
