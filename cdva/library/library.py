"""Searching a folder of descriptors, or of videos."""

import logging
import os
import threading
import time
from collections.abc import Collection, Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from cdva.descriptor import Header
from cdva.errors import (
    ArgumentError,
    CdvaError,
    DescriptorError,
    Fault,
    VideoError,
    describe,
    require_count,
    require_path,
    require_type,
)
from cdva.files import AnyPath, identity_of
from cdva.library.index.snapshot import Snapshot
from cdva.library.index.update import Contents, read_unindexed, update_index
from cdva.library.listing import Listing, Location, list_descriptors, list_file
from cdva.library.search.queries import Query, QueryReader, is_described, video_behind
from cdva.library.search.rounds import Search
from cdva.library.search.selection import Selection
from cdva.library.search.video_cache import whole_video
from cdva.library.sources import Sources, with_sources
from cdva.library.video_folder import VideoFolder, holds_videos
from cdva.library.workers import ClusterError, WorkerError, open_executor
from cdva.library.workers.shards import TaskMapper, overlapped
from cdva.matching import Match, PreparedVideo, Scoring
from cdva.matching.compare import require_same_model
from cdva.matching.paper import DEFAULT_SCORING
from cdva.progress import Progress

# Up to so many files and bytes, comparing with all is as quick as an index, and leaves no state behind.
TINY_FILES = 16
TINY_BYTES = 1 << 20
# Seconds between looks for changes: the shortest, unless looking would take more than this share of the time.
FOLLOW_SECONDS = (3.0, 60.0)
FOLLOW_SHARE = 0.02
# Starting the workers pays from this many descriptors on. A video to encode counts as several.
QUERIES_WORTH_WORKERS = 40
QUERIES_PER_VIDEO = 10


class Answer(NamedTuple):
    """The prepared query and its results, or the `error` that it met with."""

    query: PreparedVideo | None
    results: list[Match]
    error: CdvaError | None = None


class _Request(NamedTuple):
    selection: Selection
    scoring: Scoring
    exhaustive: bool
    programme: int | None
    others_only: bool = False


