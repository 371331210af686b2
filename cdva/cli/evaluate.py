"""`cdva evaluate`: scores on public benchmarks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import prepare_outputs, print_json, progress_bar, warn
from cdva.cli.options import (
    BackboneOption,
    DeviceOption,
    OperatingPointOption,
    ProfileOption,
    SchedulerOption,
    TablesOption,
    WorkersOption,
)
from cdva.errors import CdvaError


def evaluate(
    name: Annotated[str, typer.Argument(help="fivr, cc-web-video, vcsl, vcdb, vsc2022 or mpeg.")],
    truth: Annotated[Path, typer.Option(help="The benchmark's labels: the file, or its folder.")],
    results: Annotated[
        Path | None, typer.Option(help="Results in the benchmark's own form, or from `cdva-match --json`.")
    ] = None,
    videos: Annotated[
        Path | None, typer.Option(help="The data set's folder of videos, to encode, match and score.")
    ] = None,
    work: Annotated[
        Path | None, typer.Option(help="Where --videos keeps its finished work. Default: the cache folder.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(help="Write the results in the benchmark's own form.")
    ] = None,
    subset: Annotated[str | None, typer.Option(help="For FIVR: 5k or 200k.")] = None,
    operating_point: OperatingPointOption = 16,
    profile: ProfileOption = "default",
    backbone: BackboneOption = None,
    tables: TablesOption = None,
    device: DeviceOption = "cpu",
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a result file, or a folder of videos, on a public benchmark."""
    from cdva.analysis.evaluation import open_benchmark, read_results

    benchmark = open_benchmark(name, truth, subset)
    if export:
        prepare_outputs(
            [(export, benchmark.export_kind(export))], [*benchmark.files, *filter(None, [results])]
        )
    if results and not videos:
        found = read_results(benchmark, results)
        report = benchmark.score(found)
    elif videos and not results:
        from cdva.analysis.evaluation.pipeline import evaluate_videos
        from cdva.encoder import Settings

        settings = Settings(profile, operating_point, backbone, tables, device)
        with _bar_for_each_stage() as progress:
            found, report = evaluate_videos(
                benchmark, videos, settings, work, progress, workers=workers, scheduler=scheduler
            )
    else:
        raise CdvaError("give either --results FILE or --videos FOLDER")

    if export:
        benchmark.export(found, export)
    for warning in report.warnings:
        warn(warning)
    if json:
        print_json(report.as_json())
    else:
        _print_table(report.as_json())


@contextmanager
def _bar_for_each_stage() -> Iterator[Callable[[str, float, float | None], None]]:
    bars: dict[str, Callable[[float, float | None], None]] = {}
    with ExitStack() as current:

        def progress(stage: str, done: float, total: float | None) -> None:
            if stage not in bars:
                current.close()
                bars[stage] = current.enter_context(progress_bar(stage))
            bars[stage](done, total)

        yield progress


def _print_table(measures: dict) -> None:
    rows = {}
    for name, value in measures.items():
        if not isinstance(value, dict):
            rows[name] = value
        elif name != "average_precision":
            rows |= {f"{name} {part}": number for part, number in value.items()}
    width = max(map(len, rows))
    for name, value in rows.items():
        print(f"{name:<{width}}  {value:.4f}" if isinstance(value, float) else f"{name:<{width}}  {value}")
