"""Which descriptors a folder holds, and how each file looks from outside."""

import os
from collections.abc import Callable
from typing import NamedTuple

from cdva.codec import DescriptorFile
from cdva.errors import CdvaError, DescriptorError
from cdva.files import DESCRIPTOR_SUFFIX
from cdva.library.stamp import Stamp
from cdva.walk import walk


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


def list_descriptors(folder: Location) -> Listing:
    return list_files(folder, lambda name: name.endswith(DESCRIPTOR_SUFFIX))


def list_file(file: Location) -> Listing:
    try:
        return Listing({os.path.basename(file.path): Stamp.of(file.path)}, {})
    except OSError as error:
        raise CdvaError(f"{file.name}: {error.strerror}") from None


def list_files(folder: Location, wanted: Callable[[str], bool]) -> Listing:
    try:
        found = walk(folder.path, wanted)
    except OSError as error:
        raise CdvaError(f"{folder.name}: {error.strerror}") from None
    return Listing(
        {name: Stamp.from_status(status) for name, status in found.files.items()},
        {name: f"{folder.child(name).name}: {cause}" for name, cause in found.unreadable.items()},
    )
