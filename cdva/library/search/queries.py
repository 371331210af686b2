"""Turning whatever is asked about into a prepared video."""

import io
import os
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cdva.codec import loads
from cdva.codec.metadata import MAGIC
from cdva.descriptor import Descriptor, Header
from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR_SUFFIX
from cdva.library.listing import Location, list_descriptors
from cdva.library.workers.shards import TaskMapper
from cdva.matching import PreparedVideo
from cdva.video import find_media

Query = str | os.PathLike[str] | BinaryIO | Descriptor | PreparedVideo


def queries_in(folder: Path) -> list[Path]:
    """List a folder's descriptors, videos and images, sorted."""
    stamps, faults = list_descriptors(Location.of(folder))
    unreadable = [name for name in faults if name.endswith(DESCRIPTOR_SUFFIX)]
    if found := sorted([*(folder / name for name in [*stamps, *unreadable]), *find_media(folder)]):
        return found
    raise CdvaError(f"{folder}: holds no descriptors, videos or images")


def is_descriptor(path: str | os.PathLike[str]) -> bool:
    """Tell by the suffix or, for a file that can be read twice, by the first bytes."""
    if os.fspath(path).lower().endswith(DESCRIPTOR_SUFFIX):
        return True
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def prepare(
    query: Query, library: str, header: Header | None, tables: Path | None, map_tasks: TaskMapper
) -> PreparedVideo:
    """Read a descriptor, or encode a video or an image to suit the library that has this header."""
    if isinstance(query, PreparedVideo):
        return query
    if isinstance(query, Descriptor):
        return PreparedVideo(query)
    encode = partial(_encode, library, header, tables and Path(tables).absolute())
    if not isinstance(query, str | os.PathLike):
        return PreparedVideo(
            loads(query.read(), "the query") if _starts_as_descriptor(query) else encode(query)
        )
    location = Location.of(query)
    if is_descriptor(query):
        with location.open() as file:
            return PreparedVideo(file.descriptor(), location.name)
    # A worker cannot open this process's pipes.
    on_worker = map_tasks.has_workers and os.path.isfile(query) and not location.path.startswith("/dev/")
    return PreparedVideo(
        map_tasks(encode, [location.path], 1)[0] if on_worker else encode(query), location.name
    )


def _starts_as_descriptor(file: BinaryIO) -> bool:
    if isinstance(file, io.BufferedReader):
        return file.peek(len(MAGIC)).startswith(MAGIC)
    if not (hasattr(file, "seekable") and file.seekable()):
        return False
    start = file.read(len(MAGIC))
    file.seek(-len(start), os.SEEK_CUR)
    return start == MAGIC


def _encode(
    library: str, header: Header | None, tables: Path | None, source: str | os.PathLike[str] | BinaryIO
) -> Descriptor:
    if not header:
        raise CdvaError(f"{library}: holds no descriptors; make them with cdva-encode")

    from cdva.encoder import Settings, encode

    return encode(source, Settings.for_header(header, tables))
