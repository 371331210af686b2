"""Bringing a folder's index up to date: new files go into new parts, and small parts are merged."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from cdva.codec.metadata import pack_header
from cdva.descriptor import Block
from cdva.errors import CdvaError, DescriptorError
from cdva.library.index.catalogue import Catalogue, IndexedFile
from cdva.library.index.keys import Keys, is_indexed, keys_of
from cdva.library.index.part import Part, merge_parts, write_part
from cdva.library.listing import Listing, Location, list_descriptors
from cdva.library.stamp import Stamp
from cdva.library.state import state_folders
from cdva.progress import Progress

# The number rises whenever keys or files change their meaning.
INDEX_FOLDER = "index-1"
# Descriptors of this many bytes make one part, and are the most that a kill can cost a worker.
BATCH_BYTES = 48 << 20
BATCHES_BETWEEN_MERGES = 52
MAX_PART_POSTINGS = 64_000_000
# A part is merged with the smaller ones unless it is this many times their size.
MERGE_RATIO = 3

_STATE_FAULTS = (OSError, sqlite3.Error)


@dataclass
class Contents:
    """The sound descriptors of a folder, and a message for each other one, both by path within it."""

    entries: dict[str, IndexedFile] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    def lacking(self, stamps: Mapping[str, Stamp]) -> dict[str, Stamp]:
        return {name: s for name, s in stamps.items() if name not in self.entries and name not in self.faults}


def read_unindexed(folder: Location, stamps: Mapping[str, Stamp], contents: Contents) -> None:
    """Add files by their header alone. A search compares each of them in full."""
    for name, stamp in stamps.items():
        try:
            with folder.child(name).open() as file:
                contents.entries[name] = IndexedFile(
                    stamp, pack_header(file.header), file.trailer.duration_ms
                )
        except DescriptorError as error:
            contents.faults[name] = str(error)


def update_index(
    folder: Location,
    listing: Listing | None = None,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
    rebuild: bool = False,
    required: bool = True,
) -> Contents:
    """Index what is new or changed. What the folder's own index cannot take goes to one in the user's cache.

    If neither can be written, that is an error where the index is `required`, and else a warning.
    """
    listing = listing or list_descriptors(folder)
    contents, stamps, causes = Contents(faults=dict(listing.faults)), listing.stamps, []
    for state in state_folders(Path(folder.path)):
        catalogue = Catalogue(state / INDEX_FOLDER)
        known = _readable(catalogue)
        try:
            # A search writes only if it must. Asked for by itself, an update also tidies up after a kill.
            if required or stamps != {name: entry.stamp for name, entry in known.items()}:
                with catalogue.writing(rebuild) as known:
                    _Update(folder, catalogue, known, contents.faults).run(stamps, executor, progress)
        except _STATE_FAULTS as error:
            causes.append(f"{catalogue.folder}: {getattr(error, 'strerror', None) or error}")
            if rebuild:
                continue
        contents.entries |= {name: entry for name, entry in known.items() if stamps.get(name) == entry.stamp}
        if not (stamps := contents.lacking(stamps)):
            return contents

    message = f"cannot write the index ({'; '.join(causes)})"
    if required:
        raise CdvaError(f"{message}; make room, or set CDVA_CACHE to another folder")
    logging.getLogger("cdva").warning("%s; %d descriptors are searched without it", message, len(stamps))
    read_unindexed(folder, stamps, contents)
    return contents


def _readable(catalogue: Catalogue) -> dict[str, IndexedFile]:
    with suppress(*_STATE_FAULTS, ValueError, TypeError):
        return catalogue.read()
    return {}


class _Update:
    """One writer's work. `entries` follows the catalogue, commit by commit."""

    def __init__(
        self, folder: Location, catalogue: Catalogue, entries: dict[str, IndexedFile], faults: dict[str, str]
    ) -> None:
        self._folder, self._catalogue, self._entries, self._faults = folder, catalogue, entries, faults

    def run(self, stamps: Mapping[str, Stamp], executor: Executor | None, progress: Progress | None) -> None:
        # Another writer may have listed the folder later, and added files that our listing lacks.
        differing = [name for name, entry in self._entries.items() if stamps.get(name) != entry.stamp]
        if stale := [name for name in differing if name in stamps or not self._is_current(name)]:
            self._catalogue.record({}, stale)
            for name in stale:
                del self._entries[name]
        self._add({name: s for name, s in stamps.items() if name not in self._entries}, executor, progress)
        self._tidy()

    def _tidy(self) -> None:
        # This only saves room and time, so it can wait for a disk that is not full.
        with suppress(*_STATE_FAULTS):
            self._catalogue.sweep(self._entries)
            while group := self._next_merge():
                self._merge(group)
                self._catalogue.sweep(self._entries)

    def _is_current(self, name: str) -> bool:
        try:
            return Stamp.of(self._folder.child(name).path) == self._entries[name].stamp
        except OSError:
            return False

    def _add(self, stamps: Mapping[str, Stamp], executor: Executor | None, progress: Progress | None) -> None:
        batches: list[dict[str, Stamp]] = []
        room = 0
        for name in sorted(stamps):
            if room <= 0:
                batches.append({})
                room = BATCH_BYTES
            batches[-1][name] = stamps[name]
            room -= stamps[name].size
        build = partial(_build_part, self._folder, self._catalogue.folder)
        done = 0
        outcomes = (executor.map if executor and len(batches) > 1 else map)(build, batches)
        for number, (built, path) in enumerate(outcomes, 1):
            if part := path and Part(path):
                built.entries |= {
                    name: e._replace(part=part) for name, e in built.entries.items() if e.segments
                }
            if built.entries:
                self._catalogue.record(built.entries)
            self._entries |= built.entries
            self._faults |= built.faults
            done += len(built.entries) + len(built.faults)
            if progress:
                progress(done, len(stamps))
            if number % BATCHES_BETWEEN_MERGES == 0:
                self._tidy()

    def _next_merge(self) -> dict[Part, list[str]]:
        """Choose small parts whose merging is due, or else one that is mostly dead, with their videos."""
        videos: dict[Part, list[str]] = defaultdict(list)
        for name, entry in self._entries.items():
            if entry.part:
                videos[entry.part].append(name)
        parts = sorted(videos, key=lambda part: part.postings)
        totals = np.cumsum([part.postings for part in parts])
        for count in range(len(parts), 1, -1):
            fits = totals[count - 1] <= MAX_PART_POSTINGS
            if fits and parts[count - 1].postings <= MERGE_RATIO * totals[count - 2]:
                return {part: videos[part] for part in parts[:count]}
        for part in parts:
            if 2 * sum(self._entries[name].segments for name in videos[part]) < part.segments:
                return {part: videos[part]}
        return {}

    def _merge(self, group: dict[Part, list[str]]) -> None:
        sources, moved, count = [], {}, 0
        for part, names in group.items():
            numbers = np.full(part.segments, -1)
            for name in names:
                entry = self._entries[name]
                numbers[entry.first : entry.first + entry.segments] = count + np.arange(entry.segments)
                moved[name] = entry._replace(first=count)
                count += entry.segments
            sources.append((part, numbers))
        merged = Part(merge_parts(self._catalogue.folder, sources, count))
        moved = {name: entry._replace(part=merged) for name, entry in moved.items()}
        self._catalogue.record(moved)
        self._entries |= moved


def _build_part(folder: Location, state: Path, stamps: dict[str, Stamp]) -> tuple[Contents, Path | None]:
    """Index a batch from its global and deep blocks. A file that changes meanwhile keeps its old stamp."""
    contents, count = Contents(), 0
    keys: list[Keys] = []
    for name, stamp in stamps.items():
        try:
            with folder.child(name).open() as file:
                entry = IndexedFile(stamp, pack_header(file.header), file.trailer.duration_ms)
                if is_indexed(file.header.model):
                    segments = file.descriptor(Block.GLOBAL | Block.DEEP).segments
                    keys.append(keys_of([segment.keyframes for segment in segments], count))
                    entry = entry._replace(first=count, segments=len(segments))
            contents.entries[name] = entry
            count += entry.segments
        except DescriptorError as error:
            contents.faults[name] = str(error)
    return contents, write_part(state, keys, count) if count else None
