"""The server's work, apart from HTTP. Any thread may call it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from cdva.codec import dumps
from cdva.descriptor import Descriptor
from cdva.errors import ArgumentError
from cdva.files import DESCRIPTOR_SUFFIX
from cdva.library import Library
from cdva.library.dedup.results import Group
from cdva.library.search.queries import warnings_for
from cdva.library.search.selection import Selection
from cdva.library.workers import Workers, open_executor
from cdva.matching import Match, PreparedVideo
from cdva.web.outcomes import QueryOutcome
from cdva.web.report.contents import overview
from cdva.web.report.exhibit import FrameSource, Illustrator
from cdva.web.report.pictures import Detail
from cdva.web.server.dedup_runs import DedupRuns
from cdva.web.server.jobs import Job
from cdva.web.server.kept_uploads import KeptUploads
from cdva.web.server.limits import Limits, Refusal
from cdva.web.server.schemas import Stored
from cdva.web.server.served_library import ServedLibrary
from cdva.web.server.uploads import Upload

MAX_PICTURED_MATCHES = 20
MAX_PICTURED_MEMBERS = 50
_DETAIL = Detail(moments=6)


@dataclass(frozen=True)
class SearchOptions:
    """`near` fills a shorter list to that length with the nearest videos."""

    selection: Selection = field(default_factory=Selection)
    programme: int | None = None
    near: int = 0
    evidence: bool = False


class Service:
    """Made by `open_service`."""

    def __init__(
        self,
        served: ServedLibrary,
        decoders: Workers,
        previewer: Workers,
        dedup_worker: Workers,
        limits: Limits,
    ) -> None:
        self.served, self.limits = served, limits
        self.stopping = threading.Event()
        self.dedup = DedupRuns(served, dedup_worker, limits.workers, self.stopping)
        self._decoders, self._previewer = decoders, previewer
        # Apart, so that neither an addition nor a wait for frames stands in the queue of searches.
        self._searches = ThreadPoolExecutor(limits.workers)
        self._exhibits = ThreadPoolExecutor(limits.workers)
        self._additions = ThreadPoolExecutor(1)

    def match(self, job: Job, upload: Upload, options: SearchOptions) -> dict:
        """Return what `cdva-match --json` would print, with references named within the library."""
        served = self.served
        served.require_present()
        encoded = None
        if not upload.is_descriptor:
            settings = replace(served.settings(), programme=options.programme)
            encoded = self._decoder(job, upload.name)(upload.encode, settings)
        query, found = job.run(self._searches, self._search, upload, encoded, options)
        served.require_present()
        matches = [replace(match, reference=served.name_of(match.reference)) for match in found]
        warnings = [*warnings_for(query.descriptor, upload.name, options.programme), *served.warnings()]
        if faults := served.faults():
            warnings.append(
                f"{len(faults):,} file(s) of the library were not searched in full, such as {faults[0]}"
            )
        status = QueryOutcome(upload.name, None, tuple(warnings)).status(matches)
        records = [match.as_json() for match in matches]
        answer = {"matches": records, "warnings": warnings, "status": status}
        if not options.evidence:
            return answer
        frames = FrameSource(
            query, None if upload.is_descriptor else partial(self._decoder(job, upload.name), upload.frames)
        )
        shown = job.run(self._exhibits, self._illustrator(job).matches, found[:MAX_PICTURED_MATCHES], frames)
        for record, evidence in zip(records, shown, strict=False):
            record["evidence"] = evidence
        return answer | {"overview": overview(matches, query.duration)}

    def add(self, job: Job, upload: Upload, may_replace: bool) -> Stored:
        """Store a descriptor, or make and store that of a video or an image."""
        served, name = self.served, upload.name
        if upload.is_descriptor:
            served.free_path(name, may_replace)
            descriptor = job.run(self._additions, upload.read_descriptor, self.limits.descriptor_memory_bytes)
            data, video = upload.data, None
        else:
            video = replace(upload, name=name.removesuffix(DESCRIPTOR_SUFFIX))
            # Whatever would refuse the video does so before the work of encoding it.
            served.free_path(name := video.name + DESCRIPTOR_SUFFIX, may_replace)
            if served.kept:
                served.kept.place_for(video)
            descriptor = self._decoder(job, video.name)(video.encode, served.settings(to_add=True))
            data = dumps(descriptor)
        job.check()
        replaced = served.add(name, data, descriptor, may_replace, video)
        return Stored(
            name, replaced, bool(video and served.kept), warnings_for(descriptor, (video or upload).name)
        )

    def source(self, name: str) -> Path:
        """Return the video or image that one of the library's descriptors was made from."""
        file = self.served.library.sources.locate(self.served.path_of(name))
        if not (file.path and file.in_reach):
            raise Refusal(HTTPStatus.NOT_FOUND, f"{name}: its source is out of reach")
        return file.path

    def dedup_evidence(self, job: Job, run: int, number: int) -> object:
        item, illustrator = self.dedup.item(run, number), self._illustrator(job)
        if isinstance(item, Group):
            return job.run(
                self._exhibits, illustrator.group, replace(item, files=item.files[:MAX_PICTURED_MEMBERS])
            )
        return job.run(self._exhibits, illustrator.matches, [item])[0]

    def _decoder(self, job: Job, name: str) -> Callable[..., Any]:
        """Return what calls a function that decodes the video of this name, in a worker."""
        return partial(job.decode, self._decoders, self.limits.decoding_seconds, name)

    def previewer(self, job: Job, name: str) -> Callable[..., Any]:
        """Return what decodes a listed video's picture, in a worker that no upload holds up."""
        return partial(job.decode, self._previewer, self.limits.decoding_seconds, name)

    def close(self) -> None:
        self.stopping.set()
        for threads in (self._searches, self._exhibits, self._additions):
            threads.shutdown(wait=False)

    def _search(
        self, upload: Upload, encoded: Descriptor | None, options: SearchOptions
    ) -> tuple[PreparedVideo, list[Match]]:
        query = PreparedVideo(
            encoded or upload.read_descriptor(self.limits.descriptor_memory_bytes), upload.name
        )
        search = partial(self.served.library.search, query, **asdict(options.selection))
        matches, length = search(), min(options.near, options.selection.top or options.near)
        if len(matches) < length:
            listed = {match.reference for match in matches}
            others = [other for other in search(top=length, nearest=True) if other.reference not in listed]
            matches += others[: length - len(matches)]
        return query, matches

    def _illustrator(self, job: Job) -> Illustrator:
        return Illustrator(_DETAIL, run=self._decoder(job, "a video of the library"))


@contextmanager
def open_service(
    library: Library, limits: Limits, read_only: bool = False, keep_uploads: Path | None = None
) -> Iterator[Service]:
    """Start the decoding processes, and follow what other programs do to the library's folder."""
    served = ServedLibrary(library, read_only)
    if keep_uploads:
        if served.read_only:
            raise ArgumentError("keep_uploads", "needs a folder of descriptors that is not served read-only")
        served.kept = KeptUploads(keep_uploads, limits.kept_bytes)
    with (
        open_executor(None, limits.workers, patience=limits.decoding_seconds) as decoders,
        open_executor(None, 1, patience=limits.decoding_seconds) as previewer,
        open_executor(None, 1) as dedup_worker,
    ):
        service = Service(served, decoders, previewer, dedup_worker, limits)
        threading.Thread(target=_follow, args=(library, service.stopping), daemon=True).start()
        try:
            yield service
        finally:
            service.close()


def _follow(library: Library, stopping: threading.Event) -> None:
    while not stopping.wait(library.follow()):
        pass
