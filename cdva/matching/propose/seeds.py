"""Three ways to guess, from the cheapest on: whole layouts, local features, and windows of the pictures."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.matching.durations import SECONDS
from cdva.matching.grid import inverse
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
    warp = query.pictures.box_to_frame(index) @ inverse(reference.pictures.box_to_frame(other))
    return [Seed(2, index, time, warp)] if correlation >= MIN_LAYOUT_CORRELATION else []


def layout_seeds(
    query: PreparedVideo, reference: PreparedVideo, probes: np.ndarray, upright: bool = False
) -> list[Seed]:
    """Return seeds where a query picture, mirrored, negated or turned, is laid out like a reference's.

    With `upright`, mirroring alone is tried.
    """
    ours, theirs, seeds, count = query.pictures, reference.pictures, [], 2 if upright else len(POSES)
    for rows in blocks(len(probes), len(theirs) * count):
        vectors = posed(query.layouts[probes[rows]])[:, :count].reshape(-1, query.layouts.shape[1])
        correlations = (vectors @ reference.layouts.T).reshape(-1, count, len(theirs))
        for row, peak, pose, height in _peaks(correlations, theirs.times):
            probe, (is_negative, pose) = int(probes[rows][row]), divmod(pose, len(POSES))
            warp = ours.box_to_frame(probe) @ pose_transform(pose).T @ inverse(theirs.box_to_frame(peak))
            seeds.append(
                Seed(1.6 * height - 0.65, probe, float(theirs.times[peak]), warp, 1.0 - 2 * is_negative)
            )
    return seeds


@kernel
def _peaks(correlations: np.ndarray, times: np.ndarray) -> list[tuple[int, int, int, float]]:
    """Return (probe, reference picture, pose, height). Two poses after the last are the first, negated."""
    probes, count, columns = correlations.shape
    best, poses, found = np.empty(columns, np.float32), np.empty(columns, np.int32), []
    for probe in range(probes):
        best[:] = 0
        for pose in range(count + 2 * (count > 2)):
            line, sign = correlations[probe, pose % count], np.float32(1 if pose < count else -1)
            price = np.float32(RARE_POSE_PRICE * (pose > 1))
            for column in range(columns):
                height = sign * line[column] - price
                poses[column], best[column] = (
                    pose if height > best[column] else poses[column],
                    max(height, best[column]),
                )
        lowest = MIN_LAYOUT_CORRELATION
        for _ in range(LAYOUT_PEAKS):
            peak = 0
            for column in range(columns):
                peak = column if best[column] > best[peak] else peak
            if best[peak] < lowest:
                break
            found.append((probe, peak, int(poses[peak]), float(best[peak])))
            lowest = max(lowest, best[peak] - PEAK_MARGIN)
            for column in range(columns):
                best[column] *= abs(times[column] - times[peak]) > 2 * SECONDS.same_place
    return found


def local_seeds(query: PreparedVideo, reference: PreparedVideo, near: Neighbours) -> tuple[list[Seed], int]:
    """Return a seed for each keyframe pair whose local features agree, and the inliers' widest spread."""
    pairs = near.pairs[near.similarities >= MIN_SIMILARITY]
    if not len(pairs):
        return [], 0
    inliers, transforms = fit_pairs(query.points, reference.points, pairs)
    seeds = []
    for index in np.flatnonzero(inliers[:, 0] >= MIN_INLIERS):
        ours, theirs = query.keyframes[pairs[index, 0]], reference.keyframes[pairs[index, 1]]
        warp = pixels_to_frame(ours) @ transforms[index] @ inverse(pixels_to_frame(theirs))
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
            seeds.append(Seed(height, index, float(reference.pictures.times[other]), inverse(warp)))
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
        yield float(best[window]), other, warp @ inverse(inner.pictures.box_to_frame(other))
        best[np.abs(places - place).max(axis=1) < 0.25 * (place[2] - place[0])] = 0
