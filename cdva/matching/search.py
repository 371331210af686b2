"""Taking one pair of videos through the stages, a stretch of the query at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cdva.matching.align.follow import follow
from cdva.matching.align.registration import register
from cdva.matching.decide.classifier import Classifier
from cdva.matching.decide.verdict import Verdict, judge
from cdva.matching.durations import SECONDS
from cdva.matching.path import Path, Seed
from cdva.matching.propose.seeds import (
    Neighbours,
    layout_seeds,
    local_seeds,
    nearest_keyframes,
    plain_copy_seeds,
    window_seeds,
)
from cdva.matching.propose.shots import spaced
from cdva.matching.video import PreparedVideo
from cdva.matching.weigh.evidence import weigh

# In each shot, so many seeds of each kind may fail to register.
FAILED_SEEDS = 4
# After so many paths in a shot were no match, a seed must fit better than all of them, and then none may.
FAILED_PATHS, MOST_FAILED_PATHS = 2, 4
BETTER_FIT = 0.02
# Where a path agrees this well, match or not, the pictures are no crop or inset of each other.
SAME_VIEW = 0.8
# Where a match is known, a seed must be this strong to be tried as a repeat, and register about as well.
REPEAT_STRENGTH = 0.55
REPEAT_MARGIN = 0.1
# Warps are the same if they take no corner this much of the frame apart.
SAME_WARP = 0.08
_CORNERS = np.array([[0.2, 0.8, 0.2], [0.2, 0.2, 0.8], [1, 1, 1]])


class Findings(NamedTuple):
    """Every path that was weighed, the widest spread of inliers, and the nearest keyframes' similarities."""

    verdicts: list[Verdict]
    inlier_spread: int
    similarities: np.ndarray


def search(query: PreparedVideo, reference: PreparedVideo, classifier: Classifier) -> Findings:
    pair, spread, similarities = _Pair(query, reference, classifier), 0, [np.empty(0)]
    times, has_pictures = query.pictures.times, len(query.pictures) and len(reference.pictures)
    slots = np.concatenate([times, query.keyframe_times]) // SECONDS.stretch
    for start in (np.unique(slots) * SECONDS.stretch).tolist():
        span = start, start + SECONDS.stretch
        near = nearest_keyframes(query, reference, *query.keyframe_times.searchsorted(span))
        similarities.append(near.similarities)
        if has_pictures:
            indices = np.arange(*times.searchsorted(span))
            spread = max(spread, pair.search(indices[~query.pictures.blank[indices]], near))
    return Findings(pair.verdicts, spread, np.concatenate(similarities))


class _Pair:
    def __init__(self, query: PreparedVideo, reference: PreparedVideo, classifier: Classifier) -> None:
        self._query, self._reference, self._classifier = query, reference, classifier
        self.verdicts: list[Verdict] = []
        # For each of the query's pictures, the correlation along the best match, or 0.
        self._explained = np.zeros(len(query.pictures))
        self._viewed = np.zeros(len(query.pictures), bool)
        self._failed_paths: dict[tuple, list[float]] = defaultdict(list)

    def search(self, indices: np.ndarray, near: Neighbours) -> int:
        """Try each way of proposing on the pictures that are still unexplained."""
        query, reference = self._query, self._reference
        self._try(plain_copy_seeds(query, reference, self._unexplained(indices)))
        times, shots = query.pictures.times, query.shots
        seeds = layout_seeds(
            query, reference, spaced(times, shots, self._unexplained(indices), SECONDS.probe)
        )
        known = spaced(times, shots, indices[self._explained[indices] > 0], SECONDS.repeat_probe)
        seeds += layout_seeds(query, reference, known, upright=True)
        self._try(seed for seed in seeds if seed.strength >= REPEAT_STRENGTH)
        is_open = self._explained[query.keyframe_pictures[near.pairs[:, 0]]] == 0
        near = Neighbours(near.pairs[is_open], near.similarities[is_open])
        local, spread = local_seeds(query, reference, near)
        self._try(local)
        self._try(seed for seed in seeds if seed.strength < REPEAT_STRENGTH)
        self._try(window_seeds(query, reference, near, self._unexplained(indices[~self._viewed[indices]])))
        return spread

    def _unexplained(self, indices: np.ndarray) -> np.ndarray:
        return indices[self._explained[indices] == 0]

    def _try(self, seeds: Iterable[Seed]) -> None:
        query, reference = self._query, self._reference
        failed_seeds: Counter[tuple] = Counter()
        for seed in sorted(seeds, key=lambda seed: -seed.strength):
            place = query.shots[seed.picture], query.pictures.times[seed.picture] // SECONDS.tries
            failed_paths, explained = self._failed_paths[place], self._explained[seed.picture]
            is_spent = failed_seeds[place] >= FAILED_SEEDS or len(failed_paths) >= MOST_FAILED_PATHS
            if is_spent or (explained and seed.strength < REPEAT_STRENGTH) or self._is_known(seed):
                continue
            least = max(failed_paths) + BETTER_FIT if len(failed_paths) >= FAILED_PATHS else 0
            registered = register(query.pictures, reference.pictures, seed)
            if (
                not registered
                or registered.strength < max(least, explained - REPEAT_MARGIN)
                or self._is_known(registered)
            ):
                failed_seeds[place] += 1
            elif not self._follow(registered):
                failed_paths.append(registered.strength)

    def _follow(self, seed: Seed) -> bool:
        query, reference = self._query, self._reference
        path = follow(
            query.pictures, reference.pictures, query.shots, seed, [verdict.path for verdict in self.verdicts]
        )
        if not path or not (evidence := weigh(query, reference, path)):
            return False
        verdict = judge(query, reference, path, evidence, self._classifier)
        self.verdicts.append(verdict)
        known = self._explained[path.first : path.last + 1]
        is_new = not known.all()
        self._viewed[path.first : path.last + 1] |= path.agreement.mean() >= SAME_VIEW and not any(
            path.soft_ends
        )
        if verdict.is_match:
            np.maximum(known, path.agreement.clip(0.01), out=known)
        return verdict.is_match and is_new

    def _is_known(self, seed: Seed) -> bool:
        return any(_passes(verdict.path, seed, verdict.is_match) for verdict in self.verdicts)


def _passes(path: Path, seed: Seed, is_match: bool) -> bool:
    """Say whether following the seed would only find this path again."""
    if not path.first <= seed.picture <= path.last:
        return False
    row, time = seed.picture - path.first, seed.reference_time
    if (
        abs(path.reference_times[row] - time) > SECONDS.same_place
        and not path.searched[0] <= time <= path.searched[1]
    ):
        return False
    ours, theirs = path.warps[row] @ _CORNERS, seed.warp @ _CORNERS
    return is_match or bool(np.abs(ours / ours[2] - theirs / theirs[2]).max() < SAME_WARP)
