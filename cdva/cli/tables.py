"""Matches as a table for people to read."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cdva.cli.console import printable

if TYPE_CHECKING:
    from cdva.matching import Match, SharedSegment


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{tenths / 10:04.1f}"


def print_matches(query: str, matches: Sequence["Match"]) -> None:
    print(printable(query))
    if not any(match.match for match in matches):
        print("  no match")
    if matches:
        print("  score  relation    of query  of reference  reference")
    for match in matches:
        coverage = (
            f"{match.query_coverage:8.0%}  {match.reference_coverage:12.0%}" if match.match else " " * 22
        )
        print(f"  {match.score:5.3f}  {match.relation:10}  {coverage}  {printable(match.reference)}")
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
