"""A query's results and a library's duplicates, as the plain data that static/common draws."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from cdva.library.dedup.results import Duplicates, Group
from cdva.library.timeline import source_stretches
from cdva.matching import Match


def overview(matches: Sequence[Match], duration: float | None) -> dict | None:
    """Return a query from start to end, with one source for each stretch. A still has no overview."""
    stretches = source_stretches(matches, duration)
    sourced = [
        {
            "reference": s.match.reference,
            "path": s.match.reference_video or s.match.reference,
            "segment": asdict(s.segment),
        }
        for s in stretches
        if s.match and s.segment
    ]
    return (
        {"duration": stretches[-1].end, "stretches": sourced}
        if sourced and duration != 0 and stretches[-1].end
        else None
    )


def duplicates_data(
    found: Duplicates, of_group: Callable[[Group], dict], of_match: Callable[[Match], dict]
) -> dict:
    """The functions give what each group gains and what each match becomes. They are called in page order."""
    return {
        "groups": [
            {
                "files": [asdict(file) for file in group.files],
                "reason": group.reason,
                "verified": group.verified,
            }
            | of_group(group)
            for group in found.groups
        ],
        "versions": [of_match(match) for match in found.versions],
        "common": [
            {
                "start": common.start,
                "end": common.end,
                "matches": [of_match(match) for match in common.matches],
            }
            for common in found.common
        ],
        "overlaps": [of_match(match) for match in found.overlaps],
        "links": [[str(path) for path in paths] for paths in found.links],
        "faults": found.faults,
        "bytes_freed": found.bytes_freed,
    }
