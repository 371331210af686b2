"""What is left when two videos' tiny pictures are laid over each other along a segment."""

from typing import NamedTuple

import numpy as np

from cdva.compiled import kernel
from cdva.matching.pictures import PictureArrays, TrackPictures
from cdva.matching.results import Corners, SharedSegment

OUTSIDE = -1.0
FRAME: Corners = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))
TONE_SAMPLES = 8
# What a cell may be off by: grey levels, then shares of the quantisers' steps, of the contrast with the
# neighbouring cells, and of the change to the neighbouring samples.
SLACK = 9.0
STEP_SLACK = 0.7
CONTRAST_SLACK = 0.3
MOTION_SLACK = 0.7
# Cells that do not lie over each other fit worse, at every edge.
REFRAMED_CONTRAST_SLACK = 0.8
SAME_FRAME_SLACK = 0.03
# Where the pictures fit badly all over, a cell has to be this many times as far off as the average one.
OUTSTANDING = 3.5
FEWEST_CELLS = 2
# A cell holds still if it changes by less than this share of what it is off by.
HELD_SHARE = 0.4


class Residue(NamedTuple):
    """`tone_shift` is in grey levels. For each of the query's `times`, `patches` has the left, top, right and
    bottom of what does not fit, in 0..1 across the shared region, or zeros.
    """

    tone_shift: float
    times: np.ndarray
    patches: np.ndarray


def perspective(source: Corners, target: Corners) -> np.ndarray:
    """Return the transform that takes four corners to four others. No corners stand for the whole frame."""
    return _from_frame(target or FRAME) @ np.linalg.pinv(_from_frame(source or FRAME))


def _from_frame(corners: Corners) -> np.ndarray:
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = corners
    skew_x, skew_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
    area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2) or 1.0
    g = (skew_x * (y3 - y2) - (x3 - x2) * skew_y) / area
    h = ((x1 - x2) * skew_y - skew_x * (y1 - y2)) / area
    return np.array(
        [[x1 - x0 + g * x1, x3 - x0 + h * x3, x0], [y1 - y0 + g * y1, y3 - y0 + h * y3, y0], [g, h, 1.0]]
    )


def frames_coincide(segment: SharedSegment) -> bool:
    corners = mapped(perspective(segment.query_region, segment.reference_region), FRAME)
    return bool(np.abs(corners - FRAME).max() < SAME_FRAME_SLACK)


def mapped(transform: np.ndarray, points: np.ndarray | Corners) -> np.ndarray:
    moved = np.asarray(points) @ transform[:, :2].T + transform[:, 2]
    return moved[..., :2] / np.maximum(moved[..., 2:], 1e-6)


def cell_centres(columns: int, rows: int) -> np.ndarray:
    """Return (rows, columns, 2) points in 0..1."""
    centres = np.empty((rows, columns, 2))
    centres[..., 0] = (np.arange(columns) + 0.5) / columns
    centres[..., 1] = (np.arange(rows)[:, None] + 0.5) / rows
    return centres


def cell_size(pictures: TrackPictures, index: int) -> np.ndarray:
    """Return a cell's width and height in 0..1 of the frame."""
    return (pictures.boxes[index, 2:] - pictures.boxes[index, :2]) / pictures.shapes[index, ::-1]


