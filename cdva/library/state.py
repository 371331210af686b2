"""Small SQLite files that only save work, so that no fault of theirs may stop a run."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, Literal

from cdva.files import cache_folder

STATE_FOLDER = ".cdva-state"
_BUSY_SECONDS = 60

Change = tuple[str, Iterable[Sequence[object]]]


def state_folders(folder: Path) -> tuple[Path, Path]:
    """Return a library's own state folder, and the one in the user's cache for what that cannot take."""
    real = folder.resolve()
    return real / STATE_FOLDER, cache_folder_for(real, "state")


def cache_folder_for(path: Path, purpose: str) -> Path:
    key = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:24]
    return cache_folder().absolute() / purpose / key


def connect(path: PurePath, mode: Literal["ro", "rw", "rwc"]) -> sqlite3.Connection:
    """Open the database at an absolute path. Transactions are the caller's to begin."""
    address = path.as_uri()
    if not address.startswith("file:///"):
        # SQLite takes no host, so that of a Windows share has to stand in the path.
        address = "file://" + address.removeprefix("file:")
    return sqlite3.connect(f"{address}?mode={mode}", timeout=_BUSY_SECONDS, isolation_level=None, uri=True)


class StateFile:
    """A database that is made on the first write, reads as empty if damaged, and is then made anew.

    `upgrades` are the statements that the schema has gained since its first release, oldest first.
    """

    def __init__(self, path: Path, schema: str, upgrades: Sequence[str] = ()) -> None:
        self._path, self._schema, self._upgrades = path.absolute(), schema, upgrades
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
                    database.execute("BEGIN IMMEDIATE")
                    self._upgrade(database)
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

    def _upgrade(self, database: sqlite3.Connection) -> None:
        [(applied,)] = database.execute("PRAGMA user_version")
        for version, statement in enumerate(self._upgrades[applied:], applied + 1):
            database.execute(statement)
            database.execute(f"PRAGMA user_version = {version}")

    @contextmanager
    def _connect(self, mode: Literal["rw", "rwc"]) -> Iterator[sqlite3.Connection]:
        database = connect(self._path, mode)
        try:
            yield database
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with suppress(OSError):
                    self._path.unlink()
            raise
        finally:
            database.close()
