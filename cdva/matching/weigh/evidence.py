"""All that speaks for or against a path being a copy. See docs/matching.md."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from cdva.matching.align.registration import covered
from cdva.matching.align.warps import fit_warp, freedom_of
from cdva.matching.durations import SECONDS
from cdva.matching.grid import Grid, aligned, blended, grid_over, inverse, reference_around
from cdva.matching.path import Path
from cdva.matching.propose.layouts import gists
from cdva.matching.propose.points import fit_pairs
from cdva.matching.video import PreparedVideo
from cdva.matching.weigh.cells import Appearance, Motion, measure_cells
from cdva.matching.weigh.tone import Tone, measure_tone

FINE_CELLS = 2400
# Blur and fast motion spoil the fine grid, so all is measured again with this share of the cells.
COARSE_SHARE = 0.22
LEAST_COARSE_CELLS = 110
MOST_PARTS = 4
FITTED_PICTURES = 3


class Edit(NamedTuple):
    """What the path says was done. An editor's choices are plain, and a fit to another take is anything."""

    # Of the warp: 0 for a picture that is only moved and scaled.
    perspective: float
    shear: float
    stretch: float
    turn: float
    zoom: float
    # How far the corners are from those of the whole picture, and the part that each picture has alone.
    displacement: float
    least_unshared: float
    most_unshared: float
    mirrored: float
    negative: float
    warp_moves: float
    wander: float
    # Of time.
    retimed: float
    octaves: float
    backwards: float
    frozen: float
    bends: float


class Setting(NamedTuple):
    """How much there was to compare, how the path ends, and what the keyframes on it say."""

    seconds: float
    reference_seconds: float
    single: float
    cells: float
    soft_ends: float
    # A copy is cut out at both ends or at none. Where one video ends as the other starts, they only meet.
    touching: float
    shot_share: float
    has_keyframes: float
    inlier_share: float
    inlier_spread: float
    deep_similarity: float
    keyframe_gap: float


class Surroundings(NamedTuple):
    """How alike each video stays beyond the path's ends, at most, and both of them at one end.

    A copy lies between other footage or at a video's end. A chance fit is part of two takes that go on.
    """

    query: float
    reference: float
    both: float
    both_at_both_ends: float


class Proportions(NamedTuple):
    """Logs of ratios among the other measures, which trees cannot form for themselves."""

    textured_share: float
    moving_share: float
    confirming_share: float
    doubt_to_motion: float
    distance_to_doubt: float
    # The longer a path, the less well two takes can move alike by chance.
    glide_to_chance: float

    @classmethod
    def of(cls, appearance: Appearance, motion: Motion, setting: Setting) -> "Proportions":
        return cls(
            appearance.agreeing_cells - math.log(appearance.agreeing_share + 0.02) - setting.cells,
            motion.moving_cells - setting.cells,
            motion.confirming_cells - motion.moving_cells,
            motion.doubt - motion.least,
            appearance.distance - motion.doubt,
            motion.strong_glide - setting.seconds / 2,
        )


class Evidence(NamedTuple):
    appearance: Appearance
    motion: Motion
    coarse_appearance: Appearance
    coarse_motion: Motion
    tone: Tone
    edit: Edit
    setting: Setting
    surroundings: Surroundings
    proportions: Proportions

    @classmethod
    def names(cls) -> list[str]:
        return [f"{group}.{name}" for group, kind in cls.__annotations__.items() for name in kind._fields]

    def vector(self) -> np.ndarray:
        return np.array([value for group in self for value in group], np.float32)

    @property
    def moves(self) -> bool:
        """Whether enough moves alike in both videos to tell one moment from another."""
        return self.motion.confirming_cells > math.log(6) or self.coarse_motion.confirming_cells > math.log(6)


def weigh(query: PreparedVideo, reference: PreparedVideo, path: Path) -> list[Evidence]:
    """Return the evidence of a path's parts: all of a short one, and the most telling of a long one."""
    weighed = (_weigh_part(query, reference, path, part) for part in _parts(query, reference, path))
    return [evidence for evidence in weighed if evidence]


