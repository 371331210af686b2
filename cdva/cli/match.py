"""`cdva match`."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from cdva.cli.console import ERROR_STATUS, print_json, progress_bar, warn
from cdva.cli.options import (
    CsvOption,
    JsonOption,
    ReportOption,
    SchedulerOption,
    SourcesOption,
    TablesOption,
    VersionOption,
    WorkersOption,
)
from cdva.cli.tables import print_matches
from cdva.errors import CdvaError

if TYPE_CHECKING:
    from cdva.library.library import Answer

# Starting the workers pays from this many descriptors on. A video to encode counts as several.
QUERIES_WORTH_WORKERS = 40
QUERIES_PER_VIDEO = 10


def match(
    queries: Annotated[
        list[Path],
        typer.Argument(readable=False, help="Descriptors, videos, images, folders, or - for standard input."),
    ],
    db: Annotated[Path, typer.Argument(readable=False, help="A folder of descriptors, or one descriptor.")],
    json: JsonOption = False,
    top: Annotated[int | None, typer.Option(min=1, help="At most this many results a query.")] = None,
    nearest: Annotated[bool, typer.Option("--all", help="Add the nearest videos that are no match.")] = False,
    report: ReportOption = None,
    csv: CsvOption = None,
    sources: SourcesOption = None,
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
    """Find the queries in a library. Exits with 0 for a match, 1 for none and 2 for an error."""
    from cdva.library import Library
    from cdva.library.workers import open_executor
    from cdva.matching import Scoring

    scoring, errors = Scoring(features, rerank), list[CdvaError]()
    inputs = list(_inputs(queries, errors))
    matched, results, videos = False, [], {}
    # Local workers start with their first task, so a small search never pays for them.
    with open_executor(scheduler, workers) as executor:
        with progress_bar("Indexing") as progress:
            library = Library(
                db, tables, executor=executor if workers != 1 or scheduler else None, progress=progress
            )
        if not library.header:
            raise CdvaError(f"{db}: holds no descriptors; make them with cdva-encode")
        spread = executor if scheduler or _needs_workers(inputs, workers) else None
        answers = library.answers(
            inputs, top=top, nearest=nearest, scoring=scoring, exhaustive=exhaustive, executor=spread
        )
        with ExitStack() as stack:
            # On a terminal the results themselves show the progress.
            shows_bar = len(inputs) > 1 and not sys.stdout.isatty()
            advance = stack.enter_context(progress_bar("Searching")) if shows_bar else None
            for done, (source, answer) in enumerate(zip(inputs, answers, strict=True), 1):
                _print(answer, json)
                errors += [answer.error] if answer.error else []
                matched |= any(result.match for result in answer.results)
                results += answer.results if report or csv else []
                if report and answer.query and answer.results and not _is_descriptor_file(source):
                    videos[answer.query.name] = answer.query
                if advance:
                    advance(done, len(inputs))

    if csv:
        from cdva.web.spreadsheet import write_csv

        write_csv(csv, results)
    if report:
        from cdva.web.report import write_report

        write_report(report, results, sources=sources, prepared=videos)
    raise typer.Exit(ERROR_STATUS if errors or library.faults else 0 if matched else 1)


def _inputs(paths: list[Path], errors: list[CdvaError]) -> Iterator[Path | BinaryIO]:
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
                warn(str(error))
                errors.append(error)


def _is_descriptor_file(source: Path | BinaryIO) -> bool:
    from cdva.library.search.queries import is_descriptor

    return isinstance(source, Path) and is_descriptor(source)


def _needs_workers(inputs: list[Path | BinaryIO], workers: int | None) -> bool:
    from cdva.files import usable_cores

    if workers:
        return workers > 1
    load = sum(1 if _is_descriptor_file(source) else QUERIES_PER_VIDEO for source in inputs)
    return usable_cores() > 1 and load >= QUERIES_WORTH_WORKERS


def _print(answer: "Answer", json: bool) -> None:
    if not answer.query:
        warn(str(answer.error))
    elif json:
        for result in answer.results:
            print_json(result.as_json())
    else:
        print_matches(answer.query.name, answer.results)
