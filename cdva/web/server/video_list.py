"""The library's videos, as the page lists them."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from cdva.codec import DescriptorFile
from cdva.descriptor import Block, Descriptor
from cdva.errors import DescriptorError
from cdva.files import DESCRIPTOR_SUFFIX
from cdva.matching import PreparedVideo
from cdva.web.report.exhibit import Frames, FrameSource
from cdva.web.report.moments import shown_time
from cdva.web.report.pictures import Detail, View, source_frames
from cdva.web.server.names import folded
from cdva.web.server.schemas import ListedVideo, VideoPage
from cdva.web.server.served_library import ServedLibrary

_PICTURE = Detail(side=400)
_PICTURES_KEPT = 2000


class VideoList:
    """`address` gives the address of the file behind a name."""

    def __init__(self, served: ServedLibrary, address: Callable[[str], str]) -> None:
        self._served, self._address = served, address
        self._pictures: LRUCache[tuple, dict] = LRUCache(_PICTURES_KEPT)
        self._names: dict[Path, str] = {}
        self._lock = threading.Lock()

    def page(self, search: str, offset: int, limit: int) -> VideoPage:
        """List the videos whose names hold every word of `search`."""
        self._served.require_present()
        found = paths = self._served.library.paths()
        if words := folded(search).split():
            names = self._names = {path: self._names.get(path) or self._searchable(path) for path in paths}
            found = [path for path, name in names.items() if all(word in name for word in words)]
        videos = [self.video(path) for path in found[offset : offset + limit]]
        return VideoPage(len(paths), len(found), videos, self._served.faults())

    def video(self, path: Path) -> ListedVideo:
        name = self._served.name_of(path)
        try:
            with DescriptorFile(path) as file:
                trailer = file.trailer
        except DescriptorError:
            return ListedVideo(name, "unreadable", self._address(name))
        source = trailer.source
        place = self._served.library.sources.locate(path, source)
        return ListedVideo(
            name,
            "partly read"
            if trailer.damaged
            else "ready"
            if place.in_reach
            else "out of reach"
            if place.path
            else "descriptor only",
            self._address(name),
            str(place.path) if place.path else None,
            place.in_reach,
            trailer.duration_ms / 1000,
            source.width,
            source.height,
            source.size,
        )

    def picture(self, path: Path, run: Callable[..., Frames]) -> dict:
        """Return a frame from about a third of the way in. `run` calls a function that decodes."""
        with DescriptorFile(path) as file:
            source = file.trailer.source
            place = self._served.library.sources.locate(path, source)
            with self._lock, suppress(KeyError):
                return self._pictures[key := (path, source, place.in_reach)]
            segments = [file.segment(len(file.directory) // 3, Block.TRACK)] if file.directory else []
        video = PreparedVideo(Descriptor(file.header, tuple(segments), file.trailer))
        start, end = (segments[0].start_ms / 1000, segments[0].end_ms / 1000) if segments else (0, 0)
        frames = FrameSource(video, partial(run, source_frames, place.path) if place.in_reach else None)
        [frame] = frames.shown([View(shown_time(video, start, end))], _PICTURE)["frames"]
        with self._lock:
            self._pictures[key] = frame
        return frame

    def _searchable(self, path: Path) -> str:
        return folded(self._served.name_of(path).removesuffix(DESCRIPTOR_SUFFIX))
