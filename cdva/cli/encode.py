"""`cdva encode`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import ERROR_STATUS, progress_bar, warn
from cdva.cli.options import BackboneOption, DeviceOption, OperatingPointOption, ProfileOption, TablesOption
from cdva.errors import CdvaError, VideoError


def encode(
    inputs: Annotated[list[Path], typer.Argument(help="Videos, images, folders, or - for standard input.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .cdva file, or a folder for several.")],
    operating_point: OperatingPointOption = 16,
    profile: ProfileOption = "default",
    backbone: BackboneOption = None,
    tables: TablesOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Encode videos and images to .cdva descriptors. Exits with 0 if all were encoded, else with 2."""
    from cdva.encoder import Settings, encode_file
    from cdva.video import find_media

    settings = Settings(profile, operating_point, backbone, tables, device)
    jobs = []
    for path in inputs:
        if path.is_dir():
            jobs += [(source, output / f"{source.relative_to(path)}.cdva") for source in find_media(path)]
        else:
            jobs.append(
                (path, output if len(inputs) == 1 and not output.is_dir() else output / f"{path.name}.cdva")
            )
    if not jobs:
        raise CdvaError(f"{inputs[0]}: holds no videos or images")
    failed = False
    for source, target in jobs:
        try:
            with progress_bar(source.name) as progress:
                encode_file(
                    sys.stdin.buffer if str(source) == "-" else source, target, settings, progress=progress
                )
        except VideoError as error:
            warn(str(error))
            failed = True
    raise typer.Exit(ERROR_STATUS if failed else 0)
