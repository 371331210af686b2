"""The searches that grouping needs: from the cache, or else from the library."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cdva.errors import DescriptorError
from cdva.library.dedup.cache import Cache
from cdva.library.dedup.groups import Grouping
from cdva.library.dedup.members import Member
from cdva.library.library import Answer, Library
from cdva.library.state import Stamp
from cdva.library.workers import WorkerError
from cdva.matching import Match
from cdva.progress import Progress

# The copies of each content, by its key, with the best content first.
Videos = Mapping[str, list[Member]]


class Searches:
    """`count` is how many videos were searched, and `faults` has a line for each that could not be."""

    def __init__(self, library: Library, cache: Cache, copies: Mapping[Path, Member], videos: Videos) -> None:
        self.count = 0
        self.faults: list[str] = []
        self._library, self._cache, self._copies, self._videos = library, cache, copies, videos
        self._known = cache.searches(videos)
        self._grouping = Grouping(list(videos))

    def new_seconds(self) -> float:
        return sum(self._cost(key) for key in self._videos if key not in self._known)

    def group(self, executor: Executor | None, progress: Progress) -> Grouping:
        grouping, done, total = self._grouping, 0.0, self.new_seconds()
        found = self._search_ahead(executor)
        for key in self._videos:
            if key in self._known:
                if key not in grouping.members:
                    grouping.add(key, self._known[key])
                continue
            progress(done, total)
            done += self._cost(key)
            if key in grouping.members:
                continue
            # Videos that joined a group while their search was under way are passed over.
            answer = next(answer for searched, answer in found if searched == key)
            if not answer.error:
                grouping.add(key, self._keep(key, answer.results))
            elif isinstance(answer.error, DescriptorError):
                self.faults.append(str(answer.error))
            elif isinstance(answer.error, WorkerError):
                self.faults.append(f"{self._videos[key][0].path}: {answer.error}")
            else:
                raise answer.error
        self._forget_what_was_missed()
        return grouping

    def _forget_what_was_missed(self) -> None:
        """The searches may have missed a file that changed meanwhile, or that could not be read."""
        faults = self._library.faults
        self._cache.forget(
            {
                copy.content.key
                for copy in self._copies.values()
                if _has_changed(copy) or any(fault.startswith(f"{copy.path}: ") for fault in faults)
            }
        )

    def _cost(self, key: str) -> float:
        return self._videos[key][0].content.duration + 1

    def _search_ahead(self, executor: Executor | None) -> Iterator[tuple[str, Answer]]:
        asked: deque[str] = deque()

        def queries() -> Iterator[Path]:
            for key, same in self._videos.items():
                if key not in self._known and key not in self._grouping.members:
                    asked.append(key)
                    yield same[0].path

        for answer in self._library.answers(queries(), executor=executor, others_only=True):
            yield asked.popleft(), answer

    def _keep(self, key: str, matches: list[Match]) -> list[Match]:
        """Return the matches with other contents, one for each and named by keys, and cache them."""
        self.count += 1
        kept: dict[str, Match] = {}
        involved = [self._videos[key][0]]
        for match in matches:
            if copy := self._copies.get(Path(match.reference)):
                involved.append(copy)
                if (other := copy.content.key) != key and other in self._videos:
                    kept.setdefault(other, replace(match, query=key, reference=other))
        if not any(map(_has_changed, involved)):
            self._cache.add(key, list(kept.values()))
        return list(kept.values())


def _has_changed(copy: Member) -> bool:
    with suppress(OSError):
        return Stamp.of(copy.path) != copy.stamp
    return True
