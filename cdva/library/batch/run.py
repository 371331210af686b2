"""Encoding many videos: on all cores or on a cluster, and only those that need it."""

import errno
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cdva.encoder import Settings
from cdva.errors import CdvaError, ModelError, describe, require_count, require_path, require_type
from cdva.files import AnyPath, usable_cores
from cdva.library.batch.inputs import lay_out
from cdva.library.batch.plan import is_untouched
from cdva.library.batch.targets import Targets
from cdva.library.batch.task import (
    Done,
    Task,
    is_pipe,
    perform,
    perform_in_worker,
    prepare_machine,
    recipe_of,
)
from cdva.library.workers import ClusterError, WorkerError, Workers, open_executor
from cdva.progress import Progress

HANG_SECONDS = 300.0
# Each worker takes a context of its own on the GPU.
GPU_WORKERS = 4
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_WORKER_MODULES = ("cdva.library.batch.task", "cdva.video.reader", "onnxruntime", "numba")


class Failure(NamedTuple):
    """`message` is one line, with the file and the cause."""

    source: Path
    message: str


@dataclass
class Summary:
    """The targets that were encoded, were up to date, or were taken from a moved or identical video.

    A full disk ends the batch, and `left` are the sources that it did not get to.
    """

    encoded: list[Path] = field(default_factory=list)
    current: list[Path] = field(default_factory=list)
    reused: list[Path] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    left: list[Path] = field(default_factory=list)
    disk_full: bool = False


@dataclass(frozen=True)
class Batch:
    """How to encode many videos.

    `workers` is one for each core by default. A video that shows no progress for `hang_seconds` fails.
    `progress` is called with the bytes done and their total, and `on_failure` as soon as a file fails.
    """

    settings: Settings = field(default_factory=Settings)
    workers: int | None = None
    scheduler: str | None = None
    force: bool = False
    hang_seconds: float = HANG_SECONDS
    progress: Progress = lambda done, total: None
    on_failure: Callable[[Failure], None] = lambda failure: None

    def encode(self, inputs: AnyPath | Iterable[AnyPath], output: AnyPath) -> Summary:
        """Encode videos, images, folders or "-" into the folder `output`, or one of them to that file."""
        require_type("inputs", inputs, os.PathLike | Iterable, "a path or a list of paths")
        names = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
        for name in names:
            require_path("inputs", name)
        require_path("output", output)
        paths = [Path(name) for name in names]
        layout = lay_out(paths, output)
        run = _Run(self, layout.sources, layout.folder, is_cache=False)
        for folder in layout.empty_folders:
            run.fail(folder, f"{folder}: holds no videos or images")
        return run.encode(alone=list(layout.sources.values()) == paths[:1])

    def encode_to(self, sources: Mapping[Path, Path], folder: Path) -> Summary:
        """Make each target the descriptor of the source that it maps to, whatever it described before.

        The targets lie under `folder`, which is a cache.
        """
        return _Run(self, sources, folder, is_cache=True).encode(alone=len(sources) == 1)


class _Meter:
    """Progress in bytes of video, which threads may report."""

    def __init__(self, tasks: Iterable[Task], progress: Progress) -> None:
        self.sizes = {task: _size(task.source) for task in tasks}
        self._shares: dict[Task, float] = {}
        self._done, self._total = 0.0, sum(self.sizes.values())
        self._progress, self._lock = progress, threading.Lock()

    def update(self, task: Task, share: float) -> None:
        with self._lock:
            self._done += (share - self._shares.get(task, 0)) * self.sizes[task]
            self._shares[task] = share
            self._progress(self._done, self._total or None)


def _size(source: Path) -> int:
    with suppress(OSError):
        return source.stat().st_size
    return 0


