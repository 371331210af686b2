"""Giving a moved, renamed or copied video the descriptor that it already has."""

import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cdva.codec import DescriptorFile, StreamWriter, budget, loads
from cdva.errors import CdvaError
from cdva.files import atomic_write
from cdva.library.batch.plan import Reuse
from cdva.library.batch.task import content_digest, entry_for, staged
from cdva.library.source_record import RecordedSource


def carry_out(reuses: Sequence[Reuse], folder: Path | None) -> Iterator[tuple[Reuse, RecordedSource | None]]:
    """Yield each reuse with its new entry, or with None if the video has to be encoded after all.

    No descriptor is replaced before those that need it are done, so files may also swap their names.
    """
    pending = {reuse.task.target: reuse for reuse in reuses}
    users = Counter(reuse.donor for reuse in reuses)
    ready = [reuse for reuse in reuses if not users[reuse.task.target]]
    held: dict[Path, bytes] = {}
    while pending:
        if not ready:
            # What is left are cycles, and one descriptor in memory breaks one.
            ready.append(next(iter(pending.values())))
            held = {ready[0].task.target: _read(ready[0].task.target)}
        reuse = ready.pop()
        del pending[reuse.task.target]
        users[reuse.donor] -= 1
        is_last_use = not users[reuse.donor]
        data = held[reuse.donor] if reuse.donor in held else _read(reuse.donor)
        entry = None
        with suppress(OSError, CdvaError):
            _place(reuse, data, moves=reuse.moves and is_last_use)
            entry = entry_for(reuse.task, reuse.stamp, reuse.task.digest or content_digest(reuse.task.source))
        if folder:
            _remove_empty_folders(reuse.donor, folder)
        yield reuse, entry
        if is_last_use and reuse.donor in pending:
            ready.append(pending[reuse.donor])


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _place(reuse: Reuse, data: bytes, moves: bool) -> None:
    target = reuse.task.target
    if reuse.task.check:
        loads(data)
    renamed = _renamed(data, reuse.task.source.name)
    with staged(target) as path:
        with atomic_write(path) as file:
            file.write(renamed)
        if moves:
            # Renamed first, so that a kill at any moment leaves one descriptor, and never two.
            os.replace(reuse.donor, target)


def _renamed(data: bytes, name: str) -> bytes:
    """Return the descriptor with this name in its trailer, unless that would take it over its ceiling."""
    output = io.BytesIO()
    with DescriptorFile(name, io.BytesIO(data)) as file:
        writer = StreamWriter(output, file.header)
        for entry in file.directory:
            writer.write(data[entry.offset : entry.offset + entry.size])
        writer.finish(replace(file.trailer, source=replace(file.trailer.source, name=name)))
    ceiling = budget(file.header.operating_point, file.trailer.duration_ms)
    return data if len(data) <= ceiling < writer.size else output.getvalue()


def _remove_empty_folders(path: Path, folder: Path) -> None:
    with suppress(OSError):
        for parent in path.relative_to(folder).parents[:-1]:
            (folder / parent).rmdir()
