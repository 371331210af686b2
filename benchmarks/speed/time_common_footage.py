"""How dedup's cost grows with the number of videos that share one intro, or one template.

    python -m benchmarks.speed.time_common_footage OUT [--count 20] [--save]

OUT gets the generated videos and their descriptors, and a later run uses them again.
"""

import argparse
import random
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import Table, save
from cdva import Batch, find_duplicates
from cdva.library.state import STATE_FOLDER
from cdva.video import VideoWriter

RATE, SIZE = 10, (320, 180)
GROWTH = 10
METHOD = """Generated clips of 2 s of one intro and 3 s of their own, and slides of 2 s on one template that
differ in two lines of small print. Each set also holds a smaller copy of its first video, which must be the
only group. Times are CPU seconds of `find_duplicates` on one worker, after a warm-up, with the index built
anew."""


def shot(seed: int, seconds: int) -> list[np.ndarray]:
    """A pan over random blots."""
    blots = np.random.default_rng(seed).integers(0, 256, (24, 40, 3), np.uint8)
    world = cv2.resize(blots, (2 * SIZE[0], 2 * SIZE[1]), interpolation=cv2.INTER_CUBIC)
    return [world[2 * n : 2 * n + SIZE[1], 5 * n : 5 * n + SIZE[0]] for n in range(seconds * RATE)]


def with_intro(number: int) -> list[np.ndarray]:
    return shot(0, 2) + shot(1 + number, 3)


def slide(number: int) -> list[np.ndarray]:
    picture, figures = shot(0, 1)[0].copy(), random.Random(number)
    picture[50:130, 40:280] = 255
    for line, words in enumerate(["Sales", "Costs"]):
        text = f"{words} {figures.randrange(10**6):06}"
        cv2.putText(picture, text, (60, 82 + 28 * line), 0, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return [picture] * 2 * RATE


def write(path: Path, pictures: list[np.ndarray]) -> None:
    if not path.exists():
        with VideoWriter(path, *pictures[0].shape[1::-1], RATE) as writer:
            for picture in pictures:
                writer.write(np.ascontiguousarray(picture))


def measure(folder: Path, make: Callable[[int], list[np.ndarray]], count: int) -> tuple[float, int]:
    """Return the CPU seconds, and the number of entries beside the group."""
    (videos := folder / "videos").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        write(videos / f"{number:04}.mp4", make(number))
    write(videos / "copy.mp4", [cv2.resize(p, (240, 136), interpolation=cv2.INTER_AREA) for p in make(0)])
    Batch(workers=1).encode([videos], db := folder / "db")
    for path in (db / STATE_FOLDER).iterdir():
        if not path.name.startswith("sources"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    start = time.process_time()
    found = find_duplicates(db, workers=1)
    seconds = time.process_time() - start
    if [[path.name for path in group.members] for group in found.groups] != [
        ["0000.mp4.cdva", "copy.mp4.cdva"]
    ]:
        raise SystemExit(f"FAILED: {folder} has the groups {[group.members for group in found.groups]}")
    return seconds, len(found.common) + len(found.versions) + len(found.overlaps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=20, help="the videos in the smaller set")
    parser.add_argument("--save", action="store_true", help="write the figures to benchmarks/results")
    args = parser.parse_args()
    rows: list[list] = []
    for name, make in {"intro": with_intro, "template": slide}.items():
        counts = args.count, args.count, GROWTH * args.count
        _, (few, _), (many, entries) = (measure(args.out / f"{name}-{n}", make, n) for n in counts)
        rows.append([f"One {name}", round(few, 2), round(many, 2), round(many / few, 1), entries])
        print(*rows[-1], flush=True)
    if args.save:
        columns = ["Videos", f"{args.count}, s", f"{GROWTH * args.count}, s", "Ratio", "Entries listed"]
        command = "python -m benchmarks.speed.time_common_footage OUT --save"
        save("dedup-common-footage", "Dedup of common footage", METHOD, command, [Table(columns, rows)])
