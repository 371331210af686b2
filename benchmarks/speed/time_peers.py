"""Time cdva beside its peers: whole processes, alternating, in one run. Needs vpdq and ffmpeg.

    time_peers.py CLIPS BENCHMARK [--parts PART ...] [--rounds N]

CLIPS is what make_timing_clips.sh wrote, and BENCHMARK what make_copies.py wrote. The long videos that
some parts need are made once, in CLIPS. Times are medians of the rounds.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

ENCODE, MATCH, CDVA = (
    str(Path(sys.executable).with_name(name)) for name in ("cdva-encode", "cdva-match", "cdva")
)
VPDQ = [
    sys.executable,
    "-c",
    "import sys, vpdq\nfor f in sys.argv[1:]: vpdq.computeHash(f, seconds_per_hash=1)",
]
OTHER_CLIPS = ("hevc.mp4", "vp9.webm", "av1.mp4", "4k.mp4", "60fps.mp4", "no-b-frames.mp4")


def run(command: list) -> tuple[float, float]:
    """Return a command's seconds and peak megabytes. OUT in it stands for a new folder."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(
            [folder if part == "OUT" else part for part in command], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in ((0, 1) if command[0] == MATCH else (0,)):
        sys.exit(f"failed: {command}")
    return seconds, usage.ru_maxrss / 1024


def race(title: str, rounds: int, commands: dict[str, list]) -> None:
    results = [[run(command) for command in commands.values()] for _ in range(rounds)]
    times = [statistics.median(row[column][0] for row in results) for column in range(len(commands))]
    print(title)
    for column, (name, seconds) in enumerate(zip(commands, times, strict=True)):
        print(
            f"  {name:28} {seconds:7.2f} s {seconds / times[0]:6.2f}x {results[0][column][1]:6.0f} MB",
            flush=True,
        )


def ours(*sources: Path) -> list:
    return [ENCODE, *sources, "-o", "OUT"]


def main_clips(clips: Path, benchmark: Path, rounds: int) -> None:
    hd, small = clips / "1080p.mp4", clips / "360p.mp4"
    signature = ["ffmpeg", "-nostdin", "-v", "error", "-i", hd, "-vf", "signature", "-f", "null", "-"]
    race("1080p", rounds, {"cdva": ours(hd), "vPDQ": [*VPDQ, hd], "FFmpeg signature": signature})
    race("360p", rounds, {"cdva": ours(small), "vPDQ": [*VPDQ, small]})


def other_clips(clips: Path, benchmark: Path, rounds: int) -> None:
    for name in OTHER_CLIPS:
        race(name, rounds, {"cdva": ours(clips / name), "vPDQ": [*VPDQ, clips / name]})


def short_files(clips: Path, benchmark: Path, rounds: int) -> None:
    folders = benchmark / "references", benchmark / "queries"
    files = [file for folder in folders for file in sorted(folder.iterdir())]
    race(f"{len(files)} short files", rounds, {"cdva": ours(*folders), "vPDQ": [*VPDQ, *files]})


def start_up(clips: Path, benchmark: Path, rounds: int) -> None:
    first, second = clips / "5-seconds.cdva", clips / "5-seconds-small.cdva"
    for target, point in (first, "16"), (second, "1"):
        run([ENCODE, clips / "5-seconds.mp4", "-o", target, "--operating-point", point, "--force"])
    commands = {
        "import numpy": [sys.executable, "-c", "import numpy"],
        "cdva --help": [CDVA, "--help"],
        "match two small descriptors": [MATCH, first, second],
        "encode 5 s of 1080p": ours(clips / "5-seconds.mp4"),
    }
    race("Start-up", 4 * rounds + 1, commands)


def memory(clips: Path, benchmark: Path, rounds: int) -> None:
    short, long = clips / "1080p.mp4", clips / "1080p-times-10.mp4"
    if not long.exists():
        run(["ffmpeg", "-nostdin", "-v", "error", "-stream_loop", "9", "-i", short, "-c", "copy", long])
    race("Memory", 1, {"1080p": ours(short), "ten times as long": ours(long)})


def best_of(rounds: int, *functions: Callable[[], object]) -> list[float]:
    def seconds(function: Callable[[], object]) -> float:
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return [
        min(times)
        for times in zip(*([seconds(f) for f in functions] for _ in range(rounds + 3)), strict=True)
    ]


def kernels(clips: Path, benchmark: Path, rounds: int) -> None:
    import faiss
    import numpy as np

    from cdva.codec import loads
    from cdva.matching.similarity import add_hamming_distances

    run([ENCODE, clips / "360p.mp4", "-o", clips / "360p.cdva"])
    data = (clips / "360p.cdva").read_bytes()
    (seconds,) = best_of(rounds, lambda: loads(data))
    print(f"Reading a descriptor: {8 * len(data) / seconds / 1e6:.1f} Mbit/s")

    codes = np.random.default_rng(0).integers(0, 2**63, (7200, 8), np.uint64)
    queries, columns = codes[:500], codes.T.copy()
    faiss.omp_set_num_threads(1)
    flat = faiss.IndexBinaryFlat(512)
    flat.add(codes.view(np.uint8))

    def scan() -> None:
        distances = np.zeros((len(queries), len(codes)), np.int32)
        add_hamming_distances(queries, columns, distances)
        distances.argmin(axis=1)

    own, peer = best_of(rounds, scan, partial(flat.search, queries.view(np.uint8), 1))
    print(f"Hamming scan: {len(queries) * len(codes) / own / 1e6:.0f} M/s, {peer / own:.0%} of FAISS's rate")


def long_videos(clips: Path, benchmark: Path, rounds: int) -> None:
    # In a process of its own, because a child's peak memory starts at its parent's.
    run([sys.executable, "-m", "benchmarks.data.long_videos", clips])
    for query, reference in ("copy", "film"), ("static", "film"), ("static", "static"):
        commands = {
            f"{minutes} minutes": [
                MATCH,
                clips / f"{query}-{minutes}.cdva",
                clips / f"{reference}-{minutes}.cdva",
            ]
            for minutes in (12, 120)
        }
        race(f"Matching {query} with {reference}", 1, commands)


PARTS = {
    f.__name__: f for f in (main_clips, other_clips, short_files, start_up, memory, long_videos, kernels)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    run(ours(args.clips / "5-seconds.mp4"))  # The one-time export and compilation are not timed.
    for part in args.parts:
        PARTS[part](args.clips, args.benchmark, args.rounds)
