"""Turning whatever is asked about into a prepared video."""

import io
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from cdva.codec import loads
from cdva.codec.metadata import MAGIC
from cdva.descriptor import Descriptor, Header
from cdva.errors import ArgumentError, CdvaError
from cdva.files import DESCRIPTOR_SUFFIX, AnyPath
from cdva.library.listing import Location, list_files
from cdva.library.sources import SourceFile, Sources, is_descriptor
from cdva.library.workers.shards import TaskMapper
from cdva.matching import PreparedVideo
from cdva.video import is_media_name

Query = AnyPath | BinaryIO | Descriptor | PreparedVideo


def queries_in(folder: Path) -> list[Path]:
    """List a folder's descriptors, videos and images, sorted. What cannot be read will fail as a query."""
    stamps, faults = list_files(
        Location.of(folder), lambda name: name.endswith(DESCRIPTOR_SUFFIX) or is_media_name(name)
    )
    if found := sorted(folder / name for name in [*stamps, *faults]):
        return found
    raise CdvaError(f"{folder}: holds no descriptors, videos or images")


def require_query(argument: str, query: object) -> None:
    is_binary_file = hasattr(query, "read") and not isinstance(query, io.TextIOBase)
    if not (is_binary_file or isinstance(query, str | os.PathLike | Descriptor | PreparedVideo)):
        expected = "a path, a binary file or a Descriptor (cdva.encode makes one of frames)"
        raise ArgumentError(argument, f"must be {expected}, not {type(query).__name__}")


def is_described(query: Query) -> bool:
    """Tell a query that needs no encoding."""
    if isinstance(query, Descriptor | PreparedVideo):
        return True
    return is_descriptor(query) if isinstance(query, str | os.PathLike) else _starts_as_descriptor(query)


def video_behind(query: Query, sources: Sources) -> SourceFile:
    return sources.behind(query) if isinstance(query, str | os.PathLike) else SourceFile()


def warnings_for(descriptor: Descriptor, name: str, programme: int | None = None) -> list[str]:
    """Return a line for each part of a query that a search did not see. `programme` is the user's choice."""
    trailer, facts, lines = descriptor.trailer, descriptor.trailer.source.facts, []
    if trailer.damaged:
        seconds = sum(end - start for start, end in trailer.spans_ms) / 1000
        lines.append(f"{name}: damaged or cut off, so only {seconds:.1f} s of it were searched")
    if facts and facts.programmes and programme != facts.programme:
        others = ", ".join(str(number) for number in facts.programmes if number != facts.programme)
        lines.append(f"{name}: only programme {facts.programme} was searched, and not {others}")
    return lines


@dataclass(frozen=True)
class QueryReader:
    """Reads descriptors, and encodes videos and images to suit those with this header, if there is one."""

    header: Header | None
    tables: Path | None = None
    programme: int | None = None

    def prepare(self, query: Query, map_tasks: TaskMapper | None = None) -> PreparedVideo:
        require_query("query", query)
        if isinstance(query, PreparedVideo):
            return query
        if isinstance(query, Descriptor):
            return PreparedVideo(query)
        if not isinstance(query, str | os.PathLike):
            return PreparedVideo(
                loads(query.read(), "the query") if is_described(query) else self._encode(query)
            )
        location = Location.of(query)
        if is_descriptor(query):
            with location.open() as file:
                return PreparedVideo(file.descriptor(), location.name)
        # A worker cannot open this process's pipes.
        if (
            map_tasks
            and map_tasks.has_workers
            and os.path.isfile(query)
            and not location.path.startswith("/dev/")
        ):
            anywhere = replace(self, tables=self.tables and Path(self.tables).absolute())
            return PreparedVideo(map_tasks(anywhere._encode, [location.path], 1)[0], location.name)
        return PreparedVideo(self._encode(query), location.name)

    def _encode(self, source: AnyPath | BinaryIO) -> Descriptor:
        from cdva.encoder import Settings, encode

        settings = (
            Settings.for_header(self.header, self.tables) if self.header else Settings(tables=self.tables)
        )
        return encode(
            source, settings if self.programme is None else replace(settings, programme=self.programme)
        )


def _starts_as_descriptor(file: BinaryIO) -> bool:
    if isinstance(file, io.BufferedReader):
        return file.peek(len(MAGIC)).startswith(MAGIC)
    if not (hasattr(file, "seekable") and file.seekable()):
        return False
    start = file.read(len(MAGIC))
    file.seek(-len(start), os.SEEK_CUR)
    return start == MAGIC
