"""Settling a family of videos that may be copies into groups. Each member is held against the best itself."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from cdva.errors import VideoError
from cdva.library.dedup.contenders import Bout, Contender, first_guess, prefer
from cdva.library.dedup.footage import glimpse
from cdva.library.dedup.verification import Verifier, may_be_copies, with_facts
from cdva.library.listing import Location
from cdva.library.search.video_cache import whole_video
from cdva.library.workers import heartbeat
from cdva.matching import Match, compare
from cdva.matching.compare import reverse

# So many sources are decoded beside the one that they are held against.
AT_ONCE = 6
GLIMPSE = (192, 144)


class Family(NamedTuple):
    """Videos that `matches` link, directly or not. The matches use the contenders' names."""

    contenders: list[Contender]
    matches: list[Match]


class Copies(NamedTuple):
    """The `lesser` copies, better ones first: each as the query of its match, and whether it was verified."""

    best: str
    reason: str
    lesser: list[tuple[Match, bool]]


class Settlement(NamedTuple):
    """`matches` are the family's own and those made since, as the sources have corrected them."""

    groups: list[Copies]
    matches: list[Match]
    faults: list[str]


def settle(family: Family, tick: Callable[[], None] = heartbeat) -> Settlement:
    return _Contest(family, tick).run()


class _Contest:
    def __init__(self, family: Family, tick: Callable[[], None]) -> None:
        self._verifier = Verifier(tick)
        self._left = sorted(map(with_facts, family.contenders), key=first_guess)
        self._matches = {(match.query, match.reference): match for match in family.matches}
        self._bouts: dict[tuple[str, str], Bout] = {}
        self._glimpses: dict[str, np.ndarray | None] = {}

    def run(self) -> Settlement:
        groups = []
        while len(self._left) > 1:
            best, members = self._next_group()
            placed = {one.name for one in (best, *members)}
            self._left = [other for other in self._left if other.name not in placed]
            if members:
                groups.append(self._copies(best, members))
        return Settlement(
            groups, [match for match in self._matches.values() if match.match], self._verifier.faults
        )

    def _next_group(self) -> tuple[Contender, list[Contender]]:
        """Start from the likeliest best, and go on to any of its copies that proves better."""
        best, tried = self._left[0], set()
        members = self._duplicates(best, self._left[1:])
        while True:
            tried.add(best.name)
            preferences = {other.name: prefer(best, other, self._bout(best, other)) for other in members}
            better = [o for o in members if preferences[o.name].margin < 0 and o.name not in tried]
            if not better:
                return best, [other for other in members if not self._bout(best, other).theirs]
            beaten, best = best, min(better, key=lambda other: preferences[other.name][:2])
            members = self._duplicates(best, [beaten, *(other for other in members if other is not best)])

    def _duplicates(self, ours: Contender, others: list[Contender]) -> list[Contender]:
        """Of many, those that look most alike are tried first, and only while some prove to be copies."""
        if len(others) <= AT_ONCE:
            return self._try(ours, others)
        # Without its source nothing is glimpsed, and nothing but a known match is tried.
        unseen = [other for other in others if not (ours.video and other.video)]
        found = self._try(ours, [other for other in unseen if self._known(ours, other)])
        seen = [other for other in others if ours.video and other.video]
        seen.sort(key=lambda other: self._apart(ours, other))
        count = 1
        while passed := self._try(ours, seen[:count]):
            found, seen, count = found + passed, seen[count:], min(4 * len(passed), AT_ONCE)
        return found

    def _apart(self, ours: Contender, theirs: Contender) -> float:
        for one in ours, theirs:
            if one.name not in self._glimpses:
                self._glimpses[one.name] = _glimpse_of(one)
        a, b = self._glimpses[ours.name], self._glimpses[theirs.name]
        return math.inf if a is None or b is None else cv2.norm(a, b, cv2.NORM_INF)

    def _try(self, ours: Contender, others: Sequence[Contender]) -> list[Contender]:
        """Return those that are our duplicates, decoding only the pairs that have not met before."""
        pairs = [(other, self._match(ours, other)) for other in others]
        pairs = [(other, match) for other, match in pairs if may_be_copies(match, ours, other)]
        new = [pair for pair in pairs if not self._has_met(ours, pair[0])]
        for bout in self._verifier.bouts(ours, new):
            names = bout.match.query, bout.match.reference
            self._matches.pop(names[::-1], None)
            self._bouts[names], self._matches[names] = bout, bout.match
        return [other for other, _ in pairs if self._bout(ours, other).match.relation == "duplicate"]

    def _known(self, ours: Contender, theirs: Contender) -> Match | None:
        if opposite := self._matches.get((theirs.name, ours.name)):
            return reverse(opposite)
        return self._matches.get((ours.name, theirs.name))

    def _match(self, ours: Contender, theirs: Contender) -> Match:
        if not (match := self._known(ours, theirs)):
            found = compare(
                whole_video(Location.of(ours.descriptor)), whole_video(Location.of(theirs.descriptor))
            )
            match = self._matches[ours.name, theirs.name] = replace(
                found, query=ours.name, reference=theirs.name
            )
        return match

    def _has_met(self, ours: Contender, theirs: Contender) -> bool:
        return (ours.name, theirs.name) in self._bouts or (theirs.name, ours.name) in self._bouts

    def _bout(self, ours: Contender, theirs: Contender) -> Bout:
        if bout := self._bouts.get((ours.name, theirs.name)):
            return bout
        match, lead, their_own, our_own = self._bouts[theirs.name, ours.name]
        return Bout(reverse(match), lead and -lead, our_own, their_own)

    def _copies(self, best: Contender, members: list[Contender]) -> Copies:
        preferences = {other.name: prefer(best, other, self._bout(best, other)) for other in members}
        members = sorted(members, key=lambda o: (-preferences[o.name].rule, preferences[o.name].margin))
        bouts = [self._bout(other, best) for other in members]
        closest = preferences[members[0].name]
        reason = closest.reason if closest.margin > 0 else "just one of several that each beat another"
        return Copies(best.name, reason, [(bout.match, bout.lead is not None) for bout in bouts])


def _glimpse_of(contender: Contender) -> np.ndarray | None:
    try:
        return cv2.GaussianBlur(glimpse(contender.footage, GLIMPSE), (3, 3), 0)
    except VideoError:
        return None
