"""Sound as a second witness: do two videos that show the same also sound the same?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cdva.descriptor import SOUND_OCTAVES_PER_BAND, Descriptor, SoundRun
from cdva.matching.results import Difference, SharedSegment, Sound
from cdva.matching.sound_fit import FEWEST_ROWS, Fit, Pace, best_fit
from cdva.matching.soundtrack import ROW_SECONDS, Rows, Soundtrack, Span

WINDOW_ROWS = 25
# How far the sound may lie from where the pictures put it, and how much more for each second from the
# middle of a segment, whose speed is not exact.
REACH = 0.35
SPEED_ERROR = 0.05
FARTHEST_REACH = 3.0
# Rows this near the end of a segment also hear what lies beyond it.
EDGE = 0.2
# From one window to the next.
DRIFT = 0.01
SLOWEST, FASTEST = 0.25, 4.0
# Differences that lie nearer than this are one.
PAUSE = 1.0
# Pictures that are shared to within this of both ends are shared to the end.
END_SLACK = 0.5
FEWEST_SECONDS_ALIGNED = 1.5
OFFSETS_TRIED = 4


@dataclass(frozen=True)
class SoundComparison:
    """`agreeing` counts the seconds that agree and are lively enough to be evidence, unlike a hum."""

    sound: Sound
    differences: tuple[Difference, ...] = ()
    agreeing: float = 0.0


def compare_sound(
    query: Descriptor, reference: Descriptor, segments: Sequence[SharedSegment]
) -> SoundComparison:
    """Compare the sound along the pictures' alignment. Either may hold only some of its segments."""
    ours, theirs = Soundtrack.of(query), Soundtrack.of(reference)
    stretches = [
        _with_tail(segment, query.duration, reference.duration, ours, theirs) for segment in segments
    ]
    return _compare(ours, theirs, stretches)


def compare_runs(
    query: Sequence[SoundRun], reference: Sequence[SoundRun], segments: Sequence[SharedSegment]
) -> SoundComparison:
    """Compare two whole soundtracks, as `cdva.video.read_sound` gives them."""
    return _compare(Soundtrack(query), Soundtrack(reference), segments)


def align_by_sound(query: Descriptor, reference: Descriptor) -> SharedSegment | None:
    """Return all that the two overlap at the offset where most of their sound agrees, if any does.

    It is for motionless pictures, which agree at any offset. The score is the share that agrees.
    """
    ours, theirs = Soundtrack.of(query), Soundtrack.of(reference)
    best, most = None, 0.0
    for offset in _likely_offsets(ours, theirs):
        start = max(0.0, -offset)
        end = min(max(query.duration, ours.end), max(reference.duration, theirs.end) - offset)
        overlap = SharedSegment(start, end, start + offset, end + offset, 1.0)
        agreeing = _compare(ours, theirs, [overlap]).agreeing
        if agreeing > most + ROW_SECONDS and agreeing >= FEWEST_SECONDS_ALIGNED:
            best, most = (
                SharedSegment(start, end, start + offset, end + offset, agreeing / (end - start)),
                agreeing,
            )
    return best


def _with_tail(
    segment: SharedSegment, query_end: float, reference_end: float, ours: Soundtrack, theirs: Soundtrack
) -> SharedSegment:
    """Carry a segment on through sound that outlasts both videos' pictures, as a song does its cover."""
    more = min(ours.end - segment.query_end, theirs.end - segment.reference_end)
    left = max(query_end - segment.query_end, reference_end - segment.reference_end)
    if segment.reversed or left > END_SLACK or more < END_SLACK:
        return segment
    return SharedSegment(
        segment.query_start,
        segment.query_end + more,
        segment.reference_start,
        segment.reference_end + more * (segment.speed or 1.0),
        segment.score,
    )


def _compare(ours: Soundtrack, theirs: Soundtrack, segments: Sequence[SharedSegment]) -> SoundComparison:
    # Editors lay other sound under a freeze or a rewind as a matter of course.
    played = [
        segment for segment in segments if not segment.reversed and SLOWEST <= _speed(segment) <= FASTEST
    ]
    heard = [
        track.is_audible([_spans(one)[side] for one in segments]) for side, track in enumerate((ours, theirs))
    ]
    if None in heard:
        return SoundComparison("unknown")
    if not any(heard):
        return SoundComparison("silent")
    fits = [fit for segment in played for fit in _fits(ours, theirs, segment)]
    lacking = [span for segment in played for span in _lacking(ours, theirs, segment)]
    differences = _joined(sorted(lacking + [span for fit in fits for span in fit.differing]))
    agreeing = sum(fit.agreeing for fit in fits)
    if not all(heard) and (differences or not agreeing):
        return SoundComparison("one-sided")
    if differences:
        return SoundComparison("different", differences, agreeing)
    return SoundComparison("same" if any(fit.is_clear for fit in fits) else "unknown", (), agreeing)


