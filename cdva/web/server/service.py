"""The server's work, apart from HTTP. Any thread may call it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path

from cdva.codec import DescriptorFile
from cdva.descriptor import Descriptor
from cdva.encoder import Settings
from cdva.errors import CdvaError, DescriptorError, VideoError
from cdva.library import Library
from cdva.library.workers import WorkerError, open_executor
from cdva.matching import Match, PreparedVideo
from cdva.web.report.exhibit import Detail, Exhibit, frames_if_readable
from cdva.web.report.originals import Originals
from cdva.web.report.pictures import source_frames
from cdva.web.server.limits import STOPPING, Limits, Refusal
from cdva.web.server.served_library import ServedLibrary
from cdva.web.server.uploads import Upload

MAX_PICTURED_MATCHES = 20
REFRESH_SECONDS = 2.0
# A large folder is looked over less often, so that looking takes at most this share of the time.
_REFRESH_SHARE = 0.05
_DETAIL = Detail(segments=6)


class Service:
    """Made by `open_service`."""

    def __init__(
        self, shelf: ServedLibrary, originals: Originals, decoders: Executor, limits: Limits
    ) -> None:
        self.shelf = shelf
        self.limits = limits
        self._originals = originals
        self._decoders = decoders
        self._searching = threading.Semaphore(limits.workers)
        # Apart, so that an addition does not wait behind a queue of searches.
        self._adding = threading.Semaphore(1)
        self.stopping = threading.Event()

    def match(self, upload: Upload, top: int | None, nearest: bool, with_evidence: bool) -> list[dict]:
        """Return what `cdva-match --json` would print, with references named within the library."""
        encoded = None if upload.is_descriptor else self._encode(upload)
        with self._turn(self._searching):
            descriptor = encoded or upload.read_descriptor(self.limits.descriptor_memory_bytes)
            query = PreparedVideo(descriptor, upload.name)
            matches = self.shelf.library.search(query, top=top, nearest=nearest)
        records = [
            replace(match, reference=self.shelf.name_of(match.reference)).as_json() for match in matches
        ]
        if with_evidence and matches:
            shown = self._evidence(upload, query, matches[:MAX_PICTURED_MATCHES])
            for record, evidence in zip(records, shown, strict=False):
                record["evidence"] = evidence
        return records

    def add(self, upload: Upload, replace: bool) -> bool:
        """Check a descriptor and store it under its name. Return whether it took another's place."""
        with self._turn(self._adding):
            descriptor = upload.read_descriptor(self.limits.descriptor_memory_bytes)
        return self.shelf.add(upload.name, upload.data, descriptor, replace)

    def source(self, name: str) -> Path:
        """Return the video or image that one of the library's descriptors was made from."""
        path = self.shelf.path_of(name)
        with DescriptorFile(path) as file:
            found = self._originals.find(path, file.trailer.source)
        if not found:
            raise Refusal(HTTPStatus.NOT_FOUND, f"{name}: its source is out of reach")
        return found

    @contextmanager
    def _turn(self, queue: threading.Semaphore) -> Iterator[None]:
        with queue:
            if self.stopping.is_set():
                raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, STOPPING)
            yield

    def _encode(self, upload: Upload) -> Descriptor:
        header, tables = self.shelf.library.header, self.shelf.library.tables
        settings = Settings.for_header(header, tables) if header else Settings(tables=tables)
        try:
            return self._decoders.submit(upload.encode, settings).result()
        except WorkerError as error:
            raise VideoError(f"{upload.name}: cannot be decoded: {error}") from None

    def _evidence(self, upload: Upload, query: PreparedVideo, matches: list[Match]) -> Iterator[dict]:
        plans, sources = [], []
        with self._turn(self._searching):
            for match in matches:
                reference, source = self._reach(Path(match.reference))
                plans.append(Exhibit(match, query, reference, _DETAIL))
                sources.append(source)
        # One pass over the upload serves every match.
        times = [time for plan in plans for time in plan.query_times]
        query_frames = {} if upload.is_descriptor else self._frames(upload.frames, times)
        for plan, source in zip(plans, sources, strict=True):
            frames = self._frames(source_frames, source, plan.reference_times) if source else {}
            yield plan.as_json(query_frames, frames)

    def _reach(self, path: Path) -> tuple[PreparedVideo | None, Path | None]:
        try:
            video = self.shelf.library.video(path)
        except DescriptorError:  # It was removed after the search.
            return None, None
        return video, self._originals.find(path, video.descriptor.trailer.source)

    def _frames(self, read: Callable[..., dict[float, str]], *arguments: object) -> dict[float, str]:
        return frames_if_readable(self._decoders.submit(read, *arguments, _DETAIL.side).result)


@contextmanager
def open_service(
    library: Library, limits: Limits, sources: Path | None = None, read_only: bool = False
) -> Iterator[Service]:
    """Start the decoding processes, and follow what other programs do to the library's folder."""
    shelf, originals = ServedLibrary(library, read_only), Originals(sources)
    with open_executor(None, limits.workers, patience=limits.decoding_seconds) as decoders:
        service = Service(shelf, originals, decoders, limits)
        follower = threading.Thread(target=_follow_folder, args=(library, service.stopping), daemon=True)
        follower.start()
        try:
            yield service
        finally:
            service.stopping.set()
            follower.join()


def _follow_folder(library: Library, stopping: threading.Event) -> None:
    pause, last_fault = REFRESH_SECONDS, ""
    while not stopping.wait(pause):
        started, fault = time.thread_time(), ""
        try:
            library.refresh()
        except (CdvaError, OSError) as error:
            if (fault := str(error)) != last_fault:
                logging.getLogger("cdva").warning("%s", fault)
        pause, last_fault = max(REFRESH_SECONDS, (time.thread_time() - started) / _REFRESH_SHARE), fault
