"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

import cdva


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cdva {cdva.__version__}")
        raise typer.Exit


VersionOption = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
]
DbArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DB", readable=False, help="A folder of descriptors or of videos, or one of either."
    ),
]
OperatingPointOption = Annotated[
    int, typer.Option("--operating-point", help="Ceiling in KiB per second of video: 1, 16, 64 or 256.")
]
ProfileOption = Annotated[str, typer.Option("--profile", help="default, nip or tnip.")]
BackboneOption = Annotated[
    str | None, typer.Option("--backbone", help="Another network for the deep feature.")
]
TablesOption = Annotated[Path | None, typer.Option("--tables", help="A folder that `cdva train` wrote.")]
DeviceOption = Annotated[str, typer.Option("--device", help="Where the network runs: cpu or cuda.")]
SamplingOption = Annotated[
    str | None, typer.Option("--sampling", help="How nip and tnip choose keyframes: histogram or uniform.")
]
ComponentsOption = Annotated[
    str | None,
    typer.Option("--components", help="The parts of TNIP to use, with commas: region, spatial, temporal."),
]
WeightsOption = Annotated[
    Path | None, typer.Option("--weights", help="The backbone's weights, in place of a download.")
]
ProgrammeOption = Annotated[
    int | None, typer.Option("--programme", min=0, metavar="N", help="Which of a transport stream's to read.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
WorkersOption = Annotated[
    int | None, typer.Option("--workers", min=1, help="How many cores to use.  [default: all]")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
]
ReportOption = Annotated[
    Path | None, typer.Option("--report", dir_okay=False, help="Also write an HTML report.")
]
CsvOption = Annotated[Path | None, typer.Option("--csv", dir_okay=False, help="Also write a CSV table.")]
SourcesOption = Annotated[
    Path | None,
    typer.Option(
        "--sources", exists=True, file_okay=False, help="A folder to look for the library's videos in."
    ),
]
