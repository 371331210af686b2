"""Holding library videos that match the same seconds of a stream against one another.

Where two of them differ, the stream looks like one and not the other. That shows even a small caption, and is
not led astray by a station's logo, which both lack.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from cdva.library.watch.candidates import Span, overlap, united
from cdva.matching import Match, PreparedVideo, SharedSegment
from cdva.matching.residue import FRAME, aligned_pictures, mapped, perspective

BLOCK_SECONDS = 1.0
_GRID = (32, 18)
_FEWEST_SAMPLES = 3
# Two versions differ in a cell by at least these grey levels, and this share of their quantisers' steps.
_LEAST_DIFFERENCE, _STEP_SHARE = 3.0, 0.6
# Of the difference between the two, the stream has to be nearer one by this share.
_LEAST_LEAD = 0.4
# Videos that agree less than this where both are on the screen show different things.
_SAME_FOOTAGE = 0.5
_SAME_REGION, _SAME_SECONDS = 0.03, 0.3
# What the stream's pictures cannot show, and the matcher has found.
_TELLING = ("sound", "colour", "cropped", "inset", "mirrored", "turned")


class Standing(NamedTuple):
    """For each block, the seconds in which a rival fits better; and the videos that are no rivals."""

    lost: dict[Span, float]
    beside: set[str]


class _Laid(NamedTuple):
    """A library video on the stream's samples and cells. NaN marks where it is not on the screen."""

    pictures: np.ndarray
    misfits: np.ndarray
    step: float
    differences: dict[str, list[Span]]


def standings(
    query: PreparedVideo, zero: float, found: Sequence[tuple[Match, PreparedVideo]]
) -> dict[str, Standing]:
    """The query starts at the stream time `zero`. Blocks are in stream time, and the same in every search."""
    result = {match.reference: Standing({}, set()) for match, _ in found}
    if len(found) < 2:
        return result
    earlier: list[SharedSegment] = []
    laid = {match.reference: _lay(query, match, video, earlier) for match, video in found}
    numbers = (query.pictures.times + zero) // BLOCK_SECONDS
    for (one, ours), (other, theirs) in combinations(laid.items(), 2):
        together = ~(np.isnan(ours.pictures).all(axis=1) | np.isnan(theirs.pictures).all(axis=1))
        if together.sum() >= _FEWEST_SAMPLES and not _share_footage(ours.pictures, theirs.pictures):
            result[one].beside.add(other)
            continue
        # The first block may be cut short, and an earlier search has seen it whole.
        for number in np.unique(numbers[together & ((numbers > numbers[0]) | (zero == 0))]).tolist():
            rows = together & (numbers == number)
            block = number * BLOCK_SECONDS, (number + 1) * BLOCK_SECONDS
            during = block[0] - zero, block[1] - zero
            seconds = BLOCK_SECONDS * rows.sum() / (numbers == number).sum()
            lead = _lead(ours, theirs, rows)
            for name, own, rival, sign in (one, ours, theirs, -1), (other, theirs, ours, 1):
                lost = max(
                    seconds * (sign * lead > _LEAST_LEAD), min(_differs_longer(own, rival, during), seconds)
                )
                result[name].lost[block] = max(result[name].lost.get(block, 0), float(lost))
    return result


def _lay(query: PreparedVideo, match: Match, video: PreparedVideo, earlier: list[SharedSegment]) -> _Laid:
    pictures, misfits = np.full((2, len(query.pictures), _GRID[0] * _GRID[1]), np.nan, np.float32)
    steps = []
    for found in match.segments:
        earlier.append(segment := _on_whole_frame(found, earlier))
        times, *sides = aligned_pictures(query.pictures, video.pictures, segment)
        ours, theirs = (_on_grid(side) for side in sides)
        theirs[np.isnan(ours)] = np.nan
        if np.isnan(theirs).all():
            continue
        # Means and spreads are matched, so that the station's own tones favour neither.
        shown = ~np.isnan(theirs)
        gain = (ours[shown].std() + 1) / (theirs[shown].std() + 1)
        rows = query.pictures.times.searchsorted(times)
        pictures[rows] = theirs
        misfits[rows] = (ours - ours[shown].mean()) / gain - (theirs - theirs[shown].mean())
        steps.append(video.pictures.steps[video.pictures.nearest(segment.reference_time(times.mean()))])
    differences = {
        kind: united((d.start or 0, d.end or 0) for d in match.differences if d.kind == kind)
        for kind in _TELLING
    }
    if match.sound == "one-sided":
        differences["sound"] = [(0, query.duration)]
    return _Laid(pictures, misfits, float(max(steps, default=0)), differences)


def _on_whole_frame(segment: SharedSegment, earlier: list[SharedSegment]) -> SharedSegment:
    """Widen the regions to the stream's frame. Rivals that are placed about alike are placed just alike."""
    corners = mapped(perspective(segment.query_region, segment.reference_region), FRAME)
    middle = (segment.query_start + segment.query_end) / 2
    regions = [FRAME, *(other.reference_region for other in earlier)]
    region = next(
        (one for one in regions if np.abs(corners - one).max() < _SAME_REGION), tuple(map(tuple, corners))
    )
    line = next(
        (
            other
            for other in earlier
            if other.query_start <= middle <= other.query_end
            and other.reversed == segment.reversed
            and abs(other.reference_time(middle) - segment.reference_time(middle)) < _SAME_SECONDS
        ),
        segment,
    )
    first, last = sorted(map(line.reference_time, (segment.query_start, segment.query_end)))
    return replace(
        segment, reference_start=first, reference_end=last, query_region=FRAME, reference_region=region
    )


def _on_grid(pictures: np.ndarray) -> np.ndarray:
    marked = np.where(pictures < 0, np.float32(np.nan), pictures)
    return np.array([cv2.resize(one, _GRID, interpolation=cv2.INTER_NEAREST_EXACT).ravel() for one in marked])


def _share_footage(ours: np.ndarray, theirs: np.ndarray) -> bool:
    both = ~np.isnan(ours + theirs)
    if both.sum() < 8 * _FEWEST_SAMPLES:
        return False
    a, b = ours[both] - ours[both].mean(), theirs[both] - theirs[both].mean()
    return bool(a @ b >= _SAME_FOOTAGE * np.sqrt((a @ a) * (b @ b)))


def _lead(ours: _Laid, theirs: _Laid, rows: np.ndarray) -> float:
    """Return about 1 if the stream shows ours where the two differ steadily, and -1 if it shows theirs."""
    if rows.sum() < _FEWEST_SAMPLES:
        return 0.0
    apart = theirs.misfits[rows] - ours.misfits[rows]
    steady = apart.mean(axis=0)
    least = _LEAST_DIFFERENCE + _STEP_SHARE * (ours.step + theirs.step) + apart.std(axis=0)
    differing = np.abs(steady) > least
    if not differing.any():
        return 0.0
    our_error, their_error = (
        np.square(one.misfits[rows].mean(axis=0)[differing]).sum() for one in (ours, theirs)
    )
    return float((their_error - our_error) / np.square(steady[differing]).sum())


def _differs_longer(own: _Laid, rival: _Laid, during: Span) -> float:
    return max(
        overlap(own.differences[kind], [during]) - overlap(rival.differences[kind], [during])
        for kind in _TELLING
    )
