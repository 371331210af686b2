"""Taking turns among threads, processes and machines. A lock ends with its holder, even a killed one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_QUIET_SECONDS = 2


@contextmanager
def locked(path: Path, holder: str) -> Iterator[None]:
    """Wait for the lock at `path`. A long wait is announced as one for `holder`."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(_QUIET_SECONDS)
    except Timeout:
        logging.getLogger("cdva").warning("waiting for %s", holder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
