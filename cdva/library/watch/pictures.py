"""A library video laid over a stream's samples: from its descriptor's tiny pictures, or from its frames."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from cdva.library.exact.comparison import UNRELATED, compare_frames
from cdva.library.exact.footage import Excerpt, Footage
from cdva.library.exact.registration import onto_query
from cdva.matching import PreparedVideo, SharedSegment
from cdva.matching.residue import FRAME, aligned_pictures, mapped, perspective

_CELLS = (32, 18)
_SAME_REGION, _SAME_SECONDS = 0.03, 0.3
_SLACK = 0.4


class Laid(NamedTuple):
    """The video's greys and the stream's less those, with a flat row a sample. NaN marks where it is not.

    `noise` is the grey levels by which encoding alone may change a value.
    """

    pictures: np.ndarray
    misfits: np.ndarray
    noise: float

    def during(self, rows: np.ndarray) -> "Laid":
        return Laid(self.pictures[rows], self.misfits[rows], self.noise)


def laid_tracks(
    query: PreparedVideo, video: PreparedVideo, segments: Sequence[SharedSegment], placed: list[SharedSegment]
) -> Laid:
    """`placed` collects the segments of all rivals, so that those placed about alike are placed alike."""
    ours, theirs = np.full((2, len(query.pictures), _CELLS[0] * _CELLS[1]), np.nan, np.float32)
    steps = [0.0]
    for found in segments:
        placed.append(segment := _on_whole_frame(found, placed))
        times, *sides = aligned_pictures(query.pictures, video.pictures, segment)
        rows = query.pictures.times.searchsorted(times)
        ours[rows], theirs[rows] = map(_on_cells, sides)
        ends = (video.pictures.nearest(time) for time in (segment.reference_start, segment.reference_end))
        steps.append(np.median(video.pictures.steps[next(ends) : next(ends) + 1]))
    return _laid(ours, theirs, 1.5 + 0.7 * float(max(steps)))


def laid_frames(times: np.ndarray, greys: list[np.ndarray], source: Footage, segment: SharedSegment) -> Laid:
    """Find the very frames that these samples show. Raises VideoError."""
    expected = np.array([segment.reference_time(time) for time in times])
    excerpt = source.excerpt(expected.min() - _SLACK, expected.max() + _SLACK)
    warp = perspective(segment.reference_region, segment.query_region)
    stream = Excerpt(np.append(times, np.inf), greys, False, False)
    found = compare_frames(stream, excerpt, expected, _SLACK, range(len(times)), warp, 1)
    shown = zip(found.costs.argmin(axis=1), found.warps, strict=True)
    theirs = np.array([_smooth(onto_query(excerpt.pictures[j], warp, greys[0].shape)) for j, warp in shown])
    theirs[found.costs.min(axis=1) > UNRELATED] = np.nan
    return _laid(np.array([_smooth(grey.astype(np.float32)) for grey in greys]), theirs, 9)


def _laid(ours: np.ndarray, theirs: np.ndarray, noise: float) -> Laid:
    """Means and spreads are matched, so that the station's own tones favour no version."""
    theirs[np.isnan(ours)] = np.nan
    if not (shown := ~np.isnan(theirs)).any():
        return Laid(theirs, theirs, noise)
    a, b = ours[shown], theirs[shown]
    return Laid(theirs, (ours - a.mean()) * ((b.std() + 1) / (a.std() + 1)) - (theirs - b.mean()), noise)


def _smooth(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture, (3, 3), 0).ravel()


def _on_cells(pictures: np.ndarray) -> np.ndarray:
    marked = np.where(pictures < 0, np.float32(np.nan), pictures)
    return np.array(
        [cv2.resize(one, _CELLS, interpolation=cv2.INTER_NEAREST_EXACT).ravel() for one in marked]
    )


def _on_whole_frame(segment: SharedSegment, placed: list[SharedSegment]) -> SharedSegment:
    corners = mapped(perspective(segment.query_region, segment.reference_region), FRAME)
    regions = [FRAME, *(other.reference_region for other in placed), tuple(map(tuple, corners))]
    region = next(one for one in regions if not np.abs(corners - one).max() > _SAME_REGION)
    middle = (segment.query_start + segment.query_end) / 2
    line = next(
        other
        for other in [*placed, segment]
        if other.query_start <= middle <= other.query_end
        and other.reversed == segment.reversed
        and abs(other.reference_time(middle) - segment.reference_time(middle)) < _SAME_SECONDS
    )
    first, last = sorted(map(line.reference_time, (segment.query_start, segment.query_end)))
    return replace(
        segment, reference_start=first, reference_end=last, query_region=FRAME, reference_region=region
    )
