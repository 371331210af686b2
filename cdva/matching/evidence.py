"""Measuring how two aligned runs of pictures agree: in appearance, and in how they change."""

from dataclasses import dataclass

import numpy as np

from cdva.matching.lines import CHANGE_LAG
from cdva.matching.overlay import Overlay, mark_inside
from cdva.matching.pictures import TrackPictures, smoothed

# A texture value must change by more than this to be motion, as opposed to compression noise.
NOISE = 0.3
# Samples by which the reference is shifted to see how well a wrong moment would agree.
DECOY_SHIFT = 3


def motion(changes: np.ndarray) -> np.ndarray:
    return np.square(np.maximum(np.abs(changes) - np.float32(NOISE), 0))


@dataclass(frozen=True)
class Evidence:
    """What speaks for or against a copy, over the cells that both pictures show. See docs/matching.md."""

    samples: int
    cells: int
    # Correlations of the pictures: overall, of the best quarter of cells, and where both videos move.
    appearance: float
    best_appearance: float
    moving_appearance: float
    # Shares of agreeing cells: of the textured ones, the same with the centre favoured, and of all.
    agreeing_share: float
    central_share: float
    textured_share: float
    # Correlations of the changes: in any changing cell, in those that move, after smoothing, of the
    # changes' own changes, of the differences from the average picture, and at a wrong moment.
    change: float
    moving_change: float
    coarse_change: float
    jerk: float
    variation: float
    decoy_change: float
    # Shares of cells that move in both videos, alike and not alike.
    confirming_share: float
    contradicting_share: float
    # Mean motion of the calmer video and of the other.
    least_motion: float
    most_motion: float
    # How well one change foretells the next, in the worse video and the better. Noise and fast motion
    # lower it, and with it the agreement that a true copy can reach.
    least_regularity: float
    most_regularity: float
    # The smaller of the two videos' shares of textured cells that the other does not show.
    unshared: float
    perspective: float
    stretch: float
    # The share of the pictures that is not their average at another strength, as a fade would be.
    novelty: float


