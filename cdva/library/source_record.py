"""What batches remember of their descriptors: where each source is, and how both files looked."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from cdva.files import cache_folder
from cdva.library.file_state import FileState
from cdva.library.locks import locked
from cdva.library.stamp import Stamp
from cdva.library.state import STATE_FOLDER, StateFile

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (
        target BLOB PRIMARY KEY, target_stamp TEXT, recipe TEXT, fingerprint BLOB,
        source BLOB, source_stamp TEXT, source_digest BLOB
    );
    CREATE INDEX IF NOT EXISTS by_fingerprint ON entries (fingerprint);
"""
_UPGRADES = (
    "ALTER TABLE entries ADD COLUMN source_opening BLOB DEFAULT x''",
    "ALTER TABLE entries ADD COLUMN source_disk BLOB DEFAULT x''",
)


class RecordedSource(NamedTuple):
    """A descriptor, and the file that it was last found to describe."""

    target_stamp: Stamp
    recipe: str
    fingerprint: bytes
    source: FileState


class Record:
    """The entries for the descriptors under `folder`, by their paths.

    Without a folder it is the record, in the user's cache, of descriptors that were named one by one.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._state = folder / STATE_FOLDER if folder else cache_folder()
        self._file = StateFile(self._state / "sources.sqlite", _SCHEMA, _UPGRADES)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold off other batches, so that a descriptor and its entry change together."""
        with ExitStack() as stack:
            with suppress(OSError):  # Where no lock can be made, no record can be written either.
                stack.enter_context(locked(self._state / "sources.lock", f"another batch in {self._state}"))
            yield

    def entries(self) -> dict[Path, RecordedSource]:
        return self._select("")

    def entry_at(self, target: Path) -> RecordedSource | None:
        return next(iter(self._select("WHERE target = ?", self._key(target)).values()), None)

    def entries_with(self, fingerprint: bytes) -> dict[Path, RecordedSource]:
        return self._select("WHERE fingerprint = ?", fingerprint)

    def update(self, entries: Mapping[Path, RecordedSource], removed: Iterable[Path] = ()) -> None:
        gone = [(self._key(target),) for target in removed]
        rows = [(self._key(target), *_row(entry)) for target, entry in entries.items()]
        if gone or rows:
            self._file.write(
                ("DELETE FROM entries WHERE target = ?", gone),
                ("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows),
            )

    def _key(self, target: Path) -> bytes:
        return os.fsencode(target.relative_to(self.folder) if self.folder else os.path.abspath(target))

    def _select(self, condition: str, *parameters: object) -> dict[Path, RecordedSource]:
        rows = self._file.read(f"SELECT * FROM entries {condition}", *parameters)
        return {Path(self.folder or "", os.fsdecode(target)): _entry(*row) for target, *row in rows}


def records_above(descriptor: Path) -> Iterator[Record]:
    """Yield the records that may list a descriptor with this absolute path, the nearest first."""
    yield from (Record(folder) for folder in descriptor.parents if os.path.isdir(folder / STATE_FOLDER))
    yield Record(None)


def _row(entry: RecordedSource) -> tuple[object, ...]:
    source = entry.source
    return (
        *(str(entry.target_stamp), entry.recipe, entry.fingerprint),
        *(os.fsencode(source.path), f"{source.stamp} {source.device} {source.inode}"),
        *(source.digest, source.opening, os.fsencode(source.disk)),
    )


def _entry(
    target_stamp: str,
    recipe: str,
    fingerprint: bytes,
    path: bytes,
    status: str,
    digest: bytes,
    opening: bytes = b"",
    disk: bytes = b"",
) -> RecordedSource:
    device, inode = map(int, status.split()[3:])
    source = FileState(
        Path(os.fsdecode(path)), Stamp.parse(status), device, inode, digest, opening, os.fsdecode(disk)
    )
    return RecordedSource(Stamp.parse(target_stamp), recipe, fingerprint, source)