def _speed(segment: SharedSegment) -> float:
    length = segment.query_end - segment.query_start
    return (segment.reference_end - segment.reference_start) / length if length > 0 else 0.0


def _fits(ours: Soundtrack, theirs: Soundtrack, segment: SharedSegment) -> Iterator[Fit]:
    """Fit a window at a time, each first as the last one that agreed."""
    anchor, paces = None, _paces(_speed(segment))
    for window in _windows(ours, theirs, segment):
        middle = float(window.times.mean())
        fit = None
        if anchor:
            place = anchor.place + (middle - anchor.middle) * anchor.pace.speed
            fit = best_fit(window, theirs.rows, place, DRIFT, [anchor.pace])
        if fit is None or fit.differing:
            from_middle = abs(middle - (segment.query_start + segment.query_end) / 2)
            reach = min(REACH + SPEED_ERROR * from_middle, FARTHEST_REACH)
            searched = best_fit(window, theirs.rows, segment.reference_time(middle), reach, paces)
            fit = searched if fit is None or (searched and not searched.differing) else fit
        if fit:
            anchor = fit if fit.agreeing else anchor
            yield fit


def _windows(ours: Soundtrack, theirs: Soundtrack, segment: SharedSegment) -> Iterator[Rows]:
    """Cut up the unbroken stretches for which both have rows."""
    rows = ours.between(segment.query_start + EDGE, segment.query_end - EDGE)
    shared = np.nonzero(theirs.has_rows(np.interp(rows.times, *_spans(segment)), ROW_SECONDS))[0]
    for run in np.split(shared, np.nonzero(np.diff(rows.times[shared]) > 1.5 * ROW_SECONDS)[0] + 1):
        if len(run) >= FEWEST_ROWS:
            for window in np.array_split(run, max(round(len(run) / WINDOW_ROWS), 1)):
                yield rows.part(window[0], window[-1] + 1)


def _spans(segment: SharedSegment) -> tuple[Span, Span]:
    return (segment.query_start, segment.query_end), (segment.reference_start, segment.reference_end)


def _lacking(ours: Soundtrack, theirs: Soundtrack, segment: SharedSegment) -> list[Span]:
    """Return the query's moments at which one can be heard, and the other has no sound at all."""
    query_span, reference_span = _spans(segment)
    our_times = ours.audible_times(*query_span)
    their_times = np.interp(theirs.audible_times(*reference_span), reference_span, query_span)
    only_ours = our_times[theirs.lacks(np.interp(our_times, query_span, reference_span))]
    return [
        (time, time + ROW_SECONDS)
        for time in [*only_ours.tolist(), *their_times[ours.lacks(their_times)].tolist()]
    ]


def _likely_offsets(ours: Soundtrack, theirs: Soundtrack) -> list[float]:
    """Return the reference's time less the query's at the few places where their changes correlate best."""
    if not (ours.end and theirs.end):
        return []
    a, b = ours.changes(), theirs.changes()
    size = 1 << (len(a) + len(b)).bit_length()
    products = sum(np.fft.rfft(y, size) * np.fft.rfft(x, size).conj() for x, y in zip(a.T, b.T, strict=True))
    scores = np.roll(np.fft.irfft(products, size), len(a))[: len(a) + len(b)]
    peaks = np.nonzero((scores >= np.roll(scores, 1)) & (scores > np.roll(scores, -1)))[0]
    lags = peaks[np.argsort(-scores[peaks])[:OFFSETS_TRIED]] - len(a)
    return (lags * ROW_SECONDS + theirs.rows.times[0] - ours.rows.times[0]).tolist()


def _paces(speed: float) -> list[Pace]:
    """Return the speeds to try, each with the pitch kept and with the pitch raised by it, in bands."""
    usual = [one for one in (1.0, 25 / 24, 24 / 25) if abs(one / speed - 1) <= SPEED_ERROR]
    if min((abs(one / speed - 1) for one in usual), default=1) > 0.01:
        usual += [speed * (1 + error) for error in (0, -0.03, 0.03)]
    return list(
        dict.fromkeys(
            Pace(one, pitch) for one in usual for pitch in (0.0, math.log2(one) / SOUND_OCTAVES_PER_BAND)
        )
    )


def _joined(spans: list[Span]) -> tuple[Difference, ...]:
    joined: list[list[float]] = []
    for start, end in spans:
        if joined and start - joined[-1][1] < PAUSE:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return tuple(Difference("sound", round(start, 3), round(end, 3)) for start, end in joined)
