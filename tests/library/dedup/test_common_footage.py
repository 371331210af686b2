"""Footage that many videos share costs one comparison for each, and is listed once."""

from itertools import combinations

import pytest
from support.libraries import film, joined, noise, save

from cdva.library.dedup import find_duplicates
from cdva.library.dedup.common import gather_common
from cdva.library.search import rounds
from cdva.matching import Match, SharedSegment


def sharing(query, reference, *spans):
    segments = tuple(SharedSegment(*span, *span, 1.0) for span in spans)
    return Match(query, reference, 1.0, True, "overlap", segments=segments)


def test_an_intro_is_one_entry_and_a_pair_that_shares_more_is_still_listed():
    more = sharing("d", "e", (0, 2), (5, 9))
    matches = [sharing(*pair, (0, 2)) for pair in combinations("abcde", 2) if pair != ("d", "e")]
    (entry,), left = gather_common([*matches, more], 4)
    assert (entry.reference, entry.start, entry.end, left) == ("a", 0, 2, [more])
    assert [(match.query, match.reference) for match in entry.matches] == [(name, "a") for name in "bcde"]


def test_excerpts_of_different_parts_are_not_common():
    matches = [sharing(name, "film", (3 * number, 3 * number + 2)) for number, name in enumerate("abcde")]
    assert gather_common(matches, 4) == ([], matches)


def test_videos_with_one_intro_cost_a_few_comparisons_each(tmp_path, monkeypatch):
    count, pairs, judge = 40, [], rounds.judge
    for number in range(count):
        save(tmp_path / f"{number:02}.cdva", joined(film(1, 2), noise(number)))

    def counting(scoring, job):
        pairs.append(frozenset([job.query.name, job.reference.name]))
        return judge(scoring, job)

    monkeypatch.setattr(rounds, "judge", counting)
    found = find_duplicates(tmp_path, workers=1)
    (entry,) = found.common
    assert (len(entry.matches), found.groups, found.overlaps) == (count - 1, [], [])
    assert (entry.start, entry.end) == pytest.approx((0, 2), abs=0.3)
    assert len(set(pairs)) < 6 * count
