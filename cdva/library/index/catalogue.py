"""The SQLite catalogue: which file, as it looked then, has its keys where in which part.

A part is on disk before the transaction that names it, and is deleted after the one that forgets it. So a
kill leaves at worst a part that nothing names. The rollback journal is used because, unlike the write-ahead
log, it works on network disks and lets a read-only folder be read.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from cdva.library.index.part import Part, part_stamp
from cdva.library.locks import locked
from cdva.library.stamp import Stamp
from cdva.library.state import connect

_CATALOGUE = "catalogue.sqlite"
_LOCK = "lock"
# Times are text, as nanoseconds from a wrong clock can overflow an integer.
_SCHEMA = """
    BEGIN;
    CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, stamp TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS videos (
        path BLOB PRIMARY KEY, size INTEGER, modified TEXT, changed TEXT,
        header BLOB, duration_ms INTEGER, part TEXT, first INTEGER, segments INTEGER
    ) WITHOUT ROWID;
    COMMIT;
"""


class IndexedFile(NamedTuple):
    """A descriptor with its packed header. Its segments are `first` and those after it in `part`, if any."""

    stamp: Stamp
    header: bytes
    duration_ms: int
    part: Part | None = None
    first: int = 0
    segments: int = 0


class Catalogue:
    """The state in one folder. Anyone may `read`; the other methods need `writing`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / _CATALOGUE

    def read(self) -> dict[str, IndexedFile]:
        """Return the entries by path, less those whose part is gone or was tampered with."""
        with closing(connect(self._path, "ro")) as database:
            database.execute("BEGIN")
            stamps = database.execute("SELECT name, stamp FROM parts").fetchall()
            rows = database.execute("SELECT * FROM videos").fetchall()
        parts = {}
        for name, stamp in stamps:
            with suppress(OSError, ValueError):
                if part_stamp(self.folder / name) == stamp:
                    parts[name] = Part(self.folder / name)
        return {
            os.fsdecode(path): IndexedFile(
                Stamp(size, int(modified), int(changed)), header, ms, parts.get(name), first, count
            )
            for path, size, modified, changed, header, ms, name, first, count in rows
            if name is None or (name in parts and first + count <= parts[name].segments)
        }

    @contextmanager
    def writing(self, rebuild: bool = False) -> Iterator[dict[str, IndexedFile]]:
        """Wait to be the only writer, and yield the entries.

        A damaged catalogue starts again empty, and what a killed writer left is deleted.
        """
        with locked(self.folder / _LOCK, f"another update of the index in {self.folder}"):
            try:
                entries = self._prepare(rebuild)
            except (sqlite3.DatabaseError, ValueError, TypeError) as error:
                if (
                    isinstance(error, sqlite3.OperationalError)
                    and error.sqlite_errorcode != sqlite3.SQLITE_ERROR
                ):
                    raise  # The disk is at fault, not the file.
                self._path.unlink()
                entries = self._prepare(rebuild)
            used = _part_names(entries)
            self._delete(lambda name: name not in used and not name.startswith((_CATALOGUE, _LOCK)))
            yield entries

    def record(self, entries: Mapping[str, IndexedFile], forgotten: Iterable[str] = ()) -> None:
        parts = {entry.part.path for entry in entries.values() if entry.part}
        rows = [
            (
                os.fsencode(path),
                *map(str, e.stamp),
                e.header,
                e.duration_ms,
                e.part and e.part.path.name,
                *e[-2:],
            )
            for path, e in entries.items()
        ]
        with closing(connect(self._path, "rw")) as database, database:
            database.execute("BEGIN IMMEDIATE")
            database.executemany("DELETE FROM videos WHERE path = ?", ((os.fsencode(p),) for p in forgotten))
            database.executemany("REPLACE INTO parts VALUES (?, ?)", ((p.name, part_stamp(p)) for p in parts))
            database.executemany("REPLACE INTO videos VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def sweep(self, entries: Mapping[str, IndexedFile]) -> None:
        """Forget and delete the parts that none of these entries uses."""
        used = _part_names(entries)
        with closing(connect(self._path, "rw")) as database, database:
            unused = [row for row in database.execute("SELECT name FROM parts") if row[0] not in used]
            if unused:
                database.execute("BEGIN IMMEDIATE")
                database.executemany("DELETE FROM parts WHERE name = ?", unused)
                database.executemany("DELETE FROM videos WHERE part = ?", unused)
        self._delete(lambda name: (name,) in unused)

    def _delete(self, is_unwanted: Callable[[str], bool]) -> None:
        for name in filter(is_unwanted, os.listdir(self.folder)):
            with suppress(OSError):  # Windows keeps a file that a reader has mapped, until a later try.
                os.unlink(self.folder / name)

    def _prepare(self, rebuild: bool) -> dict[str, IndexedFile]:
        with closing(connect(self._path, "rwc")) as database:
            database.executescript(_SCHEMA + "DELETE FROM videos;" * rebuild)
        return self.read()


def _part_names(entries: Mapping[str, IndexedFile]) -> set[str]:
    return {part.path.name for part in {entry.part for entry in entries.values()} if part}
