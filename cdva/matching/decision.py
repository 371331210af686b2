"""Turning evidence into a score."""

from cdva.matching.evidence import Evidence

THRESHOLD = 0.5


def is_moving(evidence: Evidence) -> bool:
    return evidence.change > 0.4


def copy_score(evidence: Evidence) -> float:
    return float(min(1, evidence.central_share, max(evidence.change + 0.1, 0.0)))
