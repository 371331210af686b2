"""Making a query's matches exact, shot by shot."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from cdva.errors import VideoError
from cdva.library.exact.footage import Footage
from cdva.library.exact.shots import SLACK, ExactShot, Shot, shots_of, with_frames
from cdva.matching.results import Match, SharedSegment

# Sources that stay open between shots. Each holds a decoder and some seconds of small pictures.
_OPEN_SOURCES = 4


def make_exact(matches: Iterable[Match]) -> list[Match]:
    """Return the matches with times true to the frame, and with each segment's `frames`.

    It decodes the videos around the segments' ends and knots. A match for which that cannot be done, as when
    a video is out of reach, keeps its times and gains an `inexact_reason`.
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
            with closing(Footage(path)) as query:
                done = _exact_matches([results[number] for number in numbers], query)
        except VideoError as error:
            done = [replace(results[number], inexact_reason=str(error)) for number in numbers]
        for number, match in zip(numbers, done, strict=True):
            results[number] = match
    return results


def _exact_matches(matches: list[Match], query: Footage) -> list[Match]:
    """Take the shots in the query's order, so that it is decoded once even if it cannot seek."""
    shots = [(number, shot) for number, match in enumerate(matches) for shot in shots_of(match.segments)]
    segments: list[list[SharedSegment]] = [[] for _ in matches]
    latest: dict[int, tuple[list[SharedSegment], ExactShot]] = {}
    reasons: dict[int, str] = {}
    sources: dict[int, Footage] = {}
    with ExitStack() as stack:
        stack.callback(lambda: [source.close() for source in sources.values()])
        for number, shot in sorted(shots, key=lambda pair: pair[1][0].query_start):
            try:
                source = sources[number] = sources.pop(number, None) or Footage(str(matches[number].reference_video))
                if len(sources) > _OPEN_SOURCES:
                    sources.pop(next(iter(sources))).close()
                exact = Shot(shot, query, source).exact()
            except VideoError as error:
                exact, reasons[number] = None, str(error)
            if not exact:
                reasons.setdefault(number, f"the frames do not agree from {shot[0].query_start:.1f} s")
                segments[number] += shot
                continue
            earlier_shot, earlier = latest.get(number, (None, None))
            if earlier and earlier_shot and earlier_shot[-1].query_end < shot[0].query_start + SLACK:
                segments[number] = [s for s in segments[number] if s not in earlier.segments]
                segments[number] += _part(earlier, exact, query, source)
            segments[number] += exact.segments
            latest[number] = shot, exact
    return [
        replace(
            match,
            segments=tuple(sorted(own, key=lambda segment: (segment.query_start, segment.reference_start))),
            exact=number not in reasons,
            inexact_reason=reasons.get(number),
        )
        for number, (match, own) in enumerate(zip(matches, segments, strict=True))
    ]


def _part(earlier: ExactShot, later: ExactShot, query: Footage, source: Footage) -> list[SharedSegment]:
    """Two shots of one scene each fit some of the other's frames. Cut where the later begins to fit better.

    Return what is left of the earlier, and shorten the later in place.
    """
    start, end = later.segments[0].query_start, earlier.segments[-1].query_end
    if start >= end:
        return earlier.segments
    times = sorted(time for time in earlier.costs.keys() & later.costs.keys() if start <= time < end)
    lead = np.cumsum([0, *(later.costs[time] - earlier.costs[time] for time in times)])
    cut = [*times, end][int(lead.argmax())]

    def between(segments: list[SharedSegment], first: float, last: float) -> list[SharedSegment]:
        parts = [(whole.frames, whole.between(first, last)) for whole in segments]
        return [
            with_frames(
                part,
                query,
                source,
                frames.dissolve_in * (part.query_start != cut),
                frames.dissolve_out * (part.query_end != cut),
            )
            for frames, part in parts
            if frames and part.query_end > part.query_start
        ]

    later.segments[:] = between(later.segments, cut, np.inf) or later.segments
    return between(earlier.segments, 0, cut)
