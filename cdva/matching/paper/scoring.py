"""The score of the CDVA paper, which the nip and tnip profiles rank by."""

from dataclasses import dataclass, replace

import numpy as np

from cdva.errors import CdvaError
from cdva.matching.paper.distrat import verify
from cdva.matching.results import Match
from cdva.matching.similarity import blocks
from cdva.matching.video import PreparedVideo

ALPHA = 0.75
DEEP_WEIGHTS = {"fused": ALPHA, "deep": 1.0, "scfv": 0.0}
# Re-ranking checks the best pair of this many query keyframes.
RERANKED_PAIRS = 8


@dataclass(frozen=True)
class Scoring:
    """`features` is fused, deep or scfv. `rerank` adds the geometric check of the local features."""

    features: str = "fused"
    rerank: bool = False

    def __post_init__(self) -> None:
        if self.features not in DEEP_WEIGHTS:
            raise CdvaError(f"features must be one of {', '.join(DEEP_WEIGHTS)}, not {self.features}")


DEFAULT_SCORING = Scoring()


def rescore(match: Match, query: PreparedVideo, reference: PreparedVideo, scoring: Scoring) -> Match:
    return replace(match, score=round(video_similarity(query, reference, scoring), 6))


def video_similarity(
    query: PreparedVideo, reference: PreparedVideo, scoring: Scoring = DEFAULT_SCORING
) -> float:
    """Return Eq. 1's V in 0..1 or, re-ranked, the mean of that and the best DISTRAT score."""
    count, other_count = len(query.keyframes), len(reference.keyframes)
    if not count or not other_count:
        return 0.0
    best, partners = np.empty(count), np.empty(count, np.int64)
    for rows in blocks(count, other_count):
        similarities = keyframe_similarities(query, reference, DEEP_WEIGHTS[scoring.features], rows)
        best[rows], partners[rows] = similarities.max(axis=1), similarities.argmax(axis=1)
    similarity = float(np.clip(best.max(), 0, 1))
    if not scoring.rerank:
        return similarity
    checked = np.argsort(-best, kind="stable")[:RERANKED_PAIRS]
    local = max(verify(query.keyframes[row], reference.keyframes[partners[row]]).score for row in checked)
    return (similarity + local) / 2


def keyframe_similarities(
    query: PreparedVideo, reference: PreparedVideo, alpha: float, rows: slice
) -> np.ndarray:
    """Return Eq. 1's fused similarity of these `rows` of the query's keyframes with all the reference's."""
    # Even true copies score low in SCFV's 0..1. The root keeps the range and gives the term a say.
    handcrafted = np.sqrt(query.scfv.similarities(reference.scfv, rows))
    return alpha * query.deep.similarities(reference.deep, rows) + (1 - alpha) * handcrafted
