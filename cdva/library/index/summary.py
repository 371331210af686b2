"""Indexing a folder ahead of its first search."""

from pathlib import Path
from typing import NamedTuple

from cdva.errors import Fault, require_path
from cdva.files import AnyPath
from cdva.library.index.snapshot import common_header
from cdva.library.index.update import update_index
from cdva.library.listing import Location, list_descriptors
from cdva.library.video_folder import VideoFolder, holds_videos
from cdva.library.workers import open_executor
from cdva.progress import Progress


class IndexSummary(NamedTuple):
    """What a folder's index holds, and one line for each file that it could not take."""

    videos: int
    seconds: float
    index_bytes: int
    faults: list[Fault]


def index_folder(
    path: AnyPath,
    *,
    rebuild: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> IndexSummary:
    """Bring a folder's index up to date, as its first search would. Mixed models raise `ModelError`."""
    require_path("path", path)
    folder, faults = Location.of(Path(path)), []
    listing = list_descriptors(folder)
    if holds_videos(folder, listing):
        videos = VideoFolder(folder, None)
        listing = videos.update(workers, scheduler, progress)
        folder, faults = Location.of(videos.cache), videos.faults
    with open_executor(scheduler, workers) as pool:
        contents = update_index(
            folder, listing, executor=pool.worthwhile(), progress=progress, rebuild=rebuild
        )
    common_header(folder, contents.entries)
    entries = contents.entries.values()
    size = sum(part.size for part in {entry.part for entry in entries} if part)
    seconds = sum(entry.duration_ms for entry in entries) / 1000
    faults += [Fault(Path(folder.name, name), line) for name, line in contents.faults.items()]
    return IndexSummary(len(entries), seconds, size, sorted(faults))
