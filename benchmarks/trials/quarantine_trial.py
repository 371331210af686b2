"""Kill `cdva dedup --quarantine` and `cdva restore` with SIGKILL at random moments, and check every file.

    python -m benchmarks.trials.quarantine_trial VIDEOS ELSEWHERE [--kills 50] [--seed 0] [--save]

VIDEOS is a folder of a few short clips; it is only read. ELSEWHERE is a folder on another file system, such
as /dev/shm, which takes every other quarantine. A moment is a random number of changes to the files, then a
random delay, so that kills land amid the moves and not the start-up.
"""

import argparse
import hashlib
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.figures import Table, save
from benchmarks.trials.kill_test import require, sizes

POLL_SECONDS = 0.0005
MAX_DELAY_SECONDS = 0.002
COPIES = 8
METHOD = """Each clip has eight identical copies, each with a subtitle file. Runs are killed in turn amid
quarantine and restore, on one file system and across two. After a kill the bytes of every file must exist
under its own name, the next run must succeed, and a restore must give back the very files and nothing
else."""


def digests(folder: Path) -> dict[Path, str]:
    files = [path for path in sizes(folder) if ".cdva-quarantine" not in path.parts]
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def start(*arguments: object) -> subprocess.Popen:
    command = [str(Path(sys.executable).with_name("cdva")), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(*arguments: object) -> None:
    process = start(*arguments)
    errors = process.communicate()[1]
    require(process.returncode == 0, f"{arguments[0]} after a kill: {errors}")


def kill_amid(arguments: tuple, watched: list[Path], changes: int, delay: float) -> bool:
    """Kill the command after it has changed so many files. Return whether it was still running."""
    process, before = start(*arguments), set().union(*map(sizes, watched))
    while process.poll() is None and len(before ^ set().union(*map(sizes, watched))) < changes:
        time.sleep(POLL_SECONDS)
    time.sleep(delay)
    process.kill()
    process.communicate()
    return process.returncode < 0


def trial(clips: Path, here: Path, elsewhere: Path, kills: int, seed: int) -> Counter[tuple[str, str]]:
    videos, chance, counts = here / "videos", random.Random(seed), Counter[tuple[str, str]]()
    for number in range(COPIES + 1):
        for clip in shutil.copytree(clips, videos / str(number)).iterdir():
            clip.with_suffix(".srt").write_text(clip.name)
    os.environ["CDVA_CACHE"] = str(here / "cache")
    finish("dedup", videos, "--workers", 1)
    original = digests(videos)
    kept = {path for path in original if path.parent.name == "0"}
    while counts.total() < kills:
        disk, held = [("one", here / "held"), ("two", elsewhere / "held")][counts.total() // 2 % 2]
        dedup, restore = ("dedup", videos, "--workers", 1, "--quarantine", held), ("restore", held)
        for command, expected in (dedup, kept), (restore, set(original)):
            changes, delay = chance.randint(1, 2 * len(original)), chance.uniform(0, MAX_DELAY_SECONDS)
            counts[command[0], disk] += kill_amid(command, [videos, held], changes, delay)
            now = digests(videos) | digests(held)
            for path, digest in original.items():
                require(digest in (now.get(path), now.get(held / path.relative_to("/"))), f"{path} is lost")
            finish(*command)
            require(digests(videos).keys() == expected, f"{command[0]} left the wrong files")
        require(digests(videos) == original and not digests(held), "restore did not give back the same files")
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("elsewhere", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", action="store_true", help="write the figures to benchmarks/results")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory(dir=args.elsewhere) as elsewhere:
        counts = trial(args.videos, Path(here).resolve(), Path(elsewhere).resolve(), args.kills, args.seed)
    print(f"{counts.total()} kills lost nothing: {dict(counts)}")
    if args.save:
        rows: list[list] = [
            [f"`{command}`", disks, count] for (command, disks), count in sorted(counts.items())
        ]
        table = Table(
            ["Command", "File systems", "Kills that passed"], rows, note="The trial stops at a failure."
        )
        command = "python -m benchmarks.trials.quarantine_trial VIDEOS /dev/shm --save"
        save("dedup-kills", "Killing quarantine and restore", METHOD, command, [table])
