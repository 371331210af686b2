"""From what the user names to the descriptor that each video gets."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR, DESCRIPTOR_SUFFIX, check_output
from cdva.video import find_media

STANDARD_INPUT = Path("-")
_MAX_NAME_BYTES = 255


class Layout(NamedTuple):
    """The source of each target, the folder that holds them unless one file was named, and empty inputs."""

    sources: dict[Path, Path]
    folder: Path | None
    empty_folders: list[Path]


def lay_out(inputs: Sequence[Path], output: str | os.PathLike[str]) -> Layout:
    """Give each video its target. Raises CdvaError if the output cannot hold them all."""
    destination = Path(output)
    if not inputs:
        raise CdvaError("there is nothing to encode")
    if os.fspath(output) == "-":
        raise CdvaError("-: the output must be a file or a folder")
    may_be_file = not destination.is_dir() and not os.fspath(output).endswith(("/", os.sep))
    one_file = len(inputs) == 1 and not _is_folder(inputs[0])
    if one_file and may_be_file and (destination.suffix or destination.exists()):
        check_output(destination, DESCRIPTOR, inputs)
        return Layout({destination: inputs[0]}, None, [])
    if destination.exists() and not destination.is_dir():
        raise CdvaError(f"{destination}: is a file, but these inputs need a folder")
    if may_be_file and destination.suffix == DESCRIPTOR_SUFFIX:
        raise CdvaError(f"{destination}: names one descriptor, but these inputs need a folder")

    layout = Layout({}, destination, [])
    for path in inputs:
        found = list(_names(path))
        if not found:
            layout.empty_folders.append(path)
        for source, name in found:
            target = destination / descriptor_name(name)
            other = layout.sources.setdefault(target, source)
            if other != source and os.path.realpath(other) != os.path.realpath(source):
                raise CdvaError(
                    f"{other} and {source} would both be written to {target}; "
                    "encode a folder that holds both, or give them different outputs"
                )
    return layout


def descriptor_name(video: Path | str) -> Path:
    """Return the path of a video's descriptor, with a name that is neither hidden nor too long."""
    name = Path(video).name
    stem = f"_{name}" if name.startswith(".") else name
    if len(os.fsencode(stem + DESCRIPTOR_SUFFIX)) > _MAX_NAME_BYTES:
        ending = f"~{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}"
        while len(os.fsencode(stem + ending + DESCRIPTOR_SUFFIX)) > _MAX_NAME_BYTES:
            stem = stem[:-1]
        stem += ending
    return Path(video).with_name(stem + DESCRIPTOR_SUFFIX)


def _is_folder(path: Path) -> bool:
    return path != STANDARD_INPUT and os.path.isdir(path)


def _names(path: Path) -> Iterator[tuple[Path, Path | str]]:
    if _is_folder(path):
        yield from ((source, source.relative_to(path)) for source in find_media(path))
    else:
        yield path, "stdin" if path == STANDARD_INPUT else path.name
