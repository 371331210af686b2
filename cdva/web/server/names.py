"""Clients name files by their paths within a folder, and no name leads outside it."""

import errno
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from cdva.web.server.limits import Refusal

_BAD_NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ)


def path_within(folder: Path, name: str, suffix: str = "") -> Path:
    parts = name.split("/")
    plain = all(part[:1] not in ("", ".") and Path(part).name == part for part in parts)
    if not plain or "\0" in name or not name.endswith(suffix):
        ending = f" that ends in {suffix}" if suffix else ""
        raise Refusal(
            HTTPStatus.BAD_REQUEST,
            f"{name}: a name must be a path within the library{ending}, with no part that starts with a dot",
        )
    return folder.joinpath(*parts)


def require_no_way_out(folder: Path, path: Path, name: str) -> None:
    if not Path(os.path.realpath(path.parent)).is_relative_to(os.path.realpath(folder)):
        raise Refusal(HTTPStatus.FORBIDDEN, f"{name}: a link leads from there out of the library")


@contextmanager
def storable(name: str) -> Iterator[None]:
    """Blame the name for the faults in writing a file that it causes."""
    try:
        yield
    except OSError as error:
        if error.errno not in _BAD_NAME_ERRORS:
            raise
        raise Refusal(HTTPStatus.BAD_REQUEST, f"{name}: no file can have this name here") from None


def folded(text: str) -> str:
    """Return text as people compare it: without case or accents, however those are encoded."""
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)).casefold()
