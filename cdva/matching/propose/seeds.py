"""Three ways to guess, from the cheapest on: whole layouts, local features, and windows of the pictures."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdva.matching.durations import SECONDS
from cdva.matching.path import Seed
from cdva.matching.pictures import rectangle
from cdva.matching.propose.layouts import POSES, pose_transform, posed, window_layouts
from cdva.matching.propose.points import MIN_INLIERS, fit_pairs, pixels_to_frame
from cdva.matching.propose.shots import spaced
from cdva.matching.similarity import blocks, fused_similarities
from cdva.matching.video import PreparedVideo

MIN_LAYOUT_CORRELATION = 0.55
# Most copies are upright and positive, and the other poses only add chances to agree by chance.
RARE_POSE_PRICE = 0.06
LAYOUT_PEAKS = 3
PEAK_MARGIN = 0.15
# Local features are matched for each keyframe and so many of its nearest, if they are this similar.
NEIGHBOURS = 4
MIN_SIMILARITY = 0.06
MIN_WINDOW_SIMILARITY = 0.12
MIN_WINDOW_CORRELATION = 0.7
SMALLEST_CROP, SMALLEST_INSET = 0.38, 0.27
WINDOW_PEAKS = 2


class Neighbours(NamedTuple):
    """Pairs (query keyframe, reference keyframe) that look alike, and how much."""

    pairs: np.ndarray
    similarities: np.ndarray


def nearest_keyframes(query: PreparedVideo, reference: PreparedVideo, first: int, end: int) -> Neighbours:
    """Return the nearest of the reference's keyframes to each of the query's from `first` up to `end`."""
    similarities = fused_similarities(query, reference, slice(first, end))
    count = min(NEIGHBOURS, similarities.shape[1])
    if not similarities.size:
        return Neighbours(np.empty((0, 2), np.int64), np.empty(0))
    columns = similarities.argpartition(-count, axis=1)[:, -count:].ravel()
    rows = np.arange(end - first).repeat(count)
    return Neighbours(np.column_stack([first + rows, columns]), similarities[rows, columns])


def plain_copy_seeds(query: PreparedVideo, reference: PreparedVideo, indices: np.ndarray) -> list[Seed]:
    """Guess that two videos of one length are the same from the start, as most copies are."""
    if not len(indices) or abs(query.duration - reference.duration) > SECONDS.uncovered:
        return []
    index = int(indices[len(indices) // 2])
    time = float(query.pictures.times[index])
    other = reference.pictures.nearest(time)
    correlation = float(query.layouts[index] @ reference.layouts[other])
    warp = query.pictures.box_to_frame(index) @ np.linalg.inv(reference.pictures.box_to_frame(other))
    return [Seed(2, index, time, warp)] if correlation >= MIN_LAYOUT_CORRELATION else []


def layout_seeds(query: PreparedVideo, reference: PreparedVideo, probes: np.ndarray) -> list[Seed]:
    """Return seeds where a query picture, turned, mirrored or negated, is laid out like a reference's."""
    ours, theirs, seeds = query.pictures, reference.pictures, []
    for rows in blocks(len(probes), len(theirs) * len(POSES)):
        vectors = posed(query.layouts[probes[rows]])
        correlations = (vectors.reshape(-1, vectors.shape[2]) @ reference.layouts.T).reshape(
            len(vectors), len(POSES), -1
        )
        # The last two poses are the first two, negated.
        correlations[:, 2:] -= RARE_POSE_PRICE
        negatives = -correlations[:, :2] - RARE_POSE_PRICE
        best = np.maximum(correlations.max(axis=1), negatives.max(axis=1))
        for row in np.flatnonzero(best.max(axis=1) >= MIN_LAYOUT_CORRELATION):
            probe = int(probes[rows][row])
            for peak, height in _peaks(best[row], theirs.times):
                sign, pose = divmod(
                    int(np.append(correlations[row, :, peak], negatives[row, :, peak]).argmax()), len(POSES)
                )
                warp = (
                    ours.box_to_frame(probe)
                    @ pose_transform(pose).T
                    @ np.linalg.inv(theirs.box_to_frame(peak))
                )
                seeds.append(
                    Seed(1.6 * height - 0.65, probe, float(theirs.times[peak]), warp, 1.0 - 2 * sign)
                )
    return seeds


