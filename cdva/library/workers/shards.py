"""Spreading the steps of a search over workers. Only where a step runs differs from a local search."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

from cdva.files import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

# Queries wait for workers most of the time, so more are under way than there are cores.
MIN_QUERIES_UNDER_WAY = 8


class TaskMapper:
    """Calls a function on each item, on the executor if there is one, so many items to a task."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor
        self.has_workers = executor is not None

    def __call__(self, function: Callable[[Any], Result], items: Sequence, per_task: int) -> list[Result]:
        if not self._executor:
            return _each(function, items)
        starts = range(0, len(items), per_task)
        tasks = [self._executor.submit(_each, function, items[start : start + per_task]) for start in starts]
        try:
            return [result for task in tasks for result in task.result()]
        finally:
            for task in tasks:
                task.cancel()


def _each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def overlapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield the results in order, while threads work on the next few items."""
    count = max(2 * usable_cores(), MIN_QUERIES_UNDER_WAY)
    threads = ThreadPoolExecutor(count)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(threads.submit(function, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
