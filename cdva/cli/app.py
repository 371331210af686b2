"""The entry points: `cdva`, `cdva-encode` and `cdva-match`."""

import gc
import io
import logging
import os
import sys
from collections.abc import Callable

import typer

from cdva.cli.characterize import characterize
from cdva.cli.console import warn
from cdva.cli.dedup import dedup
from cdva.cli.encode import encode
from cdva.cli.evaluate import evaluate
from cdva.cli.exits import end_soon_after_interrupt, ending_cleanly
from cdva.cli.index import index
from cdva.cli.inspect import inspect
from cdva.cli.match import match
from cdva.cli.options import VersionOption
from cdva.cli.prune import prune
from cdva.cli.restore import restore
from cdva.cli.serve import serve
from cdva.cli.train import train
from cdva.cli.watch import watch


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def _overview(version: VersionOption = False) -> None:
    """Encode videos to compact descriptors, and find their copies."""


def _run(*commands: Callable[..., None]) -> None:
    # Importing makes many objects and no garbage; collecting it all the time slows the start by a tenth.
    gc.set_threshold(50_000)
    # Plain help, because importing Rich would double the start-up time.
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    for command in commands:
        app.command()(ending_cleanly(command))
    if len(commands) > 1:
        app.callback(no_args_is_help=True)(_overview)
    logging.getLogger("cdva").addHandler(_Warnings())
    # Dask logs pages about a lost scheduler, which we tell of in a line.
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    logging.getLogger("distributed.client").disabled = True
    sys.stdout = sys.stdout or io.StringIO()  # It may have been closed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    end_soon_after_interrupt()
    try:
        app()
    finally:
        # Spares the interpreter a last search through numba's objects. Torch's would be reported as leaks.
        if "torch" not in sys.modules:
            gc.freeze()


def _run_on_small_matrices(command: Callable[..., None]) -> None:
    """BLAS's threads cannot help these commands, and they spin while the libraries load."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _run(command)


def main() -> None:
    _run(encode, match, inspect, index, dedup, restore, prune, watch, serve, train, evaluate, characterize)


def encode_main() -> None:
    _run_on_small_matrices(encode)


def match_main() -> None:
    _run_on_small_matrices(match)
