"""Encode takes and edited copies of them, with the truth about each copy.

    python -m tools.calibration.make_set OUT --lookalikes FOLDER --cameras FOLDER --footage FOLDER...

Takes of one group look alike and differ. A group is a set of look-alikes (from the folder's manifest.csv),
one source of fixed-camera clips (from videos.txt), the two halves of a clip, generated slides on one
template, or unrelated footage under the same overlays.
"""

import argparse
import csv
import json
import random
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path

import cv2
import numpy as np

import cdva
from cdva.features.extractor import size_with_area
from cdva.video import VideoWriter, open_video
from tools.calibration.edits import INTERVAL, edited, retimed
from tools.calibration.overlays import colour, overlays, part, words, write

LONGEST_TAKE = 7.0
AREA = 432 * 243
# The source's own pixels say whether two takes really show the same picture.
PROOF_SIZE = (128, 72)
STILL_SHARE = 0.1
FRAMES_PER_TAKE = {"footage": 4}
# Formats and operating points with coarser tracks must be judged rightly too.
COARSE_SHARE = 0.1


@dataclass
class Take:
    name: str
    set: str
    group: str
    times: np.ndarray
    pictures: list[np.ndarray]

    def at(self, time: float) -> np.ndarray:
        return self.pictures[max(self.times.searchsorted(time + 1e-4) - 1, 0)]

    def looped(self, time: float) -> np.ndarray:
        return self.at(time % (self.times[-1] + 0.01))


def decode(path: Path, seconds: float) -> tuple[np.ndarray, list[np.ndarray]]:
    times, pictures = [], []
    with open_video(path, 1) as video:
        for frame in takewhile(lambda frame: frame.time < seconds, video.frames(None)):
            if not times or frame.time - times[-1] > 0.03:
                times.append(frame.time)
                pictures.append(frame.rgb(*size_with_area(frame.width, frame.height, AREA)))
    return np.array(times), pictures


def lookalikes(folder: Path) -> Iterator[Take]:
    with open(folder / "manifest.csv", newline="") as manifest:
        for row in csv.DictReader(manifest):
            yield Take(
                Path(row["file"]).stem, row["set"], row["set"], *decode(folder / row["file"], LONGEST_TAKE)
            )


def camera_sources(folder: Path) -> dict[Path, str]:
    """Return the source that videos.txt gives each clip of the fixed-camera set."""
    clips, sources = {path.stem: path for path in folder.rglob("*fi*.mp4")}, {}
    listing = (folder / "videos.txt").read_text()
    for number, block in enumerate(listing.split("https://")):
        sources |= {
            clips[name]: f"camera{number}" for name in re.findall(r"^(\w+\d):", block, re.M) if name in clips
        }
    return sources


def cameras(folder: Path) -> Iterator[Take]:
    for path, source in camera_sources(folder).items():
        yield Take(path.stem, "cameras", source, *decode(path, LONGEST_TAKE))


def halves(folders: list[Path], r: random.Random) -> Iterator[Take]:
    previous = None
    for number, path in enumerate(path for folder in folders for path in sorted(folder.glob("*.mp4"))):
        times, pictures = decode(path, 2 * LONGEST_TAKE)
        name, middle = f"footage{number}", times[-1] / 2
        for half, kept in enumerate([times < middle - 0.3, times > middle + 0.3] if middle > 1.5 else []):
            own = [picture for picture, is_kept in zip(pictures, kept, strict=True) if is_kept]
            take = Take(f"{name}-{half}", "footage", name, times[kept] - times[kept][0], own)
            yield take
        if previous and number % 5 == 0:
            yield from _under_the_same_overlays(name, [previous, take], r)
        previous = take


def _under_the_same_overlays(name: str, takes: list[Take], r: random.Random) -> Iterator[Take]:
    shown = r.choice(takes).pictures[0]
    painters = overlays(r, lambda time: shown) + overlays(r, lambda time: shown)
    for number, take in enumerate(takes):
        pictures = [cv2.resize(picture, (432, 244)) for picture in take.pictures]
        for time, picture in zip(take.times, pictures, strict=True):
            for paint in painters:
                paint(picture, time)
        yield Take(f"{name}-overlaid{number}", "overlaid", f"{name}-overlaid", take.times, pictures)


def photos(takes: Iterator[Take], r: random.Random) -> Iterator[Take]:
    """Yield a burst of two frames from some of these takes."""
    for take in takes:
        for time in [0.0, r.uniform(0.4, 2)] if r.random() < 0.4 else []:
            yield Take(
                f"{take.name}-photo{time:.1f}".replace(".", "_"),
                take.set,
                f"{take.group}-photos",
                np.zeros(1),
                [take.at(time)],
            )


