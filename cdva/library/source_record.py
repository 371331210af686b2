"""What batches remember of an output folder: where each source is, and how both files looked."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from cdva.library.state import STATE_FOLDER, Stamp, StateFile

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (
        target BLOB PRIMARY KEY, target_stamp TEXT, recipe TEXT, fingerprint BLOB,
        source BLOB, source_stamp TEXT, source_digest BLOB
    );
    CREATE INDEX IF NOT EXISTS by_fingerprint ON entries (fingerprint);
"""


class RecordedSource(NamedTuple):
    """A descriptor, and the file that it was last found to describe. A large source has an empty digest."""

    target_stamp: Stamp
    recipe: str
    fingerprint: bytes
    source: Path
    source_stamp: Stamp
    source_digest: bytes


class Record:
    """The entries for the descriptors under `folder`, by their paths."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = StateFile(folder / STATE_FOLDER / "sources.sqlite", _SCHEMA)

    def entries(self) -> dict[Path, RecordedSource]:
        return self._select("")

    def entries_at(self, target: Path) -> dict[Path, RecordedSource]:
        return self._select("WHERE target = ?", self._key(target))

    def entries_with(self, fingerprint: bytes) -> dict[Path, RecordedSource]:
        return self._select("WHERE fingerprint = ?", fingerprint)

    def update(self, entries: Mapping[Path, RecordedSource], removed: Iterable[Path] = ()) -> None:
        gone = [(self._key(target),) for target in removed]
        rows = [self._row(target, entry) for target, entry in entries.items()]
        if gone or rows:
            self._file.write(
                ("DELETE FROM entries WHERE target = ?", gone),
                ("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", rows),
            )

    def _key(self, target: Path) -> bytes:
        return os.fsencode(target.relative_to(self.folder))

    def _row(self, target: Path, entry: RecordedSource) -> tuple[object, ...]:
        source = os.fsencode(entry.source), str(entry.source_stamp), entry.source_digest
        return self._key(target), str(entry.target_stamp), entry.recipe, entry.fingerprint, *source

    def _select(self, condition: str, *parameters: object) -> dict[Path, RecordedSource]:
        rows = self._file.read(f"SELECT * FROM entries {condition}", *parameters)
        return {
            self.folder / os.fsdecode(target): RecordedSource(
                Stamp.parse(stamp), recipe, content, Path(os.fsdecode(source)), Stamp.parse(seen), digest
            )
            for target, stamp, recipe, content, source, seen, digest in rows
        }
