"""The records that dedup returns. A video's name is what the library's matches call it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from cdva.matching import Match

State = Literal["best", "verified", "unverified", "out-of-reach"]


@dataclass(frozen=True)
class Member:
    """A video of a group, with what a person needs to choose. A fact is None where it is unknown.

    `video` is where the file is or, if it is not `in_reach`, where it was last seen. `detail` is the height
    of the smallest picture that would show all that this one does. A still has the duration 0.
    """

    name: str
    video: str | None
    in_reach: bool
    state: State
    size: int
    duration: float
    width: int
    height: int
    damaged: bool = False
    codec: str | None = None
    frame_rate: float | None = None
    bit_depth: int | None = None
    hdr: bool | None = None
    detail: int | None = None
    sound_tracks: int | None = None
    subtitle_tracks: int | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class Group:
    """Copies of one video, best first. `matches` has each other member as query, against the best.

    `reason` completes "the best copy is". `bytes_freed` counts the lesser copies that are in reach.
    """

    files: tuple[Member, ...]
    reason: str
    matches: tuple[Match, ...]
    bytes_freed: int = 0

    @property
    def members(self) -> tuple[Path, ...]:
        return tuple(Path(file.name) for file in self.files)

    @property
    def best(self) -> Path:
        return self.members[0]

    @property
    def verified(self) -> bool:
        """Whether every lesser copy was confirmed against the best one's own pixels and sound."""
        return all(file.state == "verified" for file in self.files[1:])

    def as_json(self) -> dict:
        return {
            "members": [str(member) for member in self.members],
            "best": str(self.best),
            "verified": self.verified,
            "bytes_freed": self.bytes_freed,
            "reason": self.reason,
            "files": [asdict(file) for file in self.files],
            "matches": [match.as_json() for match in self.matches],
        }


@dataclass(frozen=True)
class CommonFootage:
    """Footage that many videos share, such as an intro. `reference` shows it from `start` to `end`.

    `matches` has each of the other videos as query, against that one.
    """

    reference: str
    start: float
    end: float
    matches: tuple[Match, ...]


@dataclass(frozen=True)
class Duplicates:
    """In `overlaps` an excerpt is the query. Each set of `links` counts as one video, under its first name.

    `searched` counts the videos that this run had to search. `faults` has a line for each unreadable file,
    which is also logged.
    """

    groups: list[Group]
    overlaps: list[Match]
    links: list[list[Path]]
    searched: int
    faults: list[str]
    versions: list[Match] = field(default_factory=list)
    common: list[CommonFootage] = field(default_factory=list)

    @property
    def bytes_freed(self) -> int:
        return sum(group.bytes_freed for group in self.groups)

    def as_json(self) -> Iterator[dict]:
        """Yield the groups and then the matches. Those of common footage have its number as `common`."""
        yield from (group.as_json() for group in self.groups)
        yield from (match.as_json() for match in (*self.versions, *self.overlaps))
        for number, footage in enumerate(self.common, 1):
            yield from (match.as_json() | {"common": number} for match in footage.matches)
