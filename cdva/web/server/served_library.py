"""A library as its clients see it: descriptors go by names within its folder."""

import os
import threading
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from cdva.descriptor import Descriptor
from cdva.encoder import Settings
from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR_SUFFIX, atomic_write
from cdva.library import Library
from cdva.library.prune import remove_descriptor
from cdva.library.sources import remember_source
from cdva.matching.compare import require_same_model
from cdva.web.server.kept_uploads import KeptUploads
from cdva.web.server.limits import Refusal
from cdva.web.server.names import path_within, require_no_way_out, storable
from cdva.web.server.uploads import Upload


class ServedLibrary:
    """Only a folder of descriptors can be changed. One that the owner made `read_only` is not `browsable`."""

    def __init__(self, library: Library, read_only: bool = False) -> None:
        self.library, self.folder = library, Path(library.folder)
        self.kept: KeptUploads | None = None
        self.browsable = not read_only and library.path.is_dir()
        self.read_only = not self.browsable or library.holds_videos
        self._changing = threading.Lock()

    def require_present(self) -> None:
        if not os.path.exists(self.library.path):
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the library has been moved, deleted or unmounted")

    def warnings(self) -> list[str]:
        """Say why the library may be out of date."""
        error = self.library.refresh_error
        return [f"changes to the library are not taken in: {self.without_folder(error)}"] if error else []

    def faults(self) -> list[str]:
        # A search may have tripped over a descriptor that was being removed, which is no fault.
        return [self.without_folder(fault) for fault in self.library.faults if os.path.lexists(fault.path)]

    def without_folder(self, message: str) -> str:
        for folder in (self.folder, self.library.path):
            message = message.replace(f"{folder}{os.sep}", "").replace(str(folder), "the library")
        return message

    def name_of(self, path: str | os.PathLike[str]) -> str:
        return os.fspath(path).removeprefix(os.path.join(self.folder, "")).replace(os.sep, "/")

    def path_of(self, name: str) -> Path:
        """Return the path of a descriptor that the library holds."""
        self.require_present()
        path = path_within(self.folder, name, DESCRIPTOR_SUFFIX)
        if path not in self.library.paths():
            raise _absent(name)
        return path

    def settings(self, to_add: bool = False) -> Settings:
        """Return the settings for a query, or for a video that is to be like the library's own."""
        header, tables = self.library.header, self.library.tables
        if not header:
            return Settings(tables=tables)
        settings = Settings.for_header(header, tables)
        return replace(settings, operating_point=header.operating_point) if to_add else settings

    def require_changeable(self) -> None:
        if self.read_only:
            raise Refusal(HTTPStatus.FORBIDDEN, "this library is served read-only")
        self.require_present()

    def free_path(self, name: str, may_replace: bool) -> Path:
        """Return the path for a new descriptor."""
        path = self._changeable_path(name)
        if os.path.lexists(path) and not may_replace:
            raise Refusal(HTTPStatus.CONFLICT, f"{name}: exists already; to replace it, add replace=true")
        return path

    def add(
        self, name: str, data: bytes, descriptor: Descriptor, may_replace: bool, video: Upload | None = None
    ) -> bool:
        """Store a descriptor's bytes, searchable at once, and keep its video if that is wanted.

        Return whether they took another's place.
        """
        with self._changing:
            path = self.free_path(name, may_replace)
            if header := self.library.header:
                require_same_model(descriptor.header.model, name, header.model, "the library")
            taken = os.path.lexists(path)
            with storable(name), atomic_write(path) as file:
                file.write(data)
                kept = self.kept.keep(video) if self.kept and video else None
            if kept:
                remember_source(self.folder, path, kept, self.settings(to_add=True))
            self._refresh_after(f"{name} is stored")
        return taken

    def remove(self, name: str) -> None:
        """Delete a descriptor. Its source video stays."""
        with self._changing:
            if not os.path.isfile(path := self._changeable_path(name)):
                raise _absent(name)
            remove_descriptor(self.folder, path)
            self._refresh_after(f"{name} is deleted")

    def _refresh_after(self, change: str) -> None:
        try:
            self.library.refresh()
        except CdvaError as error:
            raise CdvaError(f"{change}, but the library cannot be loaded again: {error}") from None

    def _changeable_path(self, name: str) -> Path:
        self.require_changeable()
        path = path_within(self.folder, name, DESCRIPTOR_SUFFIX)
        require_no_way_out(self.folder, path, name)
        return path


def _absent(name: str) -> Refusal:
    return Refusal(HTTPStatus.NOT_FOUND, f"{name}: not in the library")