def _parts(query: PreparedVideo, reference: PreparedVideo, path: Path) -> list[slice]:
    count = max(round(len(path) * SECONDS.sample / SECONDS.part), 1)
    edges = np.linspace(0, len(path), count + 1).astype(int).tolist()
    parts = [slice(first, end) for first, end in itertools.pairwise(edges)]
    if count <= MOST_PARTS:
        return parts
    # An empty room is the same on any day, so what counts is where either video has something going on.
    others = np.rint(reference.pictures.positions(path.reference_times)).astype(np.int64)
    both = query.layouts[path.first : path.last + 1], reference.layouts[others]
    activity = np.array([max(float(layouts[part].var(axis=0).sum()) for layouts in both) for part in parts])
    return [parts[group[activity[group].argmax()]] for group in np.array_split(np.arange(count), MOST_PARTS)]


def _knots(
    query: PreparedVideo, reference: PreparedVideo, path: Path, part: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a part's pictures, times and warps, carried on past a soft end.

    A copy ends at a cut. Two takes of one scene drift into agreement and out of it.
    """
    ours, extra = query.pictures, round(SECONDS.soft_end / SECONDS.sample)
    first = part.start - extra * (part.start == 0 and path.soft_ends[0])
    end = part.stop + extra * (part.stop == len(path) and path.soft_ends[1])
    indices = np.arange(max(path.first + first, 0), min(path.first + end, len(ours)))
    rows = (indices - path.first).clip(0, len(path) - 1)
    speeds = np.where(indices < path.first, path.lines[0].speed, path.lines[-1].speed)
    times = path.reference_times[rows] + speeds * (ours.times[indices] - path.query_times[rows])
    others = np.rint(reference.pictures.positions(times)).astype(np.int64)
    is_beyond = indices != path.first + rows
    goes_on = query.shots[indices] == query.shots[path.first + rows]
    goes_on &= reference.pictures.shows(times) & (
        reference.shots[others]
        == reference.shots[others[rows - rows[0] + (path.first + rows[0] - indices[0])]]
    )
    kept = (~is_beyond | goes_on) & ~(ours.blank[indices] & reference.pictures.blank[others])
    return indices[kept], times[kept], path.warps[rows[kept]]


def _weigh_part(query: PreparedVideo, reference: PreparedVideo, path: Path, part: slice) -> Evidence | None:
    ours, theirs = query.pictures, reference.pictures
    indices, times, warps = _knots(query, reference, path, part)
    if not len(indices):
        return None
    middle = len(indices) // 2
    index, other, warp = int(indices[middle]), theirs.nearest(times[middle]), warps[middle]
    if (warps == warp).all():
        warps = warp[None]
    if not (fine := grid_over(ours, index, theirs, other, warps, FINE_CELLS)):
        return None
    cells = fine.rows * fine.columns
    coarse = (
        grid_over(ours, index, theirs, other, warps, max(COARSE_SHARE * cells, LEAST_COARSE_CELLS)) or fine
    )
    layer, positions = reference_around(fine, theirs, times)
    if len(warps) == 1:
        rows = np.unique(np.linspace(0, len(indices) - 1, FITTED_PICTURES + 2)[1:-1].round().astype(np.int64))
        warps = _finely_fitted(query, indices[rows], path.sign, blended(layer, positions[rows]), fine, warp)[
            None
        ]
    own = fine.query(ours, indices, warps, path.sign)
    run, steps = (
        aligned(own, layer, positions),
        (float(ours.steps[indices].mean()), float(theirs.steps[other])),
    )
    coarse_run = aligned(
        coarse.query(ours, indices, warps, path.sign), *reference_around(coarse, theirs, times)
    )
    measures, setting = (
        measure_cells(run, fine.stride),
        _setting(query, reference, path, indices, times, cells),
    )
    return Evidence(
        *measures,
        *measure_cells(coarse_run, coarse.stride),
        measure_tone(own, layer, positions, run.masks, fine.stride, steps),
        _edit(query, index, reference, other, path, warps[0] if len(warps) == 1 else warp),
        setting,
        _surroundings(query, reference, path),
        Proportions.of(*measures, setting),
    )


def _finely_fitted(
    query: PreparedVideo, indices: np.ndarray, sign: float, targets: np.ndarray, grid: Grid, warp: np.ndarray
) -> np.ndarray:
    """The path was fitted on a coarser grid, and a tenth of a cell's error would pass for a difference."""
    arrays, freedom = query.pictures.arrays, freedom_of(grid.rows, grid.columns)
    fitted, _ = fit_warp(arrays, indices, sign, targets, grid[1:], warp @ grid.to_frame, freedom, 2, False)
    return fitted @ inverse(grid.to_frame)


def _edit(
    query: PreparedVideo, index: int, reference: PreparedVideo, other: int, path: Path, warp: np.ndarray
) -> Edit:
    ours, theirs = query.pictures, reference.pictures
    between_boxes = inverse(ours.box_to_frame(index)) @ warp @ theirs.box_to_frame(other)
    between_boxes /= between_boxes[2, 2]
    area = abs(between_boxes[0, 0] * between_boxes[1, 1] - between_boxes[0, 1] * between_boxes[1, 0]) + 1e-6
    # Across the smaller of the two pictures.
    inner = inverse(between_boxes) if area > 1 else between_boxes
    (a, b), (c, d) = linear_part(warp, query, reference).tolist()
    across, down = math.hypot(a, c) + 1e-9, math.hypot(b, d) + 1e-9
    plain = np.rint(between_boxes).clip(-1, 1)
    plain[:2, 2] = plain[2, :2] = 0
    unshared = (
        1 - covered(warp, theirs.boxes[other], ours.boxes[index]),
        1 - covered(inverse(warp), ours.boxes[index], theirs.boxes[other]),
    )
    centres = path.warps @ np.array([0.5, 0.5, 1])
    speeds = np.array([line.speed for line in path.lines]).repeat(np.diff([*path.bends, len(path)]))
    is_frozen = len(path) > 1 and np.abs(speeds).mean() < 0.05
    octaves = (
        0.0 if is_frozen or len(path) == 1 else float(np.abs(np.log2(np.abs(speeds).clip(1 / 8))).mean())
    )
    return Edit(
        perspective=math.sqrt(min(float(np.abs(inner[2, :2] / inner[2, 2]).sum()), 1)),
        shear=math.sqrt(abs(a * b + c * d) / (across * down)),
        stretch=math.sqrt(abs(math.log(across / down))),
        turn=math.sqrt(abs(math.remainder(math.atan2(c, a), math.pi / 2))),
        zoom=math.sqrt(abs(math.log(area))),
        displacement=math.sqrt(min(float(np.abs(between_boxes - plain).max()), 1)),
        least_unshared=math.sqrt(max(min(unshared), 0)),
        most_unshared=math.sqrt(max(*unshared, 0)),
        mirrored=a * d < b * c,
        negative=path.sign < 0,
        warp_moves=path.warp_moves,
        wander=math.sqrt(min(float((centres[:, :2] / centres[:, 2:]).std(axis=0).sum()), 1)),
        retimed=min(octaves / 0.1, 1),
        octaves=octaves,
        backwards=bool(speeds.mean() < -0.05),
        frozen=bool(is_frozen),
        bends=min((len(path.bends) - 1) * SECONDS.part / max(len(path) * SECONDS.sample, SECONDS.part), 2),
    )


def linear_part(warp: np.ndarray, query: PreparedVideo, reference: PreparedVideo) -> np.ndarray:
    """Return the map from the reference's pixels to the query's, at the centre of the reference."""
    centre = warp @ np.array([0.5, 0.5, 1])
    slopes = (warp[:2, :2] - np.outer(centre[:2] / centre[2], warp[2, :2])) / centre[2]
    return slopes * np.array(query.size)[:, None] / reference.size


def _setting(
    query: PreparedVideo,
    reference: PreparedVideo,
    path: Path,
    indices: np.ndarray,
    times: np.ndarray,
    cells: int,
) -> Setting:
    start, end = path.reference_times[[0, -1]].tolist()
    edge = 1.5 * SECONDS.sample
    at_start = path.query_times[0] < edge, min(start, end) < edge
    at_end = query.duration - path.query_times[-1] < 2 * edge, reference.duration - max(start, end) < 2 * edge
    shots = (
        query.shots.searchsorted(query.shots[path.first]),
        query.shots.searchsorted(query.shots[path.last], "right"),
    )
    return Setting(
        math.log(min(len(path) * SECONDS.sample, 2 * SECONDS.part)),
        math.log(min(float(np.ptp(times)), 2 * SECONDS.part) + SECONDS.sample),
        len(path) == 1,
        math.log(cells),
        sum(path.soft_ends),
        at_start[0] == at_end[1] != at_start[1] == at_end[0],
        len(path) / (shots[1] - shots[0]),
        *_keyframe_support(query, reference, query.pictures.times[indices], times),
    )


def _surroundings(query: PreparedVideo, reference: PreparedVideo, path: Path) -> Surroundings:
    outwards = np.array([-1, 1]) * SECONDS.surroundings
    directions = np.array([-1 if line.speed < 0 else 1 for line in (path.lines[0], path.lines[-1])])
    ours = _stays_alike(query, path.query_times[[0, -1]], outwards)
    theirs = _stays_alike(reference, path.reference_times[[0, -1]], outwards * directions)
    both = np.minimum(ours, theirs)
    return Surroundings(ours.max(), theirs.max(), both.max(), both.min())


def _stays_alike(video: PreparedVideo, times: np.ndarray, lags: np.ndarray) -> np.ndarray:
    here, there = (
        np.rint(video.pictures.positions(moments)).astype(np.int64) for moments in (times, times + lags)
    )
    return np.vecdot(gists(video.layouts[here]), gists(video.layouts[there])).clip(0) * video.pictures.shows(
        times + lags
    )


def _keyframe_support(
    query: PreparedVideo, reference: PreparedVideo, query_times: np.ndarray, times: np.ndarray
) -> tuple[float, float, float, float, float]:
    """Compare the keyframes that are nearest in time along the path. SIFT sees finer than a track."""
    first, end = query.keyframe_times.searchsorted((query_times[0] - 1e-3, query_times[-1] + 1e-3))
    if first == end or not reference.keyframes:
        return 0, 0, 0, 0, 1
    shown = np.interp(query.keyframe_times[first:end], query_times, times)
    low, high = reference.keyframe_times.searchsorted(
        (shown.min() - SECONDS.longest_gap, shown.max() + SECONDS.longest_gap)
    )
    gaps = np.abs(shown[:, None] - reference.keyframe_times[low:high])
    rows, columns = np.nonzero(gaps <= gaps.min(axis=1, keepdims=True, initial=SECONDS.longest_gap) + 1e-3)
    if not len(rows):
        return 0, 0, 0, 0, 1
    pairs = np.column_stack([first + rows, low + columns])
    inliers, _ = fit_pairs(query.points, reference.points, pairs)
    counts = np.minimum(
        *(
            video.points.starts[own + 1] - video.points.starts[own]
            for video, own in zip((query, reference), pairs.T, strict=True)
        )
    )
    shares = inliers[:, 0] / (counts + 4)
    best = int(shares.argmax())
    deep = query.deep.similarities(reference.deep, slice(first, end))[rows, pairs[:, 1]].max()
    return (
        1,
        math.sqrt(shares[best]),
        inliers[best, 1] / 16,
        float(deep),
        min(float(gaps[rows[best], columns[best]]), 1),
    )
