"""Measures of a ranking of videos."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean

from cdva.analysis.evaluation.records import Pair


def ranked(scores: Mapping[str, float]) -> list[str]:
    """Return the videos best first. Ties keep their order, as in the scripts of FIVR and ViSiL."""
    return sorted(scores, key=scores.__getitem__, reverse=True)


def mean(values: Iterable[float]) -> float:
    """Return the mean, or 0 where there is nothing to average."""
    return fmean(list(values) or [0.0])


def average_precision(ranking: Iterable[str], relevant: Collection[str]) -> float:
    """Return the mean precision at the rank of each relevant video; one that is not ranked counts as 0."""
    ranks = (rank for rank, video in enumerate(ranking, 1) if video in relevant)
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(relevant)


def r_precision(ranking: Sequence[str], relevant: Collection[str]) -> float:
    """Return the precision of as many videos from the top as there are relevant ones."""
    return sum(video in relevant for video in ranking[: len(relevant)]) / len(relevant)


def micro_average_precision(scores: Iterable[tuple[Pair, float]], relevant: Collection[Pair]) -> float:
    """Return the average precision of one ranking of all pairs, in which tied pairs enter together."""
    returned_at: Counter[float] = Counter()
    hits_at: Counter[float] = Counter()
    for pair, score in scores:
        returned_at[score] += 1
        hits_at[score] += pair in relevant
    returned = hits = 0
    area = 0.0
    for score in sorted(returned_at, reverse=True):
        returned += returned_at[score]
        hits += hits_at[score]
        area += hits_at[score] * hits / returned
    return area / len(relevant) if relevant else 0.0


def threshold_at_one_percent(false_scores: Iterable[float], false_pairs: int) -> float:
    """Return the score that at most about 1% of the non-matching pairs pass.

    `false_scores` may cover only some of the `false_pairs`; the others rank below every score.
    """
    rising_rank = (99 * false_pairs + 50) // 100  # Halves round up, as in Matlab.
    falling = sorted(false_scores, reverse=True)
    passing = false_pairs - rising_rank
    return falling[passing] if passing < len(falling) else -math.inf
