"""The score of the CDVA paper, which the nip and tnip profiles rank by."""

from dataclasses import dataclass, replace

from cdva.matching.results import Match
from cdva.matching.video import Video

ALPHA = 0.75


@dataclass(frozen=True)
class Scoring:
    """`features` is fused, deep or scfv. `rerank` adds the geometric check of the local features."""

    features: str = "fused"
    rerank: bool = False


DEFAULT_SCORING = Scoring()


def rescore(match: Match, query: Video, reference: Video, scoring: Scoring) -> Match:
    alpha = {"fused": ALPHA, "deep": 1, "scfv": 0}[scoring.features]
    deep, scfv = query.deep.similarities(reference.deep), query.scfv.similarities(reference.scfv)
    return replace(match, score=float((alpha * deep + (1 - alpha) * scfv).max(initial=0)))
