"""Moving a file so that all its bytes are in one place or the other at every moment, and replace nothing."""

import errno
import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from cdva.errors import CdvaError
from cdva.files import identity_of
from cdva.library.file_state import FileState
from cdva.library.stamp import Stamp


def sha256_of(path: Path) -> str:
    """Read all of the file now. The digest is empty if it changed meanwhile."""
    return FileState.glance(path).with_digest().digest.hex()


def move(source: Path, target: Path) -> None:
    """Move a file, or finish a move that was cut short after the copy."""
    stamp = Stamp.of(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(target):
        try:
            return os.rename(source, target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
        _copy(source, target)
    if not is_copy_of(target, source):
        raise CdvaError(f"{target}: is another file now, so {source} stays where it is")
    _sync(target.parent)
    if Stamp.of(source) != stamp:
        raise CdvaError(f"{source}: changed while it was being moved")
    os.unlink(source)


def is_copy_of(one: Path, other: Path) -> bool:
    """Tell whether `one` has all the other's bytes, and would still have them without it."""
    if one.is_symlink() or not one.is_file() or identity_of(one) == identity_of(other):
        return False
    return sha256_of(one) == sha256_of(other) != ""


def drop_partial(target: Path) -> None:
    """Remove what a copy to `target` that was cut short has left."""
    with suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(_partial_of(target))


def _partial_of(target: Path) -> Path:
    return target.with_name(f".cdva-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}.moving")


def _copy(source: Path, target: Path) -> None:
    partial, status = _partial_of(target), os.stat(source)
    try:
        shutil.copyfile(source, partial)
        with open(partial, "rb+") as file:
            os.fsync(file.fileno())
        # Not every file system keeps owners and modes.
        with suppress(OSError, AttributeError):
            os.chown(partial, status.st_uid, status.st_gid)
        with suppress(OSError):
            shutil.copystat(source, partial)
        if not os.path.lexists(target):
            os.rename(partial, target)
    finally:
        drop_partial(target)


def _sync(folder: Path) -> None:
    """Put a new name on the disk, and those of the folders made for it, where the system allows that."""
    for path in (folder, *folder.parents):
        with suppress(OSError):
            handle = os.open(path, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)
