"""Choosing, among the library videos that are seen in a stream, one airing for each slot."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from cdva.library.watch.candidates import SETTLING, SLACK, Candidate, Reference, Span, overlap, united
from cdva.library.watch.events import Airing, AiringEvent, Alternative, Moment, Part
from cdva.matching.results import Difference, SharedSegment

# A candidate's merit is the seconds that it explains. These are taken off: for each second that is
# amiss, though for no more than half as many as it explains, since any film may be excerpted;
AMISS_COST = 0.5
# for each second in which a rival fits better; and once, so that one airing beats its two halves.
LOST_COST = 0.8
AIRING_COST = 0.75
# Two candidates cannot be told apart if they are within so many seconds in all three.
TIED_WITHIN = 0.7


@dataclass(frozen=True)
class Sighting:
    """What one search saw of a library video, in stream time.

    `lost` has, for each block in which it was held against rivals, the seconds in which one fitted better.
    `beside` names the videos that were on the screen with it and show something else.
    """

    reference: Reference
    segments: Sequence[SharedSegment]
    differences: Sequence[Difference] = ()
    lost: Mapping[Span, float] = field(default_factory=dict)
    beside: Collection[str] = ()


class Airings:
    """Follows candidates, and announces the best. One that is unseen for `patience` seconds is over."""

    def __init__(self, moment_at: Callable[[float], Moment], patience: float, memory: float) -> None:
        """`memory` is how many seconds back a sighting can reach."""
        self._moment_at, self._patience, self._memory = moment_at, patience, memory
        self._candidates: list[Candidate] = []
        self._numbers: dict[Candidate, int] = {}
        self._beside: set[frozenset[str]] = set()
        self._settled_until: dict[str, float] = {}
        self._count = 0

    @property
    def followed(self) -> set[str]:
        return {candidate.reference.name for candidate in self._candidates if not candidate.is_over}

    def settled_until(self, name: str) -> float:
        """Return the stream time before which sightings of this video are no news."""
        return self._settled_until.get(name, 0.0)

    def update(
        self, now: float, sightings: list[Sighting], uncertain: Collection[str]
    ) -> Iterator[AiringEvent]:
        """Take one search's sightings. The `uncertain` videos could be neither seen nor ruled out."""
        for sighting in sightings:
            self._take(sighting)
        for candidate in self._candidates:
            if candidate.reference.name in uncertain and candidate.would_be_playing(now):
                candidate.alive_at = now
            patience = min(SETTLING, self._patience) if candidate.has_played_out else self._patience
            if not candidate.is_over and now - candidate.alive_at >= patience:
                self._close(candidate)
        yield from self._decide(now)
        names = {candidate.reference.name for candidate in self._candidates}
        self._beside = {pair for pair in self._beside if pair <= names}
        self._settled_until = {
            name: end for name, end in self._settled_until.items() if end > now - self._memory
        }

    def finish(self, now: float) -> Iterator[AiringEvent]:
        for candidate in self._candidates:
            candidate.is_over = True
        yield from self._decide(now)

    def _take(self, sighting: Sighting) -> None:
        name = sighting.reference.name
        own = [candidate for candidate in self._candidates if candidate.reference.name == name]
        current = next((candidate for candidate in own if not candidate.is_over), None)
        # What goes on as expected comes first, so that a look-alike part of the video cannot take over.
        for whole in sorted(
            sighting.segments, key=lambda s: (not (current and current.expects(s)), s.query_start)
        ):
            segment = whole.between(self.settled_until(name), whole.query_end)
            if segment is not whole and segment.query_end - segment.query_start < SLACK / 2:
                continue
            if current and not current.is_repeated_by(segment):
                current.add(segment)
                continue
            if current:
                self._close(current)
            current = Candidate(
                sighting.reference,
                segment.between(self.settled_until(name), whole.query_end),
                self._moment_at,
            )
            own.append(current)
            self._candidates.append(current)
        for candidate in own:
            candidate.lost |= sighting.lost
            candidate.lost = {block: seconds for block, seconds in candidate.lost.items() if seconds}
            for kind, start, end in ((one.kind, one.start, one.end) for one in sighting.differences):
                if start is not None and end is not None:
                    candidate.differences[kind] = united([*candidate.differences[kind], (start, end)])
        self._beside |= {frozenset((name, other)) for other in sighting.beside}

    def _close(self, candidate: Candidate) -> None:
        candidate.is_over = True
        self._settle(candidate.reference.name, candidate.end.seconds)

    def _settle(self, name: str, until: float) -> None:
        self._settled_until[name] = max(self.settled_until(name), until)

    def _decide(self, now: float) -> Iterator[AiringEvent]:
        eligible = [candidate for candidate in self._candidates if candidate.is_long_enough]
        eligible.sort(key=lambda candidate: (candidate.start.seconds, candidate.reference.name))
        rivals = {one: [other for other in eligible if self._are_rivals(one, other)] for one in eligible}
        chosen = _best_set(eligible, rivals)
        for former in [candidate for candidate in self._numbers if candidate not in chosen]:
            heirs = [one for one in chosen if one not in self._numbers and one in rivals.get(former, ())]
            if heirs:
                self._numbers[heirs[0]] = self._numbers[former]
            else:
                yield self._event("cancel", former, [], now)
            del self._numbers[former]
        ended = [candidate for candidate in chosen if self._is_decided(candidate, rivals[candidate], now)]
        for candidate in chosen:
            if candidate not in self._numbers:
                self._numbers[candidate] = self._count = self._count + 1
                yield self._event("start", candidate, rivals[candidate], now)
            if candidate in ended:
                yield self._event("end", candidate, rivals[candidate], now)
        for candidate in ended:
            del self._numbers[candidate]
            for rival in rivals[candidate]:
                rival.forget_before(candidate.end.seconds)
                self._settle(rival.reference.name, candidate.end.seconds)
        self._candidates = [
            one
            for one in self._candidates
            if one.parts and one not in ended and (one in rivals or not one.is_over)
        ]

    def _are_rivals(self, one: Candidate, other: Candidate) -> bool:
        names = frozenset((one.reference.name, other.reference.name))
        if len(names) < 2 or names in self._beside:
            return False
        return overlap(one.spans, other.spans) >= min(SLACK, one.seconds_seen / 2, other.seconds_seen / 2)

    def _is_decided(self, candidate: Candidate, rivals: list[Candidate], now: float) -> bool:
        """A rival may still win while it is seen, or while it could be playing on unrecognised."""
        may_win = any(
            not rival.is_over and (now - rival.alive_at < SETTLING or rival.would_be_playing(now))
            for rival in rivals
        )
        return candidate.is_over and (not may_win or now > candidate.end.seconds + 2 * self._patience)

    def _event(
        self,
        kind: Literal["start", "end", "cancel"],
        candidate: Candidate,
        rivals: list[Candidate],
        now: float,
    ) -> AiringEvent:
        parts, spans = candidate.parts, candidate.spans
        longest = max(parts, key=lambda part: part.query_end - part.query_start)
        alternatives: dict[str, Alternative] = {}
        for rival in sorted(rivals, key=_merit, reverse=True):
            name, video, _ = rival.reference
            found = Alternative(
                name, video, round(rival.coverage, 4), _score(rival), _are_tied(candidate, rival)
            )
            alternatives.setdefault(name, found)
        airing = Airing(
            self._numbers[candidate],
            candidate.reference.name,
            candidate.start,
            candidate.end,
            round(min(part.reference_start for part in parts), 3),
            round(max(part.reference_end for part in parts), 3),
            round(candidate.coverage, 4),
            _score(candidate),
            round(longest.speed, 3),
            longest.mirrored,
            candidate.reference.video,
            tuple(
                Part(*(round(time, 3) for time in (*span, part.reference_start, part.reference_end)))
                for span, part in zip(spans, parts, strict=True)
            ),
            tuple(
                sorted(kind for kind, when in candidate.differences.items() if overlap(when, spans) > SLACK)
            ),
            tuple(alternatives.values()),
        )
        return AiringEvent(kind, airing, self._moment_at(now))


