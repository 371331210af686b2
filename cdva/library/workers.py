"""One Executor for this machine's cores and for a Dask cluster.

Either way a task runs in a worker process of ours, so a crash or a hang fails that task alone, with
`WorkerError`. A task is a function of an importable module. What it logs is logged again in the caller.
"""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from cdva.errors import CdvaError
from cdva.files import usable_cores
from cdva.library.workers_child import Outcome, heartbeat
from cdva.library.workers_process import Processes, WorkerError

__all__ = ["PATIENCE", "WorkerError", "Workers", "heartbeat", "open_executor", "run_each"]

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE = 900.0
# Enough to keep a large cluster busy, without a future for each of a million tasks.
_TASKS_IN_FLIGHT = 4096


class Workers(Executor):
    """Made by `open_executor`. `perform` turns a pickled call into a pickled `Outcome`."""

    def __init__(self, threads: ThreadPoolExecutor, perform: Callable[[bytes], bytes]) -> None:
        self._threads, self._perform = threads, perform

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return self._threads.submit(self._run, partial(function, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait, cancel_futures=cancel_futures)

    def _run(self, call: Callable[[], Any]) -> Any:
        outcome: Outcome = pickle.loads(self._perform(pickle.dumps(call)))
        for level, message in outcome.logged:
            logging.getLogger("cdva").log(level, "%s", message)
        if outcome.error:
            raise outcome.error
        return outcome.value


@contextmanager
def open_executor(
    scheduler: str | None = None, workers: int | None = None, *, patience: float = PATIENCE
) -> Iterator[Executor]:
    """Yield an executor on `workers` local processes (one a core by default), or on a Dask scheduler.

    A task that neither ends nor calls `heartbeat` for `patience` seconds is stopped. Leaving the block
    abandons unfinished tasks, and local workers die with this process.
    """
    if workers is not None and workers < 1:
        raise CdvaError(f"the number of workers must be at least 1, not {workers}")
    backend: Any
    if scheduler:
        from cdva.library.workers_cluster import Cluster

        backend, count = Cluster(scheduler), workers or 1024
    else:
        count = workers or usable_cores()
        backend = Processes(count)
    executor = Workers(ThreadPoolExecutor(count), partial(backend.perform, patience=patience))
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        backend.close()
        executor.shutdown()


def run_each(
    executor: Executor, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Future[Result]]]:
    """Start `function` on the items in order, and yield each with its future as it finishes."""
    waiting = iter(items)
    running: dict[Future[Result], Item] = {}
    try:
        while True:
            for item in islice(waiting, _TASKS_IN_FLIGHT - len(running)):
                running[executor.submit(function, item)] = item
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future
    finally:
        for future in running:
            future.cancel()
