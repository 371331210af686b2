"""All the features of one picture."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cdva.descriptor import LocalFeatures, Scfv
from cdva.features import local, scfv, sift
from cdva.features.deep import DeepFeature, NipFeature
from cdva.features.tables import SIFT_FILE, SiftTables, Whitening, digest, whitening_file


@dataclass(frozen=True)
class SiftSettings:
    """How much of a picture's SIFT is kept. SIFT sees the picture scaled to `area` pixels.

    With `longest_side`, as in CDVS, a picture is only reduced, and to that side.
    """

    area: int
    points: int
    elements: int
    grid_bits: int
    gaussians: int
    variances: bool
    longest_side: int | None = None

    def size_for(self, width: float, height: float) -> tuple[int, int]:
        if self.longest_side is None:
            return size_with_area(width, height, self.area)
        scale = min(1, self.longest_side / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))


def size_with_area(width: float, height: float, area: int, longest: int = 2048) -> tuple[int, int]:
    """Return the whole size of this shape that has about `area` pixels."""
    scale = math.sqrt(area / (width * height))
    return min(longest, max(1, round(width * scale))), min(longest, max(1, round(height * scale)))


def sift_points(rgb: np.ndarray, settings: SiftSettings) -> sift.SiftPoints:
    size = settings.size_for(rgb.shape[1], rgb.shape[0])
    grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    return sift.detect(grey, settings.points)


class Extractor:
    """Describes RGB pictures with the tables in one folder. Threads may share it."""

    def __init__(self, deep: DeepFeature, tables: Path, device: str = "cpu") -> None:
        deep.require_libraries(device)
        self.deep, self.device = deep, device
        self.sift_tables = SiftTables.load(tables / SIFT_FILE)
        if isinstance(deep, NipFeature):
            self.whitening: Whitening | None = Whitening.load(tables / whitening_file(deep.name))
            self.digest = digest(self.sift_tables, self.whitening)
        else:
            self.whitening, self.digest = None, digest(self.sift_tables)

    def handcrafted(self, rgb: np.ndarray, settings: SiftSettings) -> tuple[Scfv, LocalFeatures]:
        """Return the SCFV, and the local features in order of falling relevance."""
        points = sift_points(rgb, settings)
        projected = local.project(points.vectors, self.sift_tables)
        return (
            scfv.aggregate(projected, self.sift_tables, settings.gaussians, settings.variances),
            local.compress(points, projected, self.sift_tables, settings.elements, settings.grid_bits),
        )

    def deep_values(self, rgb: np.ndarray) -> np.ndarray:
        """Return the deep feature as it is stored, of a picture for NIP and of a clip for TNIP."""
        vector = self.deep.pool(rgb, self.device)
        if self.whitening:
            return (self.whitening.apply(vector) > 0).astype(np.uint16)
        return quantise(vector, self.deep.bits)


def quantise(vector: np.ndarray, bits: int) -> np.ndarray:
    """Return levels whose offsets from the middle level point the way that `vector` does."""
    middle = ((1 << bits) - 1) / 2
    return np.rint(middle + middle * vector / max(np.abs(vector).max(), 1e-12)).astype(np.uint16)