def _score(candidate: Candidate) -> float:
    return max(part.score for part in candidate.parts)


def _merit(candidate: Candidate) -> float:
    seen = candidate.seconds_seen
    merit = seen - AMISS_COST * min(candidate.seconds_amiss, seen / 2) - LOST_COST * candidate.seconds_lost
    return max(merit - AIRING_COST, merit / 2, 0) + 0.01 * _score(candidate)


def _are_tied(one: Candidate, other: Candidate) -> bool:
    margins = (
        one.seconds_seen - other.seconds_seen,
        other.seconds_amiss - one.seconds_amiss,
        other.seconds_lost - one.seconds_lost,
    )
    return max(margins) < TIED_WITHIN


def _best_set(candidates: list[Candidate], rivals: dict[Candidate, list[Candidate]]) -> tuple[Candidate, ...]:
    """Return those of the most merit that hold no two rivals. Given in time order, few subsets come up."""
    merits = {candidate: _merit(candidate) for candidate in candidates}

    @cache
    def best(left: tuple[Candidate, ...]) -> tuple[float, tuple[Candidate, ...]]:
        result: tuple[float, tuple[Candidate, ...]] = 0.0, ()
        # Either the first is chosen or one of its rivals is.
        for one in [left[0], *(rival for rival in rivals[left[0]] if rival in left)] if left else []:
            merit, rest = best(
                tuple(other for other in left if other is not one and other not in rivals[one])
            )
            if merit + merits[one] > result[0]:
                result = merit + merits[one], (one, *rest)
        return result

    return tuple(sorted(best(tuple(candidates))[1], key=candidates.index))
