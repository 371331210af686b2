"""Choosing, among the paths that match, the segments to report."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cdva.matching.decide.verdict import Span, Verdict
from cdva.matching.durations import SECONDS
from cdva.matching.grid import CORNERS, inverse
from cdva.matching.path import Line
from cdva.matching.results import Corners, SharedSegment
from cdva.matching.video import PreparedVideo
from cdva.matching.weigh.evidence import linear_part

SAME_SPEED = 0.1
SAME_LINE = 0.35
FROZEN_SPEED = 0.05
# A true repeat agrees about as well as its rival: its distance is at most this many times as large.
REPEAT_DISTANCE = 1.6


def distinct(verdicts: list[Verdict], query: PreparedVideo) -> list[Verdict]:
    """Return the matches, less those that only show again, and worse, what a better one shows."""
    kept: list[Verdict] = []
    for candidate in sorted((verdict for verdict in verdicts if verdict.is_match), key=_merit, reverse=True):
        if query.is_still and kept:
            break
        if _stands_beside(candidate, kept):
            kept.append(candidate)
    return kept


def _merit(verdict: Verdict) -> float:
    evidence = verdict.evidence[0]
    plainness = 1 - evidence.edit.least_unshared**2 - 0.1 * verdict.path.warp_moves
    return plainness * float(-np.log(1.03 - verdict.path.agreement.clip(0)).sum())


def _stands_beside(candidate: Verdict, rivals: list[Verdict]) -> bool:
    path = candidate.path
    taken, is_repeat, carries_on = np.zeros(len(path), bool), candidate.is_specific, False
    for rival in rivals:
        other = rival.path
        first, end = max(path.first, other.first), min(path.last, other.last) + 1
        if first >= end:
            continue
        ours, theirs = (
            slice(first - path.first, end - path.first),
            slice(first - other.first, end - other.first),
        )
        taken[ours] = True
        is_straight = len(path.lines) == len(other.lines) == 1
        carries_on |= (
            is_straight
            and np.abs(path.reference_times[ours] - other.reference_times[theirs]).max() < SAME_LINE / 2
        )
        # A steady pan is also a shifted copy of itself at another speed. A repeat shows another stretch.
        shown, rivalling = path.reference_times[ours], other.reference_times[theirs]
        is_elsewhere = np.abs(shown - rivalling).min() > SECONDS.same_place and (
            abs(path.lines[0].speed - other.lines[0].speed) < SAME_SPEED
            or shown.max() < rivalling.min()
            or shown.min() > rivalling.max()
        )
        distances = (
            1.02 - float(agreement.mean()) for agreement in (path.agreement[ours], other.agreement[theirs])
        )
        is_repeat &= bool(
            is_elsewhere
            and (
                next(distances) < REPEAT_DISTANCE * next(distances)
                or candidate.log_odds > 0.7 * rival.log_odds > 3
            )
        )
    return bool(taken.mean() < 0.5 or is_repeat or (carries_on and not taken.all()))


def segments_of(
    verdicts: list[Verdict], query: PreparedVideo, reference: PreparedVideo
) -> list[SharedSegment]:
    """Return a segment for each straight stretch of these paths, joined where one carries another on."""
    pieces = [piece for verdict in verdicts for piece in _pieces(verdict, query, reference)]
    joined: list[SharedSegment] = []
    for piece in sorted(pieces, key=lambda piece: (piece.query_start, piece.reference_start)):
        if joined and _continues(joined[-1], piece, query):
            joined[-1] = _hull(joined[-1], piece)
        else:
            joined.append(piece)
    for index, next_index in pairwise(range(len(joined))):
        earlier, later = joined[index], joined[next_index]
        overlap = earlier.query_end - later.query_start
        if (
            0
            < overlap
            < min(SECONDS.cut_overlap, *((s.query_end - s.query_start) / 2 for s in (earlier, later)))
        ):
            cut = _cut_between(earlier, later, verdicts, query)
            joined[index], joined[next_index] = (
                _trimmed(earlier, earlier.query_start, cut),
                _trimmed(later, cut, later.query_end),
            )
    return [_rounded(part) for segment in joined for part in _between_holes(segment, query, reference)]


def _cut_between(
    earlier: SharedSegment, later: SharedSegment, verdicts: list[Verdict], query: PreparedVideo
) -> float:
    """Return the time in two segments' overlap from which the later one agrees better."""
    indices = query.pictures.between(later.query_start, earlier.query_end).tolist()
    times = query.pictures.times[indices]

    def agreement(segment: SharedSegment, index: int) -> float:
        shown = segment.reference_time(query.pictures.times[index])
        knots = ((v.path, index - v.path.first) for v in verdicts if v.path.first <= index <= v.path.last)
        return max(
            (p.agreement[k] for p, k in knots if abs(p.reference_times[k] - shown) < SAME_LINE), default=0
        )

    leads = np.cumsum([0, *(agreement(earlier, index) - agreement(later, index) for index in indices)])
    cuts = [later.query_start, *((times[1:] + times[:-1]) / 2), earlier.query_end]
    return float(cuts[leads.argmax()]) if indices else (cuts[0] + cuts[-1]) / 2


