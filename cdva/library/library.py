"""Searching a folder of descriptors."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import BinaryIO

from cdva.codec import read
from cdva.descriptor import Descriptor
from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR_SUFFIX
from cdva.matching import Match, Scoring, Video, compare
from cdva.matching.paper import DEFAULT_SCORING

Query = str | os.PathLike[str] | BinaryIO | Descriptor | Video

NEAREST_BY_DEFAULT = 10


class Library:
    """A folder of descriptors, or one descriptor. `tables` are needed to encode queries for trained ones."""

    def __init__(self, path: str | os.PathLike[str], tables: Path | None = None) -> None:
        self.path, self.tables = Path(path), tables
        self.refresh()

    def refresh(self) -> None:
        """Take in the files that were added, changed or deleted."""
        paths = sorted(self.path.rglob(f"*{DESCRIPTOR_SUFFIX}")) if self.path.is_dir() else [self.path]
        self._videos = [Video(read(path), str(path)) for path in paths]

    def paths(self) -> list[Path]:
        """Return the sound descriptors' paths, sorted."""
        return [Path(video.name) for video in self._videos]

    def video(self, path: str | os.PathLike[str]) -> Video:
        """Return a whole descriptor, prepared for comparing and named by its path."""
        return Video(read(path), os.fspath(path))

    def prepare(self, query: Query) -> Video:
        """Read a descriptor, or encode a video or an image as the library's own were."""
        if isinstance(query, Video):
            return query
        if isinstance(query, Descriptor):
            return Video(query)
        name = os.fspath(query) if isinstance(query, str | os.PathLike) else None
        if name and name.endswith(DESCRIPTOR_SUFFIX):
            return Video(read(name), name)

        from cdva.encoder import Settings, encode

        if not self._videos:
            raise CdvaError(f"{self.path}: holds no descriptors; make them with cdva-encode")
        return Video(encode(query, Settings.for_header(self._videos[0].descriptor.header, self.tables)), name)

    def search(
        self,
        query: Query,
        *,
        top: int | None = None,
        nearest: bool = False,
        scoring: Scoring = DEFAULT_SCORING,
        exhaustive: bool = False,
    ) -> list[Match]:
        """Return the matches, best first. `nearest` adds the videos that are no match, up to 10 by default."""
        video = self.prepare(query)
        results = sorted((compare(video, other, scoring) for other in self._videos), key=lambda m: -m.score)
        if nearest:
            return results[: top or NEAREST_BY_DEFAULT]
        return [result for result in results if result.match][:top]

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
        """Yield what `search` returns for each query, in order."""
        for query in queries:
            yield self.search(query, top=top, nearest=nearest, scoring=scoring, exhaustive=exhaustive)


def match(
    query: Query, library: str | os.PathLike[str], *, top: int | None = None, nearest: bool = False
) -> list[Match]:
    """Search a library once. Keep a `Library` to search it often."""
    return Library(library).search(query, top=top, nearest=nearest)
