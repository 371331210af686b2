"""`cdva match`."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from cdva.cli.console import ERROR_STATUS, prepare_outputs, print_json, progress_bar, warn
from cdva.cli.exits import command_line_message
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
from cdva.cli.tables import print_matches, shown
from cdva.errors import CdvaError
from cdva.files import CSV, HTML

if TYPE_CHECKING:
    from cdva.library import Library
    from cdva.library.library import Answer
    from cdva.matching import Match, PreparedVideo
    from cdva.web.outcomes import QueryOutcome

NO_MATCH_STATUS = 1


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
    from cdva.library import Library
    from cdva.library.search.selection import Selection
    from cdva.matching import Scoring

    selection, scoring = Selection(top, nearest, min_score, min_seconds), Scoring(features, rerank)
    findings = _Findings(json, programme, keeps_results=bool(report or csv), keeps_videos=bool(report))
    inputs = list(_inputs(queries, findings))
    prepare_outputs([(csv, CSV), (report, HTML)], [db, *(path for path in inputs if isinstance(path, Path))])
    with progress_bar("Reading the library") as progress:
        library = Library(
            db, tables, workers=workers, scheduler=scheduler, sources=sources, progress=progress
        )
    library.require_descriptors()
    answers = library.answers(
        inputs, **vars(selection), scoring=scoring, exhaustive=exhaustive, programme=programme
    )
    with closing(answers), ExitStack() as stack:
        # On a terminal the results themselves show the progress.
        shows_bar = len(inputs) > 1 and not sys.stdout.isatty()
        advance = stack.enter_context(progress_bar("Searching")) if shows_bar else None
        for done, (query, answer) in enumerate(zip(inputs, answers, strict=True), 1):
            findings.add(query, answer, library)
            if advance:
                advance(done, len(inputs))

    if csv:
        from cdva.web.spreadsheet import write_csv

        write_csv(csv, findings.results, queries=findings.outcomes, faults=library.faults)
    if report:
        from cdva.web.report import write_report

        write_report(
            report,
            findings.results,
            sources=sources,
            prepared=findings.videos,
            queries=findings.outcomes,
            faults=library.faults,
        )
    raise typer.Exit(ERROR_STATUS if library.faults else findings.status())


class _Findings:
    """Prints what became of each query, and keeps what the files and the exit status need."""

    def __init__(self, json: bool, programme: int | None, keeps_results: bool, keeps_videos: bool) -> None:
        self._json, self._programme = json, programme
        self._keeps_results, self._keeps_videos = keeps_results, keeps_videos
        self._has_matched = False
        self.outcomes: list[QueryOutcome] = []
        self.results: list[Match] = []
        self.videos: dict[str, PreparedVideo] = {}

    def fail(self, query: Path | BinaryIO, error: Exception) -> None:
        from cdva.web.outcomes import QueryOutcome

        warn(line := command_line_message(error))
        self.outcomes.append(QueryOutcome(str(query) if isinstance(query, Path) else "-", line))

    def add(self, query: Path | BinaryIO, answer: "Answer", library: "Library") -> None:
        from cdva.library.search.queries import is_described, video_behind, warnings_for
        from cdva.web.outcomes import QueryOutcome

        video, results, error = answer
        if not video:
            self.fail(query, error or CdvaError())
            return
        source = video_behind(query, library.sources)
        warnings = tuple(warnings_for(video.descriptor, video.name, self._programme))
        self.outcomes.append(QueryOutcome(video.name, None, warnings, source.name))
        self._has_matched |= any(result.match for result in results)
        if self._keeps_results:
            self.results += results
        is_descriptor_file = isinstance(query, Path) and is_described(query)
        if self._keeps_videos and results and not is_descriptor_file:
            self.videos[video.name] = video
        for line in warnings if is_descriptor_file else ():  # Of a video, the encoder has told.
            warn(line)
        if self._json:
            for result in results:
                print_json(result.as_json())
        else:
            print_matches(shown(video.name, source.path, source.in_reach), results, is_whole=not warnings)

    def status(self) -> int:
        if any(outcome.error for outcome in self.outcomes):
            return ERROR_STATUS
        if self._has_matched:
            return 0
        return ERROR_STATUS if any(outcome.warnings for outcome in self.outcomes) else NO_MATCH_STATUS


def _inputs(paths: list[Path], findings: _Findings) -> Iterator[Path | BinaryIO]:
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
