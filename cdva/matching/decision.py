"""Turning an alignment's evidence into a score, by a small model that tools/calibrate.py fits."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdva.matching.evidence import Evidence
from cdva.matching.follow import Alignment
from cdva.matching.video import PreparedVideo

Span = tuple[float, float]

THRESHOLD = 0.5
CALIBRATION = Path(__file__).with_name("calibration.npz")
# The score is the logistic function of the log odds over this, which keeps sure matches apart in a ranking.
TEMPERATURE = 3.0
# A shorter stretch, or a title card, is a match only if it is this much of one of the videos.
MIN_SECONDS = 1.0
WHOLE_SHARE = 0.8
CARD_INLIER_SHARE = 0.4
CARD_APPEARANCE = 0.97
MIN_CENTRAL_SHARE = 0.52
# No overlay moves over this much of a picture.
WIDE_MOTION_SHARE = 0.25
MIN_STILL_CELLS = 60
TOUCHING_PENALTY = 2.5
DRIFT_REGULARITY = 0.4
DRIFT_MOTION = 0.01
CHANCE_INLIER_SHARE = 0.085
WHOLE_PICTURE_CELLS = 300
ONE_PICTURE_ODDS = 2.0
PROMISING_ODDS = -1.5
# A card that only fades has less than this of its picture changed.
CARD_NOVELTY = 0.2
STILL_INLIER_SHARE = 0.1
STILL_APPEARANCE = 0.8
# A picture is filmed whole and from the front. Perspective with parts missing on both sides, or with strong
# foreshortening, is another viewpoint.
VIEWPOINT_STRETCH = 1.25
VIEWPOINT_PERSPECTIVE = 0.05
VIEWPOINT_UNSHARED = 0.03


def is_moving(evidence: Evidence) -> bool:
    """Say whether enough moves alike in both videos to tell one moment from another."""
    return evidence.confirming_share * evidence.cells >= 4 and evidence.moving_change > 0.35


def judge(
    alignment: Alignment,
    inlier_share: float,
    query: PreparedVideo,
    reference: PreparedVideo,
    spans: tuple[Span, Span],
) -> tuple[np.ndarray, float]:
    """Return the model's inputs, and the log odds that the alignment is a copy."""
    inputs = features(alignment.evidence, alignment.line.speed, inlier_share)
    odds = _model(reference.is_still).log_odds(inputs)
    if inlier_share < CHANCE_INLIER_SHARE:
        odds -= _chance_penalty(alignment.evidence)
    if _is_one_picture(alignment.evidence):
        odds = max(odds, ONE_PICTURE_ODDS)
    if _only_touches(query, reference, spans):
        odds -= TOUCHING_PENALTY
    if not is_admissible(alignment, inlier_share, query, reference, spans):
        odds = min(odds - 3, -1.0)
    return inputs, odds


def is_promising(inlier_share: float, reference: PreparedVideo, evidence: Evidence) -> bool:
    """Say whether this much evidence is near enough to a match to be worth adding to."""
    return _model(reference.is_still).log_odds(features(evidence, 1, inlier_share)) > PROMISING_ODDS


def score_of(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / TEMPERATURE / 2)) / 2


def is_admissible(
    alignment: Alignment,
    inlier_share: float,
    query: PreparedVideo,
    reference: PreparedVideo,
    spans: tuple[Span, Span],
) -> bool:
    """Rule out what is never a match, however well it agrees."""
    evidence, moving = alignment.evidence, is_moving(alignment.evidence)
    # Banners, logos and subtitles keep to the edges, and cover the lesser part.
    needed = MIN_CENTRAL_SHARE if evidence.confirming_share < WIDE_MOTION_SHARE else MIN_CENTRAL_SHARE / 2
    if evidence.central_share < needed or (evidence.cells < MIN_STILL_CELLS and not moving):
        return False
    if _is_drift(evidence):
        return False
    lengths = [end - start for start, end in spans]
    is_whole = any(
        length >= WHOLE_SHARE * (video.content_span[1] - video.content_span[0])
        for length, video in zip(lengths, (query, reference), strict=True)
    )
    if min(lengths) < MIN_SECONDS and not is_whole:
        return False
    if reference.is_still and not _is_admissible_still(evidence, inlier_share):
        return False
    if (moving and evidence.novelty > CARD_NOVELTY) or query.pictures.plain_share(
        alignment.first, alignment.last
    ) < 0.7:
        return True
    # Two cards with different words look alike at the size of a track, but not to SIFT.
    return is_whole and (inlier_share >= CARD_INLIER_SHARE or evidence.appearance > CARD_APPEARANCE)


