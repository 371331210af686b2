"""A library's descriptors as copies: what each holds, which is better, and which are links to one file."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cdva.codec import DescriptorFile
from cdva.descriptor import Source
from cdva.errors import DescriptorError
from cdva.library.sources import own_source
from cdva.library.state import Stamp


class Content(NamedTuple):
    """What a descriptor says of its video. `key` is a digest of all of it but the video's name."""

    key: str
    fingerprint: str
    name: str
    damaged: bool
    width: int
    height: int
    size: int
    duration: float

    @property
    def rank(self) -> tuple[bool, int, int, str]:
        """Sorts the best copy first. `reason_for` words the same order."""
        return self.damaged, -self.width * self.height, -self.size, self.key


class Member(NamedTuple):
    path: Path
    stamp: Stamp
    content: Content


def read_content(path: Path) -> Content:
    with open(path, "rb") as raw, DescriptorFile(path, raw) as file:
        trailer, source = file.trailer, file.trailer.source
        nameless = replace(trailer, source=replace(source, name=""))
        digest = hashlib.sha256(repr((file.header, nameless)).encode())
        for entry in file.directory:
            raw.seek(entry.offset)
            if len(segment := raw.read(entry.size)) < entry.size:
                raise DescriptorError(f"{path}: the descriptor changed while it was read")
            digest.update(segment)
    return Content(
        digest.hexdigest()[:32],
        source.fingerprint.hex(),
        source.name,
        trailer.damaged,
        source.width,
        source.height,
        source.size,
        trailer.duration_ms / 1000,
    )


def reason_for(best: Content, second: Content) -> str:
    if best.damaged != second.damaged:
        return "the only one without damage"
    picture = f"{best.width}x{best.height}"
    if best.width * best.height != second.width * second.height:
        return f"the largest picture, {picture} against {second.width}x{second.height}"
    if best.size != second.size:
        return f"the largest file at {picture}, {best.size:,} bytes against {second.size:,}"
    if best.key == second.key:
        return "the first by name of identical files"
    return f"tied with another at {picture} and {best.size:,} bytes"


def find_links(copies: Iterable[Member]) -> list[list[Path]]:
    """Return the sets of descriptors that stand for one file. Symbolic links come last in each."""
    alike = defaultdict(list)
    for copy in copies:
        alike[copy.content.fingerprint or copy.content.key].append(copy)
    return sorted(paths for same in alike.values() if len(same) > 1 for paths in _links_among(same))


def _links_among(copies: list[Member]) -> Iterable[list[Path]]:
    # Two descriptors are linked if they are one file, or if their videos are.
    by_descriptor = defaultdict(list)
    for copy in copies:
        by_descriptor[_identity(copy.path, copy.stamp)].append(copy)
    by_video: dict[object, list[tuple[bool, bool, Path]]] = defaultdict(list)
    for identity, names in by_descriptor.items():
        videos = {copy.path: own_source(copy.path, _source(copy.content)) for copy in names}
        known = next(filter(None, videos.values()), None)
        by_video[_identity(*known) if known else identity] += [
            (os.path.islink(path) or bool(video and os.path.islink(video[0])), not video, path)
            for path, video in videos.items()
        ]
    return ([path for *_, path in sorted(names)] for names in by_video.values() if len(names) > 1)


def _identity(path: Path, stamp: Stamp) -> object:
    # Some network file systems give every file the inode 0.
    return stamp._replace(changed_ns=0) if stamp.inode else os.path.realpath(path)


def _source(content: Content) -> Source:
    return Source(
        content.name, content.size, content.width, content.height, bytes.fromhex(content.fingerprint)
    )
