"""Finding the video behind a descriptor."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cdva.codec import DescriptorFile
from cdva.descriptor import Source
from cdva.errors import DescriptorError
from cdva.files import DESCRIPTOR_SUFFIX
from cdva.library.source_record import Record, RecordedSource
from cdva.library.state import Stamp
from cdva.video import fingerprint


def source_path(descriptor_path: str | os.PathLike[str]) -> Path | None:
    """Return where the encoded video, or else an identical file, is now. Its fingerprint is checked."""
    try:
        with DescriptorFile(descriptor_path) as file:
            source = file.trailer.source
    except DescriptorError:
        return None
    descriptor = Path(os.path.abspath(descriptor_path))
    entries = _entries(descriptor, source)
    identical = [entry.source for entry in entries.values()]
    return _first_of([*_own_places(descriptor, source, entries), *identical], source)


def own_source(descriptor_path: Path, source: Source) -> tuple[Path, Stamp] | None:
    """Return the very file that was encoded: as it is now, or as it was last seen if its disk is away."""
    descriptor = Path(os.path.abspath(descriptor_path))
    entries = _entries(descriptor, source)
    with suppress(OSError):
        if path := _first_of(_own_places(descriptor, source, entries), source):
            return path, Stamp.of(path)
    entry = entries.get(descriptor)
    return (entry.source, entry.source_stamp) if entry else None


def _entries(descriptor: Path, source: Source) -> dict[Path, RecordedSource]:
    entries: dict[Path, RecordedSource] = {}
    for folder in reversed(descriptor.parents):
        entries |= Record(folder).entries_with(source.fingerprint)
    return entries


def _own_places(descriptor: Path, source: Source, entries: dict[Path, RecordedSource]) -> list[Path]:
    recorded = [entries[descriptor].source] if descriptor in entries else []
    names = descriptor.name.removesuffix(DESCRIPTOR_SUFFIX), os.path.basename(source.name)
    return [*recorded, *(descriptor.parent / name for name in names)]


def _first_of(paths: Iterable[Path], source: Source) -> Path | None:
    for path in paths:
        with suppress(OSError, ValueError):
            if path.is_file() and fingerprint(path) == source.fingerprint:
                return path
    return None