def _between_holes(
    segment: SharedSegment, query: PreparedVideo, reference: PreparedVideo
) -> list[SharedSegment]:
    """Split a segment where either video did not decode, since nothing is known to be shared there."""
    holes, ends = list(query.holes), (segment.query_start, segment.query_end)
    if segment.reference_start < segment.reference_end:
        shown = segment.reference_start, segment.reference_end
        holes += [
            sorted(np.interp(hole, shown, ends[:: -1 if segment.reversed else 1]).tolist())
            for hole in reference.holes
        ]
    parts, start = [], segment.query_start
    for first, last in sorted(
        (first, last) for first, last in holes if max(first, start) < min(last, ends[1])
    ):
        if first - start > SECONDS.sample:
            parts.append(_trimmed(segment, start, first))
        start = max(start, last)
    is_left = start == segment.query_start or ends[1] - start > SECONDS.sample
    return [*parts, _trimmed(segment, start, ends[1]) if start > ends[0] else segment] if is_left else parts


def _pieces(verdict: Verdict, query: PreparedVideo, reference: PreparedVideo) -> list[SharedSegment]:
    path = verdict.path
    meetings = [
        _meeting(*lines, path.query_times[bend - 1 : bend + 1])
        for bend, lines in zip(path.bends[1:], pairwise(path.lines), strict=True)
    ]
    spans, rows = pairwise([verdict.span[0], *meetings, verdict.span[1]]), pairwise([*path.bends, len(path)])
    return [
        _segment(verdict, line, span, (first + end - 1) // 2, query, reference)
        for line, span, (first, end) in zip(path.lines, spans, rows, strict=True)
    ]


def _meeting(before: Line, after: Line, between: np.ndarray) -> float:
    """Return when two lines cross, if that is at the bend."""
    middle = float(between.mean())
    lag = float(after.at(middle) - before.at(middle)) / (before.speed - after.speed or math.inf)
    return middle + min(max(lag, -SECONDS.sample), SECONDS.sample)


def _segment(
    verdict: Verdict, line: Line, span: Span, row: int, query: PreparedVideo, reference: PreparedVideo
) -> SharedSegment:
    path, warp = verdict.path, verdict.path.warps[row]
    other = reference.pictures.nearest(path.reference_times[row])
    speed = 0.0 if abs(line.speed) < FROZEN_SPEED else line.speed
    times = line._replace(speed=speed).at(np.array(span)).clip(0, reference.duration)
    if query.is_still:
        times, speed = np.array(_held_span(reference, other, float(times[0]))), 1.0
    linear = linear_part(warp, query, reference)
    mirrored = bool(np.linalg.det(linear) < 0)
    (a, b), (c, d) = linear * (-1 if mirrored else 1, 1)
    # The shared part is the smaller of the two pictures.
    ours, theirs = (
        query.pictures.box_to_frame(path.first + row),
        warp @ reference.pictures.box_to_frame(other),
    )
    region = (
        CORNERS
        @ min(
            ours,
            theirs,
            key=lambda box: abs(np.linalg.det(box[:2, :2] / box[2, 2])) * (1 if box is ours else 1.001),
        ).T
    )
    return SharedSegment(
        *span,
        float(times.min()),
        float(times.max()),
        verdict.score,
        abs(speed),
        mirrored,
        round(math.degrees(math.atan2(c - b, a + d))) % 360,
        _corners(region),
        _corners(region @ inverse(warp).T),
        speed < 0,
    )


def _held_span(video: PreparedVideo, index: int, time: float) -> Span:
    """Return for how long a video shows this very picture, as a slide show does."""
    pictures, first, last = video.pictures, index, index
    while first and pictures.is_unchanged(index, first - 1):
        first -= 1
    while last + 1 < len(pictures) and pictures.is_unchanged(index, last + 1):
        last += 1
    if pictures.times[last] - pictures.times[first] < SECONDS.same_place:
        return time, time
    return float(pictures.times[first]), min(float(pictures.times[last]) + SECONDS.sample, video.duration)


def _corners(points: np.ndarray) -> Corners:
    return tuple((x + 0.0, y + 0.0) for x, y in (points[:, :2] / points[:, 2:]).round(3).tolist())


def _continues(earlier: SharedSegment, later: SharedSegment, query: PreparedVideo) -> bool:
    """Say whether two segments are one, parted only by a brief difference or by blank pictures."""
    shown = np.count_nonzero(
        ~query.pictures.blank[query.pictures.between(earlier.query_end, later.query_start)]
    )
    return bool(
        (earlier.mirrored, earlier.reversed) == (later.mirrored, later.reversed)
        and abs(earlier.speed - later.speed) < SAME_SPEED * max(earlier.speed, later.speed, SAME_SPEED)
        and abs(earlier.reference_time(later.query_start) - later.reference_time(later.query_start))
        < SAME_LINE
        and shown * SECONDS.sample <= SECONDS.segment_gap
    )


def _hull(a: SharedSegment, b: SharedSegment) -> SharedSegment:
    return replace(
        max(a, b, key=lambda segment: segment.query_end - segment.query_start),
        query_start=min(a.query_start, b.query_start),
        query_end=max(a.query_end, b.query_end),
        reference_start=min(a.reference_start, b.reference_start),
        reference_end=max(a.reference_end, b.reference_end),
        score=max(a.score, b.score),
    )


def _trimmed(segment: SharedSegment, start: float, end: float) -> SharedSegment:
    first, last = sorted((segment.reference_time(start), segment.reference_time(end)))
    return replace(segment, query_start=start, query_end=end, reference_start=first, reference_end=last)


def _rounded(segment: SharedSegment) -> SharedSegment:
    times = {
        name: round(getattr(segment, name), 3)
        for name in ("query_start", "query_end", "reference_start", "reference_end", "speed")
    }
    return replace(segment, **times, score=round(segment.score, 6))
