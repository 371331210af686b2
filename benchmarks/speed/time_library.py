"""Measure the search on libraries that make_synthetic_library.py made, and write benchmarks/results.

    python -m benchmarks.speed.time_library QUERIES TRUTH LIBRARY...

QUERIES holds the descriptors of the copy benchmark's queries, and TRUTH is its truth.json. Each library's
index is built again, and one file is added to it and removed.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import time
from functools import partial
from pathlib import Path

from benchmarks.accuracy.score import clip_name
from benchmarks.figures import Table, save
from benchmarks.speed.timing import CDVA, MATCH, rounded, run, seconds_of
from cdva import Library, read
from cdva.library import index_folder
from cdva.matching import PreparedVideo, compare

COLD_QUERIES = 5
WARM_QUERIES = 20
ADDITIONS = 3
SCANNED_QUERIES = 3
SCANNED_FILES = 40
METHOD = (
    "The libraries are [synthetic](#library-synthetic), apart from the copy benchmark's references. The "
    "queries are that benchmark's descriptors. Times are medians, with the index in the page cache. Memory "
    "is the resident size, mostly mapped pages of the index, which the system can drop. For the matches, "
    "each query is compared in full with its source, that source's family, and all that the search returned."
)
COMMAND = """python -m benchmarks.data.make_synthetic_library REFERENCES h100 --hours 100 --files 2000
python -m benchmarks.data.make_synthetic_library REFERENCES h1000 --hours 1000 --files 20000
python -m benchmarks.speed.time_library QUERIES B/truth.json h100 h1000"""


def adding_seconds(folder: Path, descriptor: Path) -> float:
    """Return the time of `cdva index` after one more file."""
    added, times = folder / "added-for-timing.cdva", []
    for _ in range(ADDITIONS):
        try:
            shutil.copy(descriptor, added)
            times.append(run(CDVA, "index", folder).seconds)
        finally:
            added.unlink(missing_ok=True)
        run(CDVA, "index", folder)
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
    building, cold = run(CDVA, "index", folder, "--rebuild", "--workers", 1), []
    for query in queries[:COLD_QUERIES]:
        run(MATCH, query, folder)  # Brings the files into the page cache.
        cold.append(run(MATCH, query, folder))
    return {
        "Building the index in one process, s": building.seconds,
        "Its peak memory, MB": building.megabytes,
        "`cdva index` after one more file, s": adding_seconds(folder, queries[0]),
        "`cdva-match`, a new process with its check for changes, s": statistics.median(
            c.seconds for c in cold
        ),
        "The command's peak memory, MB": max(cost.megabytes for cost in cold),
    }


def time_calls(folder: Path, queries: list[Path]) -> dict:
    library = Library(folder)
    # The timed queries are other ones, so that their references are not already decoded.
    for query in queries[WARM_QUERIES:]:
        library.search(query)
    warm = [seconds_of(partial(library.search, query)) for query in queries[:WARM_QUERIES]]
    return {
        "`Library.search`, warm, s": statistics.median(warm),
        "`Library.refresh`, nothing changed, s": statistics.median(
            seconds_of(library.refresh) for _ in range(5)
        ),
        "Comparing with every file, scaled from a sample, s": scan_seconds(
            library, queries[:SCANNED_QUERIES]
        ),
    }


def kept_matches(folder: Path, queries: list[Path], truth: dict) -> dict:
    """Check the search by whole comparisons with each query's source, its family and all that it found."""
    library, family = Library(folder), truth["references"]
    real = [path for path in library.paths() if clip_name(path) in family]
    scanned = lost = new = 0
    for query in queries:
        video, facts = library.prepare(query), truth["queries"][clip_name(query)]
        found = {Path(result.reference) for result in library.search(video)}
        related = {path for path in real if family[clip_name(path)] == family.get(facts.get("reference"))}
        matches = {path for path in related | found if compare(video, library.video(path)).match}
        scanned += len(matches & related)
        lost, new = lost + len(matches - found), new + len(found - matches)
    return {
        "Matches that whole comparisons find": scanned,
        "Of those, lost by the search": lost,
        "Matches that whole comparisons do not confirm": new,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("libraries", type=Path, nargs="+")
    options = parser.parse_args()

    queries, truth = sorted(options.queries.glob("*.cdva")), json.loads(options.truth.read_text())
    sample = random.Random(0).sample(queries, WARM_QUERIES + 5)
    # Commands go first, because a child's peak memory starts at its parent's.
    commands, columns = [time_commands(folder, sample) for folder in options.libraries], {}
    for folder, timings in zip(options.libraries, commands, strict=True):
        summary = index_folder(folder)
        sizes = {"Files": summary.videos, "Index, MB": summary.index_bytes / 1e6}
        timings |= time_calls(folder, sample)
        figures = {name: rounded(value) for name, value in (sizes | timings).items()}
        columns[f"{summary.seconds / 3600:,.0f} hours"] = figures | kept_matches(folder, queries, truth)
    rows = [[name, *(column[name] for column in columns.values())] for name in next(iter(columns.values()))]
    save("library-scale", "Searching a large library", METHOD, COMMAND, [Table(["", *columns], rows)])


if __name__ == "__main__":
    main()
