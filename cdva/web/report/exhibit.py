"""What is shown of a match, as the plain data that static/components.js draws."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cdva.errors import CdvaError
from cdva.matching import Match, PreparedVideo, SharedSegment
from cdva.web.report.pictures import Span, film_picture, grid_picture, similarity_grid

# The matrix shows this much on either side of what is shared, where that is a small part of a video.
_MARGIN_SHARE = 1.5
_LEAST_MARGIN_SECONDS = 10.0


@dataclass(frozen=True)
class Detail:
    """The longer side of a frame, the segments of a match that get frames, and the cells a matrix side."""

    side: int = 640
    segments: int = 12
    cells: int = 160


class Exhibit:
    """Says at which times frames are wanted, and then takes what could be had. Either video may be absent."""

    def __init__(
        self, match: Match, query: PreparedVideo | None, reference: PreparedVideo | None, detail: Detail
    ) -> None:
        self._query, self._reference = query, reference
        self._matrix, most_alike = _matrix(match, query, reference, detail.cells)
        longest = sorted(enumerate(match.segments), key=lambda item: item[1].query_start - item[1].query_end)
        self._moments = {index: _moment(segment, query) for index, segment in longest[: detail.segments]}
        self.query_times, self.reference_times = zip(*(self._moments.values() or [most_alike]), strict=True)

    def as_json(self, query_frames: dict[float, str], reference_frames: dict[float, str]) -> dict:
        """Return both videos' facts and pictures, and the matrix. The frames go by time, and may be empty."""
        return {
            "query": _side(self._query, self.query_times, query_frames),
            "reference": _side(self._reference, self.reference_times, reference_frames),
            "pictured_segments": list(self._moments),
            "matrix": self._matrix,
        }


def frames_if_readable(read: Callable[[], dict[float, str]]) -> dict[float, str]:
    """A source that no longer decodes costs a warning and its frames, not the whole result."""
    try:
        return read()
    except CdvaError as error:
        logging.getLogger("cdva").warning("%s; its frames are not shown", error)
        return {}


def _moment(segment: SharedSegment, query: PreparedVideo | None) -> Span:
    """Return a query time near the segment's middle that is not blank, and the reference's time for it."""
    start, end = segment.query_start, segment.query_end
    share = 0.5
    if (
        query
        and end > start
        and len(query.pictures)
        and query.pictures.blank[query.pictures.nearest((start + end) / 2)]
    ):
        inside = query.pictures.between(start, end)
        shares = (query.pictures.times[inside[~query.pictures.blank[inside]]] - start) / (end - start)
        share = float(min(shares, key=lambda candidate: abs(candidate - 0.5), default=0.5))
    return _along((start, end), share), _along((segment.reference_start, segment.reference_end), share)


def _along(span: Span, share: float) -> float:
    return round(span[0] + share * (span[1] - span[0]), 3)


def _side(video: PreparedVideo | None, times: Sequence[float], frames: dict[float, str]) -> dict:
    side: dict = {"pictures_from": None, "frames": [{"time": time} for time in times]}
    if frames:
        side = {"pictures_from": "source", "frames": [{"time": t, "picture": frames[t]} for t in times]}
    elif video and len(video.pictures):
        side = {
            "pictures_from": "descriptor",
            "frames": [{"time": t} | film_picture(video, t) for t in times],
        }
    if video:
        source = video.descriptor.trailer.source
        side |= {"duration": video.duration, "width": source.width, "height": source.height}
    return side


def _matrix(
    match: Match, query: PreparedVideo | None, reference: PreparedVideo | None, cells: int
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


def _window(times: list[float], video: PreparedVideo) -> Span:
    start, end = min(times, default=0.0), max(times, default=video.duration)
    margin = max(_MARGIN_SHARE * (end - start), _LEAST_MARGIN_SECONDS)
    return round(max(start - margin, 0.0), 3), round(min(end + margin, video.duration), 3)
