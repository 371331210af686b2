"""What earlier runs of dedup found, kept by the descriptors' content and by the code that compared them.

A search is kept only while its video stays in the library. So of any two videos that were searched, the
later search had the other one before it.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from cdva.code_digest import code_digest
from cdva.library.dedup.groups import Settlement
from cdva.library.dedup.holdings import Content
from cdva.library.stamp import Stamp
from cdva.library.state import StateFile, state_folders
from cdva.matching import Match

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS descriptors (
        path BLOB PRIMARY KEY, code TEXT, stamp TEXT, key TEXT, signature BLOB
    );
    CREATE TABLE IF NOT EXISTS searches (key TEXT PRIMARY KEY, code TEXT, matches TEXT);
    CREATE TABLE IF NOT EXISTS settlements (key TEXT PRIMARY KEY, code TEXT, settlement TEXT);
"""
_DECIDING_CODE = "codec", "library", "matching", "video", "descriptor.py"
_Record = TypeVar("_Record")


class Searched(NamedTuple):
    """A video's matches, which name contents' keys. A `deep` search followed them as far as they went."""

    matches: list[Match]
    deep: bool = False


class Cache:
    """Kept in the library, or in the user's cache for one that is read-only."""

    def __init__(self, folder: Path) -> None:
        own, stand_in = state_folders(folder)
        is_writable = os.access(own if own.exists() else folder, os.W_OK)
        self._file = StateFile((own if is_writable else stand_in) / "duplicates.sqlite", _SCHEMA)
        self._folder, self._code = folder, code_digest(*_DECIDING_CODE)
        self._may_grow = True

    def contents(self) -> dict[Path, Content]:
        rows = self._file.read(
            "SELECT path, stamp, key, signature FROM descriptors WHERE code = ?", self._code
        )
        return {
            self._folder / os.fsdecode(path): Content(Stamp.parse(stamp), *rest)
            for path, stamp, *rest in rows
        }

    def keep_contents(self, contents: Mapping[Path, Content]) -> None:
        rows = (
            (os.fsencode(path.relative_to(self._folder)), self._code, str(stamp), *rest)
            for path, (stamp, *rest) in contents.items()
        )
        self._file.write(
            ("DELETE FROM descriptors", [()]), ("INSERT INTO descriptors VALUES (?, ?, ?, ?, ?)", rows)
        )

    def searches(self, present: Collection[str]) -> dict[str, Searched]:
        """Return the search of each key that had one, and forget the keys that are not `present`."""
        return {
            key: Searched([match for match in matches if match.reference in present], deep)
            for key, (matches, deep) in self._read("searches", Searched, present).items()
        }

    def settlements(self, present: Collection[str]) -> dict[str, Settlement]:
        """Return how these families were settled, and forget all others."""
        return self._read("settlements", Settlement, present)

    def keep(self, key: str, record: Searched | Settlement) -> None:
        if self._may_grow:
            table = "searches" if isinstance(record, Searched) else "settlements"
            self._file.write(
                (f"REPLACE INTO {table} VALUES (?, ?, ?)", [(key, self._code, msgspec.json.encode(record))])
            )

    def forget(self, keys: Collection[str], table: str = "searches") -> None:
        if keys and not self._file.write((f"DELETE FROM {table} WHERE key = ?", [(key,) for key in keys])):
            # Should those videos return, the searches made in their absence would hide them.
            self._may_grow = False

    def _read(self, table: str, kind: type[_Record], present: Collection[str]) -> dict[str, _Record]:
        rows = self._file.read(f"SELECT * FROM {table}")
        kept = {key: record for key, code, record in rows if code == self._code and key in present}
        self.forget([key for key, *_ in rows if key not in kept], table)
        return {key: msgspec.json.decode(record, type=kind) for key, record in kept.items()}
