"""SIFT points of a picture, the most useful first."""

from dataclasses import dataclass

import cv2
import numpy as np

# Low, because selection picks the best points anyway, and dull pictures need some too.
CONTRAST_THRESHOLD = 0.008
CANDIDATES_PER_POINT = 2.5
SPREAD_CELLS = 5
CROWDING_PENALTY = 0.12


@dataclass(frozen=True)
class SiftPoints:
    """Positions in 0..1 of the picture, sigmas in pixels, angles in turns, and RootSIFT vectors."""

    positions: np.ndarray
    sigmas: np.ndarray
    angles: np.ndarray
    vectors: np.ndarray


def detect(grey: np.ndarray, count: int) -> SiftPoints:
    """Return up to `count` points in order of falling relevance."""
    stretched = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX) if np.ptp(grey) >= 32 else grey
    sift = cv2.SIFT.create(
        int(count * CANDIDATES_PER_POINT), contrastThreshold=CONTRAST_THRESHOLD, enable_precise_upscale=True
    )
    found, vectors = sift.detectAndCompute(stretched, None)
    if not found:
        return SiftPoints(np.empty((0, 2)), np.empty(0), np.empty(0), np.empty((0, 128), np.float32))
    table = np.array([(*point.pt, point.size, point.angle, point.response) for point in found])
    # OpenCV's order depends on its threads.
    fixed = np.lexsort(table.T)
    table, vectors = table[fixed], vectors[fixed]
    positions = (table[:, :2] + 0.5) / grey.shape[::-1]
    sigmas = table[:, 2] / 2
    best = np.argsort(-_relevance(positions, sigmas, table[:, 4]), kind="stable")[:count]
    roots = np.sqrt(vectors[best] / np.maximum(vectors[best].sum(axis=1, keepdims=True), 1))
    return SiftPoints(positions[best], sigmas[best], table[best, 3] / 360, roots)


def _relevance(positions: np.ndarray, sigmas: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Favour what survives copying (strong, large, central), and spread the points out.

    Without the spreading, the lettering of a caption would take most of them.
    """
    off_centre = ((positions - 0.5) ** 2).sum(axis=1)
    relevance = np.sqrt(responses * np.minimum(sigmas, 4)) * (1 - 0.8 * off_centre)
    cells = (positions * SPREAD_CELLS).astype(int) @ (1, SPREAD_CELLS)
    order = np.lexsort((-relevance, cells))
    rank_in_cell = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    relevance[order] /= 1 + CROWDING_PENALTY * rank_in_cell
    return relevance


def mirror_permutation() -> np.ndarray:
    """Return the reordering of a SIFT vector that mirroring the picture causes."""
    return np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
