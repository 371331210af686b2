"""Matches as a table for people to read."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cdva.cli.console import printable

if TYPE_CHECKING:
    from cdva.matching import Match, SharedSegment
    from cdva.matching.results import Difference, ExactFrames

_INDENT = " " * 9
_MOST_DIFFERENCES = 6
# Seconds. A shorter gap is only the ragged end of a match.
_SHORTEST_GAP = 0.15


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
        print(f"  {match.score:5.3f}  {match.relation:10}  {coverage}  {_reference(match)}")
        for line in _details(match):
            print(_INDENT + line)


def print_in_time_order(query: str, matches: Sequence["Match"], duration: float) -> None:
    """Print the query from start to end, with one source for each stretch."""
    from cdva.library.timeline import source_stretches

    print(printable(query))
    if not any(match.match for match in matches):
        print("  no match")
        return
    for stretch in source_stretches(matches, duration):
        if not (stretch.match and stretch.segment):
            if stretch.end - stretch.start >= _SHORTEST_GAP:
                print(f"  {_span(stretch.start, stretch.end)}   no match")
            continue
        print(f"  {_segment_line(stretch.segment)}  {_reference(stretch.match)}")
        if stretch.segment.frames:
            print(_INDENT + _frames_line(stretch.segment.frames))
        if stretch.alternatives:
            print(f"{_INDENT}also in {', '.join(map(_reference, stretch.alternatives))}")


def _differences_text(match: "Match") -> str:
    """Word how the two videos differ, with the query's times where a difference is in part of it."""
    notes = list(dict.fromkeys(_difference(difference, match) for difference in match.differences))
    if len(notes) > _MOST_DIFFERENCES:
        notes = list(dict.fromkeys(difference.kind for difference in match.differences))
    if match.sound == "one-sided":
        notes.append("only one has sound")
    return ", ".join(notes)


def _difference(difference: "Difference", match: "Match") -> str:
    start, end = difference.start, difference.end
    if start is None or end is None:
        return difference.kind
    first, last = match.segments[0].query_start, max(segment.query_end for segment in match.segments)
    is_throughout = abs(start - first) < 0.5 and abs(end - last) < 0.5 and difference.kind != "length"
    return difference.kind if is_throughout else f"{difference.kind} {_span(start, end)}"


def _reference(match: "Match") -> str:
    return shown(match.reference, match.reference_video, match.reference_in_reach)


def _details(match: "Match") -> Iterator[str]:
    for segment in match.segments:
        yield _segment_line(segment)
        if segment.frames:
            yield "  " + _frames_line(segment.frames)
    if differences := _differences_text(match):
        yield f"differs: {differences}"
    if match.inexact_reason:
        yield printable(f"not exact: {match.inexact_reason}")


def _span(start: float, end: float) -> str:
    return f"{clock(start)}-{clock(end)}"


def _segment_line(segment: "SharedSegment") -> str:
    query = _span(segment.query_start, segment.query_end)
    if segment.speed:
        notes = [f"{query} = {_span(segment.reference_start, segment.reference_end)}"]
    else:
        notes = [f"{query} = {clock(segment.reference_start)}", "frozen"]
    if segment.speed and abs(segment.speed - 1) > 0.02:
        notes.append(f"speed {segment.speed:.2f}")
    if segment.reversed:
        notes.append("reversed")
    if segment.mirrored:
        notes.append("mirrored")
    if 3 < segment.rotation < 357:
        notes.append(f"turned {segment.rotation} degrees")
    return ", ".join(notes)


def _frames_line(frames: "ExactFrames") -> str:
    notes = [
        f"frames {frames.query_first}-{frames.query_last} = {frames.reference_first}-{frames.reference_last}"
    ]
    if frames.query_in and frames.reference_in:
        notes.append(f"{frames.query_in}-{frames.query_out} = {frames.reference_in}-{frames.reference_out}")
    for way, count in ("in", frames.dissolve_in), ("out", frames.dissolve_out):
        if count:
            notes.append(f"dissolves {way} over {count} frames")
    return ", ".join(notes)
