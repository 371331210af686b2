"""Finding the video behind a descriptor, and telling whether it is in reach."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cdva.codec import DescriptorFile
from cdva.descriptor import Source
from cdva.errors import CdvaError, DescriptorError, require_path
from cdva.files import DESCRIPTOR, DESCRIPTOR_SUFFIX, AnyPath, identity_of
from cdva.library.file_state import FileState
from cdva.library.source_record import Record, RecordedSource, records_above
from cdva.library.stamp import Stamp
from cdva.video import find_media, fingerprint

if TYPE_CHECKING:
    from cdva.encoder import Settings
    from cdva.matching import Match

_with_digest = lru_cache(4096)(FileState.with_digest)


class SourceFile(NamedTuple):
    """The very file that was encoded, and never a twin of it. `path` is where it is, or was last seen.

    It is `in_reach` if it can be read there and still holds what was encoded. `digest` is the SHA-256 of all
    its bytes, if that is known. `identity` is equal for links to one file. `away` says that its disk is.
    """

    path: Path | None = None
    in_reach: bool = False
    digest: bytes = b""
    identity: object = None
    away: bool = False

    @property
    def name(self) -> str | None:
        return str(self.path) if self.path else None


class Sources:
    """Looks where a batch last saw a video, then beside its descriptor, then in `folder`."""

    def __init__(self, folder: AnyPath | None = None) -> None:
        if folder is not None:
            require_path("sources", folder)
            if not os.path.isdir(folder):
                raise CdvaError(f"{folder}: not a folder of source videos")
        self.folder = folder

    def locate(self, descriptor_path: AnyPath, source: Source | None = None) -> SourceFile:
        """Return the video of a descriptor. Its `source`, if at hand, spares opening it."""
        if not (source := source or _source_of(descriptor_path)) or not source.fingerprint:
            return SourceFile()
        descriptor = Path(os.path.abspath(descriptor_path))
        seen = _last_seen(descriptor, source)
        if seen and (found := _examine(seen.path, source, seen)):
            return found
        twins = {
            os.path.realpath(entry.source.path)
            for target, entry in _entries_with(descriptor, source)
            if target != descriptor and os.path.exists(target)
        }
        for path in self._other_places(descriptor, source):
            if os.path.realpath(path) not in twins and (found := _examine(path, source, seen)):
                return found
        if not seen:
            return SourceFile()
        # The inode of a deleted file may be another's by now, so the stamp is part of its identity.
        identity = (seen.device, seen.inode, *seen.stamp[:2]) if seen.inode else None
        return SourceFile(seen.path, False, seen.digest, identity, seen.is_away())

    def behind(self, path: AnyPath) -> SourceFile:
        """As `locate`, but a path that names a video stands for that video."""
        if not os.path.isfile(path):
            return SourceFile()
        if is_descriptor(path):
            return self.locate(path)
        return SourceFile(Path(os.path.abspath(path)), True, identity=identity_of(path))

    def _other_places(self, descriptor: Path, source: Source) -> Iterator[Path]:
        name = os.path.basename(source.name)
        yield descriptor.parent / descriptor.name.removesuffix(DESCRIPTOR_SUFFIX)
        yield descriptor.parent / name
        yield from sorted(self._by_size.get(source.size, ()), key=lambda path: path.name != name)

    @cached_property
    def _by_size(self) -> dict[int, list[Path]]:
        by_size = defaultdict(list)
        for path in [] if self.folder is None else find_media(os.path.abspath(self.folder)):
            with suppress(OSError):
                by_size[path.stat().st_size].append(path)
        return by_size


def with_sources(match: "Match", query: SourceFile, reference: SourceFile) -> "Match":
    return replace(
        match,
        query_video=query.name,
        query_in_reach=query.in_reach,
        reference_video=reference.name,
        reference_in_reach=reference.in_reach,
    )


def source_path(descriptor_path: AnyPath) -> Path | None:
    """Return where the encoded video is, if it is in reach."""
    found = Sources().locate(descriptor_path)
    return found.path if found.in_reach else None


def remember_source(folder: Path, descriptor_path: Path, video_path: Path, settings: "Settings") -> None:
    """Record the video of a descriptor that was put under `folder` by other means than a batch."""
    from cdva.library.batch.task import recipe_of

    video, record = FileState.glance(video_path).with_digest(), Record(folder)
    with record.changing():
        entry = RecordedSource(Stamp.of(descriptor_path), recipe_of(settings), fingerprint(video_path), video)
        record.update({descriptor_path: entry})


def is_descriptor(path: AnyPath) -> bool:
    """Tell by the suffix or, for a file that can be read twice, by the first bytes."""
    if os.fspath(path).lower().endswith(DESCRIPTOR_SUFFIX):
        return True
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(16).startswith(DESCRIPTOR.starts)


def _source_of(descriptor_path: AnyPath) -> Source | None:
    with suppress(DescriptorError), DescriptorFile(descriptor_path) as file:
        return file.trailer.source
    return None


def _last_seen(descriptor: Path, source: Source) -> FileState | None:
    for path in dict.fromkeys([descriptor, Path(os.path.realpath(descriptor))]):
        for record in records_above(path):
            if (entry := record.entry_at(path)) and entry.fingerprint == source.fingerprint:
                return entry.source
    # A descriptor that was renamed by hand has left its entry behind.
    left = (entry.source for target, entry in _entries_with(descriptor, source) if not os.path.exists(target))
    return next((seen for seen in left if seen.path.name == source.name and seen.path.exists()), None)


def _entries_with(descriptor: Path, source: Source) -> Iterator[tuple[Path, RecordedSource]]:
    for record in records_above(descriptor):
        if record.folder:
            yield from record.entries_with(source.fingerprint).items()


def _examine(path: Path, source: Source, seen: FileState | None) -> SourceFile | None:
    """Return the file at `path`, if it holds what was encoded. Only one with a new time is read whole."""
    with suppress(OSError, ValueError):
        if not path.is_file():
            return None
        now = FileState.glance(path)
        found = SourceFile(Path(os.path.abspath(path)), True, identity=identity_of(path))
        if seen and seen.is_unchanged_in(now):
            return found._replace(digest=seen.digest)
        if fingerprint(path) != source.fingerprint:
            return None
        if not seen or not seen.digest or seen.stamp.looks_like(now.stamp):
            return found
        if _with_digest(now).digest == seen.digest:
            return found._replace(digest=seen.digest)
    return None
