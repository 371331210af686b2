"""Evidence and verdicts on planted tracks, along paths that are given."""

import numpy as np
import pytest
from support.planted import moments, planted, take

from cdva.matching.decide.classifier import shipped_classifier
from cdva.matching.decide.selection import distinct, segments_of
from cdva.matching.decide.verdict import judge
from cdva.matching.path import Line, Path
from cdva.matching.weigh.evidence import weigh

TAKE, TIMES = take(1), moments(2.1, 6.1)


@pytest.fixture(scope="module")
def reference():
    return planted(map(TAKE, moments(0, 10)))


def verdict_on(greys, reference, times=TIMES, first=0, warp=None):
    query = planted(greys)
    own = query.pictures.times[first : first + len(times)]
    warps = np.tile(np.eye(3) if warp is None else warp, (len(times), 1, 1))
    line = Line(own[0], times[0], (times[-1] - times[0]) / (own[-1] - own[0]))
    path = Path(
        first, own, times, warps, 1, (0,), (line,), np.full(len(times), 0.9), (False, False), False, (0, 0)
    )
    return query, judge(query, reference, path, weigh(query, reference, path), shipped_classifier())


def covered(picture):
    picture[20:70, 30:120] = 240
    return picture


def test_an_overlay_and_another_take_disagree_in_different_ways(reference):
    plain, overlaid, other = (
        verdict_on(greys, reference)[1]
        for greys in (map(TAKE, TIMES), (covered(TAKE(time)) for time in TIMES), map(take(2), TIMES))
    )
    assert plain.evidence[0].appearance.agreeing_share > 0.97
    assert overlaid.evidence[0].appearance.agreeing_share < 0.9
    assert overlaid.evidence[0].appearance.moving_share < 0.5 * other.evidence[0].appearance.moving_share
    assert (
        overlaid.evidence[0].motion.variation < np.log(0.3) < np.log(0.6) < other.evidence[0].motion.variation
    )
    assert [verdict.is_match for verdict in (plain, overlaid, other)] == [True, True, False]


def test_the_same_take_at_a_wrong_moment_is_no_match(reference):
    assert not verdict_on(map(TAKE, TIMES), reference, TIMES + 2)[1].is_match


def test_a_warp_is_described_as_an_editor_would(reference):
    mirror = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
    greys = [np.ascontiguousarray(TAKE(time)[:, ::-1]) for time in TIMES[::-1]]
    query, verdict = verdict_on(greys, reference, TIMES[::-1], warp=mirror)
    edit = verdict.evidence[0].edit
    assert (edit.mirrored, edit.backwards, edit.frozen, edit.octaves) == (True, True, False, pytest.approx(0))
    assert max(edit.perspective, edit.shear, edit.stretch, edit.displacement) < 0.15
    (segment,) = segments_of([verdict], query, reference)
    assert (segment.mirrored, segment.reversed, segment.speed, segment.rotation) == (True, True, 1, 0)
    assert (segment.reference_start, segment.reference_end) == pytest.approx((1.9, 5.9), abs=0.01)


def test_two_shared_pictures_are_a_trifle_and_three_are_not(reference):
    def among_others(count):
        others = [take(3, place=5)(time) for time in TIMES]
        return verdict_on(
            [*others, *map(TAKE, TIMES[:count]), *others], reference, TIMES[:count], len(others)
        )[1]

    assert (among_others(2).is_allowed, among_others(3).is_allowed) == (False, True)


def test_of_two_accounts_of_one_stretch_the_longer_is_kept(reference):
    (query, whole), (_, part) = (verdict_on(map(TAKE, TIMES), reference, TIMES[:count]) for count in (20, 12))
    assert part.is_match
    assert [len(verdict.path) for verdict in distinct([part, whole], query)] == [20]
