"""Matching two keyframes' local features, and fitting the transform between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.descriptor import ANGLE_LEVELS, BOX_UNITS, SCALE_LEVELS_PER_OCTAVE, Keyframe
from cdva.matching.bits import pack_words, popcount

# A nearest neighbour counts if it differs by at most this much an element; chance gives about 0.9.
MAX_DISTANCE = 0.5
MAX_RATIO = 0.93
MIN_INLIERS = 4
# Position tolerance, as a share of the query picture's diagonal.
TOLERANCE = 0.022

_ODD_ELEMENTS = np.uint64(0xAAAAAAAAAAAAAAAA)


class PointSet(NamedTuple):
    """Many keyframes' points. Keyframe k owns the points from `starts[k]` up to `starts[k + 1]`.

    `shapes` rows are x and y in pixels, scale level and angle level. `codes` is (words, 2, points): the
    bits of the positive and of the negative elements. `sizes` rows are width, height and element count.
    """

    starts: np.ndarray
    shapes: np.ndarray
    codes: np.ndarray
    sizes: np.ndarray


def point_set(keyframes: Sequence[Keyframe]) -> PointSet:
    starts = np.cumsum([0, *(len(k.local.points) if k.local else 0 for k in keyframes)])
    sizes = np.array([(*k.size, k.local.levels.shape[1] if k.local else 0) for k in keyframes], np.int64)
    sizes = sizes.reshape(-1, 3)
    shapes = np.empty((starts[-1], 4), np.float32)
    levels = np.zeros((starts[-1], sizes[:, 2].max(initial=1)), np.int8)
    cells = np.ones(len(keyframes))
    for index, keyframe in enumerate(keyframes):
        if local := keyframe.local:
            owned = slice(starts[index], starts[index + 1])
            shapes[owned], cells[index] = local.points, 1 << local.grid_bits
            levels[owned, : local.levels.shape[1]] = local.levels
    shapes[:, :2] = (shapes[:, :2] + 0.5) * np.repeat(sizes[:, :2] / cells[:, None], np.diff(starts), axis=0)
    codes = np.stack([pack_words(levels > 0).T, pack_words(levels < 0).T], axis=1)
    return PointSet(starts, shapes, np.ascontiguousarray(codes), sizes)


def fit_pairs(query: PointSet, reference: PointSet, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row (query keyframe, reference keyframe), return inliers' count, spread and transform.

    The spread is how many of 4 by 4 parts of the query's picture hold one. A banner's keep to a few.
    A transform is 3x3 and takes the reference keyframe's pixels to the query's. It may be a mirroring.
    """
    inliers, transforms = np.zeros((len(pairs), 2), np.int64), np.zeros((len(pairs), 3, 3))
    _fit_pairs(*query, *reference, pairs, inliers, transforms)
    return inliers, transforms


def pixels_to_frame(keyframe: Keyframe) -> np.ndarray:
    """Return the transform from a keyframe's pixels to 0..1 across the whole frame."""
    left, top, right, bottom = (side / BOX_UNITS for side in keyframe.box)
    width, height = keyframe.size
    return np.array([[(right - left) / width, 0, left], [0, (bottom - top) / height, top], [0, 0, 1]])


@kernel
def _fit_pairs(
    starts: np.ndarray,
    shapes: np.ndarray,
    codes: np.ndarray,
    sizes: np.ndarray,
    other_starts: np.ndarray,
    other_shapes: np.ndarray,
    other_codes: np.ndarray,
    other_sizes: np.ndarray,
    pairs: np.ndarray,
    inliers: np.ndarray,
    transforms: np.ndarray,
) -> None:
    transform = np.zeros((3, 3))
    for pair in range(len(pairs)):
        ours, theirs = pairs[pair, 0], pairs[pair, 1]
        elements = min(sizes[ours, 2], other_sizes[theirs, 2])
        span, other_span = (starts[ours], starts[ours + 1]), (other_starts[theirs], other_starts[theirs + 1])
        tolerance = TOLERANCE * np.hypot(sizes[ours, 0], sizes[ours, 1])
        for mirrored in (False, True):
            matches = nearest_points(codes, span, other_codes, other_span, elements, mirrored)
            if len(matches) < MIN_INLIERS:
                continue
            rows = _correspondences(shapes, other_shapes, matches, mirrored)
            members = np.zeros(len(rows), np.bool_)
            count = _best_transform(rows, tolerance, transform, members)
            if count > inliers[pair, 0]:
                parts = 0
                for index in range(len(rows)):
                    across, down = abs(rows[index, 2]) / sizes[ours, 0], rows[index, 3] / sizes[ours, 1]
                    parts |= members[index] << (4 * int(4 * down) + int(4 * across))
                inliers[pair, 0], inliers[pair, 1] = count, popcount(np.uint64(parts))
                for column in range(3):
                    transforms[pair, 0, column] = transform[0, column] * (1 - 2 * mirrored)
                    transforms[pair, 1, column] = transform[1, column]
                transforms[pair, 2, 2] = 1


