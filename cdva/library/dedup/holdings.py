"""A library's descriptors: which describe the same, and which are links to one file."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cdva.codec import DescriptorFile
from cdva.descriptor import Trailer
from cdva.errors import DescriptorError
from cdva.files import identity_of
from cdva.library.dedup.signatures import signature_of
from cdva.library.file_state import FileState
from cdva.library.sources import SourceFile, Sources
from cdva.library.stamp import Stamp


class Content(NamedTuple):
    """What was read from a descriptor that had this `stamp`. `key` digests all of it but the video's name."""

    stamp: Stamp
    key: str
    signature: bytes


@dataclass(frozen=True, eq=False)
class Holding:
    """A descriptor of the library. Its video is looked for only when it is asked for."""

    path: Path
    content: Content
    trailer: Trailer
    sources: Sources

    @property
    def duration(self) -> float:
        return self.trailer.duration_ms / 1000

    @cached_property
    def file(self) -> SourceFile:
        return self.sources.locate(self.path, self.trailer.source)

    @cached_property
    def digest(self) -> bytes:
        """The SHA-256 of the video's bytes, which are read unless it is on record. Empty if it is unknown."""
        if self.file.digest or not (self.file.path and self.file.in_reach):
            return self.file.digest
        try:
            return FileState.glance(self.file.path).with_digest().digest
        except OSError:
            return b""

    @property
    def bytes_alone(self) -> int:
        """The bytes that removing the video would free, which are none if it is one of several links."""
        with suppress(OSError):
            if self.file.path and self.file.in_reach and not self.file.path.is_symlink():
                return self.trailer.source.size * (self.file.path.stat().st_nlink <= 1)
        return 0

    def has_changed(self) -> bool:
        try:
            return Stamp.of(self.path) != self.content.stamp
        except OSError:
            return True


def read_holding(path: Path, known: Content | None, sources: Sources) -> Holding:
    stamp = Stamp.of(path)
    with open(path, "rb") as raw, DescriptorFile(path, raw) as file:
        if known and known.stamp == stamp:
            return Holding(path, known, file.trailer, sources)
        nameless = replace(file.trailer, source=replace(file.trailer.source, name=""))
        digest = hashlib.sha256(repr((file.header, nameless)).encode())
        for entry in file.directory:
            raw.seek(entry.offset)
            if len(segment := raw.read(entry.size)) < entry.size:
                raise DescriptorError(f"{path}: the descriptor changed while it was read")
            digest.update(segment)
        return Holding(
            path, Content(stamp, digest.hexdigest()[:32], signature_of(file)), file.trailer, sources
        )


def find_links(holdings: Iterable[Holding]) -> list[list[Holding]]:
    """Return the sets of descriptors that stand for one video. Symbolic links come last in each."""
    alike = defaultdict(list)
    for holding in holdings:
        source = holding.trailer.source
        alike[source.fingerprint or holding.content.key, source.facts and source.facts.programme].append(
            holding
        )
    sets = [linked for same in alike.values() if len(same) > 1 for linked in _links_among(same)]
    return sorted(sets, key=lambda linked: linked[0].path)


def _links_among(holdings: list[Holding]) -> Iterable[list[Holding]]:
    # Two descriptors are linked if they are one file, or if their videos are.
    by_descriptor = defaultdict(list)
    for holding in holdings:
        by_descriptor[identity_of(holding.path) if holding.path.exists() else holding.path].append(holding)
    by_video: dict[object, list[Holding]] = defaultdict(list)
    for identity, names in by_descriptor.items():
        by_video[next(filter(None, (name.file.identity for name in names)), identity)] += names
    return (sorted(names, key=_link_order) for names in by_video.values() if len(names) > 1)


def _link_order(holding: Holding) -> tuple[bool, bool, Path]:
    is_symbolic = os.path.islink(holding.path) or os.path.islink(holding.file.path or "")
    return is_symbolic, not holding.file.in_reach, holding.path
