"""Measure the search on libraries that make_synthetic_library.py made, and print one JSON object for each.

It adds one file to each library, and removes it again.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cdva import Library, read
from cdva.library import index_folder
from cdva.matching import PreparedVideo, compare

COLD_QUERIES = 5
WARM_QUERIES = 20
ADDITIONS = 3
SCANNED_QUERIES = 3
SCANNED_FILES = 40


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def run(program: str, *arguments: object) -> tuple[float, float]:
    """Return a command's seconds, and its peak memory in MB with the mapped pages."""
    start = time.perf_counter()
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1):
        sys.exit(f"{program} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def adding_seconds(folder: Path, descriptor: Path) -> float:
    """Return the time of `cdva index` after one more file."""
    added, times = folder / "added-for-timing.cdva", []
    for _ in range(ADDITIONS):
        try:
            shutil.copy(descriptor, added)
            times.append(run("cdva", "index", folder)[0])
        finally:
            added.unlink(missing_ok=True)
        index_folder(folder)
    return statistics.median(times)


def scan_seconds(library: Library, queries: list[Path]) -> float:
    """Scale the exhaustive scan of random files, decoding included, to the library's bytes."""
    paths, sample, seconds = library.paths(), [], 0.0
    for number, query in enumerate(queries):
        video, files = (
            library.prepare(query),
            random.Random(number).sample(paths, min(SCANNED_FILES, len(paths))),
        )
        start = time.perf_counter()
        for path in files:
            compare(video, PreparedVideo(read(path)))
        seconds += time.perf_counter() - start
        sample += files
    return seconds * sum(map(os.path.getsize, paths)) / sum(map(os.path.getsize, sample))


def time_commands(folder: Path, queries: list[Path]) -> dict:
    summary = index_folder(folder)
    cold = []
    for query in queries[:COLD_QUERIES]:
        run("cdva-match", query, folder)  # Brings the files into the page cache.
        cold.append(run("cdva-match", query, folder))
    with tempfile.TemporaryDirectory() as empty:
        return {
            "files": summary.videos,
            "hours": summary.seconds / 3600,
            "index_mb": summary.index_bytes / 1e6,
            "cold_command_s": statistics.median(seconds for seconds, _ in cold),
            "cold_command_peak_mb": max(megabytes for _, megabytes in cold),
            "add_one_s": adding_seconds(folder, queries[0]),
            "add_one_to_empty_s": adding_seconds(Path(empty), queries[0]),
        }


def time_calls(folder: Path, queries: list[Path]) -> dict:
    library = Library(folder)
    # The timed queries are other ones, so that their references are not already decoded.
    for query in queries[WARM_QUERIES:]:
        library.search(query)
    warm = [seconds_of(partial(library.search, query)) for query in queries[:WARM_QUERIES]]
    return {
        "warm_call_s": statistics.median(warm),
        "warm_call_max_s": max(warm),
        "unchanged_refresh_s": statistics.median(seconds_of(library.refresh) for _ in range(5)),
        "scan_scaled_from_sample_s": scan_seconds(library, queries[:SCANNED_QUERIES]),
    }


def clip_name(path: str | Path) -> str:
    return Path(path).name.split(".")[0]


def kept_matches(folder: Path, queries: list[Path], truth: dict) -> dict:
    """Check the search by whole comparisons with each query's source, its family and all that it found."""
    library, family = Library(folder), truth["references"]
    real = [path for path in library.paths() if clip_name(path) in family]
    scanned, lost, new = 0, [], []
    for query in queries:
        video, facts = library.prepare(query), truth["queries"][clip_name(query)]
        found = {Path(result.reference) for result in library.search(video)}
        related = {path for path in real if family[clip_name(path)] == family.get(facts.get("reference"))}
        matches = {path for path in related | found if compare(video, library.video(path)).match}
        scanned += len(matches & related)
        lost += [f"{clip_name(query)} ({facts['edit']}) in {clip_name(path)}" for path in matches - found]
        new += [f"{clip_name(query)} in {clip_name(path)}" for path in found - matches]
    return {
        "queries": len(queries),
        "scan_matches": scanned,
        "kept": 1 - len(lost) / scanned,
        "lost": lost,
        "new": new,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path, help="a folder with the descriptors of the benchmark's queries")
    parser.add_argument("libraries", type=Path, nargs="+")
    parser.add_argument(
        "--recall", type=Path, metavar="TRUTH", help="count the kept matches, and time nothing"
    )
    options = parser.parse_args()

    queries = sorted(options.queries.glob("*.cdva"))
    if options.recall:
        truth = json.loads(options.recall.read_text())
        figures = [kept_matches(folder, queries, truth) for folder in options.libraries]
    else:
        queries = random.Random(0).sample(queries, WARM_QUERIES + 5)
        # Commands go first, because a child's peak memory starts at its parent's.
        commands = [time_commands(folder, queries) for folder in options.libraries]
        figures = [
            row | time_calls(folder, queries) for row, folder in zip(commands, options.libraries, strict=True)
        ]
    for folder, row in zip(options.libraries, figures, strict=True):
        rounded = {key: round(value, 3) if isinstance(value, float) else value for key, value in row.items()}
        print(json.dumps({"library": str(folder)} | rounded))


if __name__ == "__main__":
    main()
