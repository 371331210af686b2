"""`cdva dedup`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cdva.cli.console import ERROR_STATUS, prepare_outputs, print_json, progress_bar, warn
from cdva.cli.options import (
    CsvOption,
    DbArgument,
    JsonOption,
    ReportOption,
    SchedulerOption,
    SourcesOption,
    WorkersOption,
)
from cdva.cli.tables import clock, print_matches, shown
from cdva.errors import ArgumentError
from cdva.files import CSV, HTML

if TYPE_CHECKING:
    from cdva.library.dedup import Duplicates
    from cdva.library.dedup.results import CommonFootage, Group, Member
    from cdva.matching import Match


def dedup(
    db: DbArgument,
    json: JsonOption = False,
    report: ReportOption = None,
    csv: CsvOption = None,
    quarantine: Annotated[
        Path | None,
        typer.Option(
            "--quarantine", metavar="FOLDER", file_okay=False, help="Move the verified lesser copies there."
        ),
    ] = None,
    plan: Annotated[
        Path | None,
        typer.Option("--plan", metavar="FILE", help="Move what this file from a report names instead."),
    ] = None,
    sources: SourcesOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """List groups of duplicates, then versions and overlaps. It deletes nothing."""
    from cdva.library.dedup import find_duplicates
    from cdva.library.dedup.quarantining.run import prepare_quarantine

    if plan and not quarantine:
        raise ArgumentError("plan", "goes with --quarantine")
    prepare_outputs([(csv, CSV), (report, HTML)], inputs=filter(None, [db, plan]))
    if quarantine:
        prepare_quarantine(quarantine, db, plan)
    with progress_bar("Comparing") as progress:
        found = find_duplicates(db, workers=workers, scheduler=scheduler, sources=sources, progress=progress)
    if json:
        for record in found.as_json():
            print_json(record)
    else:
        _print_table(found, sources)
    warn(
        f"{len(found.groups):,} group(s) of duplicates that free {size(found.bytes_freed)}, "
        f"{len(found.versions):,} version(s), {len(found.overlaps) + len(found.common):,} excerpt(s) or "
        f"overlap(s); searched {found.searched:,} video(s)"
    )
    if csv:
        from cdva.web.spreadsheet import write_csv

        write_csv(csv, duplicates=found)
    if report:
        from cdva.web.report import write_report

        write_report(report, duplicates=found, sources=sources)
    faults = found.faults + (_quarantine(found, quarantine, plan) if quarantine else [])
    raise typer.Exit(ERROR_STATUS if faults else 0)


def _quarantine(found: "Duplicates", folder: Path, plan: Path | None) -> list[str]:
    from cdva.library.dedup import quarantine

    with progress_bar("Moving") as progress:
        moves = quarantine(found, folder, plan, progress=progress)
    for line in moves.left + moves.faults:
        warn(line)
    held = size(sum(file.held.stat().st_size for file in moves.files))
    warn(f"moved {len(moves.files):,} file(s) of {held} to {folder}; `cdva restore {folder}` puts them back")
    if not plan and (count := sum(f.state == "unverified" for group in found.groups for f in group.files)):
        warn(f"{count:,} unverified copies stay; --sources says where to look for videos that have moved")
    return moves.faults


def size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


def _print_table(found: "Duplicates", sources: Path | None) -> None:
    from cdva.library.sources import Sources

    for number, group in enumerate(found.groups, 1):
        print(*_group_lines(number, group), "", sep="\n")
    for paths in found.links:
        print("Links to one file, which are not duplicates")
        files = [(path, Sources(sources).locate(path)) for path in paths]
        print(*(f"  {shown(path, file.path, file.in_reach)}" for path, file in files), "", sep="\n")
    _print_matches("Versions", found.versions)
    _print_matches("Excerpts and overlaps", found.overlaps)
    for footage in found.common:
        print(*_common_lines(footage), "", sep="\n")


def _group_lines(number: int, group: "Group") -> Iterator[str]:
    state = "verified" if group.verified else "not verified"
    yield f"Group {number} ({state}, frees {size(group.bytes_freed)}): the best copy is {group.reason}"
    yield from (
        f"  {file.state:12}  {_facts(file)}  {shown(file.name, file.video, file.in_reach)}"
        for file in group.files
    )


def _facts(file: "Member") -> str:
    sound = {None: "", 0: "silent"}.get(file.sound_tracks, "sound") if file.duration else ""
    length = clock(file.duration) if file.duration else "still"
    return f"{size(file.size):>9}  {length:>9}  {f'{file.width}x{file.height}':>9}  {sound:6}"


def _print_matches(title: str, matches: Sequence["Match"]) -> None:
    if matches:
        print(title)
        for _, same in groupby(sorted(matches, key=lambda match: match.query), key=lambda match: match.query):
            own = list(same)
            print_matches(shown(own[0].query, own[0].query_video, own[0].query_in_reach), own)
        print()


def _common_lines(footage: "CommonFootage") -> Iterator[str]:
    first = footage.matches[0]
    reference = shown(footage.reference, first.reference_video, first.reference_in_reach)
    yield f"Footage that {len(footage.matches) + 1:,} videos share"
    yield f"  {clock(footage.start)}-{clock(footage.end)}  {reference}"
    for match in footage.matches:
        spans = ", ".join(f"{clock(s.query_start)}-{clock(s.query_end)}" for s in match.segments)
        yield f"  {spans}  {shown(match.query, match.query_video, match.query_in_reach)}"
