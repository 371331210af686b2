"""Deciding, for each video of a batch, whether a descriptor of it exists already, and where."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from cdva.codec import DescriptorFile
from cdva.descriptor import Trailer
from cdva.errors import DescriptorError
from cdva.library.batch.task import Task, is_pipe
from cdva.library.file_state import FileState
from cdva.library.source_record import RecordedSource
from cdva.library.stamp import Stamp
from cdva.video import fingerprint

# Ends the recipe of a descriptor that lacks what today's encoder adds, or whose programme is not on record.
_OUTDATED = " outdated"


class Stored(NamedTuple):
    """A descriptor on disk, with its entry if the record has one for this content."""

    path: Path
    stamp: Stamp
    trailer: Trailer
    recipe: str
    entry: RecordedSource | None

    @classmethod
    def at(cls, path: Path, entry: RecordedSource | None) -> Self | None:
        if not os.path.isfile(path):
            return None
        with suppress(OSError, DescriptorError), DescriptorFile(path) as file:
            source, recipe = file.trailer.source, repr(file.header)
            if entry and (entry.fingerprint, entry.target_stamp.size) != (source.fingerprint, file.size):
                entry = None
            if entry and entry.recipe.startswith(recipe):
                recipe = entry.recipe
            if not source.facts or (source.facts.programmes and not entry):
                recipe = repr(file.header) + _OUTDATED
            return cls(path, Stamp.of(path), file.trailer, recipe, entry)
        return None

    @property
    def needs_checking(self) -> bool:
        return not (self.entry and self.entry.target_stamp.looks_like(self.stamp))

    @property
    def is_orphan(self) -> bool:
        return bool(self.entry and self.entry.source.has_gone())


class Reuse(NamedTuple):
    """`donor` describes the task's source. It is moved if its own source has gone."""

    task: Task
    source: FileState
    donor: Stored
    moves: bool


@dataclass
class Plan:
    """`current` are the targets that are up to date, though their files were touched."""

    current: dict[Path, RecordedSource] = field(default_factory=dict)
    reuses: list[Reuse] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)


def is_untouched(source: Path, target: Path, entry: RecordedSource | None, recipe: str) -> bool:
    """Tell by `stat` alone that a target is up to date."""
    with suppress(OSError):
        return bool(
            entry
            and entry.source.opening
            and (entry.recipe, entry.source.path) == (recipe, source.absolute())
            and (entry.source.stamp, entry.target_stamp) == (Stamp.of(source), Stamp.of(target))
        )
    return False


def make_plan(tasks: Sequence[Task], entries: Mapping[Path, RecordedSource], recipe: str) -> Plan:
    """Sort the tasks by what they need."""
    targets = {task.target for task in tasks}
    stored_at = cache(lambda path: Stored.at(path, entries.get(path)))
    holders = defaultdict(list)
    for path, entry in entries.items():
        holders[entry.fingerprint].append(path)

    plan = Plan()
    for task in tasks:
        found = None
        if (holders or stored_at(task.target)) and not is_pipe(task.source):
            with suppress(OSError):
                content = fingerprint(task.source)
                stored = filter(None, map(stored_at, dict.fromkeys([task.target, *holders.get(content, [])])))
                found = _choose(task, [s for s in stored if s.trailer.source.fingerprint == content], recipe)
        if not found:
            plan.tasks.append(task)
            continue
        donor, source = found
        moves = donor.path not in targets and donor.is_orphan
        is_in_place = donor.path == task.target and donor.trailer.source.name == task.source.name
        if donor.recipe != recipe and not moves:
            plan.tasks.append(task)
        elif not is_in_place:
            plan.reuses.append(Reuse(task, source, donor, moves))
        elif donor.needs_checking:
            plan.tasks.append(task._replace(described=source))
        else:
            plan.current[task.target] = RecordedSource(donor.stamp, recipe, content, source)
    return plan


def _choose(task: Task, candidates: list[Stored], recipe: str) -> tuple[Stored, FileState] | None:
    """Of the descriptors that have the source's fingerprint, return the best that was made of its bytes."""
    if not candidates:
        return None
    now = FileState.glance(task.source)
    read_whole = cache(now.with_digest)
    for stored in sorted(
        candidates, key=lambda s: (s.recipe != recipe, s.path != task.target, not s.is_orphan)
    ):
        seen = stored.entry and stored.entry.source
        if seen and seen.digest:
            if seen.is_unchanged_in(now):
                return stored, now._replace(digest=seen.digest)
            if seen.digest == read_whole().digest:
                return stored, read_whole()
        elif _is_likely_of(stored, now, task.target):
            return stored, read_whole()
    return None


def _is_likely_of(stored: Stored, now: FileState, target: Path) -> bool:
    """Without a digest to compare, only the very file that was encoded can keep its descriptor."""
    # An unfinished download can have the size, the time and the samples of the finished one.
    if stored.trailer.damaged:
        return False
    if not stored.entry:
        is_in_place = (stored.path, stored.trailer.source.name) == (target, now.path.name)
        return is_in_place and now.stamp.modified_ns <= stored.stamp.modified_ns
    seen = stored.entry.source
    has_changed_while_read = bool(seen.opening)
    return not has_changed_while_read and seen.inode == now.inode and seen.stamp.looks_like(now.stamp)
