"""`cdva index`."""

from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import ERROR_STATUS, print_json, printable, progress_bar, warn
from cdva.cli.options import JsonOption, SchedulerOption, WorkersOption


def index(
    db: Annotated[
        Path, typer.Argument(metavar="DB", readable=False, help="A folder of descriptors or of videos.")
    ],
    json: JsonOption = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Index every file again.")] = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Build or refresh a folder's index ahead of a search. Exits with 2 if a descriptor is damaged."""
    from cdva.library import index_folder

    with progress_bar("Indexing") as progress:
        summary = index_folder(db, rebuild=rebuild, workers=workers, scheduler=scheduler, progress=progress)
    for fault in summary.faults:
        warn(fault)
    if json:
        print_json(summary._asdict())
    else:
        hours, megabytes = summary.seconds / 3600, summary.index_bytes / 1e6
        print(
            printable(f"{db}: {summary.videos:,} video(s), {hours:,.2f} hours, {megabytes:,.1f} MB of index")
        )
    raise typer.Exit(ERROR_STATUS if summary.faults else 0)
