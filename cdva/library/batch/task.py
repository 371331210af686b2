"""One file of a batch: the part that runs in a worker."""

import hashlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from cdva.codec import DescriptorFile
from cdva.encoder import Settings, encode, encode_file
from cdva.encoder.profile import StrideRule
from cdva.errors import DescriptorError
from cdva.files import cache_folder
from cdva.library.batch.inputs import STANDARD_INPUT
from cdva.library.file_state import FileState
from cdva.library.stamp import Stamp
from cdva.library.workers import heartbeat


class Task(NamedTuple):
    """Encode `source` for `target`. If it is `described` there already, check that the target decodes."""

    source: Path
    target: Path
    described: FileState | None = None


class Done(NamedTuple):
    """The source as it was read, unless it is a pipe, and either a new descriptor or the old one's stamp."""

    source: FileState | None
    staged: Path | None = None
    checked: Stamp | None = None


def recipe_of(settings: Settings) -> str:
    """Name what decides a descriptor's bytes: its header, and the choices that no header holds."""
    rule = settings.point().keyframes
    sampling = repr(rule) if isinstance(rule, StrideRule) else ""
    programme = "" if settings.programme is None else f" programme={settings.programme}"
    return repr(settings.header()) + sampling + programme


def is_pipe(source: Path) -> bool:
    return source == STANDARD_INPUT or (os.path.exists(source) and not os.path.isfile(source))


def perform(
    task: Task, staging: Path, settings: Settings, threads: int | None, progress: Callable[[float], None]
) -> Done:
    """Write the descriptor into the folder `staging`. `progress` is called with the share that is done."""
    if task.described:
        with suppress(OSError):
            stamp = Stamp.of(task.target)
            if _decodes(task.target, progress):
                return Done(task.described, checked=stamp)
    source = None
    if not is_pipe(task.source):
        with suppress(OSError):  # Opening the video words the fault better.
            source = FileState.glance(task.source)
    # A cluster may run a task twice.
    staged = staging / os.urandom(8).hex()
    encode_file(
        sys.stdin.buffer if task.source == STANDARD_INPUT else task.source,
        staged,
        settings,
        threads=threads,
        progress=lambda done, total: progress(min(done / total, 1) if total else 0),
    )
    if source:
        with suppress(OSError):
            source = source.with_digest(lambda: progress(1))
        if not source.digest:
            logging.getLogger("cdva").warning("%s: changed meanwhile, so encode it again", task.source)
    return Done(source, staged)


def perform_in_worker(task: Task, staging: Path, settings: Settings, threads: int) -> Done:
    if not task.described:
        prepare_machine(settings)
    return perform(task, staging, settings, threads, heartbeat)


def _decodes(target: Path, progress: Callable[[float], None]) -> bool:
    with suppress(DescriptorError), DescriptorFile(target) as file:
        for index in range(len(file.directory)):
            file.segment(index)
            progress(index / len(file.directory))
        return True
    return False


@cache
def prepare_machine(settings: Settings) -> None:
    """Let one process of a machine download, export and compile what is needed, while the others wait."""
    name = hashlib.sha256(repr((settings.header().model, settings.device)).encode()).hexdigest()[:16]
    marker = cache_folder() / "prepared" / name
    if marker.exists():
        return

    from filelock import FileLock

    # Where the cache cannot be written, each worker sees to itself.
    with suppress(OSError), ExitStack() as stack:
        stack.enter_context(_staying_alive())
        marker.parent.mkdir(parents=True, exist_ok=True)
        stack.enter_context(FileLock(marker.with_suffix(".lock")))
        if not marker.exists():
            for width, height in (96, 64), (64, 96):
                noise = hashlib.shake_128().digest(width * height)
                encode(BytesIO(b"P5\n%d %d\n255\n%b" % (width, height, noise)), settings, threads=1)
            marker.touch()


@contextmanager
def _staying_alive() -> Iterator[None]:
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(0.5):
            heartbeat()

    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