class Library:
    """A folder of descriptors or of videos, or one of either. Threads may search while another refreshes.

    `tables` are needed to encode videos for trained ones. Large jobs run on `workers` cores, or on a Dask
    `scheduler`. `sources` is a further folder to look for the videos in. `progress` serves the first refresh.

    `folder` is where the descriptors are. For a library that `holds_videos`, that is in the user's cache.
    """

    def __init__(
        self,
        path: AnyPath,
        tables: Path | None = None,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        sources: AnyPath | None = None,
        progress: Progress | None = None,
    ) -> None:
        require_path("path", path)
        require_type("tables", tables, str | os.PathLike | None, "a path")
        require_count("workers", workers)
        self.path, self.tables, self.sources = Path(path), tables and Path(tables), Sources(sources)
        self.refresh_error: str | None = None
        self._workers, self._scheduler = workers, scheduler
        self._root = Location.of(self.path)
        self._is_folder = os.path.isdir(self.path)
        self._refreshing, self._reporting = threading.Lock(), threading.Lock()
        self._listing = Listing({}, {})
        self._identity: object = None
        self._faults: dict[Path, Fault] = {}
        self._videos: VideoFolder | None = None
        identity, listing = self._require_present(), self._list(progress)
        self.folder = self.path if self._is_folder else self.path.parent
        if holds_videos(self._root, listing):
            self._videos = VideoFolder(self._root, self.tables)
            self.folder, listing = self._videos.cache, self._list(progress)
        self._folder = Location.of(self.folder)
        self._take_in(identity, listing, progress, anew=True)

    @property
    def holds_videos(self) -> bool:
        return self._videos is not None

    @property
    def snapshot(self) -> Snapshot:
        """The library as the last refresh found it."""
        return self._snapshot

    @property
    def header(self) -> Header | None:
        """The header that most descriptors have, if there are any."""
        return self._snapshot.header

    @property
    def faults(self) -> list[Fault]:
        """One line for each file that was found damaged or unreadable. Each is also logged, once."""
        return sorted(self._faults.values())

    def require_descriptors(self) -> None:
        if not self.header:
            if self.faults:
                raise CdvaError(f"{self.path}: holds nothing that can be read")
            raise CdvaError(f"{self.path}: holds no descriptors or videos; make descriptors with cdva-encode")

    def refresh(self, *, progress: Progress | None = None) -> None:
        """Take in the files that were added, changed or deleted. Mixed models raise `ModelError`."""
        with self._refreshing:
            self._take_in(self._require_present(), self._list(progress), progress)

    def follow(self) -> float:
        """Refresh, and return the seconds to wait before doing so again. An error is kept, and not raised."""
        began, error = time.thread_time(), None
        try:
            self.refresh()
        except (CdvaError, OSError) as fault:
            if (error := describe(fault)) != self.refresh_error:
                logging.getLogger("cdva").warning("%s; the library stays as it was", error)
        self.refresh_error = error
        shortest, longest = FOLLOW_SECONDS
        return min(max((time.thread_time() - began) / FOLLOW_SHARE, shortest), longest)

    def paths(self) -> list[Path]:
        """Return the paths of the descriptors that are searched, sorted."""
        return list(self._snapshot.paths)

    def video(self, path: AnyPath) -> PreparedVideo:
        """Return a whole descriptor, prepared for comparing and named by its path. The latest are kept."""
        require_path("path", path)
        return whole_video(Location.of(path))

    def prepare(self, query: Query) -> PreparedVideo:
        """Read a descriptor, or encode a video or an image as the library's own were."""
        return self._prepare(query, None, TaskMapper())

    def search(
        self,
        query: Query,
        *,
        top: int | None = None,
        nearest: bool = False,
        min_score: float = 0.0,
        min_seconds: float = 0.0,
        scoring: Scoring = DEFAULT_SCORING,
        exhaustive: bool = False,
        programme: int | None = None,
    ) -> list[Match]:
        """Return the matches, best first. `nearest` adds the videos that are no match, up to 10 by default.

        A match must share `min_seconds` of the query, unless that is a still. `exhaustive` compares the query
        with all of every descriptor, in place of a shortlist. `programme` chooses among a transport stream's.
        """
        request = self._request(
            Selection(top, nearest, min_score, min_seconds), scoring, exhaustive, programme
        )
        return self._answer(query, request, TaskMapper()).results

    def search_many(self, queries: Iterable[Query], **options: Any) -> Iterator[list[Match]]:
        """Yield what `search` returns for each query, in order. The options are those of `answers`."""
        for answer in self.answers(queries, **options):
            if answer.error:
                raise answer.error
            yield answer.results

    def answers(
        self,
        queries: Iterable[Query],
        *,
        top: int | None = None,
        nearest: bool = False,
        min_score: float = 0.0,
        min_seconds: float = 0.0,
        scoring: Scoring = DEFAULT_SCORING,
        exhaustive: bool = False,
        programme: int | None = None,
        executor: Executor | None = None,
        others_only: bool = False,
    ) -> Generator[Answer, None, None]:
        """Like `search_many`, but a bad query gets its error for an answer, and the others go on.

        An open `executor` stands in for the library's workers. With `others_only`, a query that is one of
        `paths()` is not compared with itself.
        """
        if isinstance(queries, str) or not isinstance(queries, Iterable):
            raise ArgumentError("queries", f"must be a list of queries, not {type(queries).__name__}")
        request = self._request(
            Selection(top, nearest, min_score, min_seconds), scoring, exhaustive, programme
        )
        return self._answers(queries, request._replace(others_only=others_only), executor)

    def _request(
        self, selection: Selection, scoring: Scoring, exhaustive: bool, programme: int | None
    ) -> _Request:
        require_type("scoring", scoring, Scoring, "a Scoring")
        if scoring != DEFAULT_SCORING and self.header and not self.header.model.is_paper_profile:
            raise ArgumentError(("features", "rerank"), "need the nip or the tnip profile")
        return _Request(selection, scoring, exhaustive, programme)

    def _answers(
        self, queries: Iterable[Query], request: _Request, executor: Executor | None
    ) -> Generator[Answer, None, None]:
        with ExitStack() as stack:
            if not executor:
                # Local workers start with their first task, so a small search never pays for them.
                pool = stack.enter_context(open_executor(self._scheduler, self._workers))
                executor = pool.worthwhile(bool(self._workers) or _is_large(queries))
            map_tasks = TaskMapper(executor)

            def answer(query: Query) -> Answer:
                try:
                    return self._answer(query, request, map_tasks)
                except ClusterError:
                    raise
                except Exception as error:  # A bug that one query meets must not cost the others.
                    return Answer(None, [], _naming(query, error))

            yield from overlapped(answer, queries) if executor else map(answer, queries)

    def _prepare(self, query: Query, programme: int | None, map_tasks: TaskMapper) -> PreparedVideo:
        if not self.header and not is_described(query):
            self.require_descriptors()
        return QueryReader(self.header, self.tables, programme).prepare(query, map_tasks)

    def _answer(self, query: Query, request: _Request, map_tasks: TaskMapper) -> Answer:
        video = self._prepare(query, request.programme, map_tasks)
        try:
            results = self._search(video, request, map_tasks)
        except FileNotFoundError:
            # Another writer has merged a part before a worker could map it.
            with self._refreshing:
                self._take_in(self._require_present(), self._list(None), None, anew=True)
            results = self._search(video, request, map_tasks)
        if results:
            source = video_behind(query, self.sources)
            results = [with_sources(r, source, self.sources.locate(r.reference)) for r in results]
        return Answer(video, results)

    def _search(self, query: PreparedVideo, request: _Request, map_tasks: TaskMapper) -> list[Match]:
        snapshot = self._snapshot
        if snapshot.header:
            require_same_model(
                query.descriptor.header.model, query.name, snapshot.header.model, str(self.path)
            )
        wanted = request.selection.nearest_count
        search = Search(snapshot, query, request.scoring, map_tasks)
        if request.others_only and (own := snapshot.videos_by_path.get(Path(query.name))) is not None:
            search.pass_over(own)
        if request.exhaustive or wanted >= len(snapshot.names):
            search.scan(list(range(len(snapshot.names))))
        else:
            search.scan(snapshot.unindexed)
            if snapshot.shards:
                search.follow_index(wanted)
        # A search passes over a file that was deleted meanwhile, but all of them gone is no "no match".
        self._require_present()
        faults = {snapshot.names[video]: line for video, line in search.faults.items()}
        self._report(self._named(faults), adding=True)
        return request.selection.choose(search.results.values(), query)

    def _require_present(self) -> object:
        """Raise CdvaError if the library was moved away or its disk unmounted, else return its identity."""
        try:
            identity = identity_of(self._root.path)
            was_replaced = self._is_folder and self._identity not in (None, identity)
            if was_replaced and self._snapshot.names and not os.listdir(self._root.path):
                raise CdvaError(f"{self.path}: has been replaced by an empty folder; is its disk mounted?")
        except OSError as error:
            raise CdvaError(f"{self.path}: {error.strerror}") from None
        return identity

    def _list(self, progress: Progress | None) -> Listing:
        if self._videos:
            return self._videos.update(self._workers, self._scheduler, progress)
        return list_descriptors(self._root) if self._is_folder else list_file(self._root)

    def _take_in(
        self, identity: object, listing: Listing, progress: Progress | None, anew: bool = False
    ) -> None:
        if anew or listing != self._listing:
            contents = self._read(listing, progress)
            self._snapshot = Snapshot(self._folder, contents.entries)
            self._listed_faults = self._named(contents.faults)
        # Damage that a search has found lasts until the file changes.
        lasting = [
            fault
            for fault in self._faults.values()
            if fault.path.is_relative_to(self.folder)
            and (name := str(fault.path.relative_to(self.folder))) in listing.stamps
            and listing.stamps[name] == self._listing.stamps.get(name)
        ]
        unencoded = self._videos.faults if self._videos else []
        self._report([*lasting, *self._listed_faults, *unencoded], adding=False)
        self._listing, self._identity = listing, identity

    def _read(self, listing: Listing, progress: Progress | None) -> Contents:
        stamps = listing.stamps
        is_tiny = len(stamps) <= TINY_FILES and sum(stamp.size for stamp in stamps.values()) <= TINY_BYTES
        if is_tiny or not self._is_folder:
            read_unindexed(self._folder, stamps, contents := Contents(faults=dict(listing.faults)))
            return contents
        with open_executor(self._scheduler, self._workers) as pool:
            return update_index(
                self._folder, listing, executor=pool.worthwhile(), progress=progress, required=False
            )

    def _named(self, lines: dict[str, str]) -> list[Fault]:
        return [Fault(self.folder / name, line) for name, line in sorted(lines.items())]

    def _report(self, faults: list[Fault], adding: bool) -> None:
        """Log the faults that are new. They are all that hold now, unless they are for `adding`."""
        if faults and not self._is_folder:
            raise (VideoError if self._videos else DescriptorError)(str(faults[0]))
        with self._reporting:
            current = {fault.path: fault for fault in faults}
            for path, fault in current.items():
                if self._faults.get(path) != fault:
                    logging.getLogger("cdva").warning("%s", fault)
            self._faults = self._faults | current if adding else current


def _is_large(queries: Iterable[Query]) -> bool:
    if not isinstance(queries, Collection):
        return False
    paths = [query for query in queries if isinstance(query, str | os.PathLike)]
    videos = sum(not is_described(path) for path in paths[:QUERIES_WORTH_WORKERS])
    return len(queries) + videos * (QUERIES_PER_VIDEO - 1) >= QUERIES_WORTH_WORKERS


def _naming(query: Query, error: Exception) -> CdvaError:
    """Return the error as a CdvaError that says which query met with it."""
    if isinstance(error, CdvaError) and not isinstance(error, WorkerError):
        return error
    name = os.fspath(query) if isinstance(query, str | os.PathLike) else "the query"
    named = (type(error) if isinstance(error, CdvaError) else CdvaError)(f"{name}: {describe(error)}")
    named.__cause__ = error
    return named
