"""Comparing descriptors: similarity, geometry, alignment in time, and the decision."""

from cdva.matching.compare import compare
from cdva.matching.paper import Scoring
from cdva.matching.results import Match, SharedSegment
from cdva.matching.video import PreparedVideo

__all__ = ["Match", "PreparedVideo", "Scoring", "SharedSegment", "compare"]
