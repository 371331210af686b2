"""Looking for the library's duplicates in the background. The server only shows them, and moves nothing."""

import secrets
import threading
from dataclasses import asdict, replace
from functools import partial
from http import HTTPStatus

from cdva.errors import describe
from cdva.library.dedup import find_duplicates
from cdva.library.dedup.results import Duplicates, Group
from cdva.library.workers import Workers
from cdva.matching import Match
from cdva.web.report.contents import duplicates_data
from cdva.web.server.jobs import Job
from cdva.web.server.limits import Refusal
from cdva.web.server.schemas import DedupState
from cdva.web.server.served_library import ServedLibrary
from cdva.web.server.uploads import report_progress


class _Run:
    def __init__(self, served: ServedLibrary, worker: Workers, cores: int, job: Job) -> None:
        library = served.library
        # Not a count, which a page that outlives the server would take for the run that it shows.
        self.number = 1 + secrets.randbelow(2**31)
        self.job, self.paths, self.items = job, library.paths(), list[Group | Match]()
        self._served, self._found = served, dict[str, object]()
        # It decodes videos, some of them uploads, so all of it happens in a worker.
        find = partial(
            find_duplicates,
            library.path,
            workers=cores,
            sources=library.sources.folder,
            progress=report_progress,
        )
        self.future = worker.submit_watched(find, job.watch) if self.paths else None

    def state(self) -> DedupState:
        if self.future and not self.future.done():
            return DedupState("running", self.number, self.job.done)
        if self.future and (error := self.future.exception()):
            return DedupState("failed", self.number, error=self._served.without_folder(describe(error)))
        if not self._found:
            found = self.future.result() if self.future else Duplicates([], [], [], 0, [])
            links = [[self._served.name_of(path) for path in paths] for paths in found.links]
            faults = [self._served.without_folder(fault) for fault in found.faults]
            self._found = duplicates_data(found, self._group, self._match) | {
                "links": links,
                "faults": faults,
            }
        return DedupState(
            "done", self.number, 1.0, None, self._found, self._served.library.paths() != self.paths
        )

    def _group(self, group: Group) -> dict:
        files = [asdict(replace(file, name=self._served.name_of(file.name))) for file in group.files]
        return {"files": files} | self._numbered(group)

    def _match(self, match: Match) -> dict:
        names = {side: self._served.name_of(getattr(match, side)) for side in ("query", "reference")}
        return match.as_json() | names | self._numbered(match)

    def _numbered(self, item: Group | Match) -> dict:
        self.items.append(item)
        return {"item": len(self.items) - 1}


class DedupRuns:
    """One run at a time, on `cores` cores. The last one's results are kept for every client."""

    def __init__(self, served: ServedLibrary, worker: Workers, cores: int, stopping: threading.Event) -> None:
        self._new_run = lambda: _Run(served, worker, cores, Job(stopping))
        self._served, self._lock = served, threading.Lock()
        self._run: _Run | None = None

    def state(self) -> DedupState:
        self._require_allowed()
        with self._lock:
            return self._run.state() if self._run else DedupState("idle")

    def start(self) -> None:
        self._require_allowed()
        with self._lock:
            if not self._run or self._run.state().state != "running":
                self._run = self._new_run()

    def cancel(self) -> None:
        self._require_allowed()
        with self._lock:
            if self._run:
                self._run.job.cancel()
            self._run = None

    def item(self, run: int, number: int) -> Group | Match:
        self._require_allowed()
        if not (latest := self._run) or latest.number != run or number >= len(latest.items):
            raise Refusal(HTTPStatus.NOT_FOUND, "these results are no longer kept; reload the page")
        return latest.items[number]

    def _require_allowed(self) -> None:
        if not self._served.browsable:
            raise Refusal(HTTPStatus.FORBIDDEN, "this server only searches; run cdva dedup to see duplicates")
        self._served.require_present()
