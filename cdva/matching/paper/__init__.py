"""The CDVA paper's own score and geometric check, which the nip and tnip profiles rank by."""

from cdva.matching.paper.scoring import DEFAULT_SCORING, Scoring, rescore, video_similarity

__all__ = ["DEFAULT_SCORING", "Scoring", "rescore", "video_similarity"]
