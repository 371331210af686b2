"""How a file looks from outside."""

import os
from typing import NamedTuple, Self


class Stamp(NamedTuple):
    """Any write changes it, even one that puts the old time back. It is the same on every machine."""

    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_status(os.stat(path))

    @classmethod
    def from_status(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, text.split()[:3]))

    def __str__(self) -> str:
        return " ".join(map(str, self))

    def looks_like(self, other: "Stamp") -> bool:
        """Compare what survives a move."""
        return (self.size, self.modified_ns) == (other.size, other.modified_ns)
