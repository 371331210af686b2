"""Fitting the tables to samples of features."""

import warnings

import numpy as np

from cdva.descriptor import GAUSSIANS
from cdva.features.scfv import mirror_invariant
from cdva.features.sift import mirror_permutation
from cdva.features.tables import SiftTables, Whitening

MIXTURE_ITERATIONS = 25
# Each variance is raised by this share of the mean one, as few videos cannot show the weak directions.
WHITENING_SHRINKAGE = 1.0


def fit_sift_tables(vectors: np.ndarray, seed: int) -> SiftTables:
    """Fit the transform, the thresholds and the mixture to RootSIFT vectors and their mirror images."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    with_mirrors = np.vstack([vectors, vectors[:, mirror_permutation()]])
    mean = with_mirrors.mean(axis=0, dtype=np.float64).astype(np.float32)
    transform = _mirror_split_axes(with_mirrors - mean)
    projected = (with_mirrors - mean) @ transform
    lower, upper = np.quantile(projected, [1 / 3, 2 / 3], axis=0)
    lower[1::2] = -upper[1::2]

    mixture = GaussianMixture(
        GAUSSIANS, covariance_type="diag", max_iter=MIXTURE_ITERATIONS, reg_covar=1e-4, random_state=seed
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        mixture.fit(mirror_invariant(projected[: len(vectors)]))
    return SiftTables(
        mean, transform, lower, upper, np.log(mixture.weights_), mixture.means_, mixture.covariances_
    )


def _mirror_split_axes(centred: np.ndarray) -> np.ndarray:
    """Return principal axes as columns: those that a mirror keeps alternate with those that it negates."""
    mirrored = centred[:, mirror_permutation()]
    axes = np.empty((128, 128), np.float32)
    axes[:, 0::2] = _principal_axes(centred + mirrored)[1][:, :64]
    axes[:, 1::2] = _principal_axes(centred - mirrored)[1][:, :64]
    return axes


def _principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances, falling, and their axes, with signs that do not depend on the solver."""
    variances, axes = np.linalg.eigh(np.cov(centred, rowvar=False))
    axes *= np.sign(np.linspace(1, 2, len(axes)) ** 4 @ axes)
    return variances[::-1].clip(0), axes[:, ::-1]


def fit_whitening(vectors: np.ndarray, dimension: int, seed: int) -> Whitening:
    """Fit a shrunk PCA whitening, followed by a random rotation so that all sign bits weigh alike."""
    mean = vectors.mean(axis=0)
    variances, axes = _principal_axes(vectors - mean)
    scaled = axes / np.sqrt(variances / variances.mean() + WHITENING_SHRINKAGE)
    side = max(dimension, len(mean))
    rotation = np.linalg.qr(np.random.default_rng(seed).standard_normal((side, side)))[0]
    return Whitening(mean, scaled @ rotation[: len(mean), :dimension])
