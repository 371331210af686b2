"""The stretches of a video that its matches cover."""

from collections.abc import Iterable, Sequence

import numpy as np

from cdva.matching import Match

# Seconds by which two matches may disagree on where the same footage ends.
SLACK = 0.5

Span = tuple[float, float]


def spans_in(match: Match, name: str) -> list[Span]:
    """Return the stretches that the match covers of whichever of its two videos has this name."""
    if match.query == name:
        return [(segment.query_start, segment.query_end) for segment in match.segments]
    return [(segment.reference_start, segment.reference_end) for segment in match.segments]


def holds(spans: Iterable[Span], moment: float) -> bool:
    return any(start - SLACK <= moment <= end + SLACK for start, end in spans)


def crowded_moments(holders: Sequence[Sequence[Span]], fewest: int) -> list[float]:
    """Return those of the spans' middles that at least so many holders cover, the most crowded first."""
    spans = np.array([span for own in holders for span in _merged(own)]).reshape(-1, 2)
    middles = np.unique(spans.mean(axis=1))
    starts, ends = np.sort(spans, axis=0).T
    counts = starts.searchsorted(middles, "right") - ends.searchsorted(middles)
    order = np.argsort(-counts, kind="stable")
    return middles[order[counts[order] >= fewest]].tolist()


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
