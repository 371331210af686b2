"""Matches as a CSV table, with one row for each shared segment."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from cdva.analysis.delimited import write_rows
from cdva.matching import Match
from cdva.web.groups import Group, unpaired_members

_MATCH_FIELDS = ("query", "reference", "score", "match", "relation", "query_coverage", "reference_coverage")
_TIME_FIELDS = ("query_start", "query_end", "reference_start", "reference_end")
_EDIT_FIELDS = ("speed", "mirrored", "rotation")
COLUMNS = (*_MATCH_FIELDS, *_TIME_FIELDS, "segment_score", *_EDIT_FIELDS, "group", "best", "reason")


def write_csv(path: str | os.PathLike[str], matches: Iterable[Match], groups: Iterable[Group] = ()) -> None:
    """Write the groups' matches and then the others. A pair that shares no segment has one row."""
    rows = ([_cell(record.get(column, "")) for column in COLUMNS] for record in _records(matches, groups))
    write_rows(Path(path), COLUMNS, rows)


def _records(matches: Iterable[Match], groups: Iterable[Group]) -> Iterator[dict]:
    for number, group in enumerate(groups, 1):
        shared = {"group": number, "best": os.fspath(group.best), "reason": group.reason}
        for match in group.matches:
            yield from (record | shared for record in _segment_records(match))
        for member in unpaired_members(group):
            yield {"query": member, "reference": shared["best"]} | shared
    for match in matches:
        yield from _segment_records(match)


def _segment_records(match: Match) -> list[dict]:
    whole = match.as_json()
    return [segment | {"segment_score": segment["score"]} | whole for segment in whole["segments"]] or [whole]


def _cell(value: str | float) -> str | float:
    return str(value).lower() if isinstance(value, bool) else value
