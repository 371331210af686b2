"""Encode and match a benchmark through the commands, and print its score and the references' size.

    measure_accuracy.py BENCHMARK [--points N ...] [--plot FILE.svg]

Descriptors are kept in BENCHMARK/descriptors. --plot draws accuracy against size, with vPDQ beside it.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.accuracy.score import score
from cdva.codec import DescriptorFile

VPDQ_BYTES_PER_SECOND = 32


def json_lines(command: list) -> list[dict]:
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in result.stdout.splitlines()]


def bytes_per_second(path: Path) -> float:
    with DescriptorFile(path) as file:
        return file.size * 1000 / file.trailer.duration_ms


def measure(benchmark: Path, point: int) -> dict:
    encode, match = (Path(sys.executable).with_name(name) for name in ("cdva-encode", "cdva-match"))
    queries, references = (
        benchmark / "descriptors" / str(point) / part for part in ("queries", "references")
    )
    for folder in queries, references:
        subprocess.run(
            [encode, benchmark / folder.name, "-o", folder, f"--operating-point={point}"], check=True
        )
    size = statistics.fmean(map(bytes_per_second, references.glob("*.cdva")))
    matches = json_lines([match, queries, references, "--json", "--top", "10", "--all"])
    return {"operating_point": point, "bytes_per_second": round(size)} | score(benchmark, matches)


def plot(results: list[dict], peer: dict, target: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "cdva"}
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    sizes = [result["bytes_per_second"] for result in results]
    for key, label, marker in (
        ("micro_ap", "micro-AP", "o"),
        ("recall", "recall at the default threshold", "s"),
    ):
        (line,) = axes.plot(sizes, [result[key] for result in results], marker=marker, label=label)
        axes.plot(VPDQ_BYTES_PER_SECOND, peer[key], marker, color=line.get_color())
    for result in results:
        place = result["bytes_per_second"], result["recall"]
        axes.annotate(result["operating_point"], place, (0, -16), textcoords="offset points", ha="center")
    axes.annotate(
        "vPDQ", (VPDQ_BYTES_PER_SECOND, peer["micro_ap"]), (0, 8), textcoords="offset points", ha="center"
    )
    axes.set(xscale="log", ylim=(0, 1.04), xlabel="Bytes per second of reference video")
    axes.set_title("Accuracy against size, by operating point")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(target, metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("--points", type=int, nargs="+", default=[16])
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    results = []
    for point in args.points:
        results.append(measure(args.benchmark, point))
        print(json.dumps(results[-1]), flush=True)
    if args.plot:
        peer = score(
            args.benchmark,
            json_lines([sys.executable, "-m", "benchmarks.accuracy.run_vpdq", args.benchmark]),
        )
        print(json.dumps({"peer": "vPDQ"} | peer))
        plot(results, peer, args.plot)
