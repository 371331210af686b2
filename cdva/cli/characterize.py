"""`cdva characterize`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cdva.cli.console import prepare_outputs, print_json, printable, progress_bar, warn
from cdva.cli.options import DeviceOption
from cdva.extras import require_research


def characterize(
    source: Annotated[
        Path,
        Argument(
            metavar="INPUT", help="A folder of videos, an STVD folder, or a CSV of reference, copy, offset."
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the report and its tables.")],
    features: Annotated[
        list[str] | None,
        Option(
            help="all (the paper's nine), nip, scfv, or a timm backbone, alone or followed by "
            "-fc, -mac or -rmac. Join several with commas.  [default: vgg16-mac]"
        ),
    ] = None,
    rate: Annotated[float, Option(help="Frames a second taken from copies.")] = 1.0,
    negative_rate: Annotated[
        float | None, Option(help="Frames a second from unrelated videos.  [default: --rate; STVD: 0.08]")
    ] = None,
    series_rate: Annotated[
        float | None, Option(help="Frames a second for the categories; the paper has 30.  [default: --rate]")
    ] = None,
    alpha: Annotated[
        float | None,
        Option(help="The deviation above which a frame is not consistent.  [default: the elbow]"),
    ] = None,
    copies: Annotated[int, Option(help="Copies to make of each reference in a folder of videos.")] = 5,
    segment: Annotated[float, Option(help="Seconds to use of each reference in a folder of videos.")] = 25.0,
    seed: Annotated[int, Option(help="Chooses the split and the copies' transforms.")] = 0,
    videos: Annotated[
        Path | None, Option(exists=True, file_okay=False, help="Where a CSV's videos are, if not beside it.")
    ] = None,
    device: DeviceOption = "cpu",
    as_json: Annotated[bool, Option("--json", help="Print the summary as one JSON object.")] = False,
) -> None:
    """Measure which features find copies of your footage, and which frames can be found."""
    require_research("characterization")
    from cdva.analysis.characterization import study, tables
    from cdva.analysis.characterization.features import DEFAULT_FEATURE
    from cdva.analysis.characterization.report import FILE_KINDS, write_report

    options = study.Options(
        features or [DEFAULT_FEATURE],
        rate,
        negative_rate,
        series_rate,
        alpha,
        copies,
        segment,
        seed,
        videos,
        device,
    )
    prepare_outputs([(output / name, kind) for name, kind in FILE_KINDS.items()], [source])
    with progress_bar("characterizing") as progress:
        result = study.characterize(source, options, progress)
    for note in result.notes:
        warn(note)
    page, summary = write_report(result, output), tables.summary(result)
    if as_json:
        print_json(summary)
        return
    for name, f1 in summary["top_f1"].items():
        print(f"top F1 {f1:.3f}  {name}")
    counts = ", ".join(f"{name} {count}" for name, count in summary["categories"].items())
    print(f"{summary['indices']} indices by {summary['categorized_feature']}: {counts}")
    print(printable(str(page)))
