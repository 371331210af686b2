"""`cdva restore`."""

from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import ERROR_STATUS, printable, warn


def restore(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A folder that `dedup --quarantine` filled.")
    ],
) -> None:
    """Put the files in quarantine back where they were. It replaces nothing."""
    from cdva.library import dedup

    moves = dedup.restore(folder)
    for file in moves.files:
        print(printable(str(file.origin)))
    for fault in moves.faults:
        warn(fault)
    warn(f"restored {len(moves.files):,} file(s)")
    raise typer.Exit(ERROR_STATUS if moves.faults else 0)
