"""Sound as a second witness, for paths whose pictures leave the matter open. Alone it makes no match."""

from dataclasses import replace
from functools import cache

import numpy as np

from cdva.matching.decide.selection import segments_of
from cdva.matching.decide.verdict import FORBIDDEN_ODDS, WHOLE_SHARE, Verdict, span_of
from cdva.matching.durations import SECONDS
from cdva.matching.path import Line
from cdva.matching.results import SharedSegment
from cdva.matching.sound import align_by_sound, compare_sound
from cdva.matching.video import PreparedVideo

# Little, since look-alikes often share a tune, and copies are often dubbed.
SOUND_ODDS = 1.5


def with_sound(verdicts: list[Verdict], query: PreparedVideo, reference: PreparedVideo) -> list[Verdict]:
    """Return the verdicts as sound leaves them. One picture under two soundtracks is two works."""
    if not (query.has_sound and reference.has_sound):
        return verdicts
    sounding = cache(lambda: align_by_sound(query.descriptor, reference.descriptor))

    def heard(verdict: Verdict) -> Verdict:
        is_motionless = query.pictures.stands_still(verdict.path.first, verdict.path.last)
        is_open = is_motionless or verdict.log_odds < SOUND_ODDS
        if not (is_open and verdict.is_allowed and verdict.log_odds > -SOUND_ODDS):
            return verdict
        if is_motionless and (overlap := sounding()):
            verdict = _moved(verdict, overlap, query, reference)
        segments = segments_of([verdict], query, reference)
        if (
            is_motionless
            and not sounding()
            and verdict.span[1] - verdict.span[0] >= WHOLE_SHARE * query.duration
        ):
            # A song over a frame of a video has no moment of its own, so any of that video's sound will do.
            length = min(query.duration, reference.duration)
            segments = [SharedSegment(0, length, 0, length, 0)]
        found = compare_sound(query.descriptor, reference.descriptor, segments)
        if found.agreeing >= SECONDS.telling_sound:
            return verdict._replace(log_odds=verdict.log_odds + SOUND_ODDS * (found.sound == "same"))
        if found.sound != "different":
            return verdict
        odds = verdict.log_odds - SOUND_ODDS
        return verdict._replace(log_odds=min(odds, FORBIDDEN_ODDS) if is_motionless else odds)

    return [heard(verdict) for verdict in verdicts]


def _moved(
    verdict: Verdict, overlap: SharedSegment, query: PreparedVideo, reference: PreparedVideo
) -> Verdict:
    """Put a motionless path where the sound agrees, as far as the reference shows the same shot there."""
    path, line = verdict.path, Line(overlap.query_start, overlap.reference_start, overlap.speed)
    times, pictures = line.at(path.query_times), reference.pictures
    shot = reference.shots[pictures.nearest(path.reference_times[len(path) // 2])]
    shots = reference.shots[np.rint(pictures.positions(times)).astype(np.int64)]
    rows = np.flatnonzero((shots == shot) & pictures.shows(times))
    if not len(rows):
        return verdict
    kept = slice(rows[0], rows[-1] + 1)
    path = replace(
        path,
        first=path.first + int(rows[0]),
        query_times=path.query_times[kept],
        reference_times=times[kept],
        warps=path.warps[kept],
        agreement=path.agreement[kept],
        bends=(0,),
        lines=(line,),
    )
    return verdict._replace(path=path, span=span_of(query, reference, path))
