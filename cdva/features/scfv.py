"""The scalable compressed Fisher vector: sign bits of the strongest Gaussians' gradients."""

import numpy as np

from cdva.descriptor import Scfv
from cdva.features.tables import SiftTables

DIMENSIONS = 32
MIN_OCCUPANCY = 0.3
_MIRROR_SIGN_ELEMENT = 1


def mirror_invariant(projected: np.ndarray) -> np.ndarray:
    """Return the first 32 elements, mirrored where needed so that a vector and its mirror image agree."""
    reduced = projected[:, :DIMENSIONS].copy()
    reduced[reduced[:, _MIRROR_SIGN_ELEMENT] < 0, 1::2] *= -1
    return reduced


def aggregate(projected: np.ndarray, tables: SiftTables, gaussians: int, variances: bool) -> Scfv:
    """Aggregate points, given in order of falling relevance, into at most `gaussians` components."""
    x = mirror_invariant(projected)
    moments = np.hstack([x, x * x])
    log_density = moments @ tables.density_weights + tables.density_offsets
    # The floor keeps the exponential out of denormal numbers, which are slow.
    posterior = np.exp(np.maximum(log_density - log_density.max(axis=1, keepdims=True), -30))
    posterior /= posterior.sum(axis=1, keepdims=True)
    # The most relevant points are the likeliest to be in a copy too, so their Gaussians are chosen first.
    posterior *= np.linspace(1, 0.4, len(x), dtype=np.float32)[:, None]

    occupancy = posterior.sum(axis=0)
    ranked = np.argsort(-occupancy, kind="stable")[:gaussians]
    chosen = np.sort(ranked[occupancy[ranked] >= MIN_OCCUPANCY])
    first, second = np.hsplit(posterior[:, chosen].T @ moments / occupancy[chosen, None], 2)
    means = tables.gaussian_means[chosen]
    spread = second - 2 * first * means + means * means
    return Scfv(
        chosen.astype(np.uint16),
        _words(first > means),
        _words(spread > tables.gaussian_variances[chosen]) if variances else None,
    )


def _words(bits: np.ndarray) -> np.ndarray:
    return np.packbits(bits, axis=1, bitorder="little").view("<u4").ravel()
