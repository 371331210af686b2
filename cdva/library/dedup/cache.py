"""What earlier runs of dedup found, kept by the descriptors' content and by the code that compared them.

A search is kept only while its video stays in the library. So of any two videos that were searched, the
later search had the other one before it.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

import msgspec

from cdva.files import cache_folder
from cdva.library.dedup.members import Content, Member
from cdva.library.state import STATE_FOLDER, Stamp, StateFile
from cdva.matching import Match

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS contents (path BLOB PRIMARY KEY, code TEXT, stamp TEXT, content TEXT);
    CREATE TABLE IF NOT EXISTS searches (key TEXT PRIMARY KEY, code TEXT, matches TEXT);
"""
_DECIDING_PACKAGES = ("codec", "library", "matching")


@cache
def code_digest() -> str:
    """Return a digest of the code that decides a result, which no forgotten version number can miss."""
    digest, root = hashlib.sha256(), Path(__file__).parents[2]
    for package in _DECIDING_PACKAGES:
        for path in sorted((root / package).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class Cache:
    """Kept in the library, or in the user's cache for one that is read-only. Matches name contents' keys."""

    def __init__(self, folder: Path) -> None:
        self._folder, state = folder, folder / STATE_FOLDER
        if not os.access(state if state.exists() else folder, os.W_OK):
            name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:24]
            state = cache_folder() / "duplicates" / name
        self._file = StateFile(state / "duplicates.sqlite", _SCHEMA)
        self._code = code_digest()
        self._may_grow = True

    def copies(self) -> dict[Path, Member]:
        rows = self._file.read("SELECT path, stamp, content FROM contents WHERE code = ?", self._code)
        copies = (
            Member(self._folder / os.fsdecode(path), Stamp.parse(stamp), Content(*json.loads(content)))
            for path, stamp, content in rows
        )
        return {copy.path: copy for copy in copies}

    def keep_copies(self, copies: Iterable[Member]) -> None:
        rows = (
            (os.fsencode(path.relative_to(self._folder)), self._code, str(stamp), json.dumps(content))
            for path, stamp, content in copies
        )
        self._file.write(("DELETE FROM contents", [()]), ("INSERT INTO contents VALUES (?, ?, ?, ?)", rows))

    def searches(self, present: Collection[str]) -> dict[str, list[Match]]:
        """Return the matches of each key that was searched, and forget the keys that are not `present`."""
        rows = self._file.read("SELECT key, code, matches FROM searches")
        kept = {key: matches for key, code, matches in rows if code == self._code and key in present}
        self.forget([key for key, *_ in rows if key not in kept])
        return {
            key: [
                msgspec.convert(fields, Match)
                for fields in json.loads(matches)
                if fields["reference"] in present
            ]
            for key, matches in kept.items()
        }

    def add(self, key: str, matches: list[Match]) -> None:
        if self._may_grow:
            row = key, self._code, json.dumps([match.as_json() for match in matches])
            self._file.write(("REPLACE INTO searches VALUES (?, ?, ?)", [row]))

    def forget(self, keys: Collection[str]) -> None:
        if keys and not self._file.write(("DELETE FROM searches WHERE key = ?", [(key,) for key in keys])):
            # Should those videos return, the searches made in their absence would hide them.
            self._may_grow = False
