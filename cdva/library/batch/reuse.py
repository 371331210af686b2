"""Giving a moved, renamed or copied video the descriptor that it already has."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cdva.codec import DescriptorFile, StreamWriter, budget, loads
from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR, atomic_write, check_output
from cdva.library.batch.plan import Reuse
from cdva.library.batch.staging import move


def carry_out(reuses: Sequence[Reuse], staging: Path) -> Iterator[tuple[Reuse, bool]]:
    """Yield each reuse as it is done, with False if the video has to be encoded after all.

    No descriptor is replaced before those that need it are done, so files may also swap their names.
    """
    pending = {reuse.task.target: reuse for reuse in reuses}
    users = Counter(reuse.donor.path for reuse in reuses)
    ready = [reuse for reuse in reuses if not users[reuse.task.target]]
    held: dict[Path, bytes] = {}
    while pending:
        if not ready:
            # What is left are cycles, and one descriptor in memory breaks one.
            ready.append(next(iter(pending.values())))
            held = {ready[0].task.target: _read(ready[0].task.target)}
        reuse = ready.pop()
        del pending[reuse.task.target]
        donor = reuse.donor.path
        users[donor] -= 1
        is_last_use = not users[donor]
        data = held[donor] if donor in held else _read(donor)
        try:
            _place(reuse, data, staging / "reused", moves=reuse.moves and is_last_use)
        except (OSError, CdvaError):
            yield reuse, False
        else:
            yield reuse, True
        if is_last_use and donor in pending:
            ready.append(pending[donor])


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _place(reuse: Reuse, data: bytes, staged: Path, moves: bool) -> None:
    target = reuse.task.target
    check_output(target, DESCRIPTOR)
    if reuse.donor.needs_checking:
        loads(data)
    with atomic_write(staged) as file:
        file.write(_renamed(data, reuse.task.source.name))
    if moves:
        # Renamed first, so that a kill at any moment leaves one descriptor, and never two.
        move(reuse.donor.path, target)
    move(staged, target)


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
