"""The grouping rule, on planted matches. Videos are letters, and earlier ones are better copies."""

import pytest

from cdva.library.dedup.groups import Grouping
from cdva.library.dedup.members import Content, reason_for
from cdva.matching import Match


def group(videos, relations, unseen=()):
    """`relations` maps two letters to how they relate. `unseen` are the (query, reference) pairs left out."""
    both_ways = relations | {pair[::-1]: relation for pair, relation in relations.items()}
    grouping = Grouping(videos)
    for video in videos:
        if video not in grouping.members:
            pairs = [pair for pair in both_ways if pair[0] == video and pair not in unseen]
            grouping.add(video, [Match(*pair, 0.9, True, both_ways[pair]) for pair in pairs])
    groups = {best: "".join(match.query for match in matches) for best, matches in grouping.groups().items()}
    return groups, sorted(match.query + match.reference for match in grouping.overlaps())


def test_a_chain_of_near_duplicates_is_not_one_group():
    chain = dict.fromkeys(["ab", "bc", "cd"], "duplicate")
    assert group("abcd", chain | {"ac": "overlap"}) == ({"a": "b", "c": "d"}, ["ac"])


def test_overlaps_never_make_a_group():
    assert group("abc", {"ab": "overlap", "bc": "overlap"}) == ({}, ["ab", "bc"])


def test_two_groups_that_overlap_are_listed_once_by_their_best_copies():
    across = dict.fromkeys(["bd", "bc", "ad", "ac"], "overlap")
    assert group("abcd", across | {"ab": "duplicate", "cd": "duplicate"}) == ({"a": "b", "c": "d"}, ["ac"])


def test_footage_that_only_a_lesser_copy_shares_is_still_listed():
    assert group("abc", {"ab": "duplicate", "bc": "overlap"}) == ({"a": "b"}, ["cb"])


def test_a_newcomer_joins_a_group_whose_best_copy_was_searched_before_it_came():
    relations = dict.fromkeys(["ab", "ac", "bc"], "duplicate")
    assert group("abc", relations, unseen={"ab"}) == ({"a": "bc"}, [])


BEST = Content("1", "", "", False, 640, 360, 2000, 1.0)


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ({"damaged": True, "width": 1280}, "the only one without damage"),
        ({"width": 320, "size": 9000}, "the largest picture, 640x360 against 320x360"),
        ({"size": 1000}, "the largest file at 640x360, 2,000 bytes against 1,000"),
        ({}, "tied with another at 640x360 and 2,000 bytes"),
    ],
)
def test_the_reason_is_what_decided_the_rank(second, reason):
    other = BEST._replace(key="2", **second)
    assert BEST.rank < other.rank
    assert reason_for(BEST, other) == reason
