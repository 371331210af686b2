"""Encoding many videos: on all cores or on a cluster, and only those that need it."""

import errno
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cdva.encoder import Settings
from cdva.errors import CdvaError, ModelError
from cdva.files import usable_cores
from cdva.library.batch.inputs import lay_out
from cdva.library.batch.plan import Plan, is_untouched, make_plan
from cdva.library.batch.reuse import carry_out
from cdva.library.batch.task import (
    Done,
    Task,
    clear_staging,
    is_pipe,
    perform,
    perform_in_worker,
    prepare_machine,
    recipe_of,
)
from cdva.library.listing import Location, list_descriptors
from cdva.library.source_record import Record, RecordedSource
from cdva.library.workers import ClusterError, WorkerError, Workers, open_executor
from cdva.progress import Progress
from cdva.video import fingerprint

HANG_SECONDS = 300.0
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

    def encode(self, inputs: Iterable[str | os.PathLike[str]], output: str | os.PathLike[str]) -> Summary:
        """Encode videos, images, folders or "-" into the folder `output`, or one of them to that file."""
        paths = [Path(path) for path in inputs]
        layout = lay_out(paths, output)
        run = _Run(self, layout.folder)
        for folder in layout.empty_folders:
            run.fail(folder, f"{folder}: holds no videos or images")
        return run.encode(layout.sources, alone=list(layout.sources.values()) == paths[:1])

    def encode_to(self, sources: Mapping[Path, Path], folder: Path) -> Summary:
        """Make each target, which lies under `folder`, the descriptor of the source that it maps to."""
        return _Run(self, folder).encode(sources, alone=False)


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
    def __init__(self, batch: Batch, folder: Path | None) -> None:
        self._batch, self._folder = batch, folder
        self._record = Record(folder) if folder else None
        self._summary = Summary()
        self._workers: Workers | None = None
        self._resources = ExitStack()

    def fail(self, source: Path, message: str) -> None:
        self._summary.failures.append(failure := Failure(source, message))
        self._batch.on_failure(failure)

    def encode(self, sources: Mapping[Path, Path], alone: bool) -> Summary:
        batch, summary = self._batch, self._summary
        recipe = recipe_of(batch.settings)
        entries = self._entries(sources, alone)
        tasks = []
        for target, source in sources.items():
            if not batch.force and is_untouched(source, target, entries.get(target), recipe):
                summary.current.append(target)
            else:
                tasks.append(Task(source, target, recipe, recorded=bool(self._record)))

        with self._resources:
            if tasks and not alone and not batch.scheduler:
                self._start_workers(len(tasks))  # They import while the plan is made.
            if tasks and not batch.force:
                strays = [] if entries or alone else self._descriptors()
                tasks = self._reuse(make_plan(tasks, entries, recipe, strays))
            self._perform(tasks, alone and not batch.scheduler)
        for outcomes in summary.encoded, summary.current, summary.reused, summary.left:
            outcomes.sort()
        summary.failures.sort()
        return summary

    def _entries(self, sources: Mapping[Path, Path], alone: bool) -> dict[Path, RecordedSource]:
        if not self._record:
            return {}
        if not alone:
            return self._record.entries()
        # Adding one video should not cost more in a large library.
        [(target, source)] = sources.items()
        entries = self._record.entries_at(target)
        if not is_pipe(source):
            with suppress(OSError):
                entries |= self._record.entries_with(fingerprint(source))
        return entries

    def _descriptors(self) -> list[Path]:
        if not self._folder or not self._folder.is_dir():
            return []
        return [self._folder / name for name in list_descriptors(Location.of(self._folder)).stamps]

    def _start_workers(self, task_count: int) -> Workers:
        if not self._workers:
            batch = self._batch
            count = batch.workers if batch.scheduler else min(self._cores(), task_count)
            self._workers = self._resources.enter_context(
                open_executor(batch.scheduler, count, patience=batch.hang_seconds, preload=_WORKER_MODULES)
            )
        return self._workers

    def _cores(self) -> int:
        return usable_cores() if self._batch.workers is None else self._batch.workers

    def _reuse(self, plan: Plan) -> list[Task]:
        """Take the descriptors that exist, and return the tasks that remain."""
        self._summary.current += plan.current
        entries, removed = dict(plan.current), []
        for reuse, entry in carry_out(plan.reuses, self._folder):
            if not entry:
                plan.tasks.append(reuse.task._replace(check=False))
                continue
            entries[reuse.task.target] = entry
            self._summary.reused.append(reuse.task.target)
            if not os.path.exists(reuse.donor):
                removed.append(reuse.donor)
        self._remember(entries, removed)
        return plan.tasks

    def _remember(self, entries: Mapping[Path, RecordedSource], removed: Sequence[Path] = ()) -> None:
        if self._record:
            self._record.update(entries, removed)

    def _perform(self, tasks: list[Task], in_process: bool) -> None:
        meter = _Meter(tasks, self._batch.progress)
        # Largest first, so that no long video is left to run alone at the end.
        unfinished = dict.fromkeys(sorted(tasks, key=meter.sizes.__getitem__, reverse=True))
        here = {task for task in tasks if in_process or is_pipe(task.source)}
        try:
            for task, result in self._results(list(unfinished), here, meter):
                del unfinished[task]
                self._settle(task, result)
                meter.update(task, 1)
                if self._summary.disk_full:
                    self._summary.left += [task.source for task in unfinished]
                    break
        finally:
            self._resources.close()
            for task in unfinished:
                clear_staging(task.target)

    def _results(
        self, tasks: list[Task], here: set[Task], meter: _Meter
    ) -> Iterable[tuple[Task, Callable[[], Done]]]:
        batch = self._batch
        for task in filter(here.__contains__, tasks):
            yield task, partial(perform, task, batch.settings, batch.workers, partial(meter.update, task))
        if not (tasks := [task for task in tasks if task not in here]):
            return
        settings, threads = batch.settings, max(self._cores() // len(tasks), 1)
        if batch.scheduler:
            # The cluster's working folders are not ours.
            paths = {name: path.absolute() for name, path in vars(settings).items() if isinstance(path, Path)}
            settings, threads = replace(settings, **paths), 1  # type: ignore[arg-type]
        elif not all(task.check for task in tasks):
            prepare_machine(settings)  # A worker would announce its download only once its file is done.
        sent = {_absolute(task) if batch.scheduler else task: task for task in tasks}
        function = partial(perform_in_worker, settings=settings, threads=threads)
        for task, future in self._start_workers(len(tasks)).run_each(function, sent, meter.update):
            yield sent[task], future.result

    def _settle(self, task: Task, result: Callable[[], Done]) -> None:
        try:
            done = result()
        except (ModelError, ClusterError):
            raise
        except WorkerError as error:
            clear_staging(task.target)
            self.fail(task.source, f"{task.source}: {error}")
        except CdvaError as error:
            self.fail(task.source, str(error))
        except OSError as error:
            self.fail(task.source, f"{task.target}: {error.strerror or error}")
            self._summary.disk_full = error.errno in _DISK_FULL
        except Exception as error:  # A bug that one file meets must not cost the rest of the night's run.
            self.fail(task.source, f"{task.source}: unexpected {type(error).__name__}: {error}")
        else:
            getattr(self._summary, done.outcome).append(task.target)
            if done.entry:
                self._remember({task.target: done.entry})


def _absolute(task: Task) -> Task:
    return task._replace(source=task.source.absolute(), target=task.target.absolute())
