"""One request's work, which ends when its client leaves or the server stops."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from cdva.errors import CdvaError, VideoError, describe
from cdva.library.workers import WorkerError, Workers
from cdva.web.server.limits import STOPPING, Refusal

Result = TypeVar("Result")

_CHECK_SECONDS = 0.1
# A short task is left to finish unheard, which costs less than starting another worker.
_SPARED_SECONDS = 1.0


class Job:
    """`done` is the share of its present task that a worker has done."""

    def __init__(self, stopping: threading.Event) -> None:
        self.done = 0.0
        self._stopping, self._cancelled = stopping, False

    def cancel(self) -> None:
        self._cancelled = True

    def check(self) -> None:
        """Raise `Refusal` if nobody waits for this work any more."""
        if self._stopping.is_set():
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, STOPPING)
        if self._cancelled:
            raise Refusal(HTTPStatus.BAD_REQUEST, "the request was cancelled")

    def watch(self, done: float) -> None:
        """Follow a worker's task. The error that this raises ends the worker."""
        self.done = done
        self.check()

    def run(self, threads: Executor, task: Callable[..., Result], *arguments: Any) -> Result:
        """Call a task in its turn. If the job ends first, a task that has not begun never will."""
        self.check()
        return self._wait(threads.submit(task, *arguments))

    def _wait(self, future: Future[Result]) -> Result:
        try:
            while not wait([future], _CHECK_SECONDS).done:
                self.check()
            self.check()
            return future.result()
        finally:
            future.cancel()

    def decode(
        self, workers: Workers, seconds: float, name: str, read: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Call a function that decodes a video in a worker, for at most so many seconds."""
        began = None

        def watch(done: float) -> None:
            nonlocal began
            began, self.done = began or time.monotonic(), done
            if (spent := time.monotonic() - began) > seconds:
                raise VideoError(
                    f"{name}: took over {seconds:g} s to decode; send its descriptor, or raise --max-seconds"
                )
            if spent > _SPARED_SECONDS:
                self.check()

        self.check()
        try:
            return self._wait(workers.submit_watched(partial(read, *arguments), watch))
        except Exception as error:
            if isinstance(error, CdvaError | Refusal) and not isinstance(error, WorkerError):
                raise
            raise VideoError(f"{name}: cannot be decoded: {describe(error)}") from None
