"""Compressed local descriptors: a linear transform, then three levels an element, as in CDVS.

The transform is learned, and is split by symmetry: mirroring leaves its even elements as they are and
negates its odd ones. So a matcher can mirror a code without decoding it, at any length.
"""

import numpy as np

from cdva.descriptor import ANGLE_LEVELS, SCALE_LEVELS, SCALE_LEVELS_PER_OCTAVE, LocalFeatures
from cdva.features.sift import SiftPoints
from cdva.features.tables import SiftTables


def project(vectors: np.ndarray, tables: SiftTables) -> np.ndarray:
    return (vectors - tables.mean) @ tables.transform


def compress(
    points: SiftPoints, projected: np.ndarray, tables: SiftTables, elements: int, grid_bits: int
) -> LocalFeatures:
    """Quantise the points, keeping their order of relevance; `strongest` puts them in coding order."""
    values = projected[:, :elements]
    levels = (values > tables.upper[:elements]).astype(np.int8) - (values < tables.lower[:elements])
    cells = (points.positions * (1 << grid_bits)).clip(0, (1 << grid_bits) - 1)
    scales = np.rint(np.log2(points.sigmas) * SCALE_LEVELS_PER_OCTAVE).clip(0, SCALE_LEVELS - 1)
    angles = np.rint(points.angles * ANGLE_LEVELS) % ANGLE_LEVELS
    return LocalFeatures(grid_bits, np.column_stack([cells, scales, angles]).astype(np.uint8), levels)


def strongest(local: LocalFeatures, count: int) -> LocalFeatures:
    """Return the first `count` points in the bitstream's order: by row, then by column."""
    order = np.lexsort(local.points[:count, :2].T)
    return LocalFeatures(local.grid_bits, local.points[order], local.levels[order])
