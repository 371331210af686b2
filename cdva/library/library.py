"""Searching a folder of descriptors."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cdva.descriptor import Header
from cdva.errors import CdvaError, DescriptorError
from cdva.library.index.snapshot import Snapshot, common_header
from cdva.library.index.update import Contents, read_unindexed, update_index
from cdva.library.listing import Listing, Location, list_descriptors
from cdva.library.search.queries import Query, prepare
from cdva.library.search.rounds import Search
from cdva.library.search.video_cache import whole_video
from cdva.library.stamp import Stamp
from cdva.library.workers.shards import TaskMapper, overlapped
from cdva.matching import Match, PreparedVideo, Scoring
from cdva.matching.compare import require_same_model
from cdva.matching.paper import DEFAULT_SCORING
from cdva.progress import Progress

NEAREST_BY_DEFAULT = 10
# Up to so many files and bytes, comparing with all is as quick as an index, and leaves no state behind.
TINY_FILES = 16
TINY_BYTES = 1 << 20


class Answer(NamedTuple):
    """The prepared query and its results, or the `error` that it met with."""

    query: PreparedVideo | None
    results: list[Match]
    error: CdvaError | None = None


class IndexSummary(NamedTuple):
    """What a folder's index holds, and one line for each file that it could not take."""

    videos: int
    seconds: float
    index_bytes: int
    faults: list[str]


