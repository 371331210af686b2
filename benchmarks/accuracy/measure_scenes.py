"""On clips of fixed cameras, rank the same scene, and look for matches among unrelated sources.

    python -m benchmarks.accuracy.measure_scenes CAMERAS DB

CAMERAS is the fixed-camera set with its videos.txt. DB holds descriptors, in one folder for each source,
and those of CAMERAS in DB/cameras.
"""

import argparse
import statistics
from collections import Counter
from itertools import combinations
from pathlib import Path

import cdva
from benchmarks.accuracy.score import clip_name
from benchmarks.figures import Table, save
from tools.calibration.make_set import camera_sources

DEPTH = 20


def mean_average_precision(cameras: Path, db: Path) -> float:
    sources = {path.stem: source for path, source in camera_sources(cameras).items()}
    sizes, library, precisions = Counter(sources.values()), cdva.Library(db), []
    queries = [path for path in library.paths() if sizes[sources.get(clip_name(path))] > 1]
    for path, answer in zip(
        queries, library.answers(queries, top=DEPTH, nearest=True, others_only=True), strict=True
    ):
        source = sources[clip_name(path)]
        ranks = [
            rank
            for rank, match in enumerate(answer.results, 1)
            if sources.get(clip_name(match.reference)) == source
        ]
        precisions.append(
            sum(hits / rank for hits, rank in enumerate(ranks, 1)) / min(sizes[source] - 1, DEPTH)
        )
    return round(statistics.fmean(precisions), 3)


def crossings(db: Path) -> tuple[int, int]:
    """Return the clips, and the matches from one folder to another."""
    libraries = [cdva.Library(folder) for folder in sorted(db.iterdir())]
    found = [
        (match.query, match.reference, match.score)
        for ours, theirs in combinations(libraries, 2)
        for matches in theirs.search_many(ours.paths())
        for match in matches
    ]
    print(*found, sep="\n")
    return sum(len(library.paths()) for library in libraries), len(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cameras", type=Path)
    parser.add_argument("db", type=Path)
    args = parser.parse_args()
    save(
        "accuracy-scenes",
        "The same scene, and unrelated sources",
        f"Each fixed-camera clip asks for its {DEPTH} nearest, and those of its source are relevant. "
        "Then every clip of several public collections is searched for in the other collections.",
        "python -m benchmarks.accuracy.measure_scenes cameras DB",
        [
            Table(
                [f"Same scene, mAP at {DEPTH}", "Clips", "Matches across sources"],
                [[mean_average_precision(args.cameras, args.db / "cameras"), *crossings(args.db)]],
            )
        ],
    )
