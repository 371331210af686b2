"""Listing the files under a folder, in a time that no arrangement of links can blow up."""

import heapq
import os
import stat
from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

# Every ext4 disk has a lost+found that only root may read.
_SYSTEM_FOLDERS = frozenset({"@eaDir", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found"})


class Found(NamedTuple):
    """The regular files, and the cause for each path that cannot be read, both by path within the folder."""

    files: dict[str, os.stat_result]
    unreadable: dict[str, str]


def walk(root: str | os.PathLike[str], wanted: Callable[[str], bool]) -> Found:
    """Find the files whose names are wanted. Hidden names are passed over. Only the root raises OSError.

    A folder is visited once, by the path with the fewest links. Links are followed, unless they lead to a
    folder above the root or above themselves.
    """
    found, visited = Found({}, {}), set()
    real_root = os.path.realpath(root)
    waiting = [(0, "", real_root)]
    while waiting:
        links, folder, real = heapq.heappop(waiting)
        if real in visited:
            continue
        visited.add(real)
        try:
            with os.scandir(os.path.join(root, folder) if folder else root) as scan:
                entries = [e for e in scan if not e.name.startswith(".") and e.name not in _SYSTEM_FOLDERS]
        except OSError as error:
            if not folder:
                raise
            _note(found, folder, os.path.join(root, folder), error)
            continue
        prefix = os.path.join(folder, "")
        for entry in entries:
            name = prefix + entry.name
            if not _is_folder(entry):
                _take(found, name, entry, wanted(entry.name))
            elif not _leads_up(target := os.path.realpath(entry.path), real_root, real):
                heapq.heappush(waiting, (links + entry.is_symlink(), name, target))
    return found


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _leads_up(target: str, *folders: str) -> bool:
    return any(PurePath(folder).is_relative_to(target) for folder in folders)


def _take(found: Found, name: str, entry: os.DirEntry[str], is_wanted: bool) -> None:
    # A link with no suffix that leads nowhere may stand for a whole disk.
    if is_wanted or (entry.is_symlink() and "." not in entry.name):
        try:
            if stat.S_ISREG((status := entry.stat()).st_mode) and is_wanted:
                found.files[name] = status
        except OSError as error:
            _note(found, name, entry.path, error)


def _note(found: Found, name: str, path: str, error: OSError) -> None:
    was_deleted = isinstance(error, FileNotFoundError) and not os.path.lexists(path)
    if not was_deleted:
        found.unreadable[name] = str(error.strerror)
