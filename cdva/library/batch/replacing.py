"""When a descriptor must not be replaced, since it may be all that is left of its video."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from cdva.descriptor import Trailer
from cdva.errors import CdvaError
from cdva.files import is_same_file
from cdva.library.batch.plan import Stored
from cdva.library.batch.task import Task
from cdva.library.file_state import FileState
from cdva.video import fingerprint


def refuse_if_anothers(
    task: Task, old: Stored, new: FileState | None, inputs: Collection[Path], force: bool
) -> None:
    """Raise CdvaError if the target describes another video than the task's source, which reads as `new`.

    Before the source is read whole, its fingerprint stands in. `inputs` are the absolute paths of the batch's
    videos, each of which gets a descriptor of its own.
    """
    if not old.entry:
        if not old.trailer.source.fingerprint and not force:
            raise CdvaError(f"{task.source}: {old.path} describes another stream; --force replaces it")
        return
    seen = old.entry.source
    if seen.path in inputs or is_same_file(seen.path, task.source) or (force and seen.has_gone()):
        return
    with suppress(OSError):
        is_alike = os.path.isfile(task.source) and fingerprint(task.source) == old.entry.fingerprint
        if is_alike and not (new and seen.digest and new.digest != seen.digest):
            return
    other_way = "replace it with --force" if seen.has_gone() else "delete that descriptor"
    raise CdvaError(
        f"{task.source}: {old.path} describes another video, {seen.path}; "
        f"encode into a subfolder of its own with -o, or {other_way}"
    )


def refuse_if_less(task: Task, old: Stored, trailer: Trailer, new: FileState | None) -> None:
    """Raise CdvaError if the source has lost some of what the target describes."""
    was_cut = bool(old.entry and new and old.entry.source.is_cut_short_in(new))
    before, now = _seconds_read(old.trailer), _seconds_read(trailer)
    if (trailer.damaged or was_cut) and now < before:
        raise CdvaError(
            f"{task.source}: cut short or damaged, with {now:.1f} s left of {before:.1f} s, "
            f"so {old.path} stays as it was; --force replaces it"
        )


def _seconds_read(trailer: Trailer) -> float:
    return sum(end - start for start, end in trailer.spans_ms) / 1000
