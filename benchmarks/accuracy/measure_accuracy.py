"""Encode and match built benchmarks, score them, and save the figures.

    python -m benchmarks.accuracy.measure_accuracy copies B... [--points N ...] [--peer]
    python -m benchmarks.accuracy.measure_accuracy lookalikes L... --left-out SET
    python -m benchmarks.accuracy.measure_accuracy cuts C...

Descriptors are kept in each benchmark's folder. With --left-out, the folder that tools.calibration.fit wrote
to, each reference is also judged by the classifier that has not seen its set. --peer adds vPDQ.
"""

import argparse
import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest import mock

import cdva
from benchmarks.accuracy.score import clip_name, score
from benchmarks.data import cuts
from benchmarks.figures import Table, save
from cdva.codec import DescriptorFile
from cdva.library.search import verification
from cdva.matching import compare
from cdva.matching.decide.classifier import Classifier

DEFAULT_POINT = 16
BUILD = "python -m benchmarks.data."
MEASURE = "python -m benchmarks.accuracy.measure_accuracy"
TOPICS = {
    "copies": (
        "Edited copies",
        "The [copy benchmark](accuracy.md), through the commands with their defaults. A column is a seed.",
        f"{BUILD}make_copies footage/test B7 --distractors footage/train --seed 7\n{MEASURE} copies B7",
    ),
    "lookalikes": (
        "Copies among look-alikes",
        "The [copy benchmark](accuracy.md) built from look-alike clips, so that every filler is a hard "
        "negative. The shipped classifier was fitted on these clips, under other edits. In the columns "
        "marked *left out*, each reference is judged by one fitted without its set, which is the figure "
        "to expect of other footage.",
        f"{BUILD}make_copies lookalikes L7 --per-edit 6 --seed 7\n{MEASURE} lookalikes L7 --left-out SET0",
    ),
    "cuts": (
        "An editor's cuts",
        "Finished cuts of short, moving and retimed shots. A shot is found if half of its frames get their "
        "source's time to within 0.5 s. A column is a seed.",
        f"{BUILD}cuts build footage/test C7 --seed 7\n{MEASURE} cuts C7",
    ),
}
LABELS = {
    "pairs": "Pairs",
    "false_matches": "False matches",
    "recall": "Recall",
    "micro_ap": "micro-AP",
    "query_jaccard": "Jaccard in the query",
    "reference_jaccard": "Jaccard in the reference",
    "bytes_per_second": "Bytes per second",
    "shots": "Shots",
    "found": "Found",
    "false_sources": "False sources",
}


def json_lines(command: list) -> list[dict]:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in result.stdout.splitlines()]


def bytes_per_second(folder: Path) -> int:
    size = milliseconds = 0
    for path in folder.glob("*.cdva"):
        with DescriptorFile(path) as file:
            size, milliseconds = size + file.size, milliseconds + file.trailer.duration_ms
    return round(1000 * size / milliseconds)


def encoded(benchmark: Path, point: int) -> list[Path]:
    folders = [benchmark / "descriptors" / str(point) / part for part in ("queries", "references")]
    for folder in folders:
        command = [Path(sys.executable).with_name("cdva-encode"), benchmark / folder.name, "-o", folder]
        subprocess.run([*command, f"--operating-point={point}"], check=True)
    return folders


def measure(topic: str, benchmark: Path, point: int) -> dict:
    queries, references = encoded(benchmark, point)
    command = [Path(sys.executable).with_name("cdva-match"), queries, references, "--json"]
    if topic == "cuts":
        return cuts.score(benchmark, json_lines(command))
    matches = json_lines([*command, "--top", "10", "--all"])
    return score(benchmark, matches) | {"bytes_per_second": bytes_per_second(references)}


def measure_left_out(benchmark: Path, folder: Path) -> dict:
    queries, references = encoded(benchmark, DEFAULT_POINT)
    classifier = cache(lambda name: Classifier.load(folder / f"without-{name}.npz"))

    def compare_unseen(query, reference, scoring):
        return compare(query, reference, scoring, classifier(clip_name(reference.name).rpartition("_")[0]))

    library = cdva.Library(references, workers=1)
    with mock.patch.object(verification, "compare", compare_unseen):
        found = [library.search(query, top=10, nearest=True) for query in sorted(queries.glob("*.cdva"))]
    return score(benchmark, [match.as_json() for matches in found for match in matches])


def tables(results: dict[str, dict]) -> list[Table]:
    columns, first = list(results.values()), next(iter(results.values()))
    kinds = next(key for key in first if "_by_" in key)
    overall = [
        [label, *(column.get(key) for column in columns)] for key, label in LABELS.items() if key in first
    ]
    by_kind = [[kind, *(column[kinds].get(kind) for column in columns)] for kind in first[kinds]]
    return [Table(["", *results], overall), Table(["", *results], by_kind, "The share found, by kind")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("topic", choices=TOPICS)
    parser.add_argument("benchmarks", type=Path, nargs="+")
    parser.add_argument(
        "--points", type=int, nargs="+", default=[], help="further ones, for the first benchmark"
    )
    parser.add_argument("--left-out", type=Path)
    parser.add_argument("--peer", action="store_true")
    args = parser.parse_args()
    first = args.benchmarks[0]
    results = {benchmark.name: measure(args.topic, benchmark, DEFAULT_POINT) for benchmark in args.benchmarks}
    results |= {f"{first.name}, point {point}": measure(args.topic, first, point) for point in args.points}
    if args.left_out:
        results |= {f"{b.name}, left out": measure_left_out(b, args.left_out) for b in args.benchmarks}
    if args.peer:
        matches = json_lines([sys.executable, "-m", "benchmarks.accuracy.run_vpdq", first])
        results[f"{first.name}, vPDQ"] = score(first, matches)
    save(f"accuracy-{args.topic}", *TOPICS[args.topic], tables(results))


if __name__ == "__main__":
    main()
