"""Deciding, for each video of a batch, whether a descriptor of it exists already, and where."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cdva.codec import DescriptorFile
from cdva.errors import DescriptorError
from cdva.library.batch.task import Task, content_digest, is_pipe
from cdva.library.source_record import RecordedSource
from cdva.library.state import Stamp
from cdva.video import fingerprint


class Reuse(NamedTuple):
    """The descriptor at `donor` describes the task's source. It is moved if its own source has gone."""

    task: Task
    stamp: Stamp
    donor: Path
    moves: bool


@dataclass
class Plan:
    """`current` are the targets that are up to date, though their files were touched."""

    current: dict[Path, RecordedSource] = field(default_factory=dict)
    reuses: list[Reuse] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)


class _Donor(NamedTuple):
    """A descriptor with the wanted recipe. It has an entry only if it is still as recorded."""

    path: Path
    fingerprint: bytes
    name: str
    damaged: bool
    entry: RecordedSource | None


def is_untouched(source: Path, target: Path, entry: RecordedSource | None, recipe: str) -> bool:
    """Tell by `stat` alone that a target is up to date."""
    with suppress(OSError):
        return bool(
            entry
            and (entry.recipe, entry.source) == (recipe, source.absolute())
            and (entry.source_stamp, entry.target_stamp) == (Stamp.of(source), Stamp.of(target))
        )
    return False


def make_plan(
    tasks: Sequence[Task], entries: Mapping[Path, RecordedSource], recipe: str, strays: Iterable[Path]
) -> Plan:
    """Sort the tasks by what they need. `strays` are descriptors that no entry lists."""
    targets = {task.target for task in tasks}

    @cache
    def donor_at(path: Path) -> _Donor | None:
        return _read_donor(path, entries.get(path), recipe)

    holders = defaultdict(list)
    for path, entry in entries.items():
        holders[entry.fingerprint].append(path)
    for path in sorted({*targets, *strays}):
        if donor := donor_at(path):
            holders[donor.fingerprint].append(path)

    plan = Plan()
    for task in tasks:
        found = None
        if holders and not is_pipe(task.source):
            with suppress(OSError):
                stamp, content = Stamp.of(task.source), fingerprint(task.source)
                donors = filter(None, map(donor_at, dict.fromkeys([task.target, *holders.get(content, [])])))
                found = _choose(task, stamp, [donor for donor in donors if donor.fingerprint == content])
        if not found:
            plan.tasks.append(task)
            continue
        task = task._replace(check=not found.entry, digest=found.entry.source_digest if found.entry else b"")
        if found.path != task.target or found.name != task.source.name:
            moves = found.path not in targets and _has_gone(found.entry)
            plan.reuses.append(Reuse(task, stamp, found.path, moves))
        elif found.entry:
            plan.current[task.target] = found.entry._replace(
                target_stamp=Stamp.of(task.target), source=task.source.absolute(), source_stamp=stamp
            )
        else:
            plan.tasks.append(task)
    return plan


def _read_donor(path: Path, entry: RecordedSource | None, recipe: str) -> _Donor | None:
    if not os.path.isfile(path):
        return None
    with suppress(OSError, DescriptorError), DescriptorFile(path) as file:
        source, made_with = file.trailer.source, repr(file.header)
        if entry and (entry.fingerprint, entry.target_stamp.size) == (source.fingerprint, file.size):
            made_with = entry.recipe if entry.recipe.startswith(made_with) else made_with
        else:
            entry = None
        if entry and not entry.target_stamp.looks_like(Stamp.of(path)):
            entry = None
        if made_with == recipe:
            return _Donor(path, source.fingerprint, source.name, file.trailer.damaged, entry)
    return None


def _choose(task: Task, stamp: Stamp, donors: list[_Donor]) -> _Donor | None:
    """Return the best of the descriptors that have the source's fingerprint: its own, or one to move."""
    digest = cache(lambda: content_digest(task.source))

    def describes_source(donor: _Donor) -> bool:
        if not donor.entry:
            # A download that was unfinished can have the size and the samples of the finished one.
            return not donor.damaged
        if donor.entry.source_stamp.looks_like(stamp):
            return True
        if donor.entry.source_digest:
            return donor.entry.source_digest == digest()
        return not donor.damaged and donor.entry.source != task.source.absolute()

    ranked = sorted(donors, key=lambda donor: (donor.path != task.target, not _has_gone(donor.entry)))
    # An entry that tells the source from a descriptor's own outweighs the bare fingerprints of others.
    if any(donor.entry for donor in ranked):
        ranked = [donor for donor in ranked if donor.entry or donor.path == task.target]
    return next(filter(describes_source, ranked), None)


def _has_gone(entry: RecordedSource | None) -> bool:
    """Tell a source that is no longer there from one whose disk is unplugged."""
    if not entry or os.path.lexists(entry.source):
        return False
    for folder in entry.source.parents:
        with suppress(OSError):
            return os.stat(folder).st_dev == entry.source_stamp.device
    return False