class Tally:
    """Sums for each cell of an overlay, over any number of aligned pictures."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        # For each of five signals: ours times theirs, ours squared, theirs squared.
        self._products = np.zeros((5, 3, overlay.mask.size), np.float32)
        self._others = np.zeros((5, overlay.mask.size), np.float32)
        self._novelty = 0.0
        self._samples = self._changes = self._decoys = 0

    def add(self, ours: np.ndarray, theirs: np.ndarray) -> None:
        pictures = np.stack([ours, theirs])
        changes = pictures[:, CHANGE_LAG:] - pictures[:, :-CHANGE_LAG]
        coarse = smoothed(smoothed(changes, self._overlay.mask), self._overlay.mask)
        jerks = changes[:, CHANGE_LAG:] - changes[:, :-CHANGE_LAG]
        variations = pictures - pictures.mean(axis=1, keepdims=True)
        for sums, (a, b) in zip(self._products, (pictures, changes, coarse, jerks, variations), strict=True):
            sums += _by_cell(a, b), _by_cell(a, a), _by_cell(b, b)
        a, b = changes
        self._others[:2] += motion(changes).sum(axis=1)
        self._others[2] += _by_cell(a[DECOY_SHIFT:], b[:-DECOY_SHIFT]) + _by_cell(
            a[:-DECOY_SHIFT], b[DECOY_SHIFT:]
        )
        self._others[3:] += _by_cell(a[1:], a[:-1]), _by_cell(b[1:], b[:-1])
        average = theirs.mean(axis=0)
        alike = np.square(theirs @ average).sum() / (average @ average + 1e-6)
        self._novelty = max(self._novelty, float(1 - (alike + 1) / (np.square(theirs).sum() + 1)))
        self._samples += len(ours)
        self._changes += len(a)
        self._decoys += 2 * len(a[DECOY_SHIFT:])

    def evidence(self) -> Evidence:
        overlay, changes = self._overlay, max(self._changes, 1)
        shown = overlay.mask.ravel() > 0
        counts = np.array([self._samples, changes, changes / 6, changes, self._samples])[:, None, None]
        means = smoothed(self._products, overlay.mask)[..., shown] / counts
        our_motion, their_motion, decoy, *lagged = smoothed(self._others, overlay.mask)[:, shown] / changes
        scales = np.sqrt((means[:, 1] + _FLOORS) * (means[:, 2] + _FLOORS))
        appearance, change, coarse, jerk, variation = means[:, 0] / scales
        both, ours, theirs = means[0]

        textured = np.maximum(ours, theirs) > 0.15
        agrees = textured & (appearance > 0.5)
        central = np.exp(
            -0.5 * sum(((x - x.mean()) / (x.std() + 0.1)) ** 2 for x in np.nonzero(overlay.mask))
        )
        # Only cells that change in both videos can testify: one side alone may be a ticker or a sticker.
        changing, moving = means[1, 1:].min(axis=0), np.minimum(our_motion, their_motion)
        changing, moving = changing / (changing + 0.05), moving / (moving + 0.04)
        regularities = [_average(x, moving + 0.1 * changing) for x in lagged / (means[1, 1:] + _FLOORS[1])]
        return Evidence(
            samples=self._samples,
            cells=len(both),
            appearance=float(both.sum() / np.sqrt((ours.sum() + 1) * (theirs.sum() + 1))),
            best_appearance=float(np.sort(appearance)[len(both) * 3 // 4 :].mean()),
            moving_appearance=_average(appearance, moving + 0.002 * textured),
            agreeing_share=_average(agrees, textured),
            central_share=_average(agrees, central * textured),
            textured_share=float(agrees.mean()),
            change=_average(change, changing),
            moving_change=_average(change, moving),
            coarse_change=_average(coarse, moving + 0.1 * changing),
            jerk=_average(jerk, moving + 0.1 * changing),
            variation=_average(variation, moving + 0.1 * changing),
            decoy_change=_average(decoy / scales[1], changing) * changes / max(self._decoys, 1),
            confirming_share=float((moving * (coarse > 0.5)).mean()),
            contradicting_share=float((moving * (coarse < 0.25)).mean()),
            least_motion=float(min(our_motion.mean(), their_motion.mean())),
            most_motion=float(max(our_motion.mean(), their_motion.mean())),
            least_regularity=min(regularities),
            most_regularity=max(regularities),
            novelty=self._novelty,
            unshared=min(
                _unshared(overlay.query, overlay.query_index, overlay.box_warp),
                _unshared(overlay.reference, overlay.reference_index, np.linalg.inv(overlay.box_warp)),
            ),
            perspective=overlay.perspective(),
            stretch=overlay.stretch(),
        )


# Keep cells with next to no signal from counting as correlated.
_FLOORS = np.array([0.02, 0.002, 0.002, 0.002, 0.001])[:, None]


def _by_cell(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", a, b)


def _average(values: np.ndarray, weights: np.ndarray) -> float:
    """A weighted mean that tends to 0 when the weights add up to less than a cell."""
    return float((values * weights).sum() / (weights.sum() + 0.3))


def _unshared(film: TrackPictures, index: int, warp: np.ndarray) -> float:
    """Return the share of a picture's textured cells that lie outside the other video's picture."""
    picture = film.picture(index).astype(np.float32)
    steps = np.zeros_like(picture)
    steps[:, 1:] += np.abs(np.diff(picture, axis=1))
    steps[1:] += np.abs(np.diff(picture, axis=0))
    inside = np.zeros((picture.shape[0] + 2, picture.shape[1] + 2), np.float32)[1:-1, 1:-1]
    mark_inside(np.diag([0.97, 0.97, 1]) @ warp, inside)
    textured = steps > 2
    return float((textured & (inside == 0)).sum() / max(textured.sum(), 1))
