"""Holding library videos that match the same seconds of a stream against one another.

Where two of them differ, the stream looks like one and not the other. That shows even a small caption, and is
not led astray by a station's logo, which both lack.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cdva.errors import VideoError
from cdva.library.exact.footage import Footage, programme_of
from cdva.library.watch.candidates import Reference, Span, overlap, united
from cdva.library.watch.pictures import Laid, laid_frames, laid_tracks
from cdva.matching import Match, PreparedVideo, SharedSegment

BLOCK_SECONDS = 1.0
_FEWEST_SAMPLES = 3
# Of the difference between two versions, the stream has to be nearer one by this share.
_LEAST_LEAD = 0.4
# A difference that may be noise is worth this share: enough to order two videos, and not to tell them apart.
_HINT = 0.02
# Videos that agree less than this where both are on the screen show different things.
_SAME_FOOTAGE = 0.5
# What grey pictures laid over each other cannot show, and the matcher has found.
_TELLING = ("sound", "colour", "cropped", "inset", "mirrored", "turned")


class Standing(NamedTuple):
    """For each block, the seconds in which a rival fits better; and the videos that are no rivals."""

    lost: dict[Span, float]
    beside: set[str]


class Held(NamedTuple):
    reference: Reference
    video: PreparedVideo
    in_reach: bool


class VersionJudge:
    """`greys_at` gives the stream's own pictures at the times of its samples, or None if it has none."""

    def __init__(self, greys_at: Callable[[np.ndarray], list[np.ndarray] | None]) -> None:
        self._greys_at = greys_at
        self._sources: dict[str, Footage] = {}
        # Decoding is dear, so the lead that frames gave a pair in a block is kept.
        self._leads: dict[tuple[float, int, str, str], float | None] = {}

    def keep_only(self, names: Collection[str], since: float) -> None:
        for name in self._sources.keys() - names:
            self._sources.pop(name).close()
        self._leads = {key: lead for key, lead in self._leads.items() if key[0] >= since}

    def standings(
        self, query: PreparedVideo, zero: float, matches: Mapping[str, Match], held: Mapping[str, Held]
    ) -> dict[str, Standing]:
        """The query starts at the stream time `zero`. Blocks are in stream time, alike in every search."""
        result = {name: Standing({}, set()) for name in matches}
        if len(matches) < 2:
            return result
        placed: list[SharedSegment] = []
        laid = {
            name: laid_tracks(query, held[name].video, matches[name].segments, placed)
            for name in sorted(matches)
        }
        seen = {name: ~np.isnan(one.pictures).all(axis=1) for name, one in laid.items()}
        pairs = []
        for one, other in combinations(laid, 2):
            if _share_footage(laid[one].pictures, laid[other].pictures):
                pairs.append((one, other))
            elif (seen[one] & seen[other]).sum() >= _FEWEST_SAMPLES:
                result[one].beside.add(other)
        times = query.pictures.times
        starts = (times + zero) // BLOCK_SECONDS * BLOCK_SECONDS
        # The first block may be cut short, and an earlier search has seen it whole.
        for start in np.unique(starts)[int(zero > 0) :].tolist():
            block, inside = (start, start + BLOCK_SECONDS), starts == start
            rows = {pair: inside & seen[pair[0]] & seen[pair[1]] for pair in pairs}
            rows = {pair: both for pair, both in rows.items() if both.sum() >= _FEWEST_SAMPLES}
            lost = self._lost(block, zero, times, rows, laid, matches, held)
            for name, seconds in lost.items():
                result[name].lost[block] = seconds
        return result

    def _lost(
        self,
        block: Span,
        zero: float,
        times: np.ndarray,
        rows: dict[tuple[str, str], np.ndarray],
        laid: dict[str, Laid],
        matches: Mapping[str, Match],
        held: Mapping[str, Held],
    ) -> dict[str, float]:
        """Judge one block by the descriptors, and then the videos that are still level by their frames."""
        lost = {name: 0.0 for pair in rows for name in pair}
        during = block[0] - zero, block[1] - zero

        def beaten(pair: tuple[str, str], lead: float, seconds: float) -> None:
            if abs(lead) > _LEAST_LEAD:
                lost[pair[lead > 0]] = max(lost[pair[lead > 0]], seconds)

        @cache
        def frames(name: str, first: int, last: int) -> Laid | None:
            return self._laid_frames(name, held[name], matches[name], times[first : last + 1], zero)

        for (one, other), both in rows.items():
            beaten(
                (one, other),
                _lead(laid[one].during(both), laid[other].during(both), 1),
                _seconds(times, both),
            )
            for kind in _TELLING:
                more = _differing(matches[other], kind, during) - _differing(matches[one], kind, during)
                beaten((one, other), more / BLOCK_SECONDS, min(abs(more), _seconds(times, both)))
        level = [pair for pair in rows if not (lost[pair[0]] or lost[pair[1]])]
        for pair in level:
            both, key = rows[pair], (block[0], int(rows[pair].sum()), *pair)
            if key not in self._leads and all(held[name].in_reach for name in pair):
                ours, theirs = (frames(name, *np.flatnonzero(both)[[0, -1]].tolist()) for name in pair)
                self._leads[key] = _lead(ours, theirs, 1) if ours and theirs else None
            if (lead := self._leads.get(key)) is None:
                beaten(pair, _lead(laid[pair[0]].during(both), laid[pair[1]].during(both), 0.4), _HINT)
            else:
                beaten(pair, lead, _seconds(times, both))
        return lost

    def _laid_frames(
        self, name: str, held: Held, match: Match, times: np.ndarray, zero: float
    ) -> Laid | None:
        if not (greys := self._greys_at(times + zero)):
            return None
        segment = max(
            match.segments, key=lambda s: min(s.query_end, times[-1]) - max(s.query_start, times[0])
        )
        with suppress(VideoError):
            if name not in self._sources:
                self._sources[name] = Footage(
                    str(held.reference.video), programme_of(held.video.descriptor.trailer)
                )
            return laid_frames(times, greys, self._sources[name], segment)
        return None


