"""A quarantine folder: the files under their own full paths, and a record of each set that moved together.

A record is written before its files move, and says `unsettled` while they are on their way in either
direction. Whoever finds one so puts its files back, which is all the recovery there is.
"""

import json
import logging
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from filelock import FileLock, Timeout

from cdva.errors import CdvaError, describe
from cdva.files import atomic_write
from cdva.library.dedup.quarantining.moving import drop_partial, is_copy_of, move
from cdva.library.file_state import FileState

RECORDS = ".cdva-quarantine"
_SETTLED, _UNSETTLED = ".json", ".unsettled"


class Moved(NamedTuple):
    """A file that belongs at `origin`, and its place in quarantine."""

    origin: Path
    held: Path


class _Record(msgspec.Struct):
    """`files` has each origin's place in the folder. `disk` is the mount point that they came from."""

    files: Annotated[dict[str, str], msgspec.Meta(min_length=1)]
    disk: str


def is_in_quarantine(path: Path) -> bool:
    return any((folder / RECORDS).is_dir() for folder in Path(os.path.realpath(path)).parents)


@contextmanager
def open_folder(path: Path) -> Iterator["Folder"]:
    """Make the folder if need be, and keep other runs out of it."""
    (path / RECORDS).mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path / RECORDS / "lock", timeout=0):
            yield Folder(path.resolve())
    except Timeout:
        raise CdvaError(f"{path}: another run is moving files in this quarantine folder") from None


class Folder:
    def __init__(self, path: Path) -> None:
        self._path, self._records = path, path / RECORDS

    def origins(self) -> set[Path]:
        """Return where the files that it holds belong."""
        return {
            file.origin for record in self._records.glob(f"*{_SETTLED}") for file in self._read(record)[0]
        }

    def take(self, origins: Sequence[Path]) -> list[Moved]:
        """Move all of these files in, or none."""
        files = [Moved(origin, self._place_for(origin)) for origin in origins]
        record = self._records / f"{secrets.token_hex(8)}{_UNSETTLED}"
        places = {str(origin): held.relative_to(self._path).as_posix() for origin, held in files}
        with atomic_write(record) as file:
            file.write(
                json.dumps({"files": places, "disk": FileState.glance(origins[0]).disk}, indent=1).encode()
            )
        try:
            for origin, held in files:
                move(origin, held)
            os.rename(record, record.with_suffix(_SETTLED))
        except BaseException:
            with suppress(OSError, CdvaError):
                self._put_back(record)
            raise
        return files

    def put_back(self, *, everything: bool) -> tuple[list[Moved], list[str]]:
        """Restore what is unsettled, or all. Return those files, and a line for each set that stays."""
        restored, faults = [], []
        for record in sorted(self._records.iterdir()):
            if record.suffix == _UNSETTLED or (everything and record.suffix == _SETTLED):
                try:
                    restored += self._put_back(record)
                except (OSError, CdvaError) as error:
                    faults.append(describe(error))
        return restored, faults

    def _put_back(self, record: Path) -> list[Moved]:
        files, disk = self._read(record)
        if not os.path.ismount(disk):
            raise CdvaError(f"{disk}: is not mounted, so {files[0].held} stays in quarantine")
        if record.suffix == _SETTLED:
            # A set comes back whole or not at all.
            for origin, held in files:
                if os.path.lexists(held) and os.path.lexists(origin) and not is_copy_of(origin, held):
                    raise CdvaError(f"{origin}: is taken by another file, so {held} stays in quarantine")
                if not (os.path.lexists(held) or os.path.lexists(origin)):
                    logging.getLogger("cdva").warning(
                        "%s: was taken out of quarantine, so it is not restored", held
                    )
            record = record.rename(record.with_suffix(_UNSETTLED))
        restored = [file for file in files if os.path.lexists(file.held)]
        for file in files:
            drop_partial(file.origin)
            drop_partial(file.held)
        for origin, held in restored:
            move(held, origin)
        for file in files:
            self._remove_empty_folders(file.held)
        record.unlink()
        return restored

    def _read(self, record: Path) -> tuple[list[Moved], str]:
        try:
            read = msgspec.convert(json.loads(record.read_bytes()), _Record)
        except (ValueError, msgspec.ValidationError) as error:
            raise CdvaError(
                f"{record}: is damaged ({error}); its files lie under their own full paths"
            ) from None
        files = [
            Moved(Path(origin), Path(os.path.normpath(self._path / held)))
            for origin, held in read.files.items()
        ]
        if not all(origin.is_absolute() and held.is_relative_to(self._path) for origin, held in files):
            raise CdvaError(f"{record}: is damaged, as it names a file outside its folder")
        return files, read.disk

    def _place_for(self, origin: Path) -> Path:
        """Return the file's own full path under the folder, or under a numbered one if that is taken."""
        parts = [origin.drive.strip(":\\/"), *origin.parts[1:]]
        places = (self._path.joinpath(f"({number})" if number > 1 else "", *parts) for number in count(1))
        return next(place for place in places if not os.path.lexists(place))

    def _remove_empty_folders(self, held: Path) -> None:
        for folder in held.relative_to(self._path).parents[:-1]:
            with suppress(OSError):
                (self._path / folder).rmdir()
