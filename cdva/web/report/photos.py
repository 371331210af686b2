"""A photo fits whole stretches of a video. This finds the frame of each that is most like it.

The descriptor's tiny pictures name the candidates, and where the video hardly moves, its own frames decide.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cdva.matching import Match, PreparedVideo
from cdva.matching.results import Corners
from cdva.web.report.moments import WHOLE_FRAME, Moment, transform_between
from cdva.web.report.pictures import View, grey_picture

Grid = tuple[int, int]

_TINY_GRID, _FRAME_GRID = (32, 18), (192, 108)
# A tiny picture is a candidate if it is at most this many times as unlike the photo as the best one is.
_DOUBT = 2.0


class _Picture(NamedTuple):
    """Grey pixels that show the part `box` of a frame."""

    pixels: np.ndarray
    box: np.ndarray

    def pattern(self, region: Corners, grid: Grid) -> np.ndarray:
        """Return a region of the frame on a grid, as a unit vector of mean zero."""
        within = (np.array(region or WHOLE_FRAME) - self.box[:2]) / (self.box[2:] - self.box[:2])
        transform = transform_between(
            within * self.pixels.shape[::-1] - 0.5, np.multiply(WHOLE_FRAME, grid) - 0.5
        )
        values = cv2.warpPerspective(
            self.pixels.astype(np.float32), transform, grid, borderMode=cv2.BORDER_REPLICATE
        )
        return cv2.normalize(values - values.mean(), values).ravel()


def candidate_moments(
    match: Match, query: PreparedVideo, reference: PreparedVideo, most: int
) -> list[Moment]:
    """Return the best moment of up to `most` segments, and up to twice as many that may be better."""
    photo, video = (query, reference) if query.is_still else (reference, query)
    ranked = []
    for number, segment in enumerate(match.segments):
        sides = [
            (segment.query_start, segment.query_end, segment.query_region),
            (segment.reference_start, segment.reference_end, segment.reference_region),
        ]
        (*_, photo_region), (start, end, region) = sides if query.is_still else sides[::-1]
        times = video.pictures.times
        inside = np.flatnonzero((start <= times) & (times <= end)).tolist() if len(photo.pictures) else []
        distances = {
            float(times[i]): _distance(_tiny(photo, 0), _tiny(video, i), photo_region, region, _TINY_GRID)
            for i in inside
        }
        for time, distance in (distances or {(start + end) / 2: 1.0}).items():
            views = View(0.0, photo_region), View(time, region)
            first, second = views if query.is_still else views[::-1]
            ranked.append((distance, Moment(first, second, number)))
    ranked.sort(key=lambda item: item[0])
    leaders: dict[int | None, Moment] = {}
    for _, moment in ranked:
        leaders.setdefault(moment.segment, moment)
    close = [moment for distance, moment in ranked[: 2 * most] if distance <= _DOUBT * ranked[0][0]]
    return list(dict.fromkeys(close + list(leaders.values())[:most]))


def most_alike(evidence: dict) -> dict:
    """Keep one moment for each segment, by the pictures that were had of them. The best comes first."""
    sides = evidence["query"], evidence["reference"]
    order = list(range(len(evidence["moments"])))
    if all(side["pictures_from"] == "source" for side in sides):
        distances = [
            _distance(_whole(ours), _whole(theirs), ours["region"], theirs["region"], _FRAME_GRID)
            for ours, theirs in zip(sides[0]["frames"], sides[1]["frames"], strict=True)
        ]
        order.sort(key=distances.__getitem__)
    best: dict[int, int] = {}
    for index in order:
        best.setdefault(evidence["moments"][index]["segment"], index)
    query, reference = (
        side | {"frames": [side["frames"][index] for index in best.values()]} for side in sides
    )
    return evidence | {
        "query": query,
        "reference": reference,
        "moments": [{"segment": number} for number in best],
    }


def _tiny(video: PreparedVideo, index: int) -> _Picture:
    return _Picture(video.pictures.picture(index), video.pictures.boxes[index])


def _whole(frame: dict) -> _Picture:
    return _Picture(grey_picture(frame["picture"]), np.array([0, 0, 1, 1]))


def _distance(ours: _Picture, theirs: _Picture, region: Corners, their_region: Corners, grid: Grid) -> float:
    """The regions were fitted to one frame, and favour it. So the photo is also tried as a plain frame."""
    pattern = ours.pattern(region, grid)
    return min(
        float(np.sum((theirs.pattern(there, grid) - pattern) ** 2)) for there in (their_region, region)
    )
