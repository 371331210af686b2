"""Footage that many videos share, as one entry in place of one for each pair."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from cdva.library.dedup.results import CommonFootage
from cdva.library.dedup.spans import Span, crowded_moments, holds, spans_in
from cdva.matching import Match
from cdva.matching.compare import reverse

# Footage is common from so many videos on. Versions are worth a look each, so it takes more of those.
FEWEST_OVERLAPPING = 4
FEWEST_VERSIONS = 8


def gather_common(matches: Sequence[Match], fewest: int) -> tuple[list[CommonFootage], list[Match]]:
    """Return the footage that so many videos share, and the matches that say more than that."""
    left: dict[str, dict[str, Match]] = defaultdict(dict)
    for match in matches:
        left[match.query][match.reference] = left[match.reference][match.query] = match
    entries = []
    for name in sorted(left, key=lambda name: (_is_still(name, left[name]), -len(left[name]), name)):
        while moments := crowded_moments([spans_in(m, name) for m in left[name].values()], fewest - 1):
            entry = _entry(name, [m for _, m in sorted(left[name].items())], moments[0])
            entries.append(entry)
            _strike_out(entry, left)
    return entries, [match for match in matches if match.reference in left[match.query]]


def _is_still(name: str, matches: dict[str, Match]) -> bool:
    """A photo cannot show where the footage starts and ends, so it stands for it last."""
    return all(start == end for match in matches.values() for start, end in spans_in(match, name))


def _entry(name: str, matches: list[Match], moment: float) -> CommonFootage:
    covering = [(match, span) for match in matches if (span := _span_at(spans_in(match, name), moment))]
    start, end = (median(ends) for ends in zip(*(span for _, span in covering), strict=True))
    return CommonFootage(
        name, start, end, tuple(m if m.reference == name else reverse(m) for m, _ in covering)
    )


def _span_at(spans: list[Span], moment: float) -> Span | None:
    return next(((start, end) for start, end in spans if start <= moment <= end), None)


def _strike_out(entry: CommonFootage, left: dict[str, dict[str, Match]]) -> None:
    """Remove the entry's own matches, and those among its holders that cover nothing else."""
    shared = {match.query: spans_in(match, match.query) for match in entry.matches}
    for name, spans in shared.items():
        for other, match in list(left[name].items()):
            ends = [end for span in spans_in(match, name) for end in span]
            if other == entry.reference or (other in shared and all(holds(spans, end) for end in ends)):
                del left[name][other], left[other][name]
