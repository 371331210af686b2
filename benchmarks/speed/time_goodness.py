"""Time the goodness criterion at the paper's scale, against a bare BLAS product of the same blocks.

python -m benchmarks.speed.time_goodness [--positives N] [--negatives N] [--dimension N]
"""

import argparse
import resource
import sys
import time

import numpy as np

from benchmarks.figures import Table, save
from benchmarks.speed.timing import rounded
from cdva.analysis.characterization.goodness import Frames, goodness
from cdva.analysis.characterization.similarity import CPU_BLOCKS

REFERENCES = 243
COPIES = 18


def unit_vectors(count: int, dimension: int, random: np.random.Generator) -> np.ndarray:
    vectors = random.random((count, dimension), np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


def bare_products(positives: np.ndarray, negatives: np.ndarray) -> None:
    """Multiply the blocks that `goodness` does, into memory that is used again."""
    buffer = np.empty(CPU_BLOCKS.rows * CPU_BLOCKS.columns, np.float32)
    for gallery in (negatives, positives):
        for rows, columns in CPU_BLOCKS.cover(len(positives), len(gallery), upper_half=gallery is positives):
            left, right = positives[rows], gallery[columns]
            np.matmul(left, right.T, out=buffer[: len(left) * len(right)].reshape(len(left), len(right)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--positives", type=int, default=27_000)
    parser.add_argument("--negatives", type=int, default=430_000)
    parser.add_argument("--dimension", type=int, default=512)
    options = parser.parse_args()

    random = np.random.default_rng(0)
    positives = unit_vectors(options.positives, options.dimension, random)
    negatives = unit_vectors(options.negatives, options.dimension, random)
    indices = np.arange(options.positives) // COPIES
    frames = Frames(positives, indices * REFERENCES // (indices[-1] + 1), indices)
    bare_products(positives[: CPU_BLOCKS.rows], negatives[: CPU_BLOCKS.columns])  # Starts BLAS's threads.

    start = time.perf_counter()
    bare_products(positives, negatives)
    middle = time.perf_counter()
    goodness(frames, negatives)
    bare_seconds, seconds = middle - start, time.perf_counter() - middle

    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    method = (
        f"Goodness of {options.positives:,} random vectors of {options.dimension} values against "
        f"{options.negatives:,}, beside a bare BLAS product of the same blocks."
    )
    row = [rounded(value) for value in (seconds, bare_seconds, peak_bytes / 1e9)]
    table = Table(["Goodness, s", "The bare product, s", "Peak memory, GB"], [row])
    command = "python -m benchmarks.speed.time_goodness"
    save("speed-goodness", "Characterizing at the paper's scale", method, command, [table])


if __name__ == "__main__":
    main()
