"""Following the seeds of one pair of videos, strongest first, and keeping the alignments worth reporting."""

from bisect import bisect_left, bisect_right
from collections import Counter
from typing import NamedTuple

import numpy as np

from cdva.matching.decision import THRESHOLD, Span, is_moving, judge, score_of
from cdva.matching.follow import Alignment, follow
from cdva.matching.seeds import Seed
from cdva.matching.video import Video

# Seeds may fail this often, plus so often for each second of the query, before the rest are given up.
FAILURES = 8
FAILURES_PER_SECOND = 0.4
# A neighbourhood of this many seconds in both videos is tried so many times.
NEIGHBOURHOOD = 2.0
TRIES = 2
# A still shot is searched far and wide for this many failures, as each such search is slow.
FAR_FAILURES = 4
# A seed this many seconds from a known line would only find that line again.
SAME_LINE = 2.5
# Pictures that may differ inside one segment: about two seconds.
GAP_SAMPLES = 10


class Found(NamedTuple):
    """An alignment with the classifier's inputs and verdict, and its (start, end) in each video."""

    alignment: Alignment
    features: np.ndarray
    log_odds: float
    query_span: Span
    reference_span: Span

    @property
    def score(self) -> float:
        return score_of(self.log_odds)


def follow_seeds(query: Video, reference: Video, seeds: list[Seed]) -> list[Found]:
    """Return every alignment that the seeds lead to, whether or not it is a match."""
    seeds = sorted(seeds, key=lambda seed: seed.query_time)
    query_times = [seed.query_time for seed in seeds]
    reference_times = np.array([seed.reference_time for seed in seeds])
    inlier_shares = np.array([seed.inlier_share for seed in seeds])
    explained = np.zeros(len(seeds), bool)
    tries: Counter[tuple] = Counter()
    found, failures = [], 0
    for index in sorted(range(len(seeds)), key=lambda index: -seeds[index].strength):
        seed = seeds[index]
        place = seed.query_time // NEIGHBOURHOOD, seed.reference_time // NEIGHBOURHOOD, seed.inliers > 0
        if explained[index] or tries[place] >= TRIES:
            continue
        if failures >= FAILURES + FAILURES_PER_SECOND * query.duration:
            break
        tries[place] += 1
        alignment = follow(query, reference, seed, search_far=failures < FAR_FAILURES)
        if alignment:
            spans = _spans(alignment, query, reference)
            within = slice(bisect_left(query_times, spans[0][0]), bisect_right(query_times, spans[0][1]))
            off_line = np.abs(alignment.line.at(np.array(query_times[within])) - reference_times[within])
            inlier_share = inlier_shares[within][off_line < 1.2].max(initial=seed.inlier_share)
            found.append(Found(alignment, *judge(alignment, inlier_share, query, reference, spans), *spans))
        if not alignment or found[-1].score < THRESHOLD:
            failures += 1
            continue
        explained[within] |= (off_line < SAME_LINE) | (not is_moving(alignment.evidence))
        if abs(alignment.line.at(seed.query_time) - seed.reference_time) >= SAME_LINE:
            failures += 1
    return found


def _spans(alignment: Alignment, query: Video, reference: Video) -> tuple[Span, Span]:
    """Put the ends half way to the next pictures, and inside both videos."""
    times, line = query.film.times, alignment.line
    first, last = alignment.first, alignment.last
    start = times[first] - min((times[first] - times[first - 1]) / 2 if first else times[0], 0.4)
    end = times[last] + min((times[last + 1] - times[last]) / 2 if last + 1 < len(times) else 1, 0.4)
    end = min(end, query.duration)
    reference_span = line.at(np.array([start, end])).clip(0, reference.duration)
    if line.speed and not query.is_still:
        start, end = (line.query_time + (reference_span - line.reference_time) / line.speed).clip(start, end)
    return (float(start), float(end)), (float(reference_span[0]), float(reference_span[1]))


def distinct_matches(found: list[Found], query: Video) -> list[Found]:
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
    return joined


def _continues(earlier: Found, later: Found, query: Video) -> bool:
    """Say whether two matches are one, parted only by a brief difference or by blank pictures."""
    a, b, gap = earlier.alignment, later.alignment, (earlier.query_span[1], later.query_span[0])
    shown = np.count_nonzero(~query.film.blank[a.last + 1 : b.first])
    mirrored_alike = np.linalg.det(a.transform[:2, :2]) * np.linalg.det(b.transform[:2, :2]) > 0
    on_one_line = abs(a.line.at(gap[0]) + a.line.speed * (gap[1] - gap[0]) - b.line.at(gap[1])) < 0.35
    return bool(
        on_one_line and abs(a.line.speed - b.line.speed) < 0.1 and mirrored_alike and shown <= GAP_SAMPLES
    )


def _hull(span: Span, other: Span) -> Span:
    return min(span[0], other[0]), max(span[1], other[1])


def _merit(found: Found) -> float:
    evidence = found.alignment.evidence
    return evidence.samples * (evidence.appearance + max(evidence.change, 0)) ** 2


def _stands_beside(candidate: Found, rival: Found) -> bool:
    in_query = _shared(candidate.query_span, rival.query_span)
    if max(in_query, _shared(candidate.reference_span, rival.reference_span)) < 0.5:
        return True
    middle = sum(candidate.query_span) / 2
    if in_query and abs(candidate.alignment.line.at(middle) - rival.alignment.line.at(middle)) < 1:
        return False
    # A true repeat fits about as well as its rival. A still shot, or a repeated gesture, is not one.
    ours, theirs = candidate.alignment.evidence, rival.alignment.evidence
    return ours.change - max(ours.decoy_change, 0) > 0.3 and ours.change >= 0.8 * min(theirs.change, 0.85)


def _shared(span: Span, other: Span) -> float:
    """Return the share of `span` that lies in `other`."""
    if span[0] == span[1]:
        return float(other[0] <= span[0] <= other[1])
    return max(min(span[1], other[1]) - max(span[0], other[0]), 0) / (span[1] - span[0])
