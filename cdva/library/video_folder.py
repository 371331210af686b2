"""Videos that serve as a library. Their descriptors live in the user's cache, not among the videos."""

import logging
import os
from pathlib import Path

from cdva.errors import CdvaError, Fault
from cdva.files import DESCRIPTOR_SUFFIX
from cdva.library.batch.inputs import descriptor_name
from cdva.library.listing import Listing, Location, list_descriptors, list_file, list_files
from cdva.library.prune import remove_descriptor
from cdva.library.source_record import Record
from cdva.library.sources import is_descriptor
from cdva.library.state import cache_folder_for
from cdva.progress import Progress
from cdva.video import is_media_name

_FEW_DESCRIPTORS = 1000


def holds_videos(location: Location, descriptors: Listing) -> bool:
    """Tell a video or a folder of videos from a descriptor or a folder with any, given what lists as such."""
    if not os.path.isdir(location.path):
        return os.path.isfile(location.path) and not is_descriptor(location.path)
    if not descriptors.stamps:
        return bool(list_files(location, is_media_name).stamps)
    # A large library is not worth a second walk.
    if len(descriptors.stamps) < _FEW_DESCRIPTORS:
        _warn_if_strays(location, {os.path.basename(name) for name in descriptors.stamps})
    return False


def _warn_if_strays(folder: Location, descriptors: set[str]) -> None:
    passed_over = [
        video
        for video in map(Path, list_files(folder, is_media_name).stamps)
        if not descriptors & {descriptor_name(video).name, video.stem + DESCRIPTOR_SUFFIX}
    ]
    if len(passed_over) > len(descriptors):
        logging.getLogger("cdva").warning(
            "%s: only its %d descriptor(s) are searched, and not %d other files such as %s; "
            "encode those, or move the descriptors out",
            *(folder.name, len(descriptors), len(passed_over), min(passed_over)),
        )


class VideoFolder:
    """A folder of videos, or one video. `cache` is where the descriptors are."""

    def __init__(self, location: Location, tables: Path | None) -> None:
        self._location, self._tables = location, tables
        self._is_folder = os.path.isdir(location.path)
        self.cache = cache_folder_for(Path(location.path), "videos")
        self._videos = Listing({}, {})
        self._described = Listing({}, {})
        self._failures: dict[str, Fault] = {}

    @property
    def faults(self) -> list[Fault]:
        unlisted = (Fault(self._shown(name), line) for name, line in self._videos.faults.items())
        return [*unlisted, *self._failures.values()]

    def update(self, workers: int | None, scheduler: str | None, progress: Progress | None) -> Listing:
        """Encode what is new or changed, and list the descriptors of the videos that are there now."""
        videos = list_files(self._location, is_media_name) if self._is_folder else list_file(self._location)
        if videos != self._videos or self._list(videos) != self._described:
            unchanged = videos.stamps.items() & self._videos.stamps.items()
            self._failures = {name: self._failures[name] for name, _ in unchanged if name in self._failures}
            self._encode(
                [name for name in videos.stamps if name not in self._failures], workers, scheduler, progress
            )
            self._videos, self._described = videos, self._list(videos)
        return self._described

    def _encode(
        self, names: list[str], workers: int | None, scheduler: str | None, progress: Progress | None
    ) -> None:
        from cdva.encoder import Settings
        from cdva.library.batch import Batch

        try:
            self.cache.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CdvaError(f"{self.cache}: {error.strerror}; set CDVA_CACHE to another folder") from None
        name_of = {self._source(name): name for name in names}
        sources = {self.cache / descriptor_name(name): source for source, name in name_of.items()}
        batch = Batch(
            Settings(tables=self._tables), workers, scheduler, progress=progress or (lambda done, total: None)
        )
        summary = batch.encode_to(sources, self.cache)
        if summary.disk_full:
            raise CdvaError(f"{self.cache}: the disk is full; make room, or set CDVA_CACHE to another folder")
        for source, message in summary.failures:
            self._failures[name_of[source]] = Fault(self._shown(name_of[source]), message)
        for target, entry in Record(self.cache).entries().items():
            if target not in sources and entry.source.has_gone():
                remove_descriptor(self.cache, target)

    def _list(self, videos: Listing) -> Listing:
        if not self.cache.is_dir():
            return Listing({}, {})
        wanted = {str(descriptor_name(name)) for name in videos.stamps if name not in self._failures}
        stamps = list_descriptors(Location.of(self.cache)).stamps
        return Listing({name: stamp for name, stamp in stamps.items() if name in wanted}, {})

    def _shown(self, name: str) -> Path:
        return Path(self._location.name, name if self._is_folder else "")

    def _source(self, name: str) -> Path:
        """Errors name a video as the user does, for as long as that name leads to it."""
        absolute = Path(self._location.path, name if self._is_folder else "")
        return self._shown(name) if self._shown(name).absolute() == absolute else absolute