def _seconds(times: np.ndarray, rows: np.ndarray) -> float:
    return min(float(np.ptp(times[rows]) * rows.sum() / (rows.sum() - 1)), BLOCK_SECONDS)


def _differing(match: Match, kind: str, during: Span) -> float:
    if kind == "sound" and match.sound == "one-sided":
        return during[1] - during[0]
    return overlap(united((d.start or 0, d.end or 0) for d in match.differences if d.kind == kind), [during])


def _share_footage(ours: np.ndarray, theirs: np.ndarray) -> bool:
    both = ~np.isnan(ours + theirs)
    if both.sum() < 8 * _FEWEST_SAMPLES:
        return False
    a, b = ours[both] - ours[both].mean(), theirs[both] - theirs[both].mean()
    return bool(a @ b >= _SAME_FOOTAGE * np.sqrt((a @ a) * (b @ b)))


def _lead(ours: Laid, theirs: Laid, noises: float) -> float:
    """Return about 1 if the stream shows ours where the two differ steadily, and -1 if it shows theirs."""
    rows = ~np.isnan(ours.misfits + theirs.misfits).all(axis=1)
    if rows.sum() < _FEWEST_SAMPLES:
        return 0.0
    our_misfits, apart = ours.misfits[rows], theirs.misfits[rows] - ours.misfits[rows]
    steady = apart.mean(axis=0)
    differing = np.abs(steady) > noises * (ours.noise + theirs.noise) + apart.std(axis=0)
    if not differing.any():
        return 0.0
    steady = steady[differing]
    return float(1 + 2 * (our_misfits.mean(axis=0)[differing] @ steady) / (steady @ steady))