def _peaks(correlations: np.ndarray, times: np.ndarray) -> Iterator[tuple[int, float]]:
    lowest = max(MIN_LAYOUT_CORRELATION, correlations.max() - PEAK_MARGIN)
    for _ in range(LAYOUT_PEAKS):
        peak = int(correlations.argmax())
        if correlations[peak] < lowest:
            return
        yield peak, float(correlations[peak])
        first, end = times.searchsorted(
            (times[peak] - 2 * SECONDS.same_place, times[peak] + 2 * SECONDS.same_place)
        )
        correlations[first:end] = 0


def local_seeds(query: PreparedVideo, reference: PreparedVideo, near: Neighbours) -> tuple[list[Seed], int]:
    """Return a seed for each keyframe pair whose local features agree, and the inliers' widest spread."""
    pairs = near.pairs[near.similarities >= MIN_SIMILARITY]
    if not len(pairs):
        return [], 0
    inliers, transforms = fit_pairs(query.points, reference.points, pairs)
    seeds = []
    for index in np.flatnonzero(inliers[:, 0] >= MIN_INLIERS):
        ours, theirs = query.keyframes[pairs[index, 0]], reference.keyframes[pairs[index, 1]]
        warp = pixels_to_frame(ours) @ transforms[index] @ np.linalg.inv(pixels_to_frame(theirs))
        support = int(inliers[index, 0] + 2 * inliers[index, 1])
        picture = int(query.keyframe_pictures[pairs[index, 0]])
        seeds.append(Seed(support / (support + 18), picture, theirs.time_ms / 1000, warp))
    return seeds, int(inliers[:, 1].max())


def window_seeds(
    query: PreparedVideo, reference: PreparedVideo, near: Neighbours, indices: np.ndarray
) -> list[Seed]:
    """Look for crops and insets among these query pictures, where the keyframes look somewhat alike."""
    ours, seeds = query.pictures, []
    pictures = query.keyframe_pictures[near.pairs[:, 0]]
    for probe in spaced(ours.times, query.shots, indices, SECONDS.window_probe).tolist():
        is_near = (query.keyframe_shots[near.pairs[:, 0]] == query.shots[probe]) & (
            np.abs(ours.times[pictures] - ours.times[probe]) < SECONDS.window_probe
        )
        similarities = near.similarities * is_near
        if not len(pictures) or similarities.max() < MIN_WINDOW_SIMILARITY:
            continue
        other = int(reference.keyframe_pictures[near.pairs[similarities.argmax(), 1]])
        around = indices[np.abs(ours.times[indices] - ours.times[probe]) <= SECONDS.window_probe]
        for height, index, warp in _within(reference, other, query, around, SMALLEST_CROP):
            seeds.append(Seed(height, index, float(reference.pictures.times[other]), np.linalg.inv(warp)))
        time = reference.pictures.times[other]
        others = reference.pictures.between(time - SECONDS.window_reach, time + SECONDS.window_reach)
        for height, other, warp in _within(query, probe, reference, others, SMALLEST_INSET):
            seeds.append(Seed(height, probe, float(reference.pictures.times[other]), warp))
    return seeds


def _within(
    outer: PreparedVideo, index: int, inner: PreparedVideo, others: np.ndarray, smallest: float
) -> Iterator[tuple[float, int, np.ndarray]]:
    """Yield which of the inner pictures is like a window of the outer one, with the warp to the outer."""
    rows, columns = inner.pictures.shapes[others[len(others) // 2]]
    windows, places = window_layouts(
        outer.pictures.picture(index).tobytes(),
        *outer.pictures.shapes[index].tolist(),
        round(math.log(columns / rows), 1),
        smallest,
    )
    correlations = inner.layouts_as_windows[others].reshape(-1, windows.shape[1]) @ windows.T
    best = correlations.max(axis=0)
    for _ in range(WINDOW_PEAKS):
        window = int(best.argmax())
        if best[window] < MIN_WINDOW_CORRELATION:
            return
        row, pose = divmod(int(correlations[:, window].argmax()), 2)
        place, other = places[window], int(others[row])
        warp = outer.pictures.box_to_frame(index) @ rectangle(*place) @ pose_transform(pose)
        yield float(best[window]), other, warp @ np.linalg.inv(inner.pictures.box_to_frame(other))
        best[np.abs(places - place).max(axis=1) < 0.25 * (place[2] - place[0])] = 0
