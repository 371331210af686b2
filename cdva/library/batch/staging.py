"""Where a run's descriptors wait until they may take their places."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cdva.files import atomic_write

_NAME = ".cdva-{}.encoding"
_LOCK = "running"


@contextmanager
def staging_in(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder of this run's own. Its lock tells other runs that it is no leftover."""
    staging = folder.absolute() / _NAME.format(os.urandom(8).hex())
    staging.mkdir(parents=True)
    try:
        with FileLock(staging / _LOCK):
            yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def staging_folders(folder: Path) -> list[Path]:
    return list(folder.glob(_NAME.format("*")))


def clear_if_left_over(staging: Path) -> None:
    """Delete the folder if its run was killed."""
    with suppress(OSError, Timeout):
        with FileLock(staging / _LOCK, timeout=0):
            pass
        shutil.rmtree(staging)


def move(path: Path, target: Path) -> None:
    """Put a file in the place of `target`, whole or not at all, even on another disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.replace(path, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with open(path, "rb") as original, atomic_write(target) as copy:
            shutil.copyfileobj(original, copy)
        path.unlink()
