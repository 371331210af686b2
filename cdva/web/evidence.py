"""What is shown of a match, as the plain data that static/components.js draws."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cdva.errors import CdvaError
from cdva.matching import Match, SharedSegment, Video
from cdva.web.pictures import Span, film_picture, grid_picture, similarity_grid, source_frames

FrameReader = Callable[[Path | bytes, Sequence[float], int], list[str]]

# The matrix shows this much on either side of what is shared, where that is a small part of a video.
_MARGIN_SHARE = 1.5
_LEAST_MARGIN_SECONDS = 10.0


@dataclass(frozen=True)
class Clip:
    """What is within reach of one video: its descriptor, and its file or that file's bytes."""

    video: Video | None = None
    source: Path | bytes | None = None


@dataclass(frozen=True)
class Detail:
    """The longer side of a frame, the segments of a match that get frames, and the cells a matrix side."""

    side: int = 640
    segments: int = 12
    cells: int = 160


def evidence(
    match: Match, query: Clip, reference: Clip, detail: Detail, read_frames: FrameReader = source_frames
) -> dict:
    """Return the facts of both videos, pairs of frames to compare, and the similarity matrix."""
    matrix, most_alike = _matrix(match, query.video, reference.video, detail.cells)
    by_length = sorted(enumerate(match.segments), key=lambda item: item[1].query_start - item[1].query_end)
    moments = {index: _moment(segment, query.video) for index, segment in by_length[: detail.segments]}
    query_times, reference_times = zip(*(moments.values() or [most_alike]), strict=True)
    return {
        "query": _side(query, query_times, detail.side, read_frames),
        "reference": _side(reference, reference_times, detail.side, read_frames),
        "pictured_segments": list(moments),
        "matrix": matrix,
    }


def _moment(segment: SharedSegment, query: Video | None) -> Span:
    """Return a query time near the segment's middle that is not blank, and the reference's time for it."""
    start, end = segment.query_start, segment.query_end
    share = 0.5
    if query and end > start:
        inside = query.film.between(start, end)
        shares = (query.film.times[inside[~query.film.blank[inside]]] - start) / (end - start)
        share = float(min(shares, key=lambda candidate: abs(candidate - 0.5), default=0.5))
    return _along((start, end), share), _along((segment.reference_start, segment.reference_end), share)


def _along(span: Span, share: float) -> float:
    return round(span[0] + share * (span[1] - span[0]), 3)


def _side(clip: Clip, times: Sequence[float], side: int, read_frames: FrameReader) -> dict:
    origin, frames = _frames(clip, times, side, read_frames)
    facts: dict = {}
    if clip.video:
        source = clip.video.descriptor.trailer.source
        facts = {"duration": clip.video.duration, "width": source.width, "height": source.height}
    timed = [{"time": time, **frame} for time, frame in zip(times, frames, strict=True)]
    return {**facts, "pictures_from": origin, "frames": timed}


def _frames(
    clip: Clip, times: Sequence[float], side: int, read_frames: FrameReader
) -> tuple[str | None, list[dict]]:
    if clip.source:
        try:
            return "source", [{"picture": picture} for picture in read_frames(clip.source, times, side)]
        except CdvaError as error:
            logging.getLogger("cdva").warning("%s; its frames are not shown", error)
    if clip.video and len(clip.video.film):
        return "descriptor", [film_picture(clip.video, time) for time in times]
    return None, [{} for _ in times]


def _matrix(
    match: Match, query: Video | None, reference: Video | None, cells: int
) -> tuple[dict | None, Span]:
    """Return the matrix, if the two can be compared, and the times at which they look most alike."""
    if not (query and reference and query.keyframes and reference.keyframes):
        return None, (0.0, 0.0)
    if query.descriptor.header.model != reference.descriptor.header.model:
        return None, (0.0, 0.0)
    spans = (
        _window([time for s in match.segments for time in (s.query_start, s.query_end)], query),
        _window([time for s in match.segments for time in (s.reference_start, s.reference_end)], reference),
    )
    grid = similarity_grid(query, reference, spans, cells)
    best = np.argwhere(grid == grid.max())
    row, column = (best[len(best) // 2] + 0.5).tolist()
    matrix = {"picture": grid_picture(grid), "query_span": spans[0], "reference_span": spans[1]}
    return matrix, (_along(spans[0], row / cells), _along(spans[1], column / cells))


def _window(times: list[float], video: Video) -> Span:
    start, end = min(times, default=0.0), max(times, default=video.duration)
    margin = max(_MARGIN_SHARE * (end - start), _LEAST_MARGIN_SECONDS)
    return round(max(start - margin, 0.0), 3), round(min(end + margin, video.duration), 3)
