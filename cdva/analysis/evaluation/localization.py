"""Measures of how well copies are placed in time."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from cdva.analysis.evaluation.ranking import mean
from cdva.analysis.evaluation.records import CopiedSpan, Copies, Pair

Span = tuple[float, float]

_AXES = (0, 1)  # The query's time and the reference's, as CopiedSpan.spans orders them.
_VCSL_EPSILON = 1e-6  # The official script adds it to each length, which shows in the seventh digit.


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def precision_recall_f1(precision: float, recall: float) -> dict[str, float]:
    return {"precision": precision, "recall": recall, "f1": ratio(2 * precision * recall, precision + recall)}


def _shared_span(a: Span, b: Span) -> Span:
    """Return what two spans share, which ends before it starts if they are apart."""
    return max(a[0], b[0]), min(a[1], b[1])


def _union_length(spans: Iterable[Span]) -> float:
    length, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        length += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return length


def _overlaps(copy: CopiedSpan, others: Iterable[CopiedSpan], touching: bool = False) -> Iterator[CopiedSpan]:
    """Yield the part that each of `others` shares with `copy` in both videos, with the other's score."""
    for other in others:
        query, reference = map(_shared_span, copy.spans, other.spans)
        shorter = min(query[1] - query[0], reference[1] - reference[0])
        if shorter > 0 or (touching and shorter == 0):
            yield CopiedSpan(*query, *reference, other.score)


def _covered_length(copies: Sequence[CopiedSpan], axis: int) -> float:
    return _union_length(copy.spans[axis] for copy in copies)


def jaccard(a: Span, b: Span) -> float:
    return ratio(_union_length([_shared_span(a, b)]), _union_length([a, b]))


def _share_covered(copies: Sequence[CopiedSpan], others: Sequence[CopiedSpan]) -> float:
    """Return the product, over both videos, of the share of `copies` that `others` cover."""
    overlaps = [list(_overlaps(copy, others)) for copy in copies]
    return math.prod(
        sum(_covered_length(parts, axis) for parts in overlaps)
        / (sum(copy.spans[axis][1] - copy.spans[axis][0] for copy in copies) + _VCSL_EPSILON)
        for axis in _AXES
    )


def copy_overlap(pairs: Sequence[Pair], truth: Copies, found: Copies) -> dict[str, float]:
    """Return VCSL's measure: precision over the pairs with a detection, recall over those with a copy."""
    return precision_recall_f1(
        mean(_share_covered(found[pair], truth.get(pair, [])) for pair in pairs if found.get(pair)),
        mean(_share_covered(truth[pair], found.get(pair, [])) for pair in pairs if truth.get(pair)),
    )


def share_of_segments_hit(copies: Copies, others: Copies) -> float:
    """Return the share of `copies` that have a frame of both videos in common with one of `others`."""
    return mean(
        any(_overlaps(copy, others.get(pair, []), touching=True)) for pair in copies for copy in copies[pair]
    )


def share_of_time_hit(copies: Copies, others: Copies) -> float:
    """Return the share of the time in `copies`, both videos together, that `others` overlap."""
    hit = total = 0.0
    for pair, own in copies.items():
        overlaps = [part for copy in own for part in _overlaps(copy, others.get(pair, []))]
        hit += sum(_covered_length(overlaps, axis) for axis in _AXES)
        total += sum(_covered_length(own, axis) for axis in _AXES)
    return ratio(hit, total)


def _best_scores(copies: Sequence[CopiedSpan], axis: int, times: Iterable[float]) -> Iterator[float]:
    """Yield the best score among the copies that cover each of the rising `times`, or minus infinity."""
    waiting = sorted(((*copy.spans[axis], copy.score) for copy in copies), reverse=True)
    begun: list[tuple[float, float]] = []
    for time in times:
        while waiting and waiting[-1][0] <= time:
            _, end, score = waiting.pop()
            heapq.heappush(begun, (-score, end))
        while begun and begun[0][1] <= time:
            heapq.heappop(begun)
        yield -begun[0][0] if begun else -math.inf


def segment_average_precision(truth: Copies, found: Copies) -> float:
    """Return the measure of VSC2022's matching track.

    As the threshold falls, a moment is predicted from the best score that covers it. It is a hit once, too,
    some prediction has overlapped a true copy that covers it. One sweep of each pair finds both scores.
    """
    predicted_at: dict[float, list[float]] = defaultdict(lambda: [0.0, 0.0])
    hit_at: dict[float, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for pair, predictions in found.items():
        reached = [
            copy._replace(score=max((part.score for part in _overlaps(copy, predictions)), default=-math.inf))
            for copy in truth.get(pair, [])
        ]
        for axis in _AXES:
            times = sorted({time for copy in (*predictions, *reached) for time in copy.spans[axis]})
            scores = _best_scores(predictions, axis, times), _best_scores(reached, axis, times)
            for (start, end), score, true_score in zip(pairwise(times), *scores, strict=False):
                predicted_at[score][axis] += end - start
                hit_at[min(score, true_score)][axis] += end - start

    true = [sum(_covered_length(copies, axis) for copies in truth.values()) for axis in _AXES]
    predicted, hit = [0.0, 0.0], [0.0, 0.0]
    area = last_recall = 0.0
    for score in sorted((predicted_at.keys() | hit_at.keys()) - {-math.inf}, reverse=True):
        for axis in _AXES:
            predicted[axis] += predicted_at[score][axis]
            hit[axis] += hit_at[score][axis]
        precision, recall = (math.sqrt(ratio(math.prod(hit), math.prod(all_))) for all_ in (predicted, true))
        area += precision * (recall - last_recall)
        last_recall = recall
    return area
