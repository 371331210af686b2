"""Join real clips into a 10-minute video, and look for 2-second excerpts of it. Needs ffmpeg on PATH.

python -m benchmarks.accuracy.find_excerpts FOOTAGE WORK
"""

import random
import subprocess
import sys
from pathlib import Path

import cdva
from benchmarks.data.make_copies import fill, read_clips, transcode

SECONDS, EXCERPTS, LENGTH = 600, 60, 2.0
TOLERANCE = 0.3


def join(footage: Path, work: Path) -> Path:
    clips = [clip for family in read_clips(footage).values() for clip in family]
    for number, clip in enumerate(clips):
        transcode(
            ["-t", "15", "-i", clip.path], f"{fill(480, 270)},setsar=1,fps=25", (), work / f"{number}.mp4"
        )
    (work / "list.txt").write_text("".join(f"file {number}.mp4\n" for number in range(len(clips))))
    joining = ["-f", "concat", "-i", work / "list.txt", "-t", str(SECONDS), "-c", "copy", work / "long.mp4"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *joining], check=True)
    return work / "long.mp4"


def main(footage: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    video = work / "long.mp4" if (work / "long.mp4").exists() else join(footage, work)
    duration = cdva.encode_file(video, work / "long.cdva").duration_ms / 1000
    library, r = cdva.Library(work / "long.cdva"), random.Random(0)
    found = placed = 0
    for _ in range(EXCERPTS):
        start = r.uniform(0, duration - LENGTH)
        transcode(
            ["-ss", f"{start:.3f}", "-t", str(LENGTH), "-i", video], "null", ("-crf", "27"), work / "cut.mp4"
        )
        segments = [segment for match in library.search(work / "cut.mp4") for segment in match.segments]
        offsets = [round(segment.reference_start - segment.query_start - start, 2) for segment in segments]
        found += bool(offsets)
        if any(abs(offset) <= TOLERANCE for offset in offsets):
            placed += 1
        else:
            print(f"at {start:.2f} s: {f'off by {offsets}' if offsets else 'not found'}")
    print(f"{EXCERPTS} excerpts of {duration:.0f} s: {found} found, {placed} placed within {TOLERANCE} s")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
