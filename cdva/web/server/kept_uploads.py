"""The folder in which the owner lets uploaded videos stay. Nothing in it is ever replaced or deleted."""

import os
from contextlib import suppress
from http import HTTPStatus
from itertools import count
from pathlib import Path

from cdva.files import atomic_write
from cdva.video import find_media
from cdva.video.discovery import is_media_name
from cdva.web.server.limits import GIB, Refusal
from cdva.web.server.names import path_within, require_no_way_out, storable
from cdva.web.server.uploads import Upload


class KeptUploads:
    """The videos in `folder` may take `most_bytes` together. For one thread at a time."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder.absolute(), most_bytes
        self._folder.mkdir(parents=True, exist_ok=True)

    def place_for(self, upload: Upload) -> Path:
        """Return where these bytes are already, or else a free path, if there is room for them."""
        wanted = path_within(self._folder, upload.name)
        require_no_way_out(self._folder, wanted, upload.name)
        # Such a file would not count towards the limit.
        if not is_media_name(wanted):
            raise Refusal(HTTPStatus.BAD_REQUEST, f"{upload.name}: not the name of a video or an image")
        path, numbers = wanted, count(2)
        while os.path.lexists(path):
            if _size(path) == len(upload.data) and path.read_bytes() == upload.data:
                return path
            path = wanted.with_stem(f"{wanted.stem} ({next(numbers)})")
        if sum(map(_size, find_media(self._folder))) + len(upload.data) > self._most_bytes:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"{upload.name}: the kept videos would pass their limit of {self._most_bytes / GIB:.3g} GiB; "
                "delete some from their folder, or raise --max-kept",
            )
        return path

    def keep(self, upload: Upload) -> Path:
        path = self.place_for(upload)
        if not path.exists():
            with storable(upload.name), atomic_write(path) as file:
                file.write(upload.data)
        return path


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
