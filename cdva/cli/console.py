"""Results go to standard output; progress, warnings and errors to standard error."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import Any, TextIO

from cdva.errors import CdvaError
from cdva.files import AnyPath, FileKind, check_output, is_same_file
from cdva.progress import Progress

NO_MATCH_STATUS = 1
ERROR_STATUS = 2


def printable(text: str) -> str:
    """Escape what would break a line or steer a terminal, as file names can."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def warn(message: str) -> None:
    try:
        print(f"cdva: {printable(message)}", file=sys.stderr)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send what a stream holds and gets to nowhere, so that flushing it on the way out cannot fail."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def prepare_outputs(
    outputs: Iterable[tuple[AnyPath | None, FileKind]], inputs: Iterable[AnyPath] = ()
) -> None:
    """Refuse now the files that could not be written after the work, and see that the work is finished."""
    named, inputs = [(Path(path), kind) for path, kind in outputs if path], list(inputs)
    for path, kind in named:
        check_output(path, kind, inputs)
        folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise CdvaError(f"{path}: cannot be written, as {folder} is not a folder that you may write to")
    for (path, kind), (other, other_kind) in combinations(named, 2):
        if is_same_file(path, other):
            raise CdvaError(f"{path}: cannot be both {kind.noun} and {other_kind.noun}")
    if named:
        sys.stdout = _ReaderOptional(sys.stdout)


class _ReaderOptional:
    """A stream that goes on in silence once its reader, such as `head`, has left."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            discard(self._stream)
        return len(text)


def print_json(record: dict) -> None:
    print(json.dumps(record), flush=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Yield a function of (done, total) that moves a bar with the time left, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
    from rich.progress import Progress as Bar

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console = Console(stderr=True)
    with Bar(
        *columns, TimeRemainingColumn(), console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(printable(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