def _is_drift(evidence: Evidence) -> bool:
    """Say whether both change more steadily than alike, and fit only under perspective: a slow flight."""
    steady = evidence.least_regularity > max(evidence.change, DRIFT_REGULARITY)
    return steady and evidence.least_motion < DRIFT_MOTION and evidence.perspective > VIEWPOINT_PERSPECTIVE


def _chance_penalty(evidence: Evidence) -> float:
    """Return the price of having no support from SIFT, which the classifier learns from too few pairs.

    A large library offers endless ways to lay part of one picture over another, but few for the whole.
    """
    return 1.0 if evidence.cells >= WHOLE_PICTURE_CELLS and evidence.unshared < 0.1 else 3.5


def _is_one_picture(evidence: Evidence) -> bool:
    """Say whether both show the same picture and nothing moves. There is then nothing to weigh."""
    alike = evidence.appearance > 0.9 and evidence.agreeing_share > 0.95 and evidence.unshared < 0.02
    # A slow flight also seems to stand still, but its two moments fit only under perspective.
    flat = evidence.perspective <= VIEWPOINT_PERSPECTIVE
    return alike and flat and evidence.most_motion < 0.002 and evidence.samples > 1


def _is_admissible_still(evidence: Evidence, inlier_share: float) -> bool:
    """One tiny picture is little to go on, so SIFT must agree too, and the view must be the same."""
    oblique = evidence.unshared > VIEWPOINT_UNSHARED or evidence.stretch > VIEWPOINT_STRETCH
    if oblique and evidence.perspective > VIEWPOINT_PERSPECTIVE:
        return False
    return inlier_share >= STILL_INLIER_SHARE or (
        evidence.appearance > STILL_APPEARANCE and evidence.cells >= WHOLE_PICTURE_CELLS
    )


def _only_touches(query: PreparedVideo, reference: PreparedVideo, spans: tuple[Span, Span]) -> bool:
    """Say whether the end of one video briefly meets the start of the other, as two parts of one take do."""
    (start, end), (first, last) = spans
    before, after = (start > 0.3, first > 0.3), (query.duration - end > 0.3, reference.duration - last > 0.3)
    return end - start < 3 and before[0] == after[1] != before[1] == after[0]


class Classifier(NamedTuple):
    """A network with one hidden layer, beside a linear term. The bias includes the threshold."""

    hidden_weights: np.ndarray
    hidden_biases: np.ndarray
    output_weights: np.ndarray
    linear_weights: np.ndarray
    bias: np.ndarray

    def log_odds(self, inputs: np.ndarray) -> float:
        hidden = np.maximum(inputs @ self.hidden_weights + self.hidden_biases, 0)
        return float(hidden @ self.output_weights + inputs @ self.linear_weights + self.bias)


@cache
def _model(still: bool) -> Classifier:
    kind = "still" if still else "video"
    with np.load(CALIBRATION, allow_pickle=False) as stored:
        return Classifier(*(stored[f"{kind}_{name}"] for name in Classifier._fields))


def features(evidence: Evidence, speed: float, inlier_share: float) -> np.ndarray:
    e = evidence
    # Time is evidence only while something changes: a repeated frame counts once.
    changing = e.least_motion / (e.least_motion + 0.002)
    return np.array(
        [
            math.log(1 + changing * (min(e.samples, 40) - 1)),
            math.log(min(e.cells, 720)),
            e.appearance,
            e.best_appearance,
            -math.log(1.02 - e.best_appearance),
            -math.log(1.03 - e.moving_appearance),
            e.agreeing_share,
            e.central_share,
            e.textured_share,
            e.change,
            e.moving_change,
            e.coarse_change,
            e.jerk,
            e.variation,
            e.decoy_change,
            math.sqrt(e.confirming_share),
            math.sqrt(e.contradicting_share),
            math.log(e.least_motion + 0.001),
            math.log(e.most_motion + 0.001),
            e.least_regularity,
            e.most_regularity,
            e.coarse_change * math.sqrt(changing * min(e.samples, 40)) / 4,
            math.sqrt(e.unshared),
            math.sqrt(min(e.perspective, 1)),
            abs(math.log2(speed or 1)),
            math.sqrt(inlier_share),
        ]
    )