def slides(templates: int, r: random.Random, first: int = 0) -> Iterator[Take]:
    for template in range(first, first + templates):
        ground = np.full(
            (*r.choice([(244, 432), (244, 432), (280, 374), (374, 280)]), 3), colour(r), np.uint8
        )
        ink = (0, 0, 0) if ground.mean() > 110 else (255, 255, 255)
        for _ in range(r.randint(0, 3)):
            part(ground, r.random() * 0.8, r.choice([0, 0.85]), r.random(), r.uniform(0.03, 0.15))[:] = (
                colour(r)
            )
        size, left = r.uniform(0.05, 0.14), r.uniform(0.05, 0.3)
        rows = np.arange(r.uniform(0.25, 0.5), 0.85, 1.6 * size)[: r.randint(1, 6)]
        lines = [words(r, r.randint(1, 4)) for _ in rows]
        for number in range(4):
            picture, changed = ground.copy(), r.sample(range(len(rows)), r.randint(1, len(rows)))
            for index, (row, line) in enumerate(zip(rows, lines, strict=True)):
                write(picture, words(r, r.randint(1, 4)) if index in changed else line, left, row, size, ink)
            times = np.arange(0, r.uniform(2, 5), INTERVAL)
            yield Take(
                f"slide{template}-{number}", "slides", f"slide{template}", times, [picture] * len(times)
            )


def encode(pictures: list[np.ndarray], target: Path, r: random.Random, rough: bool) -> None:
    """Compress the pictures as H.264, or one as JPEG, and describe that."""
    height, width = pictures[0].shape[:2]
    settings = cdva.Settings(operating_point=1 if r.random() < COARSE_SHARE else 16)
    with tempfile.TemporaryDirectory() as folder:
        if len(pictures) == 1:
            quality = [cv2.IMWRITE_JPEG_QUALITY, r.randint(25, 90)]
            cv2.imwrite(path := f"{folder}/still.jpg", pictures[0][..., ::-1], quality)
        else:
            shrink, bit_rate = (r.uniform(0.45, 1), r.randint(12_000, 60_000)) if rough else (1, None)
            size = round(width * shrink), round(height * shrink)
            with VideoWriter(path := f"{folder}/clip.mp4", *size, 1 / INTERVAL, bit_rate) as writer:
                for picture in pictures:
                    writer.write(picture)
        cdva.encode_file(path, target, settings, threads=1)


def add(take: Take, others: list[Take], copies: int, out: Path, r: random.Random) -> Iterator[dict]:
    """Encode a take as a reference, and then copies of it. Yield the truth about each."""
    greys = [cv2.resize(p[..., 1], PROOF_SIZE, interpolation=cv2.INTER_AREA) for p in take.pictures]
    np.savez(out / f"{take.name}.npz", times=take.times, greys=greys)
    moments = np.arange(0, take.times[-1] + 0.01, INTERVAL)
    shown = [take.at(time) for time in moments]
    encode(
        edited(r, shown, r.choice(others).looped) if r.random() < 0.08 else shown,
        out / f"{take.name}.cdva",
        r,
        False,
    )
    yield {
        "name": take.name,
        "take": take.name,
        "set": take.set,
        "group": take.group,
        "times": moments.tolist(),
    }
    for number in range(copies):
        times = retimed(r, take.times[-1]) if take.times[-1] else take.times
        is_still = len(times) < 3 or r.random() < STILL_SHARE
        yield copy_of(take, f"~{number}", np.array([r.choice(times)]) if is_still else times, others, out, r)
    yield from frames_of(take, others, out, r)


def frames_of(take: Take, others: list[Take], out: Path, r: random.Random) -> Iterator[dict]:
    """Yield more photos and freezes, of which the other copies have too few to learn from."""
    for number in range(FRAMES_PER_TAKE.get(take.set, 1) if take.times[-1] else 0):
        times = np.full(r.choice([1, 1, r.randint(6, 12)]), r.uniform(0, take.times[-1]))
        yield copy_of(take, f"~frame{number}", times, others, out, r)


def copy_of(
    take: Take, suffix: str, times: np.ndarray, others: list[Take], out: Path, r: random.Random
) -> dict:
    pictures = [take.at(time) for time in times]
    if r.random() > (0.1 if np.ptp(times) else 0.6):
        pictures = edited(r, pictures, r.choice(others).looped)
    before, after = (r.choice([0, 2, 3]) * (len(times) > 1) for _ in range(2))
    filler = [cv2.resize(r.choice(others).pictures[0], pictures[0].shape[1::-1]) for _ in range(2)]
    name = take.name + suffix
    encode([filler[0]] * before + pictures + [filler[1]] * after, out / f"{name}.cdva", r, r.random() < 0.3)
    shown = [None] * before + times.tolist() + [None] * after
    return {"name": name, "take": take.name, "set": take.set, "group": take.group, "times": shown}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--lookalikes", type=Path, required=True)
    parser.add_argument("--cameras", type=Path, required=True)
    parser.add_argument("--footage", type=Path, nargs="+", required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    r = random.Random(args.seed)
    others = [Take("", "", "", *decode(path, 3)) for path in sorted(args.footage[0].glob("*.mp4"))[::3]]
    sources = [
        (lookalikes(args.lookalikes), 4),
        (slides(25, r), 3),
        (halves(args.footage, r), 5),
        (cameras(args.cameras), 2),
        (photos(chain(lookalikes(args.lookalikes), slides(30, r, 25), halves(args.footage[:1], r)), r), 2),
    ]
    with open(args.out / "truth.jsonl", "w") as truth:
        for takes, copies in sources:
            for take in takes:
                unrelated = [
                    other for other in others if not np.array_equal(other.pictures[0], take.pictures[0])
                ]
                truth.writelines(json.dumps(row) + "\n" for row in add(take, unrelated, copies, args.out, r))
                truth.flush()


if __name__ == "__main__":
    main()
