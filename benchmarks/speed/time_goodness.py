"""Time the goodness criterion at the paper's scale, against a bare BLAS product of the same blocks."""

import argparse
import json
import resource
import sys
import time

import numpy as np

from cdva.analysis.characterization.goodness import Frames, goodness
from cdva.analysis.characterization.similarity import CPU_BLOCKS

REFERENCES = 243
COPIES = 18


def unit_vectors(count: int, dimension: int, random: np.random.Generator) -> np.ndarray:
    vectors = random.random((count, dimension), np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


def bare_products(positives: np.ndarray, negatives: np.ndarray) -> int:
    """Multiply the blocks that `goodness` does, into memory that is used again; return the pairs compared."""
    buffer = np.empty(CPU_BLOCKS.rows * CPU_BLOCKS.columns, np.float32)
    pairs = 0
    for gallery in (negatives, positives):
        for rows, columns in CPU_BLOCKS.cover(len(positives), len(gallery), upper_half=gallery is positives):
            left, right = positives[rows], gallery[columns]
            np.matmul(left, right.T, out=buffer[: len(left) * len(right)].reshape(len(left), len(right)))
            pairs += len(left) * len(right)
    return pairs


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
    pairs = bare_products(positives, negatives)
    middle = time.perf_counter()
    goodness(frames, negatives)
    bare_seconds, seconds = middle - start, time.perf_counter() - middle

    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    result = {
        "goodness_seconds": seconds,
        "bare_seconds": bare_seconds,
        "goodness_gflops": 2 * pairs * options.dimension / seconds / 1e9,
        "share_of_bare_rate": bare_seconds / seconds,
        "peak_gigabytes": peak_bytes / 1e9,
    }
    print(json.dumps(vars(options) | {name: round(value, 3) for name, value in result.items()}))


if __name__ == "__main__":
    main()
