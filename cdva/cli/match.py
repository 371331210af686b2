"""`cdva match`."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from cdva.cli.airing_log import AIRINGS_CSV, StartTimeOption, log_recording
from cdva.cli.console import ERROR_STATUS, prepare_outputs, progress_bar
from cdva.cli.options import (
    CsvOption,
    DbArgument,
    JsonOption,
    ProgrammeOption,
    ReportOption,
    SchedulerOption,
    SourcesOption,
    TablesOption,
    VersionOption,
    WorkersOption,
)
from cdva.errors import ArgumentError, CdvaError
from cdva.files import CSV, HTML

if TYPE_CHECKING:
    from cdva.cli.findings import Findings


def match(
    queries: Annotated[
        list[Path],
        typer.Argument(readable=False, help="Descriptors, videos, images, folders, or - for standard input."),
    ],
    db: DbArgument,
    json: JsonOption = False,
    top: Annotated[int | None, typer.Option(min=1, help="At most this many results a query.")] = None,
    nearest: Annotated[bool, typer.Option("--all", help="Add the nearest videos that are no match.")] = False,
    min_score: Annotated[float, typer.Option(help="Leave out results that score less, from 0 to 1.")] = 0,
    min_seconds: Annotated[float, typer.Option(help="Leave out matches that share less of the query.")] = 0,
    report: ReportOption = None,
    csv: CsvOption = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Decode the videos for frame numbers and timecodes.")
    ] = False,
    timeline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.otio|FILE.edl",
            help="Write the query as a timeline of its sources; implies --exact.",
        ),
    ] = None,
    in_order: Annotated[
        bool, typer.Option("--in-order", help="List each query from start to end, one source a stretch.")
    ] = False,
    airings: Annotated[
        bool, typer.Option("--airings", help="Print a recording's play log, as cdva watch does.")
    ] = False,
    start_time: StartTimeOption = None,
    sources: SourcesOption = None,
    programme: ProgrammeOption = None,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Compare with every descriptor, in place of a shortlist.")
    ] = False,
    features: Annotated[str, typer.Option(help="nip and tnip: rank by fused, deep or scfv.")] = "fused",
    rerank: Annotated[bool, typer.Option("--rerank", help="nip and tnip: re-rank by DISTRAT.")] = False,
    tables: TablesOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    version: VersionOption = False,
) -> None:
    """Find the queries in a library.

    Exits with 0 for a match, 1 if every query was searched whole and none matched, and 2 for an error.
    """
    from cdva.cli.findings import Findings, Outputs
    from cdva.library import Library
    from cdva.library.search.selection import Selection
    from cdva.matching import Scoring

    selection, scoring = Selection(top, nearest, min_score, min_seconds), Scoring(features, rerank)
    if in_order:
        _refuse_beside("in_order", json=json)
    if airings:
        _refuse_beside("airings", report=report, exact=exact, timeline=timeline, in_order=in_order)
        _refuse_beside("airings", top=top, all=nearest, min_score=min_score, min_seconds=min_seconds)
    elif start_time:
        raise ArgumentError("start_time", "goes with --airings")
    outputs = Outputs(csv, report, timeline)
    findings = Findings("json" if json else "in order" if in_order else "table", outputs, programme)
    inputs = list(_inputs(queries, findings))
    if (timeline or airings) and len(inputs) != 1:
        raise ArgumentError("timeline" if timeline else "airings", f"takes one query, not {len(inputs)}")
    named = [(csv, AIRINGS_CSV if airings else CSV), (report, HTML)]
    if timeline:
        from cdva.library.timeline import timeline_kind

        named.append((timeline, timeline_kind(timeline)))
    prepare_outputs(named, [db, *(path for path in inputs if isinstance(path, Path))])

    with progress_bar("Reading the library") as progress:
        library = Library(
            db, tables, workers=workers, scheduler=scheduler, sources=sources, progress=progress
        )
    library.require_descriptors()
    if airings:
        status = log_recording(inputs[0], library, json, csv, start_time, programme)
        raise typer.Exit(ERROR_STATUS if library.faults or findings.has_failures else status)
    if not db.is_dir():
        findings.add_reference(library)
    answers = library.answers(
        inputs, **vars(selection), scoring=scoring, exhaustive=exhaustive, programme=programme
    )
    with closing(answers), ExitStack() as stack:
        # On a terminal the results themselves show the progress.
        shows_bar = len(inputs) > 1 and not sys.stdout.isatty()
        advance = stack.enter_context(progress_bar("Searching")) if shows_bar else None
        for done, (query, (video, results, error)) in enumerate(zip(inputs, answers, strict=True), 1):
            if results and (exact or timeline):
                from cdva.library.exact import make_exact

                results = make_exact(results, programme)
            if video:
                findings.add(query, video, results, library)
            elif error:
                findings.fail(query, error)
            if advance:
                advance(done, len(inputs))
    findings.write(library)
    raise typer.Exit(ERROR_STATUS if library.faults else findings.status())


def _refuse_beside(option: str, **others: object) -> None:
    for other, value in others.items():
        if value:
            raise ArgumentError((option, other), "do not go together")


def _inputs(paths: list[Path], findings: "Findings") -> Iterator[Path | BinaryIO]:
    from cdva.library.search.queries import queries_in

    for path in paths:
        if str(path) == "-":
            yield sys.stdin.buffer
        elif not os.path.isdir(path):
            yield path
        else:
            try:
                yield from queries_in(path)
            except CdvaError as error:
                findings.fail(path, error)
