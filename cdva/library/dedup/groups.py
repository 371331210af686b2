"""Grouping without chains: from the best copy down, each video joins a better one or leads a group.

Only leaders are searched, so a group of n costs n comparisons. Videos are named by their content keys.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from cdva.matching import Match
from cdva.matching.compare import reverse


class Grouping:
    """`ranked` are the videos, best first. `members` maps a video to its match against its group's leader."""

    def __init__(self, ranked: Sequence[str]) -> None:
        self._places = {video: place for place, video in enumerate(ranked)}
        self.members: dict[str, Match] = {}
        self.leaders: dict[str, list[Match]] = {}

    def add(self, video: str, matches: list[Match]) -> None:
        """Take the best video that is not placed yet, and its matches with the others."""
        duplicates = [match for match in matches if match.relation == "duplicate"]
        # A better video that was searched in an earlier run has not seen this one.
        if better := [match for match in duplicates if match.reference in self.leaders]:
            self.members[video] = min(better, key=lambda match: self._places[match.reference])
            return
        self.leaders[video] = matches
        for match in duplicates:
            if self._places[match.reference] > self._places[video]:
                self.members.setdefault(match.reference, reverse(match))

    def groups(self) -> Mapping[str, list[Match]]:
        """Return each leader's members, best first, as their matches against it."""
        groups = defaultdict(list)
        for video in sorted(self.members, key=self._places.__getitem__):
            groups[self.members[video].reference].append(self.members[video])
        return groups

    def overlaps(self) -> list[Match]:
        """Return one match for each two groups or lone videos that share footage: their leaders', if any."""
        candidates = defaultdict(list)
        for leader, matches in self.leaders.items():
            for match in matches:
                member = self.members.get(match.reference)
                other = member.reference if member else match.reference
                if other != leader and other in self.leaders:
                    candidates[frozenset((leader, other))].append(match)
        return [min(matches, key=self._preference) for matches in candidates.values()]

    def _preference(self, match: Match) -> tuple[bool, int, int]:
        return match.reference in self.members, self._places[match.query], self._places[match.reference]