def values_at(pictures: TrackPictures, indices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return each picture's grey at these (count, 2) points of the frame, or `OUTSIDE` in its borders."""
    return _values_at(pictures.arrays, indices, points.reshape(-1, 1, 2))


class _Laid:
    """A grid over the shared region with the coarser video's cells, and the samples that meet on it."""

    def __init__(self, query: TrackPictures, reference: TrackPictures, segment: SharedSegment) -> None:
        self._query, self._reference = query, reference
        span = segment.query_start, segment.query_end
        self.ours = samples_of(query, *span)
        self.times = query.times[self.ours]
        places = reference.positions(np.interp(self.times, span, [segment.reference_time(t) for t in span]))
        self.theirs, middle = np.rint(places).astype(np.int64), len(self.ours) // 2
        our_region, their_region = segment.query_region or FRAME, segment.reference_region or FRAME
        our_span = _cells_spanned(query, self.ours[middle], our_region)
        their_span = _cells_spanned(reference, self.theirs[middle], their_region)
        self.columns, self.rows = np.minimum(our_span, their_span).round().clip(1).astype(int)
        self.our_taps = _taps(our_region, our_span, self.columns, self.rows)
        self.their_taps = _taps(their_region, their_span, self.columns, self.rows)

    def pictures(self, every: int) -> tuple[np.ndarray, np.ndarray]:
        shape = -1, self.rows, self.columns
        return (
            _values_at(self._query.arrays, self.ours[::every], self.our_taps).reshape(shape),
            _values_at(self._reference.arrays, self.theirs[::every], self.their_taps).reshape(shape),
        )


def samples_of(pictures: TrackPictures, start: float, end: float) -> np.ndarray:
    """Return the numbers of the pictures in this stretch, or else of the nearest one."""
    inside = pictures.between(start, end)
    return inside if len(inside) else np.array([pictures.nearest(start)])


def aligned_pictures(
    query: TrackPictures, reference: TrackPictures, segment: SharedSegment
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the query's sample times, and both videos' (samples, rows, columns) greys on the shared region.

    The reference's are its nearest samples. A cell in either's borders is `OUTSIDE`.
    """
    laid = _Laid(query, reference, segment)
    return laid.times, *laid.pictures(1)


def residue(query: TrackPictures, reference: TrackPictures, segment: SharedSegment) -> Residue:
    laid = _Laid(query, reference, segment)
    tones, shift = _tone_curve(*laid.pictures(1 + len(laid.times) // TONE_SAMPLES))
    ours = query.arrays, laid.ours, laid.our_taps
    theirs = reference.arrays, laid.theirs, laid.their_taps
    steps = query.steps[laid.ours] + reference.steps[laid.theirs]
    same_cells = (query.boxes[laid.ours] == reference.boxes[laid.theirs]).all(axis=1) & frames_coincide(
        segment
    )
    slack = np.where(same_cells, CONTRAST_SLACK, REFRAMED_CONTRAST_SLACK)
    patches = _patches(*ours, *theirs, tones, SLACK + STEP_SLACK * steps, slack, laid.columns)
    return Residue(shift, laid.times, patches / ((laid.columns, laid.rows) * 2))


def _cells_spanned(pictures: TrackPictures, index: int, region: Corners) -> np.ndarray:
    """Return how many of the picture's cells lie along the region's first side, and along its last."""
    sides = (np.array([region[1], region[3]]) - region[0]) / cell_size(pictures, index)
    return np.hypot(*sides.T)


def _taps(region: Corners, span: np.ndarray, columns: int, rows: int) -> np.ndarray:
    """Return the (cells, taps, 2) points of the frame that each cell of the common grid averages."""
    taps = min(round(float(max(span / (columns, rows))) + 0.2), 3) or 1
    points = mapped(_from_frame(region), cell_centres(columns * taps, rows * taps))
    return np.ascontiguousarray(points.reshape(rows, taps, columns, taps, 2).swapaxes(1, 2)).reshape(
        rows * columns, -1, 2
    )


@kernel
def _read(pictures: PictureArrays, index: int, taps: np.ndarray, out: np.ndarray) -> None:
    pixels, offsets, shapes, boxes, _ = pictures
    picture, rows, columns = pixels[offsets[index] :], shapes[index, 0], shapes[index, 1]
    left, top = boxes[index, 0], boxes[index, 1]
    across, down = columns / (boxes[index, 2] - left), rows / (boxes[index, 3] - top)
    right, below = min(columns - 1, 1), columns * min(rows - 1, 1)
    for cell in range(len(taps)):
        total, is_inside = 0.0, True
        for tap in range(taps.shape[1]):
            x, y = (taps[cell, tap, 0] - left) * across, (taps[cell, tap, 1] - top) * down
            is_inside &= 0 <= x <= columns and 0 <= y <= rows
            x, y = min(max(x - 0.5, 0.0), columns - 1.001), min(max(y - 0.5, 0.0), rows - 1.001)
            column, row = int(x), int(y)
            at, x, y = row * columns + column, x - column, y - row
            upper = picture[at] * (1 - x) + picture[at + right] * x
            lower = picture[at + below] * (1 - x) + picture[at + below + right] * x
            total += upper + y * (lower - upper)
        out[cell] = total / taps.shape[1] if is_inside else OUTSIDE


@kernel
def _values_at(pictures: PictureArrays, indices: np.ndarray, taps: np.ndarray) -> np.ndarray:
    values = np.empty((len(indices), len(taps)), np.float32)
    for row in range(len(indices)):
        _read(pictures, indices[row], taps, values[row])
    return values


def _tone_curve(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, float]:
    """Return our grey for each of theirs, and how far that lies from theirs in these pictures."""
    shown = (theirs >= 0) & (ours >= 0)
    theirs, ours = theirs[shown], ours[shown]
    if not len(ours):
        return np.arange(256, dtype=np.float32), 0.0
    powers = np.vander(np.arange(256) / 128 - 1, 3)
    terms, change = powers[theirs.astype(np.int64)], ours - theirs
    weights = np.ones(len(ours))
    # An overlay must not pass for a change of tone, so what fits badly counts less in each round.
    for _ in range(4):
        weighted = terms.T * weights
        curve = np.linalg.solve(weighted @ terms + 1e-2 * np.eye(3), weighted @ change)
        weights = 1 / (1 + ((change - terms @ curve) / 6) ** 2)
    return (np.arange(256) + powers @ curve).astype(np.float32), float(np.abs(terms @ curve).mean())


@kernel
def _patches(
    query: PictureArrays,
    ours: np.ndarray,
    our_taps: np.ndarray,
    reference: PictureArrays,
    theirs: np.ndarray,
    their_taps: np.ndarray,
    tones: np.ndarray,
    slacks: np.ndarray,
    contrast_slacks: np.ndarray,
    columns: int,
) -> np.ndarray:
    """Return the box of the cells that misfit in each sample, and the same way in the one before."""
    cells, last = len(our_taps), len(reference[2]) - 1
    shown, misfits = np.empty(cells, np.float32), np.empty(cells, np.float32)
    earlier = np.zeros(cells, np.float32)
    held, held_indices = np.empty((3, cells), np.float32), np.full(3, -1)
    signs, patches = np.zeros(cells, np.int64), np.zeros((len(ours), 4))
    for sample in range(len(ours)):
        _read(query, ours[sample], our_taps, shown)
        nearest = theirs[sample]
        before, after = max(nearest - 1, 0), min(nearest + 1, last)
        for index in range(before, after + 1):
            if held_indices[index % 3] != index:
                _read(reference, index, their_taps, held[index % 3])
                held_indices[index % 3] = index
                for cell in range(cells):
                    grey = held[index % 3, cell]
                    if grey >= 0:
                        held[index % 3, cell] = max(tones[int(grey + 0.5)], 0)
        expected = held[before % 3], held[nearest % 3], held[after % 3]
        _misfits(shown, *expected, slacks[sample], contrast_slacks[sample], columns, misfits)
        limit = max(1.0, OUTSTANDING * np.abs(misfits).mean())
        count, left, top, right, bottom = 0, columns, cells, 0, 0
        for cell in range(cells):
            sign = int(misfits[cell] > limit) - int(misfits[cell] < -limit)
            # An overlay holds still, unlike something that passes between the other's samples.
            is_held = abs(shown[cell] - earlier[cell]) < HELD_SHARE * abs(shown[cell] - expected[1][cell])
            if sign and ((sign == signs[cell] and is_held) or len(ours) == 1):
                row, column = cell // columns, cell % columns
                count, left, top = count + 1, min(left, column), min(top, row)
                right, bottom = max(right, column + 1), max(bottom, row + 1)
            signs[cell], earlier[cell] = sign, shown[cell]
        if count >= FEWEST_CELLS:
            patches[sample, 0], patches[sample, 1] = left, top
            patches[sample, 2], patches[sample, 3] = right, bottom
    return patches


@kernel
def _misfits(
    shown: np.ndarray,
    before: np.ndarray,
    expected: np.ndarray,
    after: np.ndarray,
    slack: float,
    contrast_slack: float,
    columns: int,
    out: np.ndarray,
) -> None:
    """Measure each cell's difference against what encoding, resampling and timing can explain."""
    for cell in range(len(shown)):
        grey, contrast, motion = expected[cell], np.float32(0), np.float32(0)
        if shown[cell] < 0 or grey < 0:
            out[cell] = 0
            continue
        for other in (cell, cell - 1, cell + 1, cell - columns, cell + columns):
            if 0 <= other < len(shown):
                there = expected[other]
                contrast = max(contrast, abs(there - grey))
                # What passes a neighbour in one sample may pass this cell between two.
                motion = max(motion, abs(before[other] - there), abs(after[other] - there))
        out[cell] = (shown[cell] - grey) / (slack + contrast_slack * contrast + MOTION_SLACK * motion)
