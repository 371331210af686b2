"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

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
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
