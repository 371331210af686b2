"""Following a registered seed through both videos, a window of the query at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cdva.matching.align.account import Account, merits_of
from cdva.matching.align.bends import along_few_lines, straight_stretches
from cdva.matching.align.window import MOVING_WARP_PRICE, Window
from cdva.matching.durations import SECONDS
from cdva.matching.path import Path, Seed
from cdva.matching.pictures import TrackPictures


def follow(
    query: TrackPictures, reference: TrackPictures, shots: np.ndarray, seed: Seed, known: Sequence[Path] = ()
) -> Path | None:
    """Return the path through a registered seed, unless it is known. `shots` are the query's."""
    time = query.times[seed.picture]
    indices = query.between(time - SECONDS.window_reach, time + SECONDS.window_reach)
    window = Window(query, reference, shots, indices, seed, None)
    if not (core := window.best()) or any(_retraces(core, path) for path in known):
        return None
    accounts = [
        *_onwards(query, reference, shots, seed, core, -1)[::-1],
        core,
        *_onwards(query, reference, shots, seed, core, 1),
    ]
    indices, times, weights, warps, agreement = (
        np.concatenate([getattr(account, name)[account.run] for account in accounts])
        for name in ("indices", "measured", "weights", "warps", "agreement")
    )
    query_times = query.times[indices]
    if any(account.is_bent for account in accounts):
        times, _ = along_few_lines(query_times, times, weights)
    stretches = straight_stretches(query_times, times, SECONDS.straightness)
    bends, lines = zip(*stretches, strict=True)
    return Path(
        int(indices[0]),
        query_times,
        times,
        warps,
        seed.sign,
        bends,
        lines if len(indices) > 1 else (lines[0]._replace(speed=core.line.speed),),
        agreement,
        (accounts[0].soft_ends[0], accounts[-1].soft_ends[1]),
        any(account.warp_moves for account in accounts),
        window.searched,
    )


def _retraces(account: Account, path: Path) -> bool:
    """Any seed in a pan can settle on a known line, and walking that each time would take quadratic time."""
    rows = account.indices[account.run] - path.first
    if rows[0] < 0 or rows[-1] >= len(path):
        return False
    is_near = np.median(np.abs(path.reference_times[rows] - account.times[account.run])) < SECONDS.slip
    return bool(
        is_near
        and merits_of(account.agreement[account.run]).mean()
        < merits_of(path.agreement[rows]).mean() + MOVING_WARP_PRICE
    )


def _onwards(
    query: TrackPictures,
    reference: TrackPictures,
    shots: np.ndarray,
    seed: Seed,
    account: Account,
    direction: int,
) -> list[Account]:
    """Return the accounts that carry one on, while each reaches about as far as it could see."""
    accounts: list[Account] = []
    side = int(direction > 0)
    while True:
        row = (account.first, account.last)[side]
        end = int(account.indices[row])
        if not account.open_ends[side] or not 0 <= end + direction < len(query):
            return accounts
        # Beyond a long hold, other seeds take over. A window's cost follows the clock.
        if abs(query.times[end + direction] - query.times[end]) > SECONDS.stride:
            return accounts
        ends = sorted((query.times[end], query.times[end + direction] + direction * SECONDS.stride))
        anchor = Seed(account.usual.appearance, end, float(account.times[row]), account.warps[row], seed.sign)
        onward = Window(query, reference, shots, query.between(*ends), anchor, account).best()
        if not onward or onward.first == onward.last:
            return accounts
        account = replace(onward, first=onward.first + side, last=onward.last - 1 + side)
        accounts.append(account)