@kernel
def nearest_points(
    codes: np.ndarray,
    span: tuple[int, int],
    other_codes: np.ndarray,
    other_span: tuple[int, int],
    elements: int,
    mirrored: bool,
) -> np.ndarray:
    """Return one-to-one matches as rows (our point, their point, distance, second nearest distance)."""
    first, count = other_span[0], other_span[1] - other_span[0]
    matches = np.empty((count, 4), np.int64)
    slots = np.full(count, -1, np.int64)
    keys = np.empty(count, np.int64)
    found = 0
    for point in range(span[0], span[1] if count > 1 else span[0]):
        # A key is the distance above the point's number, so that one vector minimum finds both.
        for other in range(count):
            keys[other] = other
        for word in range((elements + 63) // 64):
            mask = ~np.uint64(0) >> np.uint64(max(64 * (word + 1) - elements, 0))
            plus, minus = codes[word, 0, point], codes[word, 1, point]
            if mirrored:
                swapped = (plus ^ minus) & _ODD_ELEMENTS
                plus, minus = plus ^ swapped, minus ^ swapped
            pluses, minuses = other_codes[word, 0, first:], other_codes[word, 1, first:]
            for other in range(count):
                distance = popcount((plus ^ pluses[other]) & mask) + popcount((minus ^ minuses[other]) & mask)
                keys[other] += distance << 20
        best = second = 1 << 40
        for other in range(count):
            best = min(best, keys[other])
        nearest, distance = best & 0xFFFFF, best >> 20
        if distance > MAX_DISTANCE * elements:
            continue
        keys[nearest] = second
        for other in range(count):
            second = min(second, keys[other])
        if distance >= MAX_RATIO * (second >> 20):
            continue
        if slots[nearest] < 0:
            slots[nearest] = found
            found += 1
        elif matches[slots[nearest], 2] <= distance:
            continue
        row = matches[slots[nearest]]
        row[0], row[1], row[2], row[3] = point, first + nearest, distance, second >> 20
    return matches[:found]


@kernel
def _correspondences(
    shapes: np.ndarray, other_shapes: np.ndarray, matches: np.ndarray, mirrored: bool
) -> np.ndarray:
    """Return rows: their x and y, our x and y, and the turn and zoom between the two as a complex number."""
    rows = np.empty((len(matches), 6))
    for index in range(len(matches)):
        ours, theirs = shapes[matches[index, 0]], other_shapes[matches[index, 1]]
        angle = ANGLE_LEVELS / 2 - ours[3] if mirrored else ours[3]
        turn = (angle - theirs[3]) * 2 * np.pi / ANGLE_LEVELS
        zoom = 2.0 ** ((ours[2] - theirs[2]) / SCALE_LEVELS_PER_OCTAVE)
        row = rows[index]
        row[0], row[1], row[2], row[3] = theirs[0], theirs[1], -ours[0] if mirrored else ours[0], ours[1]
        row[4], row[5] = zoom * np.cos(turn), zoom * np.sin(turn)
    return rows


@kernel
def _best_transform(rows: np.ndarray, tolerance: float, transform: np.ndarray, members: np.ndarray) -> int:
    """Let each match propose its own turn and zoom, then tighten the best proposal by least squares."""
    best, best_count = 0, 0
    for proposer in range(0, len(rows), 1 + len(rows) // 40):
        count = _loose_members(rows, proposer, tolerance, members)
        if count > best_count:
            best, best_count = proposer, count
    if best_count < MIN_INLIERS:
        return 0
    count = _loose_members(rows, best, tolerance, members)
    for slack in (3.0, 1.7, 1.0, 1.0):
        if count < MIN_INLIERS or not _fit_affine(rows, members, transform):
            return 0
        count = _tight_members(rows, transform, slack * tolerance, members)
    return _distinct_places(rows, members, tolerance)


@kernel
def _agree(row: np.ndarray, real: float, imaginary: float, slack: float) -> bool:
    return (row[4] - real) ** 2 + (row[5] - imaginary) ** 2 <= slack * (real**2 + imaginary**2)


@kernel
def _loose_members(rows: np.ndarray, proposer: int, tolerance: float, members: np.ndarray) -> int:
    anchor, count = rows[proposer], 0
    for index in range(len(rows)):
        row = rows[index]
        dx, dy = row[0] - anchor[0], row[1] - anchor[1]
        x, y = anchor[4] * dx - anchor[5] * dy, anchor[5] * dx + anchor[4] * dy
        error = (anchor[2] + x - row[2]) ** 2 + (anchor[3] + y - row[3]) ** 2
        members[index] = error <= tolerance**2 + 0.12 * (x * x + y * y) and _agree(
            row, anchor[4], anchor[5], 0.45
        )
        count += members[index]
    return count


@kernel
def _tight_members(rows: np.ndarray, t: np.ndarray, tolerance: float, members: np.ndarray) -> int:
    count = 0
    for index in range(len(rows)):
        row = rows[index]
        dx = t[0, 0] * row[0] + t[0, 1] * row[1] + t[0, 2] - row[2]
        dy = t[1, 0] * row[0] + t[1, 1] * row[1] + t[1, 2] - row[3]
        alike = _agree(row, (t[0, 0] + t[1, 1]) / 2, (t[1, 0] - t[0, 1]) / 2, 0.45)
        members[index] = alike and dx * dx + dy * dy <= tolerance**2
        count += members[index]
    return count


@kernel
def _fit_affine(rows: np.ndarray, members: np.ndarray, t: np.ndarray) -> bool:
    """Fit an affine map that leans towards a similarity, since few or collinear points cannot fix a shear."""
    count = x0 = y0 = u0 = v0 = 0.0
    for index in range(len(rows)):
        if members[index]:
            row = rows[index]
            count, x0, y0, u0, v0 = count + 1, x0 + row[0], y0 + row[1], u0 + row[2], v0 + row[3]
    x0, y0, u0, v0 = x0 / count, y0 / count, u0 / count, v0 / count
    xx = xy = yy = ux = uy = vx = vy = 0.0
    for index in range(len(rows)):
        if members[index]:
            x, y, u, v = rows[index, 0] - x0, rows[index, 1] - y0, rows[index, 2] - u0, rows[index, 3] - v0
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
            ux, uy, vx, vy = ux + u * x, uy + u * y, vx + v * x, vy + v * y
    if xx + yy < 1:
        return False
    real, imaginary = (ux + vy) / (xx + yy), (vx - uy) / (xx + yy)
    lean = 2 * (xx + yy) / count**2
    xx, yy = xx + lean, yy + lean
    ux, uy, vx, vy = ux + lean * real, uy - lean * imaginary, vx + lean * imaginary, vy + lean * real
    determinant = xx * yy - xy * xy
    t[0, 0], t[0, 1] = (ux * yy - uy * xy) / determinant, (uy * xx - ux * xy) / determinant
    t[1, 0], t[1, 1] = (vx * yy - vy * xy) / determinant, (vy * xx - vx * xy) / determinant
    t[0, 2], t[1, 2] = u0 - t[0, 0] * x0 - t[0, 1] * y0, v0 - t[1, 0] * x0 - t[1, 1] * y0
    return 0.02 < t[0, 0] * t[1, 1] - t[0, 1] * t[1, 0] < 50


@kernel
def _distinct_places(rows: np.ndarray, members: np.ndarray, tolerance: float) -> int:
    """Count the inliers, taking a point with several orientations once."""
    count = 0
    for index in range(len(rows)):
        new = members[index]
        for earlier in range(index if new else 0):
            gap = abs(rows[index, 2] - rows[earlier, 2]) + abs(rows[index, 3] - rows[earlier, 3])
            if members[earlier] and gap < tolerance / 2:
                new = False
                break
        count += new
    return count
