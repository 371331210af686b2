"""What the report and the table need to know of a group of duplicates."""

import os
from collections.abc import Sequence
from typing import Protocol

from cdva.matching import Match


class Group(Protocol):
    @property
    def best(self) -> str | os.PathLike[str]: ...

    @property
    def members(self) -> Sequence[str | os.PathLike[str]]: ...

    @property
    def reason(self) -> str: ...

    @property
    def matches(self) -> Sequence[Match]: ...


def unpaired_members(group: Group) -> list[str]:
    """Return the members, other than the best, that are in none of the group's matches."""
    paired = {os.fspath(group.best), *(name for m in group.matches for name in (m.query, m.reference))}
    return [os.fspath(member) for member in group.members if os.fspath(member) not in paired]
