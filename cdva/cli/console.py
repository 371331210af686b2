"""Results go to standard output; progress, warnings and errors to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ERROR_STATUS = 2


def printable(text: str) -> str:
    """Escape what would break a line or steer a terminal, as file names can."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def warn(message: str) -> None:
    print(f"cdva: {printable(message)}", file=sys.stderr)


def print_json(record: dict) -> None:
    print(json.dumps(record), flush=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, float | None], None]]:
    """Yield a function of (done, total) that moves a bar with the time left, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console = Console(stderr=True)
    with Progress(
        *columns, TimeRemainingColumn(), console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(printable(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
