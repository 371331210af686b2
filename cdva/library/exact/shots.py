"""Making one shot exact: a run of segments that play a source on without a jump."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cdva.library.exact.comparison import UNRELATED, Comparison, compare_frames
from cdva.library.exact.edges import Edge, find_edge
from cdva.library.exact.footage import Footage
from cdva.library.exact.timing import CostTable, Piece, polished, straight_pieces
from cdva.matching.residue import perspective
from cdva.matching.results import ExactFrames, SharedSegment

# Seconds by which the matcher's times may be off.
SLACK = 0.55
# Seconds that are looked at outside a shot's end: the first, and then as long as it is still in sight.
MARGINS = (0.3, 0.8, 2.0, 4.0)
# Seconds that are looked at inside an end, and on either side of a knot.
INSIDE = 1.5
# A shorter stretch between two such places is decoded too.
SHORTEST_SKIP = 1.5
_LONGEST_FREEZE_SEARCH = 10.0
# Memory grows with the square of a shot's knots, so a longer run of segments is taken in parts.
_MOST_SEGMENTS = 12
_MOST_KNOTS = 100


class ExactShot(NamedTuple):
    """The shot's segments, and the cost of each of the query's frames that was looked at, by its time."""

    segments: list[SharedSegment]
    costs: dict[float, float]


def shots_of(segments: Sequence[SharedSegment]) -> Iterator[list[SharedSegment]]:
    shots: list[list[SharedSegment]] = []
    for segment in sorted(segments, key=lambda segment: segment.query_start):
        if shot := next(
            (shot for shot in reversed(shots) if len(shot) < _MOST_SEGMENTS and _goes_on(shot[-1], segment)),
            None,
        ):
            shot.append(segment)
        else:
            shots.append([segment])
    return iter(shots)


def _goes_on(before: SharedSegment, after: SharedSegment) -> bool:
    jump = before.reference_time(after.query_start) - after.reference_time(after.query_start)
    meets = abs(after.query_start - before.query_end) < SLACK and after.query_end > before.query_end
    return meets and abs(jump) < SLACK and before.mirrored == after.mirrored


class Shot:
    def __init__(self, segments: list[SharedSegment], query: Footage, source: Footage) -> None:
        self._segments, self._query, self._source = segments, query, source
        self._start, self._end = segments[0].query_start, segments[-1].query_end
        self._speeds = [segment.signed_speed for segment in segments]
        self._comparisons: dict[tuple[float, float], Comparison] = {}

    def exact(self) -> ExactShot | None:
        """Return None if the videos' frames do not bear the match out."""
        knots = [segment.query_start for segment in self._segments[1:]]
        tries, checked = [0, 0], False
        while True:
            table = self._table(knots, MARGINS[tries[0]], MARGINS[tries[1]])
            pieces = straight_pieces(table, self._expected(table.times), self._speeds)
            times = np.concatenate([piece.source_times(table) for piece in pieces])
            costs, gains = table.along(times)
            if not (found := self._edges(table, costs, gains)):
                return None
            rows, edges = found
            ends = table.comparisons[0].query.reaches_start, table.comparisons[-1].query.reaches_end
            wider = [
                count + (edge.open and not is_last and count + 1 < len(MARGINS))
                for count, edge, is_last in zip(tries, edges, ends, strict=True)
            ]
            doubts = list(_doubtful_skips(table, pieces, checked))
            if wider == tries and not doubts:
                break
            if len(knots) > _MOST_KNOTS:
                return None
            tries, knots, checked = wider, knots + doubts, True
        kept = [
            p._replace(rows=range(max(p.rows.start, rows.start), min(p.rows.stop, rows.stop))) for p in pieces
        ]
        kept = [polished(table, piece) for piece in kept if piece.rows]
        segments = [
            with_frames(
                self._segment(table, piece),
                self._query,
                self._source,
                edges[0].dissolve * (piece is kept[0]),
                edges[1].dissolve * (piece is kept[-1]),
                round(1 - float(costs[piece.rows].mean()), 5),
            )
            for piece in kept
        ]
        return ExactShot(segments, dict(zip(table.times.round(6).tolist(), costs.tolist(), strict=True)))

    def _nearest(self, time: float) -> SharedSegment:
        return min(self._segments, key=lambda s: max(s.query_start - time, time - s.query_end))

    def _expected(self, times: np.ndarray) -> np.ndarray:
        return np.array([_reference_time(self._nearest(time), time) for time in times.tolist()])

    def _table(self, knots: list[float], before: float, after: float) -> CostTable:
        spans = [(knot - INSIDE, knot + INSIDE) for knot in (self._start, *sorted(knots), self._end)]
        merged = [[self._start - before, spans[0][1]]]
        for start, end in spans:
            if start - merged[-1][1] < SHORTEST_SKIP:
                merged[-1][1] = end
            else:
                merged.append([start, end])
        merged[-1][1] = self._end + after
        self._comparisons = {
            (start, end): self._comparisons.get((start, end)) or self._compare(start, end)
            for start, end in merged
        }
        return CostTable(list(self._comparisons.values()))

    def _compare(self, start: float, end: float) -> Comparison:
        query = self._query.excerpt(start, end)
        times = np.nan_to_num(query.times[:-1], neginf=0)
        expected = self._expected(times)
        segment = self._nearest((max(start, self._start) + min(end, self._end)) / 2)
        slack = SLACK
        if not any(self._speeds):
            # The matcher gives the whole stretch in which the picture may lie.
            slack += min(segment.reference_end - segment.reference_start, _LONGEST_FREEZE_SEARCH) / 2
        source = self._source.excerpt(expected.min() - slack, expected.max() + slack)
        warp = perspective(segment.reference_region, segment.query_region)
        # One frame has no others to average its noise away, so it needs finer pictures.
        level = int(any(self._speeds))
        return compare_frames(query, source, expected, slack, self._sure_rows(times), warp, level)

    def _sure_rows(self, times: np.ndarray) -> range:
        """Return the rows that belong to the shot even if the matcher's ends are off."""
        rim = min(SLACK, (self._end - self._start) * 0.4)
        first, stop = times.searchsorted([self._start + rim, self._end - rim])
        first = min(first, len(times) - 1)
        return range(first, max(stop, first + 1))

    def _edges(
        self, table: CostTable, costs: np.ndarray, gains: np.ndarray
    ) -> tuple[range, list[Edge]] | None:
        sure = self._sure_rows(table.times)
        agreeing = sure.start + np.flatnonzero(costs[sure] < UNRELATED)
        if len(agreeing) < len(sure) / 3:
            return None
        middle, edges = agreeing[len(agreeing) // 2], []
        for step, last_sure, end in (-1, agreeing[0], self._start), (1, agreeing[-1], self._end):
            outwards = slice(middle, None, step)
            near = np.flatnonzero(np.abs(table.times[outwards] - end) <= SLACK)
            expected = range(near[0], near[-1] + 1) if len(near) else range(0)
            edges.append(find_edge(costs[outwards], gains[outwards], abs(last_sure - middle) + 1, expected))
        return range(middle + 1 - edges[0].frames, middle + edges[1].frames), edges

    def _segment(self, table: CostTable, piece: Piece) -> SharedSegment:
        start, last = table.times[piece.rows[0]], table.times[piece.rows[-1]]
        end = start if self._query.is_still else table.ends[piece.rows[-1]]
        ends = sorted(round(max(float(piece.offset + piece.speed * time), 0), 6) for time in (start, end))
        return replace(
            self._nearest((start + last) / 2),
            query_start=round(float(start), 6),
            query_end=round(float(end), 6),
            reference_start=ends[0],
            reference_end=ends[1],
            speed=1.0 if self._query.is_still else round(abs(float(piece.speed)), 9),
            reversed=bool(piece.speed < 0),
        )


def with_frames(
    segment: SharedSegment,
    query: Footage,
    source: Footage,
    dissolve_in: int,
    dissolve_out: int,
    likeness: float,
) -> SharedSegment:
    first = query.counter.nearest(segment.query_start)
    last = max(query.counter.nearest(segment.query_end) - 1, first)
    # Counted from the first frame, as a reversed segment's other end may lie before the source's start.
    played = segment.signed_speed * (last - first) / float(query.counter.rate)
    begins = segment.reference_time(segment.query_start)
    lowest, highest = sorted(source.counter.shown_at(time) for time in (begins, begins + played))
    labels = [
        None if footage.is_still else footage.counter.timecode(frame)
        for footage, frame in ((query, first), (query, last + 1), (source, lowest), (source, highest + 1))
    ]
    query_in, query_out, reference_in, reference_out = labels
    frames = ExactFrames(
        first,
        last,
        lowest,
        highest,
        query_in,
        query_out,
        reference_in,
        reference_out,
        dissolve_in,
        dissolve_out,
        likeness,
    )
    return replace(segment, frames=frames)


def _reference_time(segment: SharedSegment, time: float) -> float:
    is_held = not segment.signed_speed
    return (segment.reference_start + segment.reference_end) / 2 if is_held else segment.reference_time(time)


def _doubtful_skips(table: CostTable, pieces: list[Piece], checked: bool) -> Iterator[float]:
    """Yield the middles of the undecoded stretches that may hide a knot.

    A few frames cut from a long shot look like a slight change of speed, so such a speed is `checked` once.
    """
    for (before, after), row in zip(pairwise(table.comparisons), table.first_rows[1:], strict=False):
        piece = next(piece for piece in pieces if row in piece.rows)
        is_near_knot = min(row - piece.rows.start, piece.rows.stop - row) < 5
        if is_near_knot or not (checked or piece.speed in (0, 1, -1)):
            yield float(before.query.times[-1] + after.query.times[0]) / 2
