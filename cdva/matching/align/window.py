"""Laying one window of the query's pictures over the reference.

The plainest account comes first: one warp and one speed. A speed that changes, or a warp that moves, is tried
where that leaves something unexplained, and has to pay for its freedom.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cdva.matching.align.account import Account, merits_of
from cdva.matching.align.bends import along_few_lines, measured_times
from cdva.matching.align.extent import baseline, measure, reach, to_the_end, unplayable, votes
from cdva.matching.align.timing import LIVELY_SPEEDS, SPEED_STEPS, SPEEDS, Table, best_line, tabulate
from cdva.matching.align.warps import fit_warp, follow_warp, freedom_of, similarity
from cdva.matching.durations import SECONDS
from cdva.matching.grid import CORNERS, Grid, Layer, aligned, blended, grid_over, inverse
from cdva.matching.path import Line, Seed
from cdva.matching.pictures import TrackPictures

CELLS = 500
REFINEMENTS = 3
FITTED_PICTURES = 6
# Prices are in merit, for each picture or each bend.
MOVING_WARP_PRICE = 0.2
CHANGE_WEIGHT = 1.0
RETIMING_PRICE = 0.03
BEND_PRICE = 1.2
# Bends are looked for where some pictures in a row would gain this much by leaving the line.
LEAST_REGRET = 1.0
LEAST_GAIN = 0.3
REFIT_PRICE = 0.02
# A warp that moves no corner by more of the frame than this is first tried as none at all.
PLAIN_WARP = 0.025
# Pictures that agree this well leave nothing for another account to gain.
EXPLAINED = 0.9


class Window:
    """Some of the query's pictures around an anchor. `before` is the account that the window carries on."""

    def __init__(
        self,
        query: TrackPictures,
        reference: TrackPictures,
        shots: np.ndarray,
        indices: np.ndarray,
        anchor: Seed,
        before: Account | None,
    ) -> None:
        self._query, self._reference, self._indices = query, reference, indices
        self._anchor, self._before, self._row = anchor, before, anchor.picture - int(indices[0])
        self._times = query.times[indices]
        self._expected = Line(
            float(self._times[self._row]),
            anchor.reference_time,
            before.speed_at(anchor.picture) if before else 1.0,
        )
        self._in_shot = shots[indices] == shots[anchor.picture]
        self._near = np.abs(self._times - self._expected.query_time) <= SECONDS.aim_reach
        self.searched = anchor.reference_time, anchor.reference_time

    def best(self) -> Account | None:
        if not self._lay_grid(self._anchor.warp, self._reference_span(SECONDS.reference_reach)):
            return None
        best, table, ours = self._straight()
        rivals: list[Account | None] = [best]
        if len(self._indices) > 2:
            rivals += [
                self._bent(best, table, ours),
                None if self._explains(best) else self._with_moving_warp(best),
            ]
        best = max((rival for rival in rivals if rival), key=lambda rival: rival.merit)
        return best if best.merit > 0 else None

    def _explains(self, account: Account) -> bool:
        return (
            not any(account.soft_ends)
            and float(np.quantile(account.agreement[account.run], 0.15)) >= EXPLAINED
        )

    def _reference_span(self, margin: float) -> tuple[float, float]:
        if not self._before:
            return self._expected.reference_time - margin, self._expected.reference_time + margin
        start, end = sorted(self._expected.at(self._times[[0, -1]]).tolist())
        return start - SECONDS.aim_reach, end + SECONDS.aim_reach

    def _lay_grid(self, warps: np.ndarray, span: tuple[float, float]) -> bool:
        reference = self._reference
        grid = grid_over(
            self._query,
            self._anchor.picture,
            reference,
            reference.nearest(self._anchor.reference_time),
            warps,
            CELLS,
        )
        others = reference.between(*span)
        if grid and len(others):
            self._grid: Grid = grid
            self._others, self._theirs = others, grid.reference(reference, others)
        return bool(grid and len(others))

    def _tabulate(self, warps: np.ndarray) -> tuple[Table, Layer]:
        ours = self._grid.query(self._query, self._indices, warps, self._anchor.sign)
        return tabulate(self._times, ours, self._in_shot, self._reference, self._others, self._theirs), ours

    def _straight(self) -> tuple[Account, Table, Layer]:
        """Improve the line and the warp in turn: in a pan, an error in one hides one in the other."""
        warp = self._anchor.warp if self._before else self._plainest(self._anchor.warp)
        table, ours = self._tabulate(warp)
        if not self._before and self._stays_alike(table):
            self._lay_grid(warp, self._reference_span(SECONDS.far_reach))
            table, ours = self._tabulate(warp)
        line = self._aim(table, self._expected)
        if len(self._others) * SECONDS.sample > 4 * SECONDS.reference_reach and not self._before:
            self._expected = self._expected._replace(reference_time=line.reference_time)
            self._lay_grid(warp, self._reference_span(SECONDS.reference_reach))
            table, ours = self._tabulate(warp)
        best = self._refined(self._account(ours, line, warp), table, ours)
        for line in self._likelier_lines(best[0]):
            warp, _ = self._refitted(replace(best[0], times=line.at(self._times)))
            ours = self._grid.query(self._query, self._indices, warp, self._anchor.sign)
            account = self._account(ours, line, warp)
            if account.merit > best[0].merit:
                best = self._refined(account, *self._tabulate(warp))
        return best

    def _refined(self, best: Account, table: Table, ours: Layer) -> tuple[Account, Table, Layer]:
        for _ in range(REFINEMENTS):
            warp, moved = self._refitted(best)
            if moved < 0.1:
                break
            new_table, new_ours = self._tabulate(warp)
            account = self._account(new_ours, self._aim(new_table, best.line), warp)
            if account.merit <= best.merit + REFIT_PRICE * (best.last - best.first + 1):
                break
            best, table, ours = account, new_table, new_ours
        return best, table, ours

    def _likelier_lines(self, account: Account) -> Iterator[Line]:
        """Yield lines at speed 1 that a warp fitted to the wrong moment of a slow pan would hide."""
        if self._before or account.first == account.last:
            return
        shot = self._times[self._in_shot]
        start, end = self._reference.times[0], self._reference.times[-1]
        line = account.line._replace(speed=1.0)
        early, late = start - float(line.at(shot[0])), float(line.at(shot[-1])) - end
        # A shot that runs over one end of the reference, and would fit if it were moved.
        if max(early, late) > SECONDS.slip and early + late < SECONDS.slip:
            yield line._replace(reference_time=line.reference_time + (early if early > late else -late))
        elif account.line.speed != 1:
            middle = float(self._times[account.run].mean())
            yield Line(line.query_time, float(account.line.at(middle)) + line.query_time - middle, 1.0)

    def _plainest(self, warp: np.ndarray) -> np.ndarray:
        """Return the whole frame, as it is or mirrored or turned, if the warp is next to that."""
        plain = np.rint(warp / warp[2, 2])
        corners = self._grid.to_frame @ CORNERS.T
        fitted, rounded = warp @ corners, plain @ corners
        is_near = not plain[2, :2].any() and np.abs(fitted[:2] / fitted[2] - rounded[:2]).max() < PLAIN_WARP
        return plain if is_near else warp

    def _stays_alike(self, table: Table) -> bool:
        """Say whether the shot looks the same beyond the table, so that the seed says little about time."""
        start, end = table.alike(self._row, self._expected.reference_time)
        others, columns = self._others, table.gains.shape[1]
        return bool(
            (others[0] > 0 and table.column(start) < 3)
            or (others[-1] + 1 < len(self._reference) and table.column(end) > columns - 8)
        )

    def _aim(self, table: Table, line: Line) -> Line:
        weights = np.where(self._in_shot, 1, 0.5)
        if self._before:
            usual, margin = self._expected.speed, SECONDS.slip
            span = self._expected.reference_time - margin, self._expected.reference_time + margin
            return best_line(table, weights, self._expected, span, usual * SPEED_STEPS, usual)
        start, end = table.alike(self._row, line.reference_time)
        span = start - SECONDS.slip, end + SECONDS.slip
        self.searched = min(self.searched[0], start), max(self.searched[1], end)
        if len(weights) == 1:
            return best_line(table, weights, line, span, np.zeros(1), 0)
        line = best_line(
            table,
            weights * np.where(self._near, 1, 0.15),
            line,
            span,
            SPEEDS if table.is_calmer else LIVELY_SPEEDS,
            1,
        )
        return best_line(table, weights, line, span, np.append(line.speed * SPEED_STEPS, 1), 1)

    def _refitted(self, account: Account) -> tuple[np.ndarray, float]:
        """Return the warp that suits the pictures that agree best, and the cells by which it moved."""
        grid, warp, agreement = self._grid, account.warps[self._row], account.agreement[account.run]
        rows = account.first + np.flatnonzero(agreement >= agreement.max() - 0.25 * abs(agreement.max()))
        rows = rows[:: -(-len(rows) // FITTED_PICTURES)]
        freedom = freedom_of(grid.rows, grid.columns)
        before = warp @ grid.to_frame
        targets = self._targets(account.times[rows])
        fitted, _ = fit_warp(
            self._query.arrays,
            self._indices[rows],
            self._anchor.sign,
            targets,
            grid[1:],
            before,
            freedom,
            5,
            False,
        )
        change = inverse(before) @ fitted
        return fitted @ inverse(grid.to_frame), float(
            np.abs(change / change[2, 2] - np.eye(3)).max() * grid.columns / 2
        )

    def _beyond_the_table(self, times: np.ndarray) -> np.ndarray:
        """Say for each time whether the reference has a picture that this window has not looked at."""
        start, end = self._reference.times[self._others[[0, -1]]].tolist()
        return (
            (times < start - SECONDS.sample) | (times > end + 1.5 * SECONDS.sample)
        ) & self._reference.shows(times)

    def _positions(self, times: np.ndarray) -> np.ndarray:
        return np.interp(times, self._reference.times[self._others], np.arange(len(self._others)))

    def _targets(self, times: np.ndarray) -> np.ndarray:
        return blended(self._theirs, self._positions(times))

    def _bent(self, straight: Account, table: Table, ours: Layer) -> Account | None:
        breaks = np.flatnonzero(
            (table.gains.max(axis=1) < LEAST_GAIN) | self._beyond_the_table(straight.times)
        )
        place = int(breaks.searchsorted(self._row))
        first, end = (
            breaks[place - 1] + 1 if place else 0,
            breaks[place] if place < len(breaks) else len(self._times),
        )
        rows, inner = slice(first, end), self._times[first:end]
        if end - first < 6 or table.regret(np.arange(first, end), straight.times[rows]) < LEAST_REGRET:
            return None
        measured, weights = measured_times(table, rows, straight.line.speed < 0)
        # Where the query goes on past an end of the reference, all of it is most like that end.
        ends = self._reference.times[[0, -1]] + np.array([0.5, -0.5]) * SECONDS.sample
        free = np.flatnonzero((measured > ends[0]) & (measured < ends[1]))
        if len(free) < 4:
            return None
        kept = slice(max(free[0] - 1, 0), free[-1] + 2)
        measured, weights, inner, first = measured[kept], weights[kept], inner[kept], first + kept.start
        rows = slice(first, end := first + len(inner))
        bent, bends = along_few_lines(inner, measured, weights)
        speeds = np.diff(bent)[[0, -1]] / np.diff(inner)[[0, -1]]
        times = np.concatenate(
            [
                Line(inner[0], bent[0], speeds[0]).at(self._times[:first]),
                bent,
                Line(inner[-1], bent[-1], speeds[1]).at(self._times[end:]),
            ]
        )
        if self._before and abs(times[self._row] - self._expected.reference_time) > SECONDS.slip:
            return None
        account = self._account(ours, straight.line, straight.warps, times)
        account.measured[rows], account.weights[rows] = measured, weights
        return replace(account, is_bent=True, merit=account.merit - BEND_PRICE * max(bends, 1))

    def _with_moving_warp(self, straight: Account) -> Account | None:
        anchor, query = self._anchor, self._query
        line, span = self._expected, self._reference.times[self._others[[0, -1]]]
        if not self._warp_may_move(straight):
            return None
        # Wide enough for wherever the query's picture may wander.
        wider = np.array([[0.5, 0, 0.25], [0, 0.5, 0.25], [0, 0, 1]]) @ anchor.warp
        if not self._lay_grid(np.stack([*[anchor.warp] * 15, wider]), (span[0], span[1])):
            return None
        grid, best = self._grid, None
        for _ in range(2):
            warps = follow_warp(
                query.arrays,
                self._indices,
                anchor.sign,
                self._targets(line.at(self._times)),
                grid[1:],
                anchor.warp @ grid.to_frame,
                similarity(grid.rows, grid.columns),
                self._row,
                0.55 * anchor.strength,
            ) @ inverse(grid.to_frame)
            table, ours = self._tabulate(warps)
            followed, line = line, self._aim(table, line)
            account = self._account(ours, line, warps, price=MOVING_WARP_PRICE)
            if not best or account.merit > best.merit:
                best = replace(account, warp_moves=True)
            if (
                np.abs(line.at(self._times) - followed.at(self._times))[account.run].max()
                < SECONDS.straightness
            ):
                break
        return best

    def _warp_may_move(self, straight: Account) -> bool:
        """Say whether a few pictures near the anchor, or at the run's ends, gain by warps of their own."""
        grid, anchor, last = self._grid, self._anchor, len(self._times) - 1
        wanted = {
            self._row - 2,
            self._row + 2,
            straight.first - straight.soft_ends[0],
            straight.last + straight.soft_ends[1],
        }
        rows = np.array([row for row in wanted if 0 <= row <= last and self._in_shot[row]], np.int64)
        targets, freedom = (
            self._targets(self._expected.at(self._times[rows])),
            similarity(grid.rows, grid.columns),
        )
        gain = 0.0
        for number, row in enumerate(rows.tolist()):
            own, target = self._indices[row : row + 1], targets[number : number + 1]
            _, correlation = fit_warp(
                self._query.arrays,
                own,
                anchor.sign,
                target,
                grid[1:],
                anchor.warp @ grid.to_frame,
                freedom,
                3,
                True,
            )
            gain = max(gain, float(merits_of(correlation) - merits_of(straight.agreement[row])))
        return gain > 1.5 * MOVING_WARP_PRICE

    def _account(
        self, ours: Layer, line: Line, warps: np.ndarray, times: np.ndarray | None = None, price: float = 0
    ) -> Account:
        reference, row = self._reference, self._row
        # A way that bends could race through the reference to wherever the query goes on after a jump cut.
        is_bent = times is not None
        patience = SECONDS.bent_patience if is_bent else SECONDS.patience
        times = line.at(self._times) if times is None else times
        positions, unseen = self._positions(times), self._beyond_the_table(times)
        agreement = measure(aligned(ours, self._theirs, positions), self._grid.stride)
        inside = reference.shows(times) & ~unseen
        if is_bent:
            inside &= ~unplayable(agreement, self._times, times)
        blank = (
            self._query.blank[self._indices]
            & reference.blank[self._others[np.rint(positions).astype(np.int64)]]
        )
        if self._before:
            usual = self._before.usual
        else:
            known = np.flatnonzero(self._near & self._in_shot)
            usual = baseline(agreement, int(known[0]), int(known[-1]) + 1)
        cast = votes(agreement, usual, blank, inside)
        first, soft_start = to_the_end(
            agreement, usual, inside, reach(cast, self._times, row, -1, patience), -1
        )
        last, soft_end = to_the_end(agreement, usual, inside, reach(cast, self._times, row, 1, patience), 1)
        run = slice(first, last + 1)
        open_ends = (
            bool(self._indices[0] and self._times[first] - self._times[0] <= SECONDS.patience)
            or bool(unseen[max(first - 1, 0)]),
            bool(
                self._indices[-1] + 1 < len(self._query)
                and self._times[-1] - self._times[last] <= SECONDS.patience
            )
            or bool(unseen[min(last + 1, len(times) - 1)]),
        )
        merits = merits_of(agreement.appearance) + CHANGE_WEIGHT * agreement.motion * agreement.change
        merit = float(
            (merits[run] - price - RETIMING_PRICE * (line.speed != self._expected.speed)).clip(0).sum()
        )
        warps = np.broadcast_to(warps, (len(times), 3, 3))
        return Account(
            self._indices,
            self._times,
            times,
            warps,
            line,
            agreement.appearance,
            usual,
            first,
            last,
            (soft_start, soft_end),
            open_ends,
            merit + 1e-3 * bool(self._before),
            times.copy(),
            np.ones(len(times)),
        )
