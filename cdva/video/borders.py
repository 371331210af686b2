"""Finding the picture inside flat borders of any colour."""

import numpy as np

from cdva.descriptor import BOX_UNITS, Box

FLAT_TOLERANCE = 7
FLAT_SHARE = 0.96
# A border ends in a straight edge. A plain sky or the ground of a title card does not.
EDGE_SHARE = 0.55
MIN_PICTURE_SHARE = 0.2
# Moving the box starts a new track, which costs bytes, so it shrinks only by this much of a side or more.
MIN_SHRINK = 0.02


def crop(picture: np.ndarray, box: Box) -> np.ndarray:
    height, width = picture.shape[:2]
    left, right = _pixel_range(box.left, box.right, width)
    top, bottom = _pixel_range(box.top, box.bottom, height)
    return picture[top:bottom, left:right]


def _pixel_range(start: int, end: int, length: int) -> tuple[int, int]:
    first = min(round(start * length / BOX_UNITS), length - 1)
    return first, max(first + 1, round(end * length / BOX_UNITS))


def picture_box(grey: np.ndarray, previous: Box) -> Box:
    """Return the box inside this frame's borders. It stays as it was while the frame allows that."""
    views = _views(grey)
    depths = [_flat_depth(view) for view in views]
    if any(depth == len(view) for depth, view in zip(depths, views, strict=True)):
        return previous

    old_margins = previous.left, previous.top, BOX_UNITS - previous.right, BOX_UNITS - previous.bottom
    nested = _nested_depths(grey, depths)
    margins = [_margin(views, side, (nested, depths), old) for side, old in enumerate(old_margins)]
    box = Box(margins[0], margins[1], BOX_UNITS - margins[2], BOX_UNITS - margins[3])
    return box if min(box.right - box.left, box.bottom - box.top) >= MIN_PICTURE_SHARE * BOX_UNITS else Box()


def _views(grey: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the picture as seen from its left, top, right and bottom: that side's line comes first."""
    return grey.T, grey, grey.T[::-1], grey[::-1]


def _nested_depths(grey: np.ndarray, depths: list[int]) -> list[int]:
    """Return the depths with a second border inside the first, as when a letterboxed film is framed."""
    left, top, right, bottom = skipped = [depth + (depth > 0) for depth in depths]
    inside = grey[top : grey.shape[0] - bottom, left : grey.shape[1] - right]
    if not any(depths) or min(inside.shape) < 8:
        return depths
    more = [_flat_depth(view) % len(view) for view in _views(inside)]
    return [
        skip + extra if extra else depth for depth, skip, extra in zip(depths, skipped, more, strict=True)
    ]


def _margin(views: tuple[np.ndarray, ...], side: int, choices: tuple[list[int], ...], old: int) -> int:
    """Return one side's margin in box units: the old one if it is still flat and near enough."""
    view, across = views[side], 1 - side % 2
    line = BOX_UNITS / len(view)
    # The line that straddles the edge goes with the border.
    margins = [round((depths[side] + 1) * line) if depths[side] else 0 for depths in choices]
    for depths, margin in zip(choices, margins, strict=True):
        if old - 1.5 * line <= margin < old + MIN_SHRINK * BOX_UNITS:
            return old
        if margin and _ends_in_an_edge(
            view[:, depths[across] : view.shape[1] - depths[across + 2]], depths[side]
        ):
            return margin
    return old if margins[0] > old else 0


def _flat_depth(view: np.ndarray) -> int:
    """Count the leading rows that have the first row's one colour."""
    colour = int(np.sort(view[0])[view.shape[1] // 2])
    low, high = max(colour - FLAT_TOLERANCE, 0), min(colour + FLAT_TOLERANCE, 255)
    needed = FLAT_SHARE * view.shape[1]
    if np.count_nonzero((view[0] >= low) & (view[0] <= high)) < needed:
        return 0
    flat = ((view >= low) & (view <= high)).sum(axis=1, dtype=np.uint16) >= needed
    return len(view) if flat.all() else int(flat.argmin())


def _ends_in_an_edge(view: np.ndarray, depth: int) -> bool:
    steps = np.abs(view[min(depth + 1, len(view) - 1)].astype(np.int16) - view[depth - 1])
    return steps.size > 0 and bool(np.mean(steps > FLAT_TOLERANCE) >= EDGE_SHARE)