class _Run:
    def __init__(
        self, batch: Batch, sources: Mapping[Path, Path], folder: Path | None, is_cache: bool
    ) -> None:
        require_type("settings", batch.settings, Settings, "a Settings")
        require_count("workers", batch.workers)
        self._batch, self._sources, self._recipe = batch, sources, recipe_of(batch.settings)
        self._targets = Targets(sources, folder, self._recipe, batch.force, is_cache)
        self._summary = Summary()
        self._workers: Workers | None = None
        self._resources = ExitStack()

    def fail(self, source: Path, message: str) -> None:
        self._summary.failures.append(failure := Failure(source, message))
        self._batch.on_failure(failure)

    def encode(self, alone: bool) -> Summary:
        batch, summary, targets = self._batch, self._summary, self._targets
        entries, tasks = targets.entries(), []
        for target, source in self._sources.items():
            if not batch.force and is_untouched(source, target, entries.get(target), self._recipe):
                summary.current.append(target)
            else:
                tasks.append(Task(source, target))
        targets.tidy()
        if tasks:
            # The workers are stopped before the folder that they write to is deleted.
            with targets.staging() as staging, self._resources:
                if not alone and not batch.scheduler:
                    self._start_workers(len(tasks))  # They import while the plan is made.
                if not batch.force:
                    current, reused, tasks = targets.reuse(tasks, staging)
                    summary.current += current
                    summary.reused += reused
                self._perform(list(self._allowed(tasks)), staging, alone and not batch.scheduler)
        for outcomes in summary.encoded, summary.current, summary.reused, summary.left:
            outcomes.sort()
        summary.failures.sort()
        return summary

    def _allowed(self, tasks: list[Task]) -> Iterator[Task]:
        for task in tasks:
            with self._failing_alone(task):
                self._targets.check(task)
                yield task

    def _start_workers(self, task_count: int) -> Workers:
        if not self._workers:
            batch = self._batch
            count = batch.workers if batch.scheduler else min(self._cores(), task_count)
            self._workers = self._resources.enter_context(
                open_executor(batch.scheduler, count, patience=batch.hang_seconds, preload=_WORKER_MODULES)
            )
        return self._workers

    def _cores(self) -> int:
        if self._batch.workers:
            return self._batch.workers
        return usable_cores() if self._batch.settings.device == "cpu" else min(usable_cores(), GPU_WORKERS)

    def _perform(self, tasks: list[Task], staging: Path, in_process: bool) -> None:
        meter = _Meter(tasks, self._batch.progress)
        # Largest first, so that no long video is left to run alone at the end.
        unfinished = dict.fromkeys(sorted(tasks, key=meter.sizes.__getitem__, reverse=True))
        here = {task for task in tasks if in_process or is_pipe(task.source)}
        for task, result in self._results(list(unfinished), staging, here, meter):
            del unfinished[task]
            with self._failing_alone(task):
                done = result()
                self._targets.commit(task, done)
                (self._summary.encoded if done.staged else self._summary.current).append(task.target)
            meter.update(task, 1)
            if self._summary.disk_full:
                self._summary.left += [task.source for task in unfinished]
                break

    def _results(
        self, tasks: list[Task], staging: Path, here: set[Task], meter: _Meter
    ) -> Iterable[tuple[Task, Callable[[], Done]]]:
        batch = self._batch
        for task in filter(here.__contains__, tasks):
            yield (
                task,
                partial(perform, task, staging, batch.settings, batch.workers, partial(meter.update, task)),
            )
        if not (tasks := [task for task in tasks if task not in here]):
            return
        settings, threads = batch.settings, max(self._cores() // len(tasks), 1)
        if batch.scheduler:
            # The cluster's working folders are not ours.
            paths = {name: path.absolute() for name, path in vars(settings).items() if isinstance(path, Path)}
            settings, threads = replace(settings, **paths), 1  # type: ignore[arg-type]
        elif not all(task.described for task in tasks):
            prepare_machine(settings)  # A worker would announce its download only once its file is done.
        sent = {_absolute(task) if batch.scheduler else task: task for task in tasks}
        function = partial(perform_in_worker, staging=staging, settings=settings, threads=threads)
        for task, future in self._start_workers(len(tasks)).run_each(function, sent, meter.update):
            yield sent[task], future.result

    @contextmanager
    def _failing_alone(self, task: Task) -> Iterator[None]:
        """A fault or a bug that one file meets must not cost the rest of the night's run."""
        try:
            yield
        except (ModelError, ClusterError):
            raise
        except OSError as error:
            self.fail(task.source, f"{task.target}: {error.strerror or error}")
            self._summary.disk_full = error.errno in _DISK_FULL
        except Exception as error:
            names_the_file = isinstance(error, CdvaError) and not isinstance(error, WorkerError)
            self.fail(task.source, str(error) if names_the_file else f"{task.source}: {describe(error)}")


def _absolute(task: Task) -> Task:
    return task._replace(source=task.source.absolute(), target=task.target.absolute())
