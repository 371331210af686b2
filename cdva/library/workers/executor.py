"""One Executor for this machine's cores and for a Dask cluster.

Either way a task runs in a worker process of ours, so a crash or a hang fails that task alone, with
`WorkerError`. A task is a function of an importable module. What it logs is logged again in the caller.
"""

import logging
import pickle
import queue
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from cdva.errors import require_count, require_type
from cdva.files import usable_cores
from cdva.library.workers.child import Outcome, heartbeat
from cdva.library.workers.process import ClusterError, Processes, Watcher, WorkerError

if TYPE_CHECKING:
    from cdva.library.workers.cluster import Cluster

__all__ = ["PATIENCE", "ClusterError", "WorkerError", "Workers", "heartbeat", "open_executor"]

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE = 900.0
_CLUSTER_TASKS_AT_ONCE = 1024


class Workers(Executor):
    """Runs `count` tasks at once. Made by `open_executor`."""

    def __init__(self, backend: "Processes | Cluster", count: int, patience: float) -> None:
        self.count = count
        self._backend, self._patience = backend, patience
        self._threads = ThreadPoolExecutor(count)

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return self.submit_watched(partial(function, *args, **kwargs), None)

    def submit_watched(self, call: Callable[[], Result], watch: Watcher | None) -> Future[Result]:
        """Call `watch` with the share done, at least twice a second while a local worker runs the task.

        An exception that it raises stops the worker, and becomes the task's.
        """
        return self._threads.submit(self._run, call, watch)

    def worthwhile(self, is_large: bool = True) -> "Workers | None":
        """Return the executor, or None if the job is done sooner in this process than local workers start."""
        return self if not isinstance(self._backend, Processes) or (is_large and self.count > 1) else None

    def run_each(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        watch: Callable[[Item, float], None] | None = None,
    ) -> Iterator[tuple[Item, Future[Result]]]:
        """Start `function` on the items in order, and yield each with its future as it finishes.

        `watch` is called as in `submit_watched`, with the item first.
        """
        waiting = iter(items)
        running: dict[Future[Result], Item] = {}
        finished: queue.SimpleQueue[Future[Result]] = queue.SimpleQueue()
        while True:
            for item in islice(waiting, 2 * self.count - len(running)):
                future = self.submit_watched(partial(function, item), watch and partial(watch, item))
                running[future] = item
                future.add_done_callback(finished.put)
            if not running:
                return
            future = finished.get()
            yield running.pop(future), future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait, cancel_futures=cancel_futures)

    def _run(self, call: Callable[[], Any], watch: Watcher | None) -> Any:
        outcome: Outcome = pickle.loads(self._backend.perform(pickle.dumps(call), self._patience, watch))
        for level, message in outcome.logged:
            logging.getLogger("cdva").log(level, "%s", message)
        if outcome.error:
            raise outcome.error
        return outcome.value


@contextmanager
def open_executor(
    scheduler: str | None = None,
    workers: int | None = None,
    *,
    patience: float = PATIENCE,
    preload: Sequence[str] = (),
) -> Iterator[Workers]:
    """Yield an executor on `workers` local processes (one a core by default), or on a Dask scheduler.

    On a cluster, `workers` limits the tasks that are handed out at once. A task that neither ends nor calls
    `heartbeat` for `patience` seconds is stopped. Local workers start with their first task, or at once
    if there are modules to `preload`, and die with this process. Leaving the block abandons unfinished tasks.
    """
    require_count("workers", workers)
    require_type("scheduler", scheduler, str | None, "an address")
    backend: Processes | Cluster
    if scheduler:
        from cdva.library.workers import cluster as workers_cluster

        backend, count = workers_cluster.Cluster(scheduler), workers or _CLUSTER_TASKS_AT_ONCE
    else:
        count = workers or usable_cores()
        backend = Processes(count if preload else 0, preload)
    executor = Workers(backend, count, patience)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        backend.close()
        executor.shutdown()
