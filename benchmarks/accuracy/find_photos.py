"""Save unedited frames of a benchmark's references as photos, and look for them in its library.

python -m benchmarks.accuracy.find_photos VIDEOS DB [--seed N]
"""

import argparse
import random
import statistics
import tempfile
from pathlib import Path

import cv2

import cdva
from benchmarks.accuracy.score import clip_name
from benchmarks.figures import Table, save
from cdva.video import open_video

PER_VIDEO = 2
TOLERANCE = 0.5


def measure(videos: Path, db: Path, seed: int) -> dict:
    r, library, found, placed = random.Random(seed), cdva.Library(db), [], []
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(videos.iterdir()) * PER_VIDEO:
            with open_video(path) as video:
                frame = video.frame_at(r.uniform(0, video.expected_duration - 0.1))
                cv2.imwrite(photo := f"{folder}/photo.jpg", frame.rgb(frame.width, frame.height)[..., ::-1])
            own = [match for match in library.search(photo) if clip_name(match.reference) == clip_name(path)]
            middles = [(s.reference_start + s.reference_end) / 2 for match in own for s in match.segments[:1]]
            found.append(bool(own))
            placed.append(any(abs(middle - frame.time) <= TOLERANCE for middle in middles))
    shares = {"found": found, "placed": placed}
    return {"photos": len(found)} | {name: round(statistics.fmean(hits), 3) for name, hits in shares.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("db", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    save(
        "accuracy-photos",
        "Frames as photos",
        f"Unedited frames of real clips, saved as JPEG. Placed is within {TOLERANCE} s.",
        "python -m benchmarks.accuracy.find_photos C8/references C8/descriptors/16/references --seed 8",
        [Table(["Photos", "Found", "Placed"], [list(measure(args.videos, args.db, args.seed).values())])],
    )
