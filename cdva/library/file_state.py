"""A video file as it was last seen, and what has become of it since."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from cdva.library.stamp import Stamp

_OPENING_BYTES = 4096
_CHUNK_BYTES = 1 << 20


class FileState(NamedTuple):
    """`digest` is the SHA-256 of all of the file, `opening` that of its first bytes, `disk` its mount point.

    `digest` is empty if the file changed while it was read. Version 0.1.0 recorded none above 1 GiB, and
    neither `opening` nor `disk`.
    """

    path: Path
    stamp: Stamp
    device: int
    inode: int
    digest: bytes = b""
    opening: bytes = b""
    disk: str = ""

    @classmethod
    def glance(cls, path: Path) -> Self:
        """Return all but the digest, which takes a whole read."""
        path = path.absolute()
        with open(path, "rb") as file:
            status, opening = os.fstat(file.fileno()), hashlib.sha256(file.read(_OPENING_BYTES)).digest()
        return cls(
            path, Stamp.from_status(status), status.st_dev, status.st_ino, b"", opening, _disk_of(path)
        )

    def with_digest(self, tick: Callable[[], None] = lambda: None) -> Self:
        digest = hashlib.sha256()
        with open(self.path, "rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
                tick()
        return self._replace(digest=digest.digest() if Stamp.of(self.path) == self.stamp else b"")

    def is_unchanged_in(self, later: "FileState") -> bool:
        """Tell, without reading it, that this is the same file with the same bytes."""
        return self.stamp == later.stamp and (self.path == later.path or self.inode == later.inode != 0)

    def is_cut_short_in(self, later: "FileState") -> bool:
        return self.opening == later.opening and later.stamp.size < self.stamp.size

    def is_away(self) -> bool:
        """Tell a file whose disk is not mounted, or cannot be read, from one that is there or was deleted."""
        for path in (self.path, *self.path.parents):
            try:
                status = os.stat(path)
            except OSError as error:
                if os.path.islink(path) or not isinstance(error, FileNotFoundError | NotADirectoryError):
                    return True
            else:
                # Device numbers differ between machines and between mounts, so they are the last resort.
                is_same_disk = _disk_of(path) == self.disk if self.disk else status.st_dev == self.device
                return path != self.path and not is_same_disk
        return True

    def has_gone(self) -> bool:
        return not os.path.exists(self.path) and not self.is_away()


def _disk_of(path: Path) -> str:
    real = Path(os.path.realpath(path))
    return str(next(filter(os.path.ismount, (real, *real.parents)), real.anchor))
