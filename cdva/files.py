"""Where files go, and how they get there whole and without harm to others."""

import codecs
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cdva.errors import CdvaError

DESCRIPTOR_SUFFIX = ".cdva"

AnyPath = str | os.PathLike[str]


class FileKind(NamedTuple):
    """A file is of this kind if it has one of these suffixes, or begins as the ones that we write do.

    A kind that is `text` is never taken for a binary file, whatever that is named.
    """

    noun: str
    suffixes: tuple[str, ...]
    starts: tuple[bytes, ...] = ()
    text: bool = True

    def describes(self, path: Path) -> bool:
        with open(path, "rb") as file:
            head = file.read(4096)
        if self.text and b"\0" in head and not head.startswith(codecs.BOM_UTF16):
            return False
        ours = head.removeprefix(codecs.BOM_UTF8).startswith(self.starts)
        return not head or ours or path.suffix.lower() in self.suffixes


DESCRIPTOR = FileKind("a descriptor", (DESCRIPTOR_SUFFIX,), (b"CDVA",), text=False)
HTML = FileKind("an HTML page", (".html", ".htm"), (b"<!doctype html>",))
CSV = FileKind("a CSV table", (".csv",), (b"query,",))
JSON = FileKind("a JSON file", (".json", ".jsonl"), (b'{"', b"{\n"))


def check_output(path: AnyPath, kind: FileKind, inputs: Iterable[AnyPath] = ()) -> None:
    """Raise CdvaError if writing here would destroy one of the inputs, or a file of another kind."""
    if not os.path.exists(path):
        return
    if any(is_same_file(path, other) for other in inputs):
        raise CdvaError(f"{path}: is the input, so it will not be overwritten")
    if not (os.path.isfile(path) and kind.describes(Path(path))):
        raise CdvaError(f"{path}: exists and is not {kind.noun}, so it will not be overwritten")


@contextmanager
def write_output(path: AnyPath, kind: FileKind, inputs: Iterable[AnyPath] = ()) -> Iterator[BinaryIO]:
    """As `atomic_write`, for a path that the user names, and so may have mistyped."""
    check_output(path, kind, inputs)
    with atomic_write(Path(path)) as file:
        yield file
        check_output(path, kind)


def is_same_file(path: AnyPath, other: AnyPath) -> bool:
    """Tell whether two paths name one file, which need not exist yet."""
    with suppress(OSError):
        return identity_of(path) == identity_of(other)
    return os.path.realpath(path) == os.path.realpath(other)


def identity_of(path: AnyPath) -> tuple[int, int] | str:
    """Return what is equal for all links to a file. It means nothing on another machine."""
    status = os.stat(path)
    # Some network file systems give every file the inode 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".cdva-{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def cache_folder() -> Path:
    """Return the folder for what can be made again, such as exported networks."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CDVA_CACHE") or user_cache_path("cdva"))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
