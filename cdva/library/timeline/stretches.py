"""Choosing one source for each stretch of a query."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from cdva.matching.results import Match, SharedSegment

# A change of source has to explain this many more seconds, so that a rival's ragged ends make no clips.
CUT_COST = 0.4


@dataclass(frozen=True)
class Stretch:
    """Seconds of the query, with the part of a match's segment that they show. A gap has neither.

    `alternatives` are the other matches that cover most of it.
    """

    start: float
    end: float
    match: Match | None = None
    segment: SharedSegment | None = None
    alternatives: tuple[Match, ...] = ()


class _Path(NamedTuple):
    """The best choices up to one interval, as a linked list. A gap has no `choice`."""

    merit: float
    choice: int | None
    before: "_Path | None"


def source_stretches(matches: Iterable[Match], duration: float | None = None) -> list[Stretch]:
    """Return the matches' query from 0 to `duration`, or to its last match, with one source a stretch.

    Fewer cuts win, and then the source that fills more of the frame, differs less and scores higher.
    """
    found = [(match, segment) for match in matches for segment in match.segments]
    if found and all(segment.query_start == segment.query_end for _, segment in found):
        match, segment = max(found, key=lambda pair: _quality(pair[0], pair[1], 0))
        others = {other.reference: other for other, _ in found if other is not match}
        return [Stretch(0, 0, match, segment, tuple(others.values()))]
    starting = defaultdict(list)
    for number, (_, segment) in enumerate(found):
        starting[segment.query_start].append(number)
    intervals = list(pairwise(sorted({0, duration or 0, *starting, *(s.query_end for _, s in found)})))
    covering: list[list[int]] = []
    for start, _ in intervals:
        begun = [*(covering[-1] if covering else ()), *starting[start]]
        covering.append([number for number in begun if found[number][1].query_end > start])

    stretches = []
    choices = _best_choices(found, intervals, covering)
    for choice, group in groupby(range(len(intervals)), choices.__getitem__):
        indices = list(group)
        start, end = intervals[indices[0]][0], intervals[indices[-1]][1]
        if choice is None:
            stretches.append(Stretch(start, end))
            continue
        match, segment = found[choice]
        rivals = [found[number] for number in sorted({n for index in indices for n in covering[index]})]
        others = {
            other.reference: other
            for other, its in rivals
            if other is not match
            and min(its.query_end, end) - max(its.query_start, start) > (end - start) / 2
        }
        stretches.append(Stretch(start, end, match, segment.between(start, end), tuple(others.values())))
    return stretches


def _best_choices(
    found: list[tuple[Match, SharedSegment]], intervals: list[tuple[float, float]], covering: list[list[int]]
) -> list[int | None]:
    paths: dict[int | None, _Path] = {None: _Path(0, None, None)}
    for (start, end), numbers in zip(intervals, covering, strict=True):
        leader = max(paths.values(), key=lambda path: path.merit)
        earlier, paths = paths, {None: _Path(leader.merit, None, leader)}
        for number in numbers:
            match, segment = found[number]
            merit, before = (
                leader.merit - min(CUT_COST, (segment.query_end - segment.query_start) / 2),
                leader,
            )
            if number in earlier and earlier[number].merit >= merit:
                merit, before = earlier[number].merit, earlier[number]
            merit += (end - start) * _quality(match, segment, (start + end) / 2)
            paths[number] = _Path(merit, number, before)
    path, choices = max(paths.values(), key=lambda path: path.merit), []
    while path.before:
        choices.append(path.choice)
        path = path.before
    return choices[::-1]


def _quality(match: Match, segment: SharedSegment, time: float) -> float:
    """Return what a second of this segment is worth: about 1 where it fills the frame."""
    differences = sum(
        difference.kind != "length" and (difference.start or 0) <= time <= (difference.end or time)
        for difference in match.differences
    )
    # Among duplicates, these two keep a whole timeline to one file that can be opened.
    preference = 0.05 * match.query_coverage + 0.05 * match.reference_in_reach
    # Frames tell versions apart that differ too little for their descriptors to.
    likeness = segment.frames.likeness if segment.frames else segment.score
    return (1 + segment.query_area) / 2 * (0.9 + 0.1 * likeness) * 0.97**differences + preference
