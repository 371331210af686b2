"""`cdva watch`."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.airing_log import AIRINGS_CSV, StartTimeOption, growing_csv, parse_start_time, print_event
from cdva.cli.console import prepare_outputs, progress_bar
from cdva.cli.options import JsonOption, ProgrammeOption, TablesOption
from cdva.errors import CdvaError
from cdva.files import is_same_file

_ENDING_SECONDS = 1.5
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def watch(
    source: Annotated[
        str,
        typer.Argument(help="A stream URL, a file that may grow, its descriptor, or - for standard input."),
    ],
    db: Annotated[str, typer.Argument(help="A folder of descriptors or of videos, or one of either.")],
    json: JsonOption = False,
    csv: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Add a row to this CSV log as each airing ends.")
    ] = None,
    start_time: StartTimeOption = None,
    programme: ProgrammeOption = None,
    keep: Annotated[
        Path | None, typer.Option(metavar="FILE.cdva", help="Write the stream's descriptor to this new file.")
    ] = None,
    start_timecode: Annotated[
        str | None,
        typer.Option(metavar="HH:MM:SS:FF", help="The first frame's timecode; ;FF for drop-frame."),
    ] = None,
    timecode_rate: Annotated[
        float | None, typer.Option(help="Frames a second for timecodes, if not the stream's own.")
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds that a server or a file may be silent.")] = 10,
    retry_for: Annotated[float, typer.Option(help="Seconds to try reconnecting: 0 never, inf always.")] = 300,
    patience: Annotated[float, typer.Option(help="Seconds unseen after which an airing is over.")] = 10,
    tables: TablesOption = None,
) -> None:
    """Print each airing of a library video in a live stream, as it is recognised and when it ends."""
    from cdva.library import Library
    from cdva.library.watch import WatchOptions
    from cdva.library.watch import watch as watch_stream
    from cdva.video.addresses import is_url

    if is_url(db):
        raise CdvaError("the library cannot be an address; the source comes first: cdva watch SOURCE DB")
    if source == "-" and sys.stdin.isatty():
        raise CdvaError("standard input is a terminal; pipe a stream into it")
    options = WatchOptions(
        keep,
        start_timecode,
        timecode_rate,
        timeout,
        retry_for,
        patience,
        parse_start_time(start_time),
        programme,
    )
    prepare_outputs([(csv, AIRINGS_CSV)], [source, db])
    if csv and keep and is_same_file(csv, keep):
        raise CdvaError(f"{csv}: cannot be both a CSV table and a descriptor")
    with progress_bar("Reading the library") as progress:
        library = Library(db, tables, progress=progress)
    # Unbuffered, as Python cannot exit while a thread waits on the buffered standard input.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if source == "-" else source
    unfinished: set[int] = set()
    stop = _stop_on_signals(lambda: bool(keep or unfinished))
    with (
        growing_csv(csv) if csv else nullcontext() as add_row,
        closing(watch_stream(stream, library, options, stop)) as events,
    ):
        for event in events:
            unfinished.add(event.airing.number)
            if event.kind == "end" and add_row:
                add_row(event)
            print_event(event, json)
            if event.kind != "start":
                unfinished.remove(event.airing.number)


def _stop_on_signals(has_unsaved_work: Callable[[], bool]) -> threading.Event:
    """The first signal asks for a clean end, or a quick one if that loses nothing. A second one kills."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    def end_soon() -> None:
        stop.wait()
        time.sleep(_ENDING_SECONDS)
        if not has_unsaved_work():
            os._exit(0)

    threading.Thread(target=end_soon, daemon=True).start()
    for number in _STOP_SIGNALS:
        signal.signal(number, handle)
    return stop
