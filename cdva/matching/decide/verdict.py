"""Whether one path is a copy: the classifier's odds, unless a rule of policy forbids it."""

import math
from typing import NamedTuple

import numpy as np

from cdva.matching.decide.classifier import Classifier, score_of
from cdva.matching.durations import SECONDS
from cdva.matching.path import Path
from cdva.matching.video import PreparedVideo
from cdva.matching.weigh.evidence import Evidence

Span = tuple[float, float]

WHOLE_SHARE = 0.8
CARD_SHARE = 0.7
# Most of a card's layouts correlate this well with its middle one.
CARD_STEADINESS = 0.95
# From this correlation on, a video goes on with the same scene.
SAME_SCENE = 0.6
SPECIFIC_MARGIN = 0.3
FORBIDDEN_ODDS = -1.0


class Verdict(NamedTuple):
    """A path with the evidence of its parts, its log odds, and its (start, end) in the query."""

    path: Path
    evidence: list[Evidence]
    log_odds: float
    span: Span
    is_allowed: bool

    @property
    def score(self) -> float:
        return score_of(self.log_odds)

    @property
    def is_match(self) -> bool:
        return self.log_odds >= 0

    @property
    def moves(self) -> bool:
        return any(part.moves for part in self.evidence)

    @property
    def is_specific(self) -> bool:
        """Whether it holds at one moment only, from cut to cut. A steady movement agrees at many."""
        margins = (
            1 - math.exp(part.motion.change) - max(part.motion.decoy, 0)
            for part in self.evidence
            if part.moves
        )
        return max(margins, default=0) > SPECIFIC_MARGIN and not any(self.path.soft_ends)


def judge(
    query: PreparedVideo,
    reference: PreparedVideo,
    path: Path,
    evidence: list[Evidence],
    classifier: Classifier,
) -> Verdict:
    odds = float(classifier.log_odds(np.stack([part.vector() for part in evidence])).mean())
    verdict = Verdict(path, evidence, odds, span_of(query, reference, path), True)
    if _is_trifle(query, reference, verdict):
        return verdict._replace(log_odds=min(odds, FORBIDDEN_ODDS), is_allowed=False)
    return verdict


def _is_trifle(query: PreparedVideo, reference: PreparedVideo, verdict: Verdict) -> bool:
    """A few shared frames, or a title card, make no match unless they are most of a video."""
    path, seconds = verdict.path, verdict.span[1] - verdict.span[0]
    lengths = seconds, float(np.ptp(path.reference_times)) + SECONDS.sample
    for length, video in zip(lengths, (query, reference), strict=True):
        if length >= WHOLE_SHARE * (video.content_span[1] - video.content_span[0]):
            return False
    is_a_shot = verdict.moves and verdict.evidence[0].surroundings.both < SAME_SCENE
    if seconds < (SECONDS.shortest_shot if is_a_shot else SECONDS.shortest_match):
        return True
    return _is_card(query, path)


def _is_card(query: PreparedVideo, path: Path) -> bool:
    """Say whether the pictures are mostly one flat colour, and do nothing but fade."""
    layouts = query.layouts[path.first : path.last + 1][~query.pictures.blank[path.first : path.last + 1]]
    stands = len(layouts) and np.quantile(layouts @ layouts[len(layouts) // 2], 0.25) > CARD_STEADINESS
    return bool(stands) and query.pictures.plain_share(path.first, path.last) >= CARD_SHARE


def span_of(query: PreparedVideo, reference: PreparedVideo, path: Path) -> Span:
    """Put the ends half way to the next pictures, and inside both videos."""
    times, first, last = query.pictures.times, path.first, path.last
    start = times[first] - min(
        (times[first] - times[first - 1]) / 2 if first else times[0], 2 * SECONDS.sample
    )
    following = (times[last + 1] - times[last]) / 2 if last + 1 < len(times) else np.inf
    ends = [max(start, 0), min(times[last] + min(following, 2 * SECONDS.sample), query.duration)]
    for side, line in enumerate((path.lines[0], path.lines[-1])):
        if abs(line.speed) > 0.05 and not reference.is_still:
            bounds = line.query_time + (np.array([0, reference.duration]) - line.reference_time) / line.speed
            limit = min(bounds.min(), times[first]) if side == 0 else max(bounds.max(), times[last])
            ends[side] = (max, min)[side](ends[side], limit)
    return float(min(ends)), float(ends[1])
