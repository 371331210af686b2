"""Locking on to a seed: which two pictures show the same moment, and under what transform."""

from cdva.matching.overlay import MIN_CELLS, Overlay
from cdva.matching.seeds import Seed
from cdva.matching.video import PreparedVideo

MIN_SEED_CORRELATION = 0.3
MIN_LOCKED_CORRELATION = 0.42
# Keyframes of a copy and of its source are at most about this many samples apart.
REACH = 6
# The search in one direction ends when the fit has fallen this far under the best.
GIVE_UP = 0.12


def lock(query: PreparedVideo, reference: PreparedVideo, seed: Seed) -> Overlay | None:
    """Return the best-fitting pair of pictures near a seed, or None if they do not agree.

    The seed's two pictures are a moment apart, so its transform includes what the camera did meanwhile.
    Stepping through the reference (or the query, if the reference is a still) takes that out again.
    """
    ours, theirs = query.pictures, reference.pictures
    start = ours.nearest(seed.query_time), theirs.nearest(seed.reference_time)
    overlay = Overlay(ours, theirs, *start, seed.transform)
    if overlay.cells < MIN_CELLS or (correlation := overlay.fit_pair(*start, 4)) < MIN_SEED_CORRELATION:
        return None
    overlay.update_mask()
    start_warp = overlay.warp
    best_merit, best = correlation * overlay.nesting(), (correlation, start, overlay.transform)
    for direction in (-1, 1):
        overlay.warp = start_warp
        overlay.update_mask()
        for step in range(direction, direction * (REACH + 1), direction):
            pair = (start[0] + step, start[1]) if reference.is_still else (start[0], start[1] + step)
            if not (0 <= pair[0] < len(ours) and 0 <= pair[1] < len(theirs)):
                break
            correlation = overlay.fit_pair(*pair, 3)
            overlay.update_mask()
            if (merit := correlation * overlay.nesting()) > best_merit:
                best_merit, best = merit, (correlation, pair, overlay.transform)
            elif merit < best_merit - GIVE_UP:
                break
    correlation, pair, transform = best
    if correlation < MIN_LOCKED_CORRELATION:
        return None
    overlay = Overlay(ours, theirs, *pair, transform)
    return overlay if overlay.cells >= MIN_CELLS else None