class Library:
    """A folder of descriptors, or one descriptor. Threads may search it while another refreshes it.

    `tables` are needed to encode queries for trained ones. `executor` and `progress` serve the first refresh.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        tables: Path | None = None,
        *,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.path, self.tables = Path(path), tables
        self._is_folder = self.path.is_dir()
        self._folder = Location.of(self.path if self._is_folder else self.path.parent)
        self._refreshing, self._reporting = threading.Lock(), threading.Lock()
        self._listing: Listing | None = None
        self._faults: dict[str, str] = {}
        self.refresh(executor=executor, progress=progress)

    @property
    def header(self) -> Header | None:
        """The header that most descriptors have, if there are any."""
        return self._snapshot.header

    @property
    def faults(self) -> list[str]:
        """One line for each file that was found damaged or unreadable. Each is also logged, once."""
        return sorted(self._faults.values())

    def refresh(self, *, executor: Executor | None = None, progress: Progress | None = None) -> None:
        """Take in the files that were added, changed or deleted. Mixed models raise `ModelError`."""
        with self._refreshing:
            listing = self._list()
            if listing == self._listing:
                return
            stamps = listing.stamps
            is_tiny = len(stamps) <= TINY_FILES and sum(stamp[0] for stamp in stamps.values()) <= TINY_BYTES
            if is_tiny or not self._is_folder:
                contents = Contents(faults=dict(listing.faults))
                read_unindexed(self._folder, stamps, contents)
            else:
                contents = update_index(
                    self._folder, listing, executor=executor, progress=progress, required=False
                )
            before = self._listing.stamps if self._listing else {}
            unchanged = [name for name in self._faults if name in stamps and stamps[name] == before.get(name)]
            self._report(contents.faults, keep=[*unchanged, *contents.faults])
            self._snapshot, self._listing = Snapshot(self._folder, contents.entries), listing

    def paths(self) -> list[Path]:
        """Return the paths of the descriptors that are searched, sorted."""
        return list(self._snapshot.paths)

    def video(self, path: str | os.PathLike[str]) -> PreparedVideo:
        """Return a whole descriptor, prepared for comparing and named by its path. The latest are kept."""
        return whole_video(Location.of(path))

    def prepare(self, query: Query) -> PreparedVideo:
        """Read a descriptor, or encode a video or an image as the library's own were."""
        return prepare(query, str(self.path), self.header, self.tables, TaskMapper())

    def search(
        self,
        query: Query,
        *,
        top: int | None = None,
        nearest: bool = False,
        scoring: Scoring = DEFAULT_SCORING,
        exhaustive: bool = False,
    ) -> list[Match]:
        """Return the matches, best first. `nearest` adds the videos that are no match, up to 10 by default.

        `exhaustive` compares the query with all of every descriptor, in place of a shortlist.
        """
        return self._search(self.prepare(query), top, nearest, scoring, exhaustive, TaskMapper())

    def search_many(
        self,
        queries: Iterable[Query],
        *,
        top: int | None = None,
        nearest: bool = False,
        scoring: Scoring = DEFAULT_SCORING,
        exhaustive: bool = False,
        executor: Executor | None = None,
    ) -> Iterator[list[Match]]:
        """Yield what `search` returns for each query, in order. The executor's workers share the work."""
        answers = self.answers(
            queries, top=top, nearest=nearest, scoring=scoring, exhaustive=exhaustive, executor=executor
        )
        for answer in answers:
            if answer.error:
                raise answer.error
            yield answer.results

    def answers(
        self,
        queries: Iterable[Query],
        *,
        top: int | None = None,
        nearest: bool = False,
        scoring: Scoring = DEFAULT_SCORING,
        exhaustive: bool = False,
        executor: Executor | None = None,
        others_only: bool = False,
    ) -> Iterator[Answer]:
        """Like `search_many`, but a bad query gets its error for an answer, and the others go on.

        With `others_only`, a query that is one of `paths()` is not compared with itself.
        """
        map_tasks = TaskMapper(executor)
        search = partial(
            self._search,
            top=top,
            nearest=nearest,
            scoring=scoring,
            exhaustive=exhaustive,
            others_only=others_only,
        )

        def answer(query: Query) -> Answer:
            try:
                video = prepare(query, str(self.path), self.header, self.tables, map_tasks)
                try:
                    return Answer(video, search(video, map_tasks=map_tasks))
                except FileNotFoundError:
                    # Another writer has merged a part before a worker could map it.
                    self._listing = None
                    self.refresh()
                    return Answer(video, search(video, map_tasks=map_tasks))
            except CdvaError as error:
                return Answer(None, [], error)

        return overlapped(answer, queries) if executor else map(answer, queries)

    def _search(
        self,
        query: PreparedVideo,
        top: int | None,
        nearest: bool,
        scoring: Scoring,
        exhaustive: bool,
        map_tasks: TaskMapper,
        others_only: bool = False,
    ) -> list[Match]:
        snapshot = self._snapshot
        if top is not None and top < 1:
            raise CdvaError(f"top must be at least 1, not {top}")
        if snapshot.header:
            require_same_model(
                query.descriptor.header.model, query.name, snapshot.header.model, str(self.path)
            )
        if scoring != DEFAULT_SCORING and query.descriptor.header.model.profile == "default":
            raise CdvaError(f"{query.name}: --features and --rerank need the nip or the tnip profile")
        wanted = (top or NEAREST_BY_DEFAULT) if nearest else 0
        search = Search(snapshot, query, scoring, map_tasks)
        if others_only and (own := snapshot.videos_by_path.get(Path(query.name))) is not None:
            search.pass_over(own)
        if exhaustive or wanted >= len(snapshot.names):
            search.scan(list(range(len(snapshot.names))))
        else:
            search.scan(snapshot.unindexed)
            if snapshot.shards:
                search.follow_index(wanted)
        self._report({snapshot.names[video]: message for video, message in sorted(search.faults.items())})
        # In the paper's profiles a match may score below a mere look-alike, which must not push it out.
        results = sorted(search.results.values(), key=lambda result: (not result.match, _rank(result)))
        return sorted(results[:wanted] if nearest else [r for r in results if r.match][:top], key=_rank)

    def _list(self) -> Listing:
        if self._is_folder:
            return list_descriptors(self._folder)
        try:
            return Listing({self.path.name: Stamp.of(self._folder.child(self.path.name).path)}, {})
        except OSError as error:
            raise CdvaError(f"{self.path}: {error.strerror}") from None

    def _report(self, faults: dict[str, str], keep: list[str] | None = None) -> None:
        """Log the faults that are new. `keep` names the known ones that still hold, if not all do."""
        if faults and not self._is_folder:
            raise DescriptorError(faults[self.path.name])
        with self._reporting:
            known = self._faults
            for name, message in faults.items():
                if known.get(name) != message:
                    logging.getLogger("cdva").warning("%s", message)
            self._faults = (
                known if keep is None else {name: known[name] for name in keep if name in known}
            ) | faults


def _rank(result: Match) -> tuple[float, str]:
    return -result.score, result.reference


def match(
    query: Query, library: str | os.PathLike[str], *, top: int | None = None, nearest: bool = False
) -> list[Match]:
    """Search a library once. Keep a `Library` to search it often."""
    return Library(library).search(query, top=top, nearest=nearest)


def index_folder(
    path: str | os.PathLike[str],
    *,
    rebuild: bool = False,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> IndexSummary:
    """Bring a folder's index up to date, as its first search would. Mixed models raise `ModelError`."""
    folder = Location.of(Path(path))
    contents = update_index(folder, executor=executor, progress=progress, rebuild=rebuild)
    common_header(folder, contents.entries)
    entries = contents.entries.values()
    size = sum(part.size for part in {entry.part for entry in entries} if part)
    seconds = sum(entry.duration_ms for entry in entries) / 1000
    return IndexSummary(len(entries), seconds, size, sorted(contents.faults.values()))
