"""A batch's descriptors and their record, which change together and one batch at a time."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from cdva.codec import DescriptorFile
from cdva.errors import CdvaError
from cdva.files import DESCRIPTOR, check_output
from cdva.library.batch.plan import Reuse, Stored, is_untouched, make_plan
from cdva.library.batch.replacing import refuse_if_anothers, refuse_if_less
from cdva.library.batch.reuse import carry_out
from cdva.library.batch.staging import clear_if_left_over, move, staging_folders, staging_in
from cdva.library.batch.task import Done, Task, is_pipe
from cdva.library.file_state import FileState
from cdva.library.prune import remove_empty_folders
from cdva.library.source_record import Record, RecordedSource
from cdva.library.stamp import Stamp
from cdva.video import fingerprint


class Targets:
    """`sources` maps each target to its video. They lie under `folder`, unless one file was named."""

    def __init__(
        self, sources: Mapping[Path, Path], folder: Path | None, recipe: str, force: bool, is_cache: bool
    ) -> None:
        self._sources, self._recipe, self._force, self._is_cache = sources, recipe, force, is_cache
        self._record = Record(folder)
        self._folder = folder or next(iter(sources)).parent
        # Descriptors that live on under another name, so that nothing is lost with them.
        self._handed_on: set[Path] = set()

    def entries(self) -> dict[Path, RecordedSource]:
        """Return the entries that may bear on these targets."""
        if len(self._sources) != 1:
            return self._record.entries()
        # Adding one video should not cost more in a large library.
        [(target, source)] = self._sources.items()
        entries = {target: entry} if (entry := self._record.entry_at(target)) else {}
        if self._record.folder and not is_pipe(source):
            with suppress(OSError):
                entries |= self._record.entries_with(fingerprint(source))
        return entries

    def tidy(self) -> None:
        for staging in staging_folders(self._folder):
            with self._record.changing():  # Under it, no run is between making its folder and locking it.
                clear_if_left_over(staging)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        with ExitStack() as stack:
            try:
                with self._record.changing():
                    staging = stack.enter_context(staging_in(self._folder))
            except OSError as error:
                raise CdvaError(f"{self._folder}: {error.strerror}") from None
            yield staging

    def reuse(self, tasks: list[Task], staging: Path) -> tuple[list[Path], list[Path], list[Task]]:
        """Take the descriptors that exist. Return the current targets, the reused, and the tasks left."""
        with self._record.changing():
            entries = self.entries()
            # Another batch may have been at work since this one looked.
            done = {t for t in tasks if is_untouched(t.source, t.target, entries.get(t.target), self._recipe)}
            plan = make_plan([task for task in tasks if task not in done], entries, self._recipe)
            self._record.update(plan.current)
            reused, (allowed, refused) = [], self._sift(plan.reuses)
            for reuse, is_placed in carry_out(allowed, staging):
                if is_placed:
                    self._note(reuse)
                if is_placed and reuse.donor.recipe == self._recipe:
                    reused.append(reuse.task.target)
                else:
                    refused.append(reuse.task)
        return [*(task.target for task in done), *plan.current], reused, plan.tasks + refused

    def check(self, task: Task, source: FileState | None = None, new: Stored | None = None) -> None:
        """Raise CdvaError if replacing the target would lose something. Later steps know more of that."""
        check_output(task.target, DESCRIPTOR, [task.source])
        if self._is_cache or task.target in self._handed_on or not os.path.exists(task.target):
            return
        if old := Stored.at(task.target, self._record.entry_at(task.target)):
            if self._record.folder:
                refuse_if_anothers(task, old, source, self._inputs, self._force)
            if new and not self._force:
                refuse_if_less(task, old, new.trailer, source)

    def commit(self, task: Task, done: Done) -> None:
        """Put a finished descriptor in its place, and on record."""
        try:
            with self._record.changing():
                if done.staged:
                    self.check(task, done.source, Stored.at(done.staged, None))
                    move(done.staged, task.target)
                elif done.checked != Stamp.of(task.target):
                    raise CdvaError(f"{task.source}: another batch has replaced {task.target} meanwhile")
                self._remember(task.target, self._recipe, done.source)
        finally:
            if done.staged:
                done.staged.unlink(missing_ok=True)

    @cached_property
    def _inputs(self) -> set[Path]:
        return {source.absolute() for source in self._sources.values()}

    def _sift(self, reuses: list[Reuse]) -> tuple[list[Reuse], list[Task]]:
        """Set apart the reuses that would lose their target's descriptor. Their videos fail in due course."""
        donors = {reuse.donor.path for reuse in reuses}
        allowed, refused = [], []
        for reuse in reuses:
            try:
                if reuse.task.target not in donors:
                    self.check(reuse.task, reuse.source, reuse.donor)
                allowed.append(reuse)
            except (CdvaError, OSError):
                refused.append(reuse.task)
        return allowed, refused

    def _note(self, reuse: Reuse) -> None:
        donor, target = reuse.donor.path, reuse.task.target
        self._remember(target, reuse.donor.recipe, reuse.source)
        self._handed_on.discard(target)
        if not os.path.exists(donor):
            self._record.update({}, [donor])
            remove_empty_folders(donor, self._folder)
        elif donor != target:
            self._handed_on.add(donor)

    def _remember(self, target: Path, recipe: str, source: FileState | None) -> None:
        if not source:
            self._record.update({}, [target])
            return
        with DescriptorFile(target) as file:
            content = file.trailer.source.fingerprint
        self._record.update({target: RecordedSource(Stamp.of(target), recipe, content, source)})
