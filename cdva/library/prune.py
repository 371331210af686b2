"""Descriptors whose videos are out of reach, and removing them."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from cdva.errors import CdvaError, require_path
from cdva.files import AnyPath
from cdva.library.listing import Location, list_descriptors
from cdva.library.source_record import Record
from cdva.library.sources import Sources
from cdva.progress import Progress


class Orphan(NamedTuple):
    """A descriptor, where its video was last seen, and what has become of that.

    It is `gone` if it was deleted or moved, `changed` if the file there is not what was encoded, and `away`
    if its disk is not mounted or cannot be read.
    """

    descriptor: Path
    video: Path
    state: Literal["gone", "changed", "away"]


def find_orphans(
    folder: AnyPath, *, sources: AnyPath | None = None, progress: Progress | None = None
) -> list[Orphan]:
    """List the descriptors whose videos are out of reach. One whose video was never on record is not."""
    require_path("folder", folder)
    finder, names = Sources(sources), sorted(list_descriptors(Location.of(folder)).stamps)
    if not names:
        raise CdvaError(f"{folder}: holds no descriptors")
    orphans = []
    for done, name in enumerate(names, 1):
        video = finder.locate(descriptor := Path(folder, name))
        if video.path and not video.in_reach:
            orphans.append(Orphan(descriptor, video.path, _state(video.path, video.away)))
        if progress:
            progress(done, len(names))
    return orphans


def _state(video: Path, is_away: bool) -> Literal["gone", "changed", "away"]:
    if is_away or (os.path.exists(video) and not os.access(video, os.R_OK)):
        return "away"
    return "changed" if os.path.exists(video) else "gone"


def remove_descriptor(folder: Path, descriptor: Path) -> None:
    """Delete a descriptor under `folder`, and its entry in the record. Its video is not touched."""
    record = Record(folder)
    with record.changing():
        descriptor.unlink(missing_ok=True)
        record.update({}, [descriptor])


def remove_empty_folders(path: Path, folder: Path) -> None:
    with suppress(OSError):
        for parent in path.relative_to(folder).parents[:-1]:
            (folder / parent).rmdir()
