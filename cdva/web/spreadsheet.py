"""Results as a CSV table, with one row for each shared segment."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from pathlib import Path

from cdva.analysis.delimited import write_rows
from cdva.files import AnyPath
from cdva.library.dedup.results import Duplicates, Group
from cdva.matching import Match
from cdva.matching.results import Difference, ExactFrames
from cdva.web.outcomes import QueryOutcome, Results

COLUMNS = (
    *("query", "reference", "score", "match", "relation", "query_coverage", "reference_coverage"),
    *("query_start", "query_end", "reference_start", "reference_end", "segment_score"),
    *("speed", "mirrored", "rotation", "group", "best", "reason"),
    *("status", "note", "query_video", "reference_video", "query_in_reach", "reference_in_reach"),
    *("differences", "sound", "reversed", "state", "size", "common", "exact"),
    *(field.name for field in fields(ExactFrames)),
)


def write_csv(
    path: AnyPath,
    matches: Iterable[Match] = (),
    groups: Iterable[Group] = (),
    *,
    queries: Iterable[QueryOutcome] = (),
    faults: Iterable[str] = (),
    duplicates: Duplicates | None = None,
) -> None:
    """Write the matches of some queries, or a library's `duplicates`.

    A pair that shares no segment has one row. So has each of `queries` without a result, and each fault.
    """
    records = _records(Results.of(matches, groups, queries, faults, duplicates))
    write_rows(Path(path), COLUMNS, ([_cell(record.get(column)) for column in COLUMNS] for record in records))


def _records(results: Results) -> Iterator[dict]:
    for query, matches in results.queries:
        status, notes = query.status(matches), [query.error] if query.error else query.warnings
        alone = {"query": query.name, "query_video": query.video, "match": None if query.error else False}
        for record in list(_match_records(matches)) or [alone]:
            yield record | {"status": status, "note": "; ".join(filter(None, [*notes, record.get("note")]))}
    faults = results.faults
    if found := results.duplicates:
        yield from _duplicates_records(found)
        faults = faults + found.faults
    for fault in faults:
        yield {"reference": getattr(fault, "path", None), "status": "unreadable", "note": fault}


def _duplicates_records(found: Duplicates) -> Iterator[dict]:
    for number, group in enumerate(found.groups, 1):
        files = {file.name: file for file in group.files}
        for record in _match_records(group.matches):
            file = files[record["query"]]
            yield record | {
                "group": number,
                "best": group.best,
                "reason": group.reason,
                "state": file.state,
                "size": file.size,
            }
    yield from _match_records(found.versions)
    for number, common in enumerate(found.common, 1):
        yield from (record | {"common": number} for record in _match_records(common.matches))
    yield from _match_records(found.overlaps)


def _match_records(matches: Iterable[Match]) -> Iterator[dict]:
    for match in matches:
        whole = match.as_json() | {
            "differences": "; ".join(map(_in_words, match.differences)),
            "note": match.inexact_reason,
        }
        for segment in match.segments:
            frames = asdict(segment.frames) if segment.frames else {}
            yield asdict(segment) | frames | {"segment_score": segment.score} | whole
        if not match.segments:
            yield whole


def _in_words(difference: Difference) -> str:
    return (
        f"{difference.kind} {difference.start or 0:.1f}-{difference.end:.1f}"
        if difference.end
        else difference.kind
    )


def _cell(value: object) -> str | float:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, int | float) else "" if value is None else str(value)
