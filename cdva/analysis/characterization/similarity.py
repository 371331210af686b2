"""Cosine similarities of many unit vectors with many, a block at a time so that memory stays bounded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, slots=True)
class Blocks:
    """The size of one product, and the torch device that computes it; None is NumPy's BLAS."""

    rows: int = 2048
    columns: int = 2048
    device: str | None = None

    def cover(self, rows: int, columns: int, upper_half: bool = False) -> Iterator[tuple[slice, slice]]:
        """Yield blocks that cover a matrix, or just its diagonal and what lies above."""
        for top in range(0, rows, self.rows):
            for left in range(top if upper_half else 0, columns, self.columns):
                yield slice(top, top + self.rows), slice(left, left + self.columns)

    def load(self, array: np.ndarray) -> Any:
        if self.device is None:
            return array
        import torch

        return torch.tensor(array, device=self.device)

    def fetch(self, array: Any) -> np.ndarray:
        return array if self.device is None else array.cpu().numpy()

    def product(self, rows: np.ndarray, columns: np.ndarray) -> Any:
        left, right = (self.load(np.asarray(side, np.float32)) for side in (rows, columns))
        return left @ right.T

    def maxima(self, scores: Any, axis: int) -> np.ndarray:
        return self.fetch(scores.max(axis) if self.device is None else scores.amax(axis))

    def hide_own(self, scores: Any, row_labels: np.ndarray, column_labels: np.ndarray) -> None:
        """Put the pairs of equal label out of the running."""
        if np.isin(row_labels, column_labels).any():
            scores[self.load(row_labels)[:, None] == self.load(column_labels)] = -np.inf


CPU_BLOCKS = Blocks()
# 1 GiB each, where the processor's blocks suit its cache.
CUDA_BLOCKS = Blocks(16384, 16384, "cuda")


def nearest(
    queries: np.ndarray,
    gallery: np.ndarray,
    blocks: Blocks = CPU_BLOCKS,
    labels: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's highest similarity in the gallery, and the first row that gives it.

    With `labels` (the queries', the gallery's), rows of a query's own label are passed over. A query with
    nothing to compare gets minus infinity and row -1.
    """
    best = np.full(len(queries), -np.inf, np.float32)
    best_rows = np.full(len(queries), -1)
    for rows, columns in blocks.cover(len(queries), len(gallery)):
        scores = blocks.product(queries[rows], gallery[columns])
        if labels is not None:
            blocks.hide_own(scores, labels[0][rows], labels[1][columns])
        winners = scores.argmax(1)
        highest = blocks.fetch(scores[blocks.load(np.arange(len(scores))), winners])
        better = highest > best[rows]
        best[rows][better] = highest[better]
        best_rows[rows][better] = blocks.fetch(winners)[better] + columns.start
    return best, best_rows


def nearest_of_other_label(
    vectors: np.ndarray, labels: np.ndarray, blocks: Blocks = CPU_BLOCKS
) -> np.ndarray:
    """Return each vector's highest similarity with one of another label. Half the matrix is enough."""
    best = np.full(len(vectors), -np.inf, np.float32)
    for rows, columns in blocks.cover(len(vectors), len(vectors), upper_half=True):
        scores = blocks.product(vectors[rows], vectors[columns])
        blocks.hide_own(scores, labels[rows], labels[columns])
        np.maximum(best[rows], blocks.maxima(scores, 1), out=best[rows])
        np.maximum(best[columns], blocks.maxima(scores, 0), out=best[columns])
    return best
