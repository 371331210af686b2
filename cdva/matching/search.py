"""Following the seeds of one pair of videos, strongest first."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from cdva.matching.decision import THRESHOLD, Span, is_moving, is_promising, judge, score_of
from cdva.matching.follow import Alignment, Walk
from cdva.matching.lines import Line
from cdva.matching.lock import lock
from cdva.matching.seeds import Seed
from cdva.matching.video import PreparedVideo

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
# An alignment this long is not walked again from other seeds, even though it was no match.
LONG_SECONDS = 20.0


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


def follow_seeds(query: PreparedVideo, reference: PreparedVideo, seeds: list[Seed]) -> list[Found]:
    """Return every alignment that the seeds lead to, whether or not it is a match."""
    return _Search(query, reference, seeds).run()


class _Search:
    def __init__(self, query: PreparedVideo, reference: PreparedVideo, seeds: list[Seed]) -> None:
        self.query, self.reference = query, reference
        self.seeds = sorted(seeds, key=lambda seed: seed.query_time)
        table = np.array([(s.query_time, s.reference_time, s.inlier_share) for s in self.seeds]).reshape(
            -1, 3
        )
        self.query_times, self.reference_times, self.inlier_shares = table.T.copy()
        self.explained = np.zeros(len(seeds), bool)
        self.found: list[Found] = []
        self.matches: list[Found] = []
        self.long_walks: list[Found] = []
        self.failures = 0

    def run(self) -> list[Found]:
        tries: Counter[tuple] = Counter()
        for index in sorted(range(len(self.seeds)), key=lambda index: -self.seeds[index].strength):
            if self.failures >= FAILURES + FAILURES_PER_SECOND * self.query.duration:
                break
            seed = self.seeds[index]
            place = seed.query_time // NEIGHBOURHOOD, seed.reference_time // NEIGHBOURHOOD, seed.inliers > 0
            if not self.explained[index] and tries[place] < TRIES:
                tries[place] += 1
                self.failures += not self._pays_off(seed)
        return self.found

    def _pays_off(self, seed: Seed) -> bool:
        overlay = lock(self.query, self.reference, seed)
        if not overlay:
            return False
        walk = Walk(
            overlay, self.reference.is_still, partial(is_promising, seed.inlier_share, self.reference)
        )
        if _is_known(walk.line, self.matches):
            return False
        walk.aim(search_far=self.failures < FAR_FAILURES)
        if _is_known(walk.line, self.matches) or not walk.settle():
            return False
        # Any seed in a pan can settle on a known line. Walking it each time would take quadratic time.
        if _is_known(walk.line, self.long_walks):
            return True
        if not (alignment := walk.follow()):
            return False

        spans = _spans(alignment, self.query, self.reference)
        start, end = spans[0]
        within = slice(self.query_times.searchsorted(start), self.query_times.searchsorted(end, "right"))
        off_line = np.abs(alignment.line.at(self.query_times[within]) - self.reference_times[within])
        inlier_share = self.inlier_shares[within][off_line < 1.2].max(initial=seed.inlier_share)
        found = Found(alignment, *judge(alignment, inlier_share, self.query, self.reference, spans), *spans)
        self.found.append(found)
        if is_match := found.score >= THRESHOLD:
            self.matches.append(found)
        if end - start > LONG_SECONDS:
            self.long_walks.append(found)
        if is_match or end - start > LONG_SECONDS:
            self.explained[within] |= (off_line < SAME_LINE) | (not is_moving(alignment.evidence))
        return is_match


def _is_known(line: Line, walked: list[Found]) -> bool:
    return any(
        found.query_span[0] <= line.query_time <= found.query_span[1]
        and abs(found.alignment.line.at(line.query_time) - line.reference_time) < 0.7
        for found in walked
    )


def _spans(alignment: Alignment, query: PreparedVideo, reference: PreparedVideo) -> tuple[Span, Span]:
    """Put the ends half way to the next pictures, and inside both videos."""
    times, line = query.pictures.times, alignment.line
    first, last = alignment.first, alignment.last
    start = times[first] - min((times[first] - times[first - 1]) / 2 if first else times[0], 0.4)
    end = times[last] + min((times[last + 1] - times[last]) / 2 if last + 1 < len(times) else 1, 0.4)
    end = min(end, query.duration)
    reference_span = line.at(np.array([start, end])).clip(0, reference.duration)
    if line.speed and not query.is_still:
        start, end = (line.query_time + (reference_span - line.reference_time) / line.speed).clip(start, end)
    return (float(start), float(end)), (float(reference_span[0]), float(reference_span[1]))
