"""Taking a request in: its parameters, its upload, and its place among the others."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from http import HTTPStatus
from typing import Annotated, TypeVar
from urllib.parse import parse_qs

from fastapi import Depends, Query, Request

from cdva.web.server.access import KEY_PARAMETER
from cdva.web.server.jobs import Job
from cdva.web.server.limits import Admission, Limits, Refusal

Result = TypeVar("Result")


async def _name(
    request: Request, name: Annotated[str, Query(description="Its path within the library, ending in .cdva.")]
) -> str:
    # Parsed again, as the framework turns each byte that is not UTF-8 into the same mark.
    values = parse_qs(request.scope["query_string"].decode("latin-1"), encoding="latin-1").get("name")
    return os.fsdecode(values[-1].encode("latin-1")) if values else name


async def _label(
    request: Request, name: Annotated[str, Query(description="What the results call the query.")] = "upload"
) -> str:
    return await _name(request, name)


Name = Annotated[str, Depends(_name)]
Label = Annotated[str, Depends(_label)]
JobName = Annotated[
    str, Query(description="Any word of your choice, by which /api/progress knows this work.")
]


async def refuse_unknown_parameters(request: Request) -> None:
    """A mistyped option would otherwise change the answer in silence."""
    operation = request.app.openapi()["paths"][request.scope["route"].path][request.method.lower()]
    known = [parameter["name"] for parameter in operation.get("parameters", ())]
    if unknown := sorted(request.query_params.keys() - {*known, KEY_PARAMETER}):
        choices = f"it takes {', '.join(known)}" if known else "it takes none"
        raise Refusal(HTTPStatus.BAD_REQUEST, f"{unknown[0]}: not a parameter of this route; {choices}")


class Intake:
    """Runs requests' work on `threads`, which needs a thread for each request that the limits let in."""

    def __init__(self, limits: Limits, threads: Executor, stopping: threading.Event) -> None:
        self.admission, self.jobs = Admission(limits), dict[str, Job]()
        self._limits, self._threads, self._stopping = limits, threads, stopping

    async def run(self, request: Request, work: Callable[[Job, bytes], Result], name: str = "") -> Result:
        """Call `work` with the request's body. It is cancelled if the client leaves."""
        with self.admission.place() as hold:
            data, job = await self._receive(request, hold), Job(self._stopping)
            # Once the body is in, the next message is that the client has gone.
            leaving = asyncio.ensure_future(request.receive())
            leaving.add_done_callback(lambda _: job.cancel())
            if name:
                self.jobs[name] = job
            try:
                return await asyncio.wrap_future(self._threads.submit(work, job, data))
            finally:
                leaving.cancel()
                self.jobs.pop(name, None)

    async def _receive(self, request: Request, hold: Callable[[int], None]) -> bytes:
        limits, clock = self._limits, asyncio.get_running_loop().time
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise Refusal(
                HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
                "send the file as the body itself, not in a form; with curl, use --data-binary @FILE",
            )
        limits.require_upload_fits(int(request.headers.get("content-length", 0)))
        pieces, due = [], clock() + limits.silence_seconds
        try:
            async with asyncio.timeout_at(due) as deadline:
                async for piece in request.stream():
                    hold(len(piece))
                    pieces.append(piece)
                    # Each piece buys time by its size, so that a trickle cannot hold a place for ever.
                    due = min(
                        due + len(piece) / limits.least_bytes_a_second, clock() + limits.silence_seconds
                    )
                    deadline.reschedule(due)
        except TimeoutError:
            pace = f"{limits.least_bytes_a_second / 1024:g} KiB a second"
            message = f"the upload stalled for {limits.silence_seconds:g} s, or came slower than {pace}"
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, message) from None
        return b"".join(pieces)
