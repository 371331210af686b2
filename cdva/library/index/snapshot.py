"""A library at one moment. It never changes, so searches need no lock."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdva.codec.metadata import parse_header
from cdva.descriptor import Header
from cdva.library.index.catalogue import IndexedFile
from cdva.library.index.part import DISTANCE_BITS, SEGMENT_BITS, Part
from cdva.library.listing import Location
from cdva.matching.compare import require_same_model


class Shard(NamedTuple):
    """A part, and the library-wide number of each of its segments, or -1 if the video is gone."""

    part: Part
    numbers: np.ndarray
    dead: np.ndarray

    def renumber(self, hits: np.ndarray) -> np.ndarray:
        own = hits >> DISTANCE_BITS & ((1 << SEGMENT_BITS) - 1)
        return hits + ((self.numbers[own] - own) << DISTANCE_BITS)


class Snapshot:
    """Videos are numbered in the order of their paths, and segments likewise, whatever part holds them."""

    def __init__(self, folder: Location, entries: dict[str, IndexedFile]) -> None:
        self.folder, self.names = folder, sorted(entries)
        ordered = [entries[name] for name in self.names]
        self.header = common_header(folder, entries)
        self.unindexed = [video for video, entry in enumerate(ordered) if not entry.part]

        counts = np.array([entry.segments for entry in ordered], np.int64)
        self.first_segments = counts.cumsum() - counts
        self.video_of = np.arange(len(ordered), dtype=np.int32).repeat(counts)
        firsts = np.array([entry.first for entry in ordered], np.int64)
        videos: dict[Part, list[int]] = defaultdict(list)
        for video, entry in enumerate(ordered):
            if entry.part:
                videos[entry.part].append(video)
        self.shards = []
        for part, held in videos.items():
            sizes, numbers = counts[held], np.full(part.segments, -1)
            within = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
            numbers[firsts[held].repeat(sizes) + within] = self.first_segments[held].repeat(sizes) + within
            self.shards.append(Shard(part, numbers, np.flatnonzero(numbers < 0)))

    @cached_property
    def paths(self) -> list[Path]:
        return [Path(self.folder.name, name) for name in self.names]

    @cached_property
    def videos_by_path(self) -> dict[Path, int]:
        return {path: video for video, path in enumerate(self.paths)}

    def location(self, video: int) -> Location:
        return self.folder.child(self.names[video])


def common_header(folder: Location, entries: dict[str, IndexedFile]) -> Header | None:
    """Return the header that most files have, if there are any. Files of another model are refused."""
    names: dict[bytes, list[str]] = defaultdict(list)
    for name, entry in entries.items():
        names[entry.header].append(name)
    by_use = sorted(names, key=lambda packed: (-len(names[packed]), packed))
    kinds = [(parse_header(packed), folder.child(min(names[packed])).name) for packed in by_use]
    for header, example in kinds[1:]:
        require_same_model(header.model, example, kinds[0][0].model, kinds[0][1])
    return kinds[0][0] if kinds else None
