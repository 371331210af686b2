"""Measuring how two aligned runs of pictures agree: in appearance, and in how they change."""

from dataclasses import dataclass

import numpy as np

from cdva.matching.film import Film, local_mean, mean_weights
from cdva.matching.lines import CHANGE_LAG
from cdva.matching.overlay import Overlay, mark_inside

# A texture value must change by more than this to be motion, as opposed to compression noise.
NOISE = 0.35
# Samples by which the reference is shifted to see how well a wrong moment would agree.
DECOY_SHIFT = 5


def motion(changes: np.ndarray) -> np.ndarray:
    return np.square(np.maximum(np.abs(changes) - np.float32(NOISE), 0))


@dataclass(frozen=True)
class Evidence:
    """What speaks for a copy. Shares and correlations are of the part that both pictures show."""

    samples: int
    cells: int
    appearance: float
    agreeing_share: float
    central_share: float
    textured_share: float
    change: float
    decoy_change: float
    changing_cells: float
    changing_share: float
    query_motion: float
    reference_motion: float
    unshared: float
    frame_share: float
    distortion: float


class Tally:
    """Sums for each cell of an overlay, over any number of aligned pictures."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._sums = np.zeros((9, overlay.mask.size), np.float32)
        self._samples = self._changes = self._decoys = 0

    def add(self, ours: np.ndarray, theirs: np.ndarray) -> None:
        a, b = ours[CHANGE_LAG:] - ours[:-CHANGE_LAG], theirs[CHANGE_LAG:] - theirs[:-CHANGE_LAG]
        factors = (ours, theirs), (ours, ours), (theirs, theirs), (a, b), (a, a), (b, b)
        self._sums[:6] += [np.einsum("ij,ij->j", x, y) for x, y in factors]
        self._sums[6:8] += motion(a).sum(axis=0), motion(b).sum(axis=0)
        self._sums[8] += (a[DECOY_SHIFT:] * b[:-DECOY_SHIFT] + a[:-DECOY_SHIFT] * b[DECOY_SHIFT:]).sum(axis=0)
        self._samples += len(ours)
        self._changes += len(a)
        self._decoys += 2 * len(a[DECOY_SHIFT:])

    def evidence(self) -> Evidence:
        overlay = self._overlay
        mask, stride = overlay.mask.ravel(), overlay.mask.shape[1]
        weights, scratch, smooth = mean_weights(mask, stride), np.zeros_like(mask), np.zeros_like(self._sums)
        for sums, target in zip(self._sums, smooth, strict=True):
            local_mean(sums, weights, stride, scratch, target)
        counts = [self._samples] * 3 + [self._changes] * 5 + [self._decoys]
        means = smooth[:, mask > 0] / np.maximum(counts, 1)[:, None]
        both, ours, theirs, both_changes, our_changes, their_changes, our_motion, their_motion, decoy = means

        textured = np.maximum(ours, theirs) > 0.15
        agrees = textured & (both > 0.5 * np.sqrt((ours + 0.02) * (theirs + 0.02)))
        rows, columns = np.nonzero(overlay.mask)
        central = np.exp(-0.5 * sum(((x - x.mean()) / (x.std() + 0.1)) ** 2 for x in (rows, columns)))
        # Only cells that change in both videos can testify: one side alone may be a ticker or a sticker.
        least = np.minimum(our_changes, their_changes)
        witness = least / (least + 0.03)
        scale = witness / np.sqrt(our_changes * their_changes + 1e-9) / (witness.sum() + 1e-3)
        changing = float((witness * (both_changes > 0.4 * np.sqrt(our_changes * their_changes))).sum())
        return Evidence(
            samples=self._samples,
            cells=len(both),
            appearance=float(both.sum() / np.sqrt((ours.sum() + 1) * (theirs.sum() + 1))),
            agreeing_share=float(agrees.sum() / max(textured.sum(), 1)),
            central_share=float(central @ agrees / (central @ textured + 1e-3)),
            textured_share=float(agrees.mean()),
            change=float(both_changes @ scale),
            decoy_change=float(decoy @ scale),
            changing_cells=changing,
            changing_share=changing / len(both),
            query_motion=float(our_motion.mean()),
            reference_motion=float(their_motion.mean()),
            unshared=min(
                _unshared(overlay.query, overlay.query_index, overlay.box_warp),
                _unshared(overlay.reference, overlay.reference_index, np.linalg.inv(overlay.box_warp)),
            ),
            frame_share=0.0,
            distortion=float(np.abs(overlay.box_warp[2, :2] / overlay.box_warp[2, 2]).sum()),
        )


def _unshared(film: Film, index: int, warp: np.ndarray) -> float:
    """Return the share of a picture's textured cells that lie outside the other video's picture."""
    picture = film.picture(index).astype(np.float32)
    steps = np.zeros_like(picture)
    steps[:, 1:] += np.abs(np.diff(picture, axis=1))
    steps[1:] += np.abs(np.diff(picture, axis=0))
    inside = np.zeros((picture.shape[0] + 2, picture.shape[1] + 2), np.float32)[1:-1, 1:-1]
    mark_inside(np.diag([0.94, 0.94, 1]) @ warp, inside)
    textured = steps > 2
    return float((textured & (inside == 0)).sum() / max(textured.sum(), 1))
