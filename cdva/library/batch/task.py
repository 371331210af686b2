"""One file of a batch: the part that runs in a worker."""

import hashlib
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Literal, NamedTuple

from cdva.codec import DescriptorFile
from cdva.encoder import Settings, encode, encode_file
from cdva.encoder.files import is_replaceable
from cdva.encoder.profile import StrideRule
from cdva.errors import CdvaError, DescriptorError
from cdva.files import cache_folder
from cdva.library.batch.inputs import STANDARD_INPUT
from cdva.library.source_record import RecordedSource
from cdva.library.state import Stamp
from cdva.library.workers import heartbeat

# Up to this size a source is still in the page cache after decoding, so its digest costs no second read.
DIGEST_LIMIT = 1 << 30


class Task(NamedTuple):
    """Encode `source`, unless `check` is set and the target decodes.

    The entry of a task that is `recorded` has the digest of its source. `digest` is that, if already known.
    """

    source: Path
    target: Path
    recipe: str
    check: bool = False
    recorded: bool = True
    digest: bytes = b""


class Done(NamedTuple):
    """A pipe has no entry."""

    outcome: Literal["encoded", "current"]
    entry: RecordedSource | None


def recipe_of(settings: Settings) -> str:
    """Name what decides a descriptor's bytes: its header, and the sampling, which no header holds."""
    rule = settings.point().keyframes
    return repr(settings.header()) + (repr(rule) if isinstance(rule, StrideRule) else "")


def content_digest(source: Path) -> bytes:
    """Return a digest of every byte, to notice an edit that the fingerprint's samples miss."""
    with open(source, "rb") as file:
        if os.fstat(file.fileno()).st_size > DIGEST_LIMIT:
            return b""
        return hashlib.file_digest(file, "sha256").digest()


def is_pipe(source: Path) -> bool:
    return source == STANDARD_INPUT or (os.path.exists(source) and not os.path.isfile(source))


def perform(task: Task, settings: Settings, threads: int | None, progress: Callable[[float], None]) -> Done:
    """Bring one descriptor up to date. `progress` is called with the share that is done."""
    stamp = None
    if not is_pipe(task.source):
        with suppress(OSError):  # Opening the video words the fault better.
            stamp = Stamp.of(task.source)
    current = task.check and _decodes(task.target, progress)
    if current:
        clear_staging(task.target)
    else:
        with staged(task.target) as path:
            encode_file(
                sys.stdin.buffer if task.source == STANDARD_INPUT else task.source,
                path,
                settings,
                threads=threads,
                progress=lambda done, total: progress(min(done / total, 1) if total else 0),
            )
    entry = None
    if stamp and task.recorded:
        with suppress(OSError):
            entry = entry_for(task, stamp, (current and task.digest) or content_digest(task.source))
    return Done("current" if current else "encoded", entry)


def perform_in_worker(task: Task, settings: Settings, threads: int) -> Done:
    if not task.check:
        prepare_machine(settings)
    return perform(task, settings, threads, heartbeat)


def entry_for(task: Task, stamp: Stamp, digest: bytes) -> RecordedSource:
    """Describe the target as it is now, and the source as it was at `stamp`."""
    target_stamp = Stamp.of(task.target)
    with DescriptorFile(task.target) as file:
        fingerprint = file.trailer.source.fingerprint
    return RecordedSource(target_stamp, task.recipe, fingerprint, task.source.absolute(), stamp, digest)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path whose file then takes the place of `target`.

    It lies in a folder named after the target, so what a killed run leaves is cleared by the next.
    """
    if os.path.exists(target) and not is_replaceable(target):
        raise CdvaError(f"{target}: exists and is not a descriptor, so it will not be overwritten")
    folder = _staging_folder(target)
    before = _stamp_or_none(target)
    path = folder / secrets.token_hex(8)
    try:
        yield path
        os.replace(path, target)
    except FileNotFoundError:
        # Another run finished this target first, and cleared the folder.
        if _stamp_or_none(target) in (None, before):
            raise
    finally:
        clear_staging(target)


def clear_staging(target: Path) -> None:
    shutil.rmtree(_staging_folder(target), ignore_errors=True)


def _staging_folder(target: Path) -> Path:
    return target.with_name(f".cdva-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}.encoding")


def _stamp_or_none(path: Path) -> Stamp | None:
    with suppress(FileNotFoundError):
        return Stamp.of(path)
    return None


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
