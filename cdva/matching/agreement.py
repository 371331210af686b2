"""Picture by picture, how far two aligned runs agree, and so where a copy starts and ends."""

from dataclasses import dataclass

import numpy as np

from cdva.matching.evidence import motion
from cdva.matching.lines import CHANGE_LAG
from cdva.matching.overlay import cosines
from cdva.matching.pictures import smoothed

# A run ends once this many disagreeing pictures outweigh what followed them.
PATIENCE = 7.0
SOFT_END = 5
NEAR_CUT = 3
# From this correlation on, changes are known to agree in this copy, and their disagreeing counts.
TELLING_CHANGE = 0.35


@dataclass(frozen=True)
class Aligned:
    """The query's pictures `indices` as textures, and the reference's at the same moments of a line.

    `inside` marks those for which the reference has a picture, and `blank` those blank in both.
    """

    indices: np.ndarray
    ours: np.ndarray
    theirs: np.ndarray
    inside: np.ndarray
    blank: np.ndarray
    mask: np.ndarray

    @property
    def appearance(self) -> np.ndarray:
        return cosines(self.ours, self.theirs)


@dataclass(frozen=True)
class Usual:
    """How well a copy agrees where it is known to be one. Edits lower that, so the rest is judged by it."""

    appearance: float
    change: float

    @classmethod
    def of(cls, run: Aligned, part: slice) -> "Usual":
        appearance = run.appearance[part]
        usual = max(float(np.sort(appearance)[int(0.7 * len(appearance))]), 0.3)
        change, moving = _changes(run.ours[part], run.theirs[part], appearance > 0.6 * usual)
        return cls(usual, float(change @ moving / (moving.sum() + 1)))

    @property
    def moves(self) -> bool:
        return self.change > TELLING_CHANGE


def gains(run: Aligned, usual: Usual) -> np.ndarray:
    """Return for each picture how much it speaks for the copy going on, from -1 to 1."""
    votes = ((run.appearance / usual.appearance - 0.5) / 0.3).clip(-1, 1)
    steadiness = np.stack([_steadiness(run.ours), _steadiness(run.theirs)])
    # Fast motion blurs the agreement of fine detail, as the two videos' samples fall at other moments.
    pace = ((0.75 - steadiness.max(axis=0)) / 0.3).clip(0, 1)
    if pace.any():
        coarse = cosines(*smoothed(smoothed(np.stack([run.ours, run.theirs]), run.mask), run.mask))
        votes += pace * np.maximum(((coarse / usual.appearance - 0.4) / 0.3).clip(-1, 1) - votes, 0)
    if usual.moves:
        # A fixed camera looks the same after a cut; only what moves shows that the copy has ended.
        change, moving = _changes(run.ours, run.theirs, votes > 0)
        moving *= ((steadiness.min(axis=0) - 0.5) / 0.25).clip(0, 1)
        votes = np.minimum(votes, 1 + moving * ((3 * change / usual.change - 1.2).clip(-1, 1) - 1))
    votes[run.blank] = 0.05
    votes[~run.inside] = -PATIENCE
    return votes


def still_gains(run: Aligned, usual: Usual) -> np.ndarray:
    """Return the like for a still image, which is on screen only while nothing about it changes."""
    return ((run.appearance / usual.appearance - 0.92) / 0.03).clip(-PATIENCE, 1)


def reach(votes: np.ndarray) -> int:
    """Return how many of these pictures to take: up to the best total before patience runs out."""
    totals = np.concatenate([[0], votes.cumsum()])
    lost = np.flatnonzero(np.maximum.accumulate(totals) - totals >= PATIENCE)
    return int(totals[: lost[0] if len(lost) else None].argmax())


def to_the_cut(resembling: np.ndarray) -> int:
    """Return how many of the pictures after a run's end still resemble the copy, if a cut soon follows."""
    count = int(resembling[: NEAR_CUT + 1].cumprod().sum())
    return count if count <= NEAR_CUT else 0


def with_soft_ends(run: Aligned, first: int, last: int) -> slice:
    """Widen a part of a run where neither video cuts, so that it is not judged by its best pictures alone.

    A copy ends at a cut. Two takes of one scene drift into agreement and out of it.
    """
    if first < last:
        flows = np.minimum(_flows(run.ours), _flows(run.theirs))
        continuous = (flows > 0.6 * np.median(flows[first:last])) & run.inside[1:] & run.inside[:-1]
        first -= int(continuous[:first][::-1][:SOFT_END].cumprod().sum())
        last += int(continuous[last:][:SOFT_END].cumprod().sum())
    return slice(first, last + 1)


def _changes(ours: np.ndarray, theirs: np.ndarray, agrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each picture how the changes around it correlate, and how far (0..1) it moves at all."""
    change, moving = np.zeros(len(ours)), np.zeros(len(ours))
    a, b = ours[CHANGE_LAG:] - ours[:-CHANGE_LAG], theirs[CHANGE_LAG:] - theirs[:-CHANGE_LAG]
    inner = slice(CHANGE_LAG // 2, CHANGE_LAG // 2 + len(a))
    energy = np.minimum(motion(a).sum(axis=1), motion(b).sum(axis=1))
    change[inner] = cosines(a, b)
    moving[inner] = energy / (energy + 0.3) * (agrees[CHANGE_LAG:] & agrees[:-CHANGE_LAG])
    return change, moving


def _flows(textures: np.ndarray) -> np.ndarray:
    return cosines(textures[1:], textures[:-1])


def _steadiness(textures: np.ndarray) -> np.ndarray:
    """Return each picture's correlation with the more alike of its two neighbours."""
    flows = np.concatenate([[0], _flows(textures), [0]])
    return np.maximum(flows[1:], flows[:-1])
