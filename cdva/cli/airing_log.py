"""Airings as lines, as JSON and as CSV rows, for `cdva watch` and for `cdva-match --airings`."""

import codecs
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from cdva.cli.console import ERROR_STATUS, NO_MATCH_STATUS, print_json, warn
from cdva.cli.tables import clock, shown
from cdva.errors import CdvaError
from cdva.files import CSV

if TYPE_CHECKING:
    from cdva.library import Library
    from cdva.library.watch import AiringEvent, Alternative

StartTimeOption = Annotated[
    str | None,
    typer.Option("--start-time", metavar="ISO8601", help="When the first frame was broadcast."),
]
COLUMNS = (
    *("airing", "reference", "reference_video", "clock_start", "clock_end", "seconds", "stream_start"),
    *(
        "stream_end",
        "timecode_start",
        "timecode_end",
        "reference_start",
        "reference_end",
        "coverage",
        "score",
    ),
    *("speed", "mirrored", "differences", "ambiguous", "alternatives"),
)
AIRINGS_CSV = CSV._replace(starts=(b"airing,",))


def parse_start_time(text: str | None) -> datetime | None:
    try:
        start = None if text is None else datetime.fromisoformat(text)
        if start and not 1900 < start.year < 9000:
            raise ValueError
    except ValueError:
        raise CdvaError(f"{text}: a start time is ISO 8601, such as 2027-03-01T18:00:00+01:00") from None
    return start


def print_event(event: "AiringEvent", json: bool) -> None:
    if json:
        print_json(event.as_json())
    else:
        print(_line(event), flush=True)


@contextmanager
def growing_csv(path: Path) -> Iterator[Callable[["AiringEvent"], None]]:
    """Yield a function that adds an airing's row for good. An earlier log is continued, not replaced."""
    from cdva.analysis.delimited import csv_bytes

    header = csv_bytes([COLUMNS])
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b", buffering=0) as file:

        def add(data: bytes) -> None:
            file.write(data)
            os.fsync(file.fileno())

        file.seek(0)
        if not (start := file.read(2 * len(header))):
            add(header)
        elif start.removeprefix(codecs.BOM_UTF8).splitlines()[:1] != header.splitlines():
            raise CdvaError(
                f"{path}: exists and has other columns than a log of airings; choose another name"
            )
        elif file.seek(-1, os.SEEK_END) and file.read(1) != b"\n":
            add(b"\n")
        yield lambda event: add(csv_bytes([_row(event)]))


def log_recording(
    recording: Path | BinaryIO,
    library: "Library",
    json: bool,
    csv: Path | None,
    start_time: str | None,
    programme: int | None,
) -> int:
    """Print the end events that watching the recording gives, and return the exit status of a search."""
    from cdva.descriptor import Descriptor
    from cdva.library.search.queries import warnings_for
    from cdva.library.watch import WatchOptions, watch

    # The recording is whole, so there is no waiting for it to grow.
    options = WatchOptions(timeout=0.001, start_time=parse_start_time(start_time), programme=programme)
    aired, warnings = False, list[str]()

    def events() -> Iterator["AiringEvent"]:
        trailer = yield from watch(recording, library, options)
        if trailer and library.header:
            warnings.extend(
                warnings_for(Descriptor(library.header, (), trailer), trailer.source.name, programme)
            )

    with growing_csv(csv) if csv else nullcontext() as add_row:
        for event in events():
            if event.kind == "end":
                aired = True
                if add_row:
                    add_row(event)
                print_event(event, json)
    for line in warnings:
        warn(line)
    if not (aired or json):
        print("no airing")
    return 0 if aired else ERROR_STATUS if warnings else NO_MATCH_STATUS


def _row(event: "AiringEvent") -> list:
    airing = event.airing
    record = event.as_json() | {
        "seconds": round(airing.end.seconds - airing.start.seconds, 3),
        "differences": " ".join(airing.differences),
        "alternatives": " | ".join(other.reference_video or other.reference for other in airing.alternatives),
    }
    cells = ("" if record.get(column) is None else record[column] for column in COLUMNS)
    return [str(cell).lower() if isinstance(cell, bool) else cell for cell in cells]


def _line(event: "AiringEvent") -> str:
    airing = event.airing
    moments = [airing.start, airing.end] if event.kind == "end" else [airing.start]
    parts = [
        f"{event.kind:5} #{airing.number}",
        f"{airing.start.clock:%Y-%m-%d} " + "-".join(f"{moment.clock:%H:%M:%S}" for moment in moments),
        "stream " + "-".join(clock(moment.seconds) for moment in moments),
    ]
    if airing.start.timecode:
        parts.append("timecode " + "-".join(str(moment.timecode) for moment in moments))
    if event.kind == "end":
        spans = (f"{clock(part.reference_start)}-{clock(part.reference_end)}" for part in airing.parts)
        aired = f"{', '.join(spans)} ({airing.coverage:.0%})"
    else:
        aired = f"from {clock(airing.reference_start)}"
    parts += [f"score {airing.score:.2f}", f"{shown(airing.reference, airing.reference_video, True)} {aired}"]
    if airing.differences:
        parts.append(f"differs: {', '.join(airing.differences)}")
    for label, tied in ("cannot be told from", True), ("rather than", False):
        if others := [_name(other) for other in airing.alternatives if other.tied == tied]:
            parts.append(f"{label} {', '.join(others)}")
    return "  ".join(parts)


def _name(other: "Alternative") -> str:
    return shown(other.reference, other.reference_video, True)
