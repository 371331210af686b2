"""Making a query's matches exact, shot by shot."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

import numpy as np

from cdva.errors import VideoError
from cdva.library.exact.footage import Footage, programme_of, trailer_of
from cdva.library.exact.shots import SLACK, ExactShot, Shot, shots_of, with_frames
from cdva.matching.results import Match, SharedSegment

# Sources that stay open between shots. Each holds a decoder and some seconds of small pictures.
_OPEN_SOURCES = 4


def make_exact(matches: Iterable[Match], programme: int | None = None) -> list[Match]:
    """Return the matches with times true to the frame, and with each segment's `frames`.

    It decodes the videos around the segments' ends and knots. A match for which that cannot be done, as when
    a video is out of reach, keeps its times and gains an `inexact_reason`. `programme` is the query's.
    """
    results = list(matches)
    by_query: dict[str, list[int]] = defaultdict(list)
    for number, match in enumerate(results):
        if not match.segments:
            continue
        if not (match.query_in_reach and match.query_video):
            results[number] = replace(match, inexact_reason="the query's video is out of reach")
        elif not (match.reference_in_reach and match.reference_video):
            results[number] = replace(match, inexact_reason="the reference's video is out of reach")
        else:
            by_query[match.query_video].append(number)
    for path, numbers in by_query.items():
        try:
            own = programme_of(trailer_of(results[numbers[0]].query)) or programme
            with closing(Footage(path, own)) as query:
                done = _exact_matches([results[number] for number in numbers], query)
        except VideoError as error:
            done = [replace(results[number], inexact_reason=str(error)) for number in numbers]
        for number, match in zip(numbers, done, strict=True):
            results[number] = match
    return results


def _exact_matches(matches: list[Match], query: Footage) -> list[Match]:
    """Take the shots in the query's order, so that it is decoded once even if it cannot seek."""
    progress = [_Refinement(match) for match in matches]
    shots = [(one, shot) for one in progress for shot in shots_of(one.match.segments)]
    recent: list[_Refinement] = []
    try:
        for one, shot in sorted(shots, key=lambda pair: pair[1][0].query_start):
            recent = [*(other for other in recent if other is not one), one]
            if len(recent) > _OPEN_SOURCES:
                recent.pop(0).close()
            one.add(shot, query)
    finally:
        for one in recent:
            one.close()
    return [one.result() for one in progress]


class _Refinement:
    """One match, as far as its shots have been made exact."""

    def __init__(self, match: Match) -> None:
        self.match = match
        self._source: Footage | None = None
        self._shots: list[ExactShot] = []
        self._reason: str | None = None
        self._rough_end = 0.0

    def close(self) -> None:
        if self._source:
            self._source.close()
        self._source = None

    def add(self, shot: list[SharedSegment], query: Footage) -> None:
        start = shot[0].query_start
        try:
            programme = programme_of(trailer_of(self.match.reference))
            source = self._source = self._source or Footage(str(self.match.reference_video), programme)
            exact, reason = Shot(shot, query, source).exact(), f"the frames do not agree from {start:.1f} s"
        except VideoError as error:
            exact, reason = None, str(error)
        if not exact:
            self._reason = self._reason or reason
        # Shots that the matcher itself lets overlap are repeats within the reference.
        elif self._shots and self._shots[-1].costs and self._rough_end < start + SLACK:
            self._shots[-1], exact = _parted(self._shots[-1], exact, query, source)
        self._shots.append(exact or ExactShot(shot, {}))
        self._rough_end = shot[-1].query_end

    def result(self) -> Match:
        segments = [segment for shot in self._shots for segment in shot.segments]
        segments.sort(key=lambda segment: (segment.query_start, segment.reference_start))
        return replace(
            self.match, segments=tuple(segments), exact=not self._reason, inexact_reason=self._reason
        )


def _parted(
    earlier: ExactShot, later: ExactShot, query: Footage, source: Footage
) -> tuple[ExactShot, ExactShot]:
    """Two shots of one scene each fit some of the other's frames. Cut where the later starts to fit best."""
    start, end = later.segments[0].query_start, earlier.segments[-1].query_end
    if start >= end:
        return earlier, later
    times = sorted(time for time in earlier.costs.keys() & later.costs.keys() if start <= time < end)
    lead = np.cumsum([0, *(later.costs[time] - earlier.costs[time] for time in times)])
    cut = [*times, end][int(lead.argmax())]

    def between(shot: ExactShot, first: float, last: float) -> ExactShot:
        parts = [(whole.frames, whole.between(first, last)) for whole in shot.segments]
        segments = [
            with_frames(part, query, source, frames.dissolve_in, frames.dissolve_out, frames.likeness)
            for frames, part in parts
            if frames and part.query_end > part.query_start
        ]
        return ExactShot(segments, shot.costs if segments else {})

    return between(earlier, 0, cut), between(later, cut, np.inf)
