"""`cdva encode`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cdva.cli.console import ERROR_STATUS, progress_bar, warn
from cdva.cli.options import (
    BackboneOption,
    ComponentsOption,
    DeviceOption,
    OperatingPointOption,
    ProfileOption,
    ProgrammeOption,
    SamplingOption,
    SchedulerOption,
    TablesOption,
    VersionOption,
    WeightsOption,
    WorkersOption,
)

if TYPE_CHECKING:
    from cdva.library.batch import Summary


def encode(
    inputs: Annotated[
        list[Path], typer.Argument(readable=False, help="Videos, images, folders, or - for standard input.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="A folder, or a .cdva file for one input.")
    ],
    operating_point: OperatingPointOption = 16,
    profile: ProfileOption = "default",
    backbone: BackboneOption = None,
    sampling: SamplingOption = None,
    components: ComponentsOption = None,
    weights: WeightsOption = None,
    tables: TablesOption = None,
    device: DeviceOption = "cpu",
    programme: ProgrammeOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Encode what is up to date too, and what was cut short.")
    ] = False,
    hang_seconds: Annotated[
        float, typer.Option(min=1, help="Give up a file of a batch that makes no progress for this long.")
    ] = 300,
    version: VersionOption = False,
) -> None:
    """Encode videos and images to .cdva descriptors. Exits with 0 if all were encoded, else with 2."""
    from cdva.encoder import Settings
    from cdva.library.batch import Batch, Failure

    settings = Settings(
        profile=profile,
        operating_point=operating_point,
        backbone=backbone,
        tables=tables,
        device=device,
        sampling=sampling,
        components=components,
        weights=weights,
        programme=programme,
    )
    failures: list[Failure] = []
    try:
        with progress_bar("Encoding") as progress:
            batch = Batch(settings, workers, scheduler, force, hang_seconds, progress, failures.append)
            summary = batch.encode(inputs, output)
    finally:
        # At the end, where a night's warnings cannot bury them, and after Ctrl-C too.
        for failure in sorted(failures):
            warn(failure.message)
    _print_summary(summary)
    raise typer.Exit(ERROR_STATUS if summary.failures else 0)


def _print_summary(summary: "Summary") -> None:
    counts = {
        "encoded": len(summary.encoded),
        "up to date": len(summary.current),
        "moved or copied": len(summary.reused),
        "failed": len(summary.failures),
        "left for the next run, as the disk is full": len(summary.left),
    }
    # One file that was encoded, or whose failure has been told, needs no summary.
    if sum(counts.values()) > 1 or summary.current or summary.reused:
        warn(", ".join(f"{count:,} {label}" for label, count in counts.items() if count))
