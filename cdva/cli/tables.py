"""Matches as a table for people to read."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cdva.cli.console import printable

if TYPE_CHECKING:
    from cdva.matching import Match, SharedSegment


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{tenths / 10:04.1f}"


def shown(name: str | os.PathLike[str], video: str | os.PathLike[str] | None, in_reach: bool) -> str:
    """Name a video as people know it: by its own path, or by its descriptor's if that is all we have."""
    if video is None:
        return printable(os.fspath(name))
    path = Path(video)
    with suppress(ValueError, OSError):
        path = path.relative_to(Path.cwd())
    return printable(str(path)) + ("" if in_reach else " (out of reach)")


def print_matches(query: str, matches: Sequence["Match"], is_whole: bool = True) -> None:
    print(printable(query))
    if not any(match.match for match in matches):
        print("  no match" if is_whole else "  no match in the part that was read")
    if matches:
        print("  score  relation    of query  of reference  reference")
    for match in matches:
        coverage = (
            f"{match.query_coverage:8.0%}  {match.reference_coverage:12.0%}" if match.match else " " * 22
        )
        reference = shown(match.reference, match.reference_video, match.reference_in_reach)
        print(f"  {match.score:5.3f}  {match.relation:10}  {coverage}  {reference}")
        for segment in match.segments:
            print(f"         {_segment_line(segment)}")


def _segment_line(segment: "SharedSegment") -> str:
    notes = [
        f"{clock(segment.query_start)}-{clock(segment.query_end)} = "
        f"{clock(segment.reference_start)}-{clock(segment.reference_end)}"
    ]
    if abs(segment.speed - 1) > 0.02:
        notes.append(f"speed {segment.speed:.2f}")
    if segment.mirrored:
        notes.append("mirrored")
    if 3 < segment.rotation < 357:
        notes.append(f"turned {segment.rotation} degrees")
    return ", ".join(notes)
