"""Choosing, among a pair's alignments, the segments to report."""

from itertools import pairwise

import numpy as np

from cdva.matching.decision import THRESHOLD, Span
from cdva.matching.search import Found
from cdva.matching.video import PreparedVideo

# Pictures that may differ inside one segment: about two seconds.
GAP_SAMPLES = 10
# Neighbouring segments that overlap by less than this many seconds meet at one cut.
MAX_CUT_OVERLAP = 1.5
SAME_SPEED = 0.1


def distinct_matches(found: list[Found], query: PreparedVideo) -> list[Found]:
    """Return the matches, less those that only show again, and worse, what a better one shows."""
    kept: list[Found] = []
    for candidate in sorted((f for f in found if f.score >= THRESHOLD), key=_merit, reverse=True):
        if all(_stands_beside(candidate, rival) for rival in kept):
            kept.append(candidate)
    joined: list[Found] = []
    for match in sorted(kept, key=lambda f: f.query_span):
        if joined and _continues(joined[-1], match, query):
            better = max(joined[-1], match, key=lambda f: f.log_odds)
            spans = (
                _hull(joined[-1].query_span, match.query_span),
                _hull(joined[-1].reference_span, match.reference_span),
            )
            joined[-1] = better._replace(query_span=spans[0], reference_span=spans[1])
        else:
            joined.append(match)
    for index, next_index in pairwise(range(len(joined))):
        earlier, later = joined[index], joined[next_index]
        overlap = earlier.query_span[1] - later.query_span[0]
        shortest = min(end - start for start, end in (earlier.query_span, later.query_span))
        if 0 < overlap < min(MAX_CUT_OVERLAP, shortest / 2):
            joined[index], joined[next_index] = (
                _trimmed(earlier, 0, overlap / 2),
                _trimmed(later, overlap / 2, 0),
            )
    return joined


def _trimmed(found: Found, from_start: float, from_end: float) -> Found:
    (start, end), (first, last), speed = found.query_span, found.reference_span, found.alignment.line.speed
    return found._replace(
        query_span=(start + from_start, end - from_end),
        reference_span=(first + speed * from_start, last - speed * from_end),
    )


def _continues(earlier: Found, later: Found, query: PreparedVideo) -> bool:
    """Say whether two matches are one, parted only by a brief difference or by blank pictures."""
    a, b, gap = earlier.alignment, later.alignment, (earlier.query_span[1], later.query_span[0])
    shown = np.count_nonzero(~query.pictures.blank[a.last + 1 : b.first])
    mirrored_alike = np.linalg.det(a.transform[:2, :2]) * np.linalg.det(b.transform[:2, :2]) > 0
    on_one_line = abs(a.line.at(gap[0]) + a.line.speed * (gap[1] - gap[0]) - b.line.at(gap[1])) < 0.35
    return bool(
        on_one_line
        and abs(a.line.speed - b.line.speed) < SAME_SPEED
        and mirrored_alike
        and shown <= GAP_SAMPLES
    )


def _hull(span: Span, other: Span) -> Span:
    return min(span[0], other[0]), max(span[1], other[1])


def _merit(found: Found) -> float:
    evidence = found.alignment.evidence
    length = found.alignment.last - found.alignment.first + 1
    return length * (evidence.appearance + max(evidence.change, 0)) ** 2


def _stands_beside(candidate: Found, rival: Found) -> bool:
    in_query = _shared(candidate.query_span, rival.query_span)
    if max(in_query, _shared(candidate.reference_span, rival.reference_span)) < 0.5:
        return True
    if not candidate.alignment.line.speed:
        return not in_query
    middle = sum(candidate.query_span) / 2
    if in_query and abs(candidate.alignment.line.at(middle) - rival.alignment.line.at(middle)) < 1:
        return False
    # A steady pan is also a shifted copy of itself at another speed. A replay shows another stretch of time.
    start, end = rival.alignment.line.at(np.array(candidate.query_span))
    at_another_speed = abs(candidate.alignment.line.speed - rival.alignment.line.speed) > SAME_SPEED
    if in_query and at_another_speed and _shared(candidate.reference_span, (start, end)):
        return False
    # A true repeat fits about as well as its rival. A still shot, or a repeated gesture, is not one.
    ours, theirs = candidate.alignment.evidence, rival.alignment.evidence
    is_specific = ours.change - max(ours.decoy_change, 0) > 0.3 and ours.unshared < theirs.unshared + 0.05
    return is_specific and ours.change >= 0.8 * min(theirs.change, 0.75)


def _shared(span: Span, other: Span) -> float:
    """Return the share of `span` that lies in `other`."""
    if span[0] == span[1]:
        return float(other[0] <= span[0] <= other[1])
    return max(min(span[1], other[1]) - max(span[0], other[0]), 0) / (span[1] - span[0])
