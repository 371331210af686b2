"""`cdva dedup`."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cdva.cli.console import ERROR_STATUS, print_json, printable, progress_bar, warn
from cdva.cli.options import (
    CsvOption,
    JsonOption,
    ReportOption,
    SchedulerOption,
    SourcesOption,
    WorkersOption,
)
from cdva.cli.tables import print_matches

if TYPE_CHECKING:
    from cdva.library.dedup import Duplicates


def dedup(
    db: Annotated[Path, typer.Argument(metavar="DB", help="A folder of descriptors.")],
    json: JsonOption = False,
    report: ReportOption = None,
    csv: CsvOption = None,
    sources: SourcesOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """List groups of duplicates, then excerpts and overlaps. It deletes nothing."""
    from cdva.library.dedup import find_duplicates

    with progress_bar("Comparing") as progress:
        found = find_duplicates(db, workers=workers, scheduler=scheduler, progress=progress)
    if json:
        for group in found.groups:
            print_json(group.as_json())
        for match in found.overlaps:
            print_json(match.as_json())
    else:
        _print_table(found)
    warn(
        f"{len(found.groups):,} group(s) of duplicates, {len(found.overlaps):,} excerpt(s) or overlap(s); "
        f"searched {found.searched:,} video(s)"
    )
    if csv:
        from cdva.web.spreadsheet import write_csv

        write_csv(csv, found.overlaps, found.groups)
    if report:
        from cdva.web.report import write_report

        write_report(report, found.overlaps, found.groups, sources)
    raise typer.Exit(ERROR_STATUS if found.faults else 0)


def _print_table(found: "Duplicates") -> None:
    for line in _group_lines(found):
        print(printable(line))
    if found.overlaps:
        print("Excerpts and overlaps")
    by_query = sorted(found.overlaps, key=lambda match: match.query)
    for query, matches in groupby(by_query, key=lambda match: match.query):
        print_matches(query, list(matches))


def _group_lines(found: "Duplicates") -> Iterator[str]:
    for number, group in enumerate(found.groups, 1):
        yield f"Group {number}: the best copy is {group.reason}"
        yield f"  best   {group.best}"
        yield from (f"  {match.score:5.3f}  {match.query}" for match in group.matches)
        yield ""
    for paths in found.links:
        yield "Links to one file, which are not duplicates"
        yield from (f"  {path}" for path in paths)
        yield ""
