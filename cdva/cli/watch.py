"""`cdva watch`."""

import signal
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cdva.cli.console import print_json, printable
from cdva.cli.options import JsonOption, TablesOption
from cdva.cli.tables import clock
from cdva.errors import CdvaError

if TYPE_CHECKING:
    from cdva.library.watch.airings import AiringEvent

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def watch(
    source: Annotated[
        str, typer.Argument(help="A stream URL, a file that may grow, or - for standard input.")
    ],
    db: Annotated[str, typer.Argument(help="A folder of descriptors, or one descriptor.")],
    json: JsonOption = False,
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
    stop = _stop_on_signals()

    from cdva.library import Library
    from cdva.library.watch import WatchOptions
    from cdva.library.watch import watch as watch_stream
    from cdva.video.addresses import is_url

    if is_url(db):
        raise CdvaError("the library cannot be an address; the source comes first: cdva watch SOURCE DB")
    if source == "-" and sys.stdin.isatty():
        raise CdvaError("standard input is a terminal; pipe a stream into it")
    options = WatchOptions(keep, start_timecode, timecode_rate, timeout, retry_for, patience)
    # Unbuffered, as Python cannot exit while a thread waits on the buffered standard input.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if source == "-" else source
    with closing(watch_stream(stream, Library(db, tables), options, stop)) as events:
        for event in events:
            if json:
                print_json(event.as_json())
            else:
                print(_line(event), flush=True)


def _stop_on_signals() -> threading.Event:
    """The first signal asks for a clean end. A second one kills."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in _STOP_SIGNALS:
        signal.signal(number, handle)
    return stop


def _line(event: "AiringEvent") -> str:
    airing = event.airing
    moments = [airing.start] if event.kind == "start" else [airing.start, airing.end]
    parts = [
        f"{event.kind:5} #{airing.number}",
        f"{airing.start.clock:%Y-%m-%d} " + "-".join(f"{moment.clock:%H:%M:%S}" for moment in moments),
        "stream " + "-".join(clock(moment.seconds) for moment in moments),
    ]
    if airing.start.timecode:
        parts.append("timecode " + "-".join(str(moment.timecode) for moment in moments))
    if event.kind == "start":
        shown = f"from {clock(airing.reference_start)}"
    else:
        shown = f"{clock(airing.reference_start)}-{clock(airing.reference_end)} ({airing.coverage:.0%})"
    return "  ".join([*parts, f"score {airing.score:.2f}", f"{printable(airing.reference)} {shown}"])
