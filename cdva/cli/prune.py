"""`cdva prune`."""

from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import print_json, printable, progress_bar, warn
from cdva.cli.options import JsonOption, SourcesOption
from cdva.errors import ArgumentError


def prune(
    db: Annotated[Path, typer.Argument(metavar="DB", readable=False, help="A folder of descriptors.")],
    remove: Annotated[bool, typer.Option("--remove", help="Delete those whose videos are gone.")] = False,
    every: Annotated[
        bool, typer.Option("--all", help="With --remove: also if the video changed, or its disk is away.")
    ] = False,
    json: JsonOption = False,
    sources: SourcesOption = None,
) -> None:
    """List the descriptors whose videos are out of reach, and remove them on request."""
    from cdva.library.prune import find_orphans, remove_descriptor, remove_empty_folders

    if every and not remove:
        raise ArgumentError("all", "goes with --remove")
    with progress_bar("Looking for the videos") as progress:
        orphans = find_orphans(db, sources=sources, progress=progress)
    removed = {orphan for orphan in orphans if remove and (every or orphan.state == "gone")}
    for orphan in removed:
        remove_descriptor(db, orphan.descriptor)
        remove_empty_folders(orphan.descriptor, db)
    for orphan in orphans:
        descriptor, video, state = map(str, orphan)
        if json:
            print_json(
                {"descriptor": descriptor, "video": video, "state": state, "removed": orphan in removed}
            )
        else:
            print(printable(f"{state:7}  {video}  ({'removed ' * (orphan in removed)}{descriptor})"))
    warn(_summary(len(orphans), len(removed), remove))


def _summary(found: int, removed: int, asked: bool) -> str:
    if not found:
        return "every video on record is in reach"
    if not asked:
        return f"{found:,} video(s) out of reach; --remove deletes the descriptors of those that are gone"
    kept = f"; kept {found - removed:,} whose video changed or is away, which --all removes too"
    return f"removed {removed:,} descriptor(s){kept * (found > removed)}"
