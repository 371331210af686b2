"""Finding the video that a descriptor was made from."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from cdva.descriptor import Source
from cdva.errors import CdvaError
from cdva.library.sources import source_path
from cdva.video import find_media, fingerprint


class Originals:
    """Looks where the library last saw a video, then in `folder`. A file counts by content, not by name."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        if folder is not None and not os.path.isdir(folder):
            raise CdvaError(f"{folder}: not a folder of source videos")
        for path in [] if folder is None else find_media(folder):
            with suppress(OSError):
                self._by_size[path.stat().st_size].append(path)

    def find(self, descriptor_path: Path, source: Source) -> Path | None:
        if known := source_path(descriptor_path):
            return known
        for path in self._by_size.get(source.size, ()):
            with suppress(OSError):
                if fingerprint(path) == source.fingerprint:
                    return path
        return None
