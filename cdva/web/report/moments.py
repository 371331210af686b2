"""Which frames of two matching videos are worth showing, and which part of each."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cdva.matching import Match, PreparedVideo, SharedSegment
from cdva.matching.results import Corners, Difference
from cdva.web.report.pictures import Detail, Rectangle, View

WHOLE_FRAME = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))
# A close-up spans at most this share of the frame's shorter side, unless it has a region to show.
_CLOSEUP_SHARE = 0.35
_REGION_MARGIN = 1.25


class Moment(NamedTuple):
    """What both videos show in one of a match's segments, or of its differences, by number."""

    query: View
    reference: View
    segment: int | None = None
    difference: int | None = None

    def numbers(self) -> dict[str, int]:
        numbers = {"segment": self.segment, "difference": self.difference}
        return {name: number for name, number in numbers.items() if number is not None}


def match_moments(match: Match, query: PreparedVideo | None, detail: Detail) -> list[Moment]:
    """Return the most telling first: where a version differs, and then the longest segments."""
    closeup = detail.closeup if match.relation in ("duplicate", "version") else 0
    moments = [
        _difference_moment(match, number, difference, query, closeup)
        for number, difference in sorted(enumerate(match.differences), key=lambda item: not item[1].region)
        if match.segments and (difference.region or difference.end)
    ]
    shared = []
    for number, segment in sorted(
        enumerate(match.segments), key=lambda item: item[1].query_start - item[1].query_end
    ):
        time = shown_time(query, segment.query_start, segment.query_end)
        box = closeup_box(query, time, closeup) if query and closeup else None
        shared.append(
            Moment(
                View(time, segment.query_region, box),
                partner(segment, time, segment.reference_region, box),
                number,
            )
        )
        if len(shared) == detail.moments:
            break
    if match.relation == "version":
        return moments[: detail.moments] + shared
    return shared + moments[: detail.moments - len(shared)]


def shown_time(video: PreparedVideo | None, start: float, end: float, share: float = 0.5) -> float:
    """Return a time about that share of the way from `start` to `end`, at which the video is not blank."""
    time = start + share * (end - start)
    if video and len(pictures := video.pictures) and pictures.blank[pictures.nearest(time)]:
        shown = pictures.times[~pictures.blank & (start <= pictures.times) & (pictures.times <= end)]
        time = float(min(shown, key=lambda other: abs(other - time), default=time))
    return round(time, 3)


def nearest_segment(segments: Sequence[SharedSegment], time: float) -> int:
    distances = [max(segment.query_start - time, time - segment.query_end) for segment in segments]
    return distances.index(min(distances))


def partner(segment: SharedSegment, time: float, region: Corners = (), box: Rectangle | None = None) -> View:
    """Return the reference's view of the query's time, or the nearest in the segment, and of its close-up."""
    there = segment.reference_time(min(max(time, segment.query_start), segment.query_end))
    if box:
        corners = np.clip(
            _in_reference(segment, (box[:2], box[2:], (box[0], box[3]), (box[2], box[1]))), 0, 1
        )
        box = (*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
    return View(round(there, 3), region, box)


def closeup_box(video: PreparedVideo, time: float, pixels: int, region: Corners = ()) -> Rectangle:
    """Return a square of the frame: around the region or, with none, where the picture is busiest."""
    source = video.descriptor.trailer.source
    size = np.maximum((source.width, source.height), 1)
    side = min(_CLOSEUP_SHARE * size.min(), pixels)
    if region:
        low, high = np.min(region, axis=0), np.max(region, axis=0)
        centre, side = (
            (low + high) / 2,
            np.clip(_REGION_MARGIN * ((high - low) * size).max(), side, size.min()),
        )
    else:
        centre = _busiest_spot(video, time)
    extent = side / size
    start = np.clip(centre - extent / 2, 0, 1 - extent)
    left, top, right, bottom = np.concatenate([start, start + extent]).round(4).tolist()
    return left, top, right, bottom


def _busiest_spot(video: PreparedVideo, time: float) -> np.ndarray:
    if not len(video.pictures):
        return np.full(2, 0.5)
    index = video.pictures.nearest(time)
    picture, box = video.pictures.picture(index), video.pictures.boxes[index]
    edges = cv2.GaussianBlur(
        np.abs(cv2.Laplacian(picture, cv2.CV_32F)), (0, 0), 2, borderType=cv2.BORDER_CONSTANT
    )
    return box[:2] + (np.add(cv2.minMaxLoc(edges)[3], 0.5) / picture.shape[::-1]) * (box[2:] - box[:2])


def _difference_moment(
    match: Match, number: int, difference: Difference, query: PreparedVideo | None, closeup: int
) -> Moment:
    first, last = match.segments[0], match.segments[-1]
    time = shown_time(query, difference.start or first.query_start, difference.end or last.query_end)
    segment = match.segments[place := nearest_segment(match.segments, time)]
    box = closeup_box(query, time, closeup, difference.region) if query and closeup else None
    there = partner(segment, time, _in_reference(segment, difference.region), box)
    return Moment(View(time, difference.region, box), there, place, number)


def _in_reference(segment: SharedSegment, points: Sequence[Sequence[float]]) -> Corners:
    if not points:
        return ()
    transform = transform_between(segment.query_region, segment.reference_region)
    return tuple(
        map(tuple, cv2.perspectiveTransform(np.array([points], float), transform)[0].round(4).tolist())
    )


def transform_between(start: Corners | np.ndarray, end: Corners | np.ndarray) -> np.ndarray:
    start, end = (np.array(corners if len(corners) else WHOLE_FRAME, np.float32) for corners in (start, end))
    return cv2.getPerspectiveTransform(start, end)
