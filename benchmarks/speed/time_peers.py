"""Time cdva beside its peers, and write each part's figures to benchmarks/results. Needs vpdq and ffmpeg.

    python -m benchmarks.speed.time_peers CLIPS BENCHMARK [--parts PART ...] [--rounds N]

CLIPS is what make_timing_clips.sh wrote, and BENCHMARK what make_copies.py wrote. The long videos that
some parts need are made once, in CLIPS.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.figures import Table, save
from benchmarks.speed.timing import CDVA, ENCODE, MATCH, NEW_FOLDER, Cost, rounded, run, seconds_of

VPDQ = [
    sys.executable,
    "-c",
    "import sys, vpdq\nfor f in sys.argv[1:]: vpdq.computeHash(f, seconds_per_hash=1)",
]
DECODE = [sys.executable, "-m", "benchmarks.speed.decode"]
FORMATS = {
    "HEVC": "hevc.mp4",
    "VP9": "vp9.webm",
    "AV1": "av1.mp4",
    "H.264 at 60 frames a second": "60fps.mp4",
    "H.264 without B frames": "no-b-frames.mp4",
    "H.264 at 4K": "4k.mp4",
}
PEER_COLUMNS = [
    "Input",
    "cdva, s",
    "vPDQ, s",
    "Decoding alone, s",
    "Speed against vPDQ",
    "CPU time against vPDQ",
]


def race(rounds: int, *commands: list) -> list[Cost]:
    """Run the commands in turn, so that a change in the machine's load falls on all. Return the medians."""
    results = [[run(*command) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*results, strict=True)]


def encoding_of(*sources: Path) -> list:
    return [ENCODE, *sources, "-o", NEW_FOLDER]


def beside_vpdq(name: str, rounds: int, *sources: Path) -> list:
    files = [
        file for source in sources for file in (sorted(source.iterdir()) if source.is_dir() else [source])
    ]
    ours, peer, decoding = race(rounds, encoding_of(*sources), [*VPDQ, *files], [*DECODE, *files])
    ratios = peer.seconds / ours.seconds, ours.cpu_seconds / peer.cpu_seconds
    return [name.format(len(files)), *map(rounded, (ours.seconds, peer.seconds, decoding.seconds, *ratios))]


def encoding(clips: Path, benchmark: Path, rounds: int) -> list[Table]:
    """Encoding, beside vPDQ

    The clips are real footage, coded with x264's ordinary settings and without sound. The short files are the
    copy benchmark's. vPDQ makes one hash a second. "Decoding alone" fetches the five frames a second that the
    encoder samples, on all cores, and does nothing with them.
    """
    rows = [
        beside_vpdq("268 s of 1080p H.264", rounds, clips / "1080p.mp4"),
        beside_vpdq("405 s of 360p H.264", rounds, clips / "360p.mp4"),
        beside_vpdq("{} short files", rounds, benchmark / "references", benchmark / "queries"),
    ]
    return [Table(PEER_COLUMNS, rows)]


def formats(clips: Path, benchmark: Path, rounds: int) -> list[Table]:
    """Encoding other formats

    Each clip is 30 s long, and 1080p unless it says otherwise.
    """
    return [Table(PEER_COLUMNS, [beside_vpdq(name, rounds, clips / file) for name, file in FORMATS.items()])]


def search(clips: Path, benchmark: Path, rounds: int) -> list[Table]:
    """Searching, beside encoding

    The copy benchmark's queries are encoded, and their descriptors are sought among its indexed references.
    """
    with tempfile.TemporaryDirectory() as work:
        db, queries = Path(work, "db"), Path(work, "queries")
        run(ENCODE, benchmark / "references", "-o", db)
        run(CDVA, "index", db)
        encoded = run(ENCODE, benchmark / "queries", "-o", queries)
        run(MATCH, min(queries.glob("*.cdva")), db)
        all_cores, one_core = race(rounds, [MATCH, queries, db], [MATCH, queries, db, "--workers", 1])
    costs = {"Encoding": encoded, "Searching": all_cores, "Searching with `--workers 1`": one_core}
    rows = [
        [name, *map(rounded, (cost.seconds, cost.cpu_seconds, cost.cpu_seconds / encoded.cpu_seconds))]
        for name, cost in costs.items()
    ]
    return [Table(["Job", "Seconds", "CPU seconds", "CPU time against encoding"], rows)]


