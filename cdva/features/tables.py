"""The trained tables: a folder with sift.npz, and one whitening file for each deep feature."""

import hashlib
import zipfile
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from cdva.errors import ModelError
from cdva.files import atomic_write

SHIPPED_TABLES = Path(__file__).with_name("trained")
SIFT_FILE = "sift.npz"


def whitening_file(feature: str) -> str:
    return f"whitening-{feature}.npz"


@dataclass(frozen=True)
class _Arrays:
    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def save(self, path: Path) -> None:
        """Half precision is ample for tables that end in a sign or in one of three levels."""
        halves = {name: array.astype(np.float16) for name, array in self.arrays().items()}
        with atomic_write(path) as file:
            np.savez(file, allow_pickle=False, **halves)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as stored:
                return cls(**{field.name: stored[field.name].astype(np.float32) for field in fields(cls)})
        except FileNotFoundError as error:
            remedy = "fit them with `cdva train` for this profile and backbone, and name their folder"
            raise ModelError(f"{path}: no such tables; {remedy}") from error
        except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise ModelError(f"{path}: damaged, or not written by `cdva train`") from error


@dataclass(frozen=True)
class SiftTables(_Arrays):
    """RootSIFT's mean and transform, each element's two thresholds, and SCFV's mixture of Gaussians."""

    mean: np.ndarray
    transform: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    gaussian_log_weights: np.ndarray
    gaussian_means: np.ndarray
    gaussian_variances: np.ndarray

    @cached_property
    def density_weights(self) -> np.ndarray:
        """With `density_offsets`, maps the row (x, x * x) to each Gaussian's log density."""
        precisions = 1 / self.gaussian_variances
        return np.hstack([self.gaussian_means * precisions, -precisions / 2]).T.copy()

    @cached_property
    def density_offsets(self) -> np.ndarray:
        terms = self.gaussian_means**2 / self.gaussian_variances + np.log(self.gaussian_variances)
        return self.gaussian_log_weights - terms.sum(axis=1) / 2


@dataclass(frozen=True)
class Whitening(_Arrays):
    """Centres a pooled vector and projects it onto the axes whose signs are stored."""

    mean: np.ndarray
    projection: np.ndarray

    def apply(self, vector: np.ndarray) -> np.ndarray:
        return (vector - self.mean) @ self.projection


def digest(*tables: _Arrays) -> str:
    """Return the identity of these tables, which a descriptor's header carries."""
    hashed = hashlib.sha256()
    for table in tables:
        for array in table.arrays().values():
            hashed.update(np.ascontiguousarray(array, "<f4").data)
    return hashed.hexdigest()[:16]
