"""What is to be moved: the verified lesser copies, or what a reader of the report has chosen."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from cdva.errors import CdvaError
from cdva.files import AnyPath
from cdva.library.dedup.results import Duplicates

MAX_PLAN_BYTES = 256 << 20


class Decision(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """`copies` move if they are verified duplicates of `keep`, and `versions` on the reader's word."""

    keep: str
    copies: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()


class _PlanFile(msgspec.Struct, forbid_unknown_fields=True):
    cdva_plan: Literal[1]
    decisions: list[Decision]


class Choice(NamedTuple):
    """One video to move, for the sake of another. It is `refused` for this reason, if there is one."""

    video: Path
    keeper: Path
    is_copy: bool
    refused: str = ""


def read_plan(path: AnyPath) -> list[Decision]:
    """Read the file that a report saves. Raises `CdvaError`."""
    try:
        with open(path, "rb") as file:
            if len(text := file.read(MAX_PLAN_BYTES + 1)) > MAX_PLAN_BYTES:
                raise ValueError(f"it is over {MAX_PLAN_BYTES >> 20} MiB")
        decisions = msgspec.convert(json.loads(text), _PlanFile).decisions
    except OSError as error:
        raise CdvaError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise CdvaError(f"{path}: is not a plan that a report saved: {error}") from None
    kept = {Path(decision.keep) for decision in decisions}
    for decision in decisions:
        for video in (decision.keep, *decision.copies, *decision.versions):
            if not os.path.isabs(video) or "\0" in video:
                raise CdvaError(f"{path}: {video!r} is not the full path of a video")
        if both := kept.intersection(map(Path, decision.copies + decision.versions)):
            raise CdvaError(f"{path}: {min(both)} is both kept and moved")
    return decisions


def default_plan(found: Duplicates) -> list[Decision]:
    return [
        Decision(
            group.files[0].video, tuple(f.video for f in group.files if f.video and f.state == "verified")
        )
        for group in found.groups
        if group.files[0].video
    ]


def choices(found: Duplicates, plan: list[Decision]) -> Iterator[Choice]:
    """Hold the plan against what has just been found, as the files may have changed since it was made."""
    groups = {Path(f.video): group.best for group in found.groups for f in group.files if f.video}
    sure = {
        Path(f.video) for g in found.groups for f in g.files if f.video and f.state in ("best", "verified")
    }
    # Each group or lone video has the numbers of the entries that list it.
    entries = defaultdict(set)
    listed = [
        *((match,) for match in found.versions + found.overlaps),
        *(one.matches for one in found.common),
    ]
    for number, matches in enumerate(listed):
        for name in filter(
            None, (v for match in matches for v in (match.query_video, match.reference_video))
        ):
            entries[groups.get(Path(name), Path(name))].add(number)
    for decision in plan:
        keeper = Path(decision.keep)
        own = groups.get(keeper, keeper)
        for video in map(Path, decision.copies):
            is_verified = groups.get(video) == own and {video, keeper} <= sure
            yield Choice(video, keeper, True, "" if is_verified else f"is no verified duplicate of {keeper}")
        for video in map(Path, decision.versions):
            other = groups.get(video, video)
            is_listed = other == own or entries[other] & entries[own]
            yield Choice(
                video, keeper, False, "" if is_listed else f"is not listed as sharing footage with {keeper}"
            )
