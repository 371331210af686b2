"""The library's matches with itself. A pair is compared from one side only.

Each video is held against the first few of its rankings. Where all of those match, the footage is common: one
of its holders then searches to the end for all of them. So n videos with one intro cost about n comparisons.
Videos go in waves that depend on the library alone, so any number of workers gives the same answer.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cdva.errors import DescriptorError, Fault
from cdva.library.dedup.cache import Cache, Searched
from cdva.library.dedup.holdings import Holding
from cdva.library.dedup.signatures import nearest_twins
from cdva.library.dedup.spans import Span, crowded_moments, holds, spans_in
from cdva.library.library import Library
from cdva.library.search.rounds import Search
from cdva.library.workers import WorkerError
from cdva.library.workers.shards import TaskMapper, overlapped
from cdva.matching import Match
from cdva.matching.paper import DEFAULT_SCORING

# How far down a ranking a search goes at first. The video itself takes one of these places.
DEPTH = 4
# A wave has this share of the library, or this many videos if that is more.
WAVE_SHARE = 0.02
SMALLEST_WAVE = 4
# Seconds. Of a longer video, a search that finds no match may have seen only a part.
SEEN_WHOLE = 20.0


class _Outcome(NamedTuple):
    """What one search compared, by key, and whether the video itself could be read."""

    results: dict[str, Match]
    faults: list[Fault]
    is_read: bool = True


class SelfJoin:
    """`videos` has the descriptors of each content, by its key, and matches name those keys.

    After a run, `searched` counts the videos that were not in the cache.
    """

    def __init__(self, library: Library, cache: Cache, videos: Mapping[str, Sequence[Holding]]) -> None:
        self.faults: list[Fault] = []
        self._library, self._snapshot, self._cache, self._videos = library, library.snapshot, cache, videos
        self._numbers = {
            key: [self._snapshot.videos_by_path[h.path] for h in same] for key, same in videos.items()
        }
        self._keys = {number: key for key, numbers in self._numbers.items() for number in numbers}
        self._searches = cache.searches(videos)
        self._new = [key for key in videos if key not in self._searches]
        self.searched = 0
        # Each video's comparisons so far, with None for those that gave no match.
        self._known: dict[str, dict[str, Match | None]] = defaultdict(dict)
        # The parts of each video that a deep search has accounted for.
        self._claimed: dict[str, list[Span]] = defaultdict(list)
        for key, searched in self._searches.items():
            self._learn(key, searched.matches)
        for key in (key for key, searched in self._searches.items() if searched.deep):
            self._claim(key)

    def new_seconds(self) -> float:
        return sum(map(self._cost, self._new))

    def run(self, executor: Executor | None, progress: Callable[[float], None]) -> list[Match]:
        """Return one match for each pair. `progress` is told the share that is done."""
        done, total = 0.0, self.new_seconds()
        twins, map_tasks = self._twins(), TaskMapper(executor)
        size = max(round(WAVE_SHARE * len(self._videos)), SMALLEST_WAVE)
        for key in [key for key in self._videos if key in self._searches]:
            self._deepen(key, map_tasks)
        for first in range(0, len(self._new), size):
            wave = self._new[first : first + size]
            search = partial(self._search, map_tasks=map_tasks, twins=twins)
            outcomes = []
            for key, outcome in zip(
                wave, overlapped(search, wave) if executor else map(search, wave), strict=True
            ):
                outcomes.append(outcome)
                done += self._cost(key)
                progress(done / total)
            for key, outcome in zip(wave, outcomes, strict=True):
                self._take(key, outcome)
                self.searched += outcome.is_read
            for key in wave:
                self._deepen(key, map_tasks)
        self._forget_what_was_missed()
        return [m for key, known in self._known.items() for m in known.values() if m and m.query == key]

    def _cost(self, key: str) -> float:
        return self._videos[key][0].duration + 1

    def _twins(self) -> dict[str, list[str]]:
        keys, holdings, new = list(self._videos), [same[0] for same in self._videos.values()], set(self._new)
        found = nearest_twins(
            [holding.content.signature for holding in holdings],
            [holding.duration for holding in holdings],
            [number for number, key in enumerate(keys) if key in new],
        )
        return {keys[video]: [keys[twin] for twin in twins] for video, twins in found.items()}

    def _search(
        self, key: str, map_tasks: TaskMapper, twins: Mapping[str, list[str]], depth: int | None = DEPTH
    ) -> _Outcome:
        path, snapshot = self._videos[key][0].path, self._snapshot
        try:
            search = Search(snapshot, self._library.video(path), DEFAULT_SCORING, map_tasks, depth)
            for other, matched in [(key, True), *self._known.get(key, {}).items()]:
                for number in self._numbers[other]:
                    search.pass_over(number, bool(matched))
            search.scan([*snapshot.unindexed, *(self._numbers[twin][0] for twin in twins.get(key, ()))])
            if snapshot.shards:
                search.follow_index(0)
        except (DescriptorError, WorkerError) as error:
            line = str(error) if isinstance(error, DescriptorError) else f"{path}: {error}"
            return _Outcome({}, [Fault(path, line)], is_read=False)
        return _Outcome(
            {self._keys[number]: result for number, result in search.results.items() if number in self._keys},
            [Fault(snapshot.paths[number], line) for number, line in search.faults.items()],
        )

    def _take(self, key: str, outcome: _Outcome, deep: bool = False) -> None:
        self.faults += outcome.faults
        if not outcome.is_read:
            return
        # A video of the same wave may have found the pair too.
        matches = [
            replace(result, query=key, reference=other)
            for other, result in outcome.results.items()
            if result.match and not self._known[key].get(other)
        ]
        searched = self._searches[key] = Searched(
            self._searches.get(key, Searched([])).matches + matches, deep
        )
        self._learn(key, matches)
        if deep:
            self._claim(key)
        for other in outcome.results:
            if max(self._videos[one][0].duration for one in (key, other)) <= SEEN_WHOLE:
                self._known[key].setdefault(other, None)
                self._known[other].setdefault(key, None)
        if not any(self._videos[one][0].has_changed() for one in (key, *outcome.results)):
            self._cache.keep(key, searched)

    def _learn(self, key: str, matches: list[Match]) -> None:
        for match in matches:
            self._known[key][match.reference] = self._known[match.reference][key] = match

    def _claim(self, key: str) -> None:
        for other, match in self._known[key].items():
            self._claimed[other] += spans_in(match, other) if match else []

    def _deepen(self, key: str, map_tasks: TaskMapper) -> None:
        """Search to the end if matches filled a ranking, at a place that no deep search has accounted for."""
        if key not in self._searches or self._searches[key].deep:
            return
        holders = [
            spans_in(match, key)
            for other, match in self._known[key].items()
            if match
            for _ in self._numbers[other]
        ]
        crowded = crowded_moments(holders, DEPTH - len(self._numbers[key]))
        if len(self._numbers[key]) >= DEPTH or not all(
            holds(self._claimed[key], moment) for moment in crowded
        ):
            self._take(key, self._search(key, map_tasks, {}, None), deep=True)

    def _forget_what_was_missed(self) -> None:
        """The searches may have missed a file that changed meanwhile, or that could not be read."""
        faulty = {fault.path for fault in self.faults}
        self._cache.forget(
            [
                key
                for key, same in self._videos.items()
                if any(h.path in faulty or h.has_changed() for h in same)
            ]
        )
