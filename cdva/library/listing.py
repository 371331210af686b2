"""Which descriptors a folder holds, and how each file looks from outside."""

import os
import stat
from typing import NamedTuple

from cdva.codec import DescriptorFile
from cdva.errors import CdvaError, DescriptorError
from cdva.files import DESCRIPTOR_SUFFIX

# Size, modification time and change time. The last one shows a rewrite that kept the other two.
Stamp = tuple[int, int, int]


class Location(NamedTuple):
    """A `path` that means the same to every worker, and the `name` that the user knows it by."""

    path: str
    name: str

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Location":
        return cls(os.path.join(os.getcwd(), path), os.fspath(path))

    def child(self, name: str) -> "Location":
        shown = name if self.name == os.curdir else os.path.join(self.name, name)
        return Location(os.path.join(self.path, name), shown)

    def open(self) -> DescriptorFile:
        try:
            return DescriptorFile(self.name, open(self.path, "rb"))
        except OSError as error:
            raise DescriptorError(f"{self.name}: {error.strerror}") from None


class Listing(NamedTuple):
    """`stamps` is keyed by the path within the folder. `faults` has a message for each unreadable path."""

    stamps: dict[str, Stamp]
    faults: dict[str, str]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def list_descriptors(folder: Location) -> Listing:
    """List the descriptors under a folder. Links are followed, and hidden names passed over."""
    listing = Listing({}, {})
    try:
        _walk(folder, "", frozenset(), listing)
    except OSError as error:
        raise CdvaError(f"{folder.name}: {error.strerror}") from None
    return listing


def _walk(folder: Location, prefix: str, above: frozenset[str], listing: Listing) -> None:
    real = os.path.realpath(folder.path)
    if real in above:
        return
    with os.scandir(folder.path) as entries:
        for entry in entries:
            name = entry.name
            if name.startswith("."):
                continue
            try:
                if entry.is_dir():
                    _walk(folder.child(name), prefix + name + os.sep, above | {real}, listing)
                elif name.endswith(DESCRIPTOR_SUFFIX) and stat.S_ISREG((status := entry.stat()).st_mode):
                    listing.stamps[prefix + name] = stamp_of(status)
            except OSError as error:
                was_deleted = not os.path.lexists(entry.path) and isinstance(error, FileNotFoundError)
                # Every ext4 disk has a lost+found that only root may read.
                if not was_deleted and name != "lost+found":
                    listing.faults[prefix + name] = f"{folder.child(name).name}: {error.strerror}"
