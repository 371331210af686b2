"""`cdva train`."""

from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import prepare_outputs, progress_bar
from cdva.cli.options import BackboneOption, DeviceOption, ProfileOption, WeightsOption
from cdva.files import JSON


def train(
    inputs: Annotated[list[Path], typer.Argument(help="Videos, images, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the tables.")],
    profile: ProfileOption = "default",
    backbone: BackboneOption = None,
    device: DeviceOption = "cpu",
    seed: Annotated[int, typer.Option(min=0, help="The same seed and inputs give the same tables.")] = 0,
    samples: Annotated[
        int | None, typer.Option(help="Run the network on about this many pictures, not on 64 a file.")
    ] = None,
    weights: WeightsOption = None,
) -> None:
    """Fit the tables to your own footage, for use with --tables."""
    from cdva.encoder import Settings, training
    from cdva.features.tables import SIFT_FILE

    prepare_outputs([((output / SIFT_FILE).with_suffix(".json"), JSON)])
    with progress_bar("Reading") as progress:
        settings = Settings(profile, backbone=backbone, device=device, weights=weights)
        training.train(inputs, output, settings, seed=seed, progress=progress, samples=samples)