def start_up(clips: Path, benchmark: Path, rounds: int) -> list[Table]:
    """Start-up

    The kernels are compiled and the network is in the cache.
    """
    first, second = clips / "5-seconds.cdva", clips / "5-seconds-small.cdva"
    for target, point in (first, 16), (second, 1):
        run(ENCODE, clips / "5-seconds.mp4", "-o", target, "--operating-point", point, "--force")
    commands = {
        "`import numpy`": [sys.executable, "-c", "import numpy"],
        "`cdva --help`": [CDVA, "--help"],
        "Matching two small descriptors": [MATCH, first, second],
        "Encoding 5 s of 1080p": encoding_of(clips / "5-seconds.mp4"),
    }
    costs = race(4 * rounds + 1, *commands.values())
    rows = [[name, rounded(cost.seconds)] for name, cost in zip(commands, costs, strict=True)]
    return [Table(["Job", "Seconds"], rows)]


def memory(clips: Path, benchmark: Path, rounds: int) -> list[Table]:
    """The encoder's memory

    The longer clip is the shorter one, ten times over.
    """
    short, long = clips / "1080p.mp4", clips / "1080p-times-10.mp4"
    if not long.exists():
        run("ffmpeg", "-nostdin", "-v", "error", "-stream_loop", 9, "-i", short, "-c", "copy", long)
    inputs = {"268 s of 1080p": short, "Ten times as long": long}
    rows = [[name, round(run(*encoding_of(path)).megabytes)] for name, path in inputs.items()]
    return [Table(["Input", "Peak memory, MB"], rows)]


def long_videos(clips: Path, benchmark: Path, rounds: int) -> list[Table]:
    """Matching long videos

    The videos are generated. The copy is mirrored, and its frames fall between the film's.
    """
    run(sys.executable, "-m", "benchmarks.data.long_videos", clips)
    pairs = {
        "A film and its copy": ("copy", "film"),
        "A static video and a film": ("static", "film"),
        "A static video and itself": ("static", "static"),
    }
    rows = []
    for name, pair in pairs.items():
        commands = ([MATCH, *(clips / f"{kind}-{minutes}.cdva" for kind in pair)] for minutes in (12, 120))
        short, long = race(rounds, *commands)
        rows.append([name, rounded(short.seconds), rounded(long.seconds), round(long.megabytes)])
    return [Table(["Pair", "12 minutes each, s", "2 hours each, s", "Peak memory, MB"], rows)]


def kernels(clips: Path, benchmark: Path, rounds: int) -> list[Table]:
    """Inner loops

    Each is the best of several runs on one core.
    """
    import faiss
    import numpy as np

    from cdva.codec import loads
    from cdva.matching.similarity import add_hamming_distances

    def best(call: Callable[[], object]) -> float:
        return min(seconds_of(call) for _ in range(rounds + 3))

    run(ENCODE, clips / "360p.mp4", "-o", clips / "360p.cdva")
    data = (clips / "360p.cdva").read_bytes()
    codes = np.random.default_rng(0).integers(0, 2**63, (7200, 8), np.uint64)
    queries, columns = codes[:500], codes.T.copy()
    faiss.omp_set_num_threads(1)
    flat = faiss.IndexBinaryFlat(512)
    flat.add(codes.view(np.uint8))

    def scan() -> None:
        distances = np.zeros((len(queries), len(codes)), np.int32)
        add_hamming_distances(queries, columns, distances)
        distances.argmin(axis=1)

    peer = best(partial(flat.search, queries.view(np.uint8), 1))
    rows = [
        ["Reading a descriptor, Mbit/s", rounded(8 * len(data) / best(partial(loads, data)) / 1e6)],
        ["The Hamming scan's speed against FAISS's flat binary index", rounded(peer / best(scan))],
    ]
    return [Table(["Measure", "Result"], rows)]


# The kernels come last, as what they load would count towards every later child's peak memory.
PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (encoding, formats, search, start_up, memory, long_videos, kernels)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    # The first run fetches the weights and compiles the kernels, which is not timed.
    with tempfile.TemporaryDirectory() as work:
        run(ENCODE, options.clips / "5-seconds.mp4", "-o", work)
        run(MATCH, work, work)
    for name, part in PARTS.items():
        if name in options.parts:
            title, method = (" ".join(text.split()) for text in part.__doc__.split("\n\n"))
            command = (
                f"python -m benchmarks.speed.time_peers CLIPS B --parts {name} --rounds {options.rounds}"
            )
            save(
                f"speed-{name}",
                title,
                method,
                command,
                part(options.clips, options.benchmark, options.rounds),
            )


if __name__ == "__main__":
    main()
