"""The files that belong with a video, and would be orphaned if it left alone."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple

from cdva.errors import CdvaError
from cdva.video import is_media_name, open_video

# Seconds. FFmpeg gives a photo the length of one frame.
LONGEST_STILL = 0.05


class _Listing(NamedTuple):
    """A folder's files under each start of their names that ends at a dot, and its links by their targets."""

    by_start: dict[str, list[Path]]
    links: dict[str, list[Path]]


class Neighbourhood:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._listing, self._kind = cache(_list), cache(_kind_of)

    def named_after(self, video: Path) -> list[Path]:
        """Return the files with its name that are no videos or photos: subtitles, metadata, edits."""
        return [path for path in self._namesakes(video) if not self._kind(path)]

    def sidecars(self, video: Path, leaving: Collection[Path]) -> list[Path]:
        """Return the files that are named after it, and as well after no video that stays."""
        staying = [path for path in self._namesakes(video) if self._kind(path) and path not in leaving]
        return [
            path
            for path in self.named_after(video)
            if all(_claim(other, path) < _claim(video, path) for other in staying)
        ]

    def partners(self, video: Path) -> list[Path]:
        """Return the other half of a Live Photo, or a video's poster."""
        same_stem = [path for path in self._namesakes(video) if _folded(path.stem) == _folded(video.stem)]
        return [path for path in same_stem if self._kind(path) not in (None, self._kind(video))]

    def links(self, video: Path) -> list[Path]:
        return self._listing(video.parent).links[os.path.realpath(video)]

    def _namesakes(self, video: Path) -> list[Path]:
        alike = self._listing(video.parent).by_start[_folded(video.stem)]
        return [path for path in alike if path != video and os.path.lexists(path)]


def _list(folder: Path) -> _Listing:
    listing = _Listing(defaultdict(list), defaultdict(list))
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_symlink():
            listing.links[os.path.realpath(entry)].append(Path(entry))
        if not entry.is_dir():
            for start in accumulate(_folded(entry.name).split("."), "{}.{}".format):
                listing.by_start[start].append(Path(entry))
    return listing


def _kind_of(path: Path) -> Literal["still", "video"] | None:
    if not (is_media_name(path) and path.is_file()):
        return None
    try:
        with open_video(path, 1) as video:
            return "video" if (video.expected_duration or 0) > LONGEST_STILL else "still"
    except CdvaError:
        return None


def _folded(name: str) -> str:
    # macOS keeps a file's metadata under its name with this prefix.
    return unicodedata.normalize("NFC", name.removeprefix("._")).casefold()


def _claim(video: Path, sidecar: Path) -> int:
    """Return how much of the video's name the sidecar's starts with: all, all but the suffix, or nothing."""
    name = _folded(sidecar.name) + "."
    return next(
        (len(start) for start in (video.name, video.stem) if name.startswith(_folded(start) + ".")), 0
    )
