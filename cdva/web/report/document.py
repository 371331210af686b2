"""The HTML report: one file that holds its own pictures, styles and scripts, and asks for nothing else."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from string import Template

from cdva.files import HTML, AnyPath, check_output, write_output
from cdva.library.dedup.results import Duplicates, Group
from cdva.library.sources import Sources
from cdva.matching import Match, PreparedVideo
from cdva.web import assets
from cdva.web.outcomes import QueryOutcome, Results
from cdva.web.report.contents import duplicates_data, overview
from cdva.web.report.exhibit import Illustrator
from cdva.web.report.pictures import Detail

# Pictures shrink as pairs grow in number, so that a browser can still open the file.
_DETAIL_UP_TO = ((30, Detail()), (300, Detail(400, 320, 3, 120)), (1500, Detail(256, 192, 1, 64)))
_LEAST_DETAIL = Detail(160, 96, 1, 48)
MAX_PICTURED_PAIRS = 5000


def write_report(
    path: AnyPath,
    matches: Iterable[Match] = (),
    groups: Iterable[Group] = (),
    sources: AnyPath | None = None,
    *,
    queries: Iterable[QueryOutcome] = (),
    faults: Iterable[str] = (),
    duplicates: Duplicates | None = None,
    prepared: Mapping[str, PreparedVideo] | None = None,
) -> None:
    """Write a page that shows the matches of some queries, or a library's `duplicates`.

    `queries` accounts for those without matches, and `faults` for the library's files that were not searched.
    `sources` is a folder to look for videos in. A query that is a video is encoded again for its matrix,
    unless `prepared` holds it under its name.
    """
    check_output(path, HTML)
    results = Results.of(matches, groups, queries, faults, duplicates)
    entries = _Entries(results.pairs, Sources(sources), prepared)
    data = {
        "queries": [entries.query(outcome, found) for outcome, found in results.queries],
        "faults": results.faults,
        "duplicates": results.duplicates
        and duplicates_data(results.duplicates, entries.group, entries.match),
    }
    with write_output(path, HTML) as file:
        file.write(_document(data).encode())


class _Entries:
    """Adds evidence to each result in turn, until the report holds as much as it can."""

    def __init__(self, pairs: int, sources: Sources, prepared: Mapping[str, PreparedVideo] | None) -> None:
        detail = next((detail for most, detail in _DETAIL_UP_TO if pairs <= most), _LEAST_DETAIL)
        self._illustrator, self._sources = Illustrator(detail, prepared), sources
        self._room = MAX_PICTURED_PAIRS

    def query(self, outcome: QueryOutcome, matches: list[Match]) -> dict:
        matches = [self._located(match) for match in matches]
        records = self._records(matches)
        duration = records[0].get("evidence", {}).get("query", {}).get("duration") if records else None
        video = outcome.video or next((match.query_video for match in matches), None)
        shown = {
            "status": outcome.status(matches),
            "matches": records,
            "overview": overview(matches, duration),
        }
        return asdict(outcome) | {"video": video} | shown

    def match(self, match: Match) -> dict:
        return self._records([self._located(match)])[0]

    def group(self, group: Group) -> dict:
        copies = self._take(len(group.files) - 1)
        if not copies:
            return {}
        files = tuple(
            replace(file, **self._found(file.name, file.in_reach)) for file in group.files[: 1 + copies]
        )
        return {"evidence": self._illustrator.group(replace(group, files=files))}

    def _located(self, match: Match) -> Match:
        query = self._found(match.query, match.query_in_reach, "query_")
        return replace(match, **query, **self._found(match.reference, match.reference_in_reach, "reference_"))

    def _found(self, name: str, in_reach: bool, prefix: str = "") -> dict:
        """Look again for a video that the search did not find, as the report may know one more folder."""
        if in_reach or not (file := self._sources.behind(name)).path:
            return {}
        return {f"{prefix}video": file.name, f"{prefix}in_reach": file.in_reach}

    def _records(self, matches: list[Match]) -> list[dict]:
        records = [match.as_json() for match in matches]
        for record, evidence in zip(
            records, self._illustrator.matches(matches[: self._take(len(matches))]), strict=False
        ):
            record["evidence"] = evidence
        return records

    def _take(self, pairs: int) -> int:
        pairs = min(pairs, self._room)
        self._room -= pairs
        return pairs


def _document(data: dict) -> str:
    style, script = assets.style("report"), assets.script("report")
    return Template(assets.markup("report")).substitute(
        style=style,
        style_hash=_policy_hash(style),
        script=script,
        script_hash=_policy_hash(script),
        # With no "<" in it, no file name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _policy_hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
