"""Small SQLite files that only save work, so that no fault of theirs may stop a run."""

import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

STATE_FOLDER = ".cdva-state"
_BUSY_SECONDS = 30

Change = tuple[str, Iterable[Sequence[object]]]


class Stamp(NamedTuple):
    """What `stat` says of a file. Any write changes it, even one that puts the old time back."""

    size: int
    modified_ns: int
    changed_ns: int
    device: int
    inode: int

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> Self:
        status = os.stat(path)
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_dev, status.st_ino)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, text.split()))

    def __str__(self) -> str:
        return " ".join(map(str, self))

    def looks_like(self, other: "Stamp") -> bool:
        """Compare what survives a move, or mounting the disk again."""
        return (self.size, self.modified_ns) == (other.size, other.modified_ns)


class StateFile:
    """A database that is made on the first write, reads as empty if damaged, and is then made anew."""

    def __init__(self, path: Path, schema: str) -> None:
        self._path, self._schema = path, schema
        self._warned = False

    def read(self, query: str, *parameters: object) -> list[Any]:
        with suppress(sqlite3.Error), self._connect("rw") as database:
            return database.execute(query, parameters).fetchall()
        return []

    def write(self, *changes: Change) -> bool:
        """Run each statement on its rows, all in one transaction. Return whether that worked."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._connect("rwc") as database:
                # A killed process is rolled back all the same, and what a power cut damages is made again.
                database.executescript(f"PRAGMA synchronous = OFF; {self._schema}")
                with database:
                    for statement, rows in changes:
                        database.executemany(statement, rows)
        except (sqlite3.Error, OSError) as error:
            if not self._warned:
                cause = getattr(error, "strerror", None) or error
                message = "%s: cannot be written (%s), so the next run will repeat some work"
                logging.getLogger("cdva").warning(message, self._path, cause)
            self._warned = True
            return False
        return True

    @contextmanager
    def _connect(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{self._path.absolute().as_uri()}?mode={mode}"
        database = sqlite3.connect(address, _BUSY_SECONDS, uri=True)
        try:
            yield database
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with suppress(OSError):
                    self._path.unlink()
            raise
        finally:
            database.close()
