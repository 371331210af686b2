"""Proposing where two videos may show the same picture. A seed is only a guess; following it is the test."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdva.matching.geometry import MIN_INLIERS, fit_pairs, pixels_to_frame
from cdva.matching.layout import POSES, pose_transform, posed
from cdva.matching.similarity import blocks, fused_similarities
from cdva.matching.video import PreparedVideo

# Local features are matched for this many keyframe pairs, or for MIN_NEIGHBOURS a keyframe if that is more.
LOCAL_PAIRS = 600
MIN_NEIGHBOURS = 4
MIN_LAYOUT_CORRELATION = 0.55
LAYOUT_PEAKS = 3
# Samples on either side of a peak of layout correlation that belong to it.
PEAK_RADIUS = 8


class Seed(NamedTuple):
    """`transform` takes the query's frame to the reference's, both in 0..1. `strength` orders the seeds."""

    strength: float
    query_time: float
    reference_time: float
    transform: np.ndarray
    inliers: int = 0
    central_inliers: int = 0
    inlier_share: float = 0.0


def nearest_keyframes(query: PreparedVideo, reference: PreparedVideo) -> tuple[np.ndarray, float]:
    """Return the (query, reference) keyframe pairs worth a geometric check, and the best fused similarity."""
    count, other_count = len(query.keyframes), len(reference.keyframes)
    pairs, best = [np.empty((0, 2), np.int64)], 0.0
    neighbours = min(max(LOCAL_PAIRS // max(count, 1), MIN_NEIGHBOURS), other_count)
    for rows in blocks(count if other_count else 0, other_count):
        similarities = fused_similarities(query, reference, rows)
        best = max(best, float(similarities.max()))
        columns = similarities.argpartition(-neighbours, axis=1)[:, -neighbours:]
        pairs.append(np.column_stack([np.arange(rows.start, rows.stop).repeat(neighbours), columns.ravel()]))
    return np.concatenate(pairs), best


def local_seeds(query: PreparedVideo, reference: PreparedVideo, pairs: np.ndarray) -> list[Seed]:
    """Return a seed for each keyframe pair whose local features agree on a transform."""
    inliers, transforms = fit_pairs(query.points, reference.points, pairs)
    seeds = []
    for index in np.flatnonzero(inliers[:, 0] >= MIN_INLIERS):
        ours, theirs = query.keyframes[pairs[index, 0]], reference.keyframes[pairs[index, 1]]
        transform = pixels_to_frame(theirs) @ np.linalg.inv(pixels_to_frame(ours) @ transforms[index])
        count, central = inliers[index].tolist()
        share = count / min(len(keyframe.local.points) for keyframe in (ours, theirs) if keyframe.local)
        times = ours.time_ms / 1000, theirs.time_ms / 1000
        strength = (count + 2 * central) / (count + 2 * central + 24)
        seeds.append(Seed(strength, *times, transform, count, central, share))
    return seeds


def layout_seeds(query: PreparedVideo, reference: PreparedVideo) -> list[Seed]:
    """Return seeds where a query picture, turned or mirrored, is laid out like a reference picture."""
    ours, theirs = query.pictures, reference.pictures
    probes, seeds = query.probes, []
    for rows in blocks(len(probes) if len(theirs) else 0, len(theirs) * len(POSES)):
        correlations = posed(query.layouts[probes[rows]]) @ reference.layouts.T
        best = correlations.max(axis=1)
        for row in np.flatnonzero(best.max(axis=1) >= MIN_LAYOUT_CORRELATION):
            probe = probes[rows][row]
            for peak, height in _peaks(best[row]):
                pose = pose_transform(int(correlations[row, :, peak].argmax()))
                transform = theirs.box_to_frame(peak) @ pose @ np.linalg.inv(ours.box_to_frame(probe))
                seeds.append(Seed(1.6 * height - 0.65, ours.times[probe], theirs.times[peak], transform, 0))
    return seeds


def _peaks(correlations: np.ndarray) -> Iterator[tuple[int, float]]:
    lowest = max(MIN_LAYOUT_CORRELATION, correlations.max() - 0.15)
    for _ in range(LAYOUT_PEAKS):
        peak = int(correlations.argmax())
        if correlations[peak] < lowest:
            return
        yield peak, float(correlations[peak])
        correlations[max(peak - PEAK_RADIUS, 0) : peak + PEAK_RADIUS + 1] = 0
