"""A library as its clients see it: descriptors go by names within its folder, and no name leads outside."""

import errno
import os
import threading
from http import HTTPStatus
from pathlib import Path

from cdva.descriptor import Descriptor
from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR_SUFFIX, atomic_write
from cdva.library import Library
from cdva.matching.compare import require_same_model
from cdva.web.server.limits import Refusal

_BAD_NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ)


class ServedLibrary:
    """A library of one descriptor is always `read_only`."""

    def __init__(self, library: Library, read_only: bool = False) -> None:
        self.library = library
        is_folder = library.path.is_dir()
        self.root = library.path if is_folder else library.path.parent
        self.read_only = read_only or not is_folder
        self._changing = threading.Lock()

    def name_of(self, path: str | os.PathLike[str]) -> str:
        return Path(path).relative_to(self.root).as_posix()

    def path_of(self, name: str) -> Path:
        """Return the path of a descriptor that the library holds."""
        path = self._checked_path(name)
        if path not in self.library.paths():
            raise _absent(name)
        return path

    def add(self, name: str, data: bytes, descriptor: Descriptor, replace: bool) -> bool:
        """Store a descriptor's bytes, searchable at once. Return whether they took another's place."""
        path = self._changeable_path(name)
        with self._changing:
            if header := self.library.header:
                require_same_model(descriptor.header.model, name, header.model, "the library")
            if (taken := os.path.lexists(path)) and not replace:
                raise Refusal(HTTPStatus.CONFLICT, f"{name}: exists already; to replace it, add replace=true")
            try:
                with atomic_write(path) as file:
                    file.write(data)
            except OSError as error:
                if error.errno not in _BAD_NAME_ERRORS:
                    raise
                raise Refusal(HTTPStatus.BAD_REQUEST, f"{name}: no file can have this name here") from None
            self._refresh_after(f"{name} is stored")
        return taken

    def remove(self, name: str) -> None:
        """Delete a descriptor. Its source video stays."""
        path = self._changeable_path(name)
        with self._changing:
            if not os.path.isfile(path):
                raise _absent(name)
            path.unlink()
            self._refresh_after(f"{name} is deleted")

    def _refresh_after(self, change: str) -> None:
        try:
            self.library.refresh()
        except CdvaError as error:
            raise CdvaError(f"{change}, but the library cannot be loaded again: {error}") from None

    def _changeable_path(self, name: str) -> Path:
        if self.read_only:
            raise Refusal(HTTPStatus.FORBIDDEN, "this library is served read-only")
        path = self._checked_path(name)
        if not Path(os.path.realpath(path.parent)).is_relative_to(os.path.realpath(self.root)):
            raise Refusal(HTTPStatus.FORBIDDEN, f"{name}: a link leads from there out of the library")
        return path

    def _checked_path(self, name: str) -> Path:
        parts = name.split("/")
        plain = all(part[:1] not in ("", ".") and Path(part).name == part for part in parts)
        if not plain or "\0" in name or not name.endswith(DESCRIPTOR_SUFFIX):
            raise Refusal(
                HTTPStatus.BAD_REQUEST,
                f"{name}: a name must be a path within the library that ends in {DESCRIPTOR_SUFFIX}, "
                "with no part that starts with a dot",
            )
        return self.root.joinpath(*parts)


def _absent(name: str) -> Refusal:
    return Refusal(HTTPStatus.NOT_FOUND, f"{name}: not in the library")
