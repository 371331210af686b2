from dataclasses import replace

from cdva.library.timeline import source_stretches
from cdva.matching.results import Difference, Match, SharedSegment


def found(name, *spans, **fields):
    """Each span is (query start, query end, reference start)."""
    segments = tuple(SharedSegment(a, b, c, c + b - a, 0.9, **fields) for a, b, c in spans)
    return Match("query", name, 0.9, True, "overlap", segments=segments)


def sources(matches, duration=None):
    return [(s.start, s.end, s.match and s.match.reference) for s in source_stretches(matches, duration)]


def test_sources_come_in_order_with_gaps():
    matches = [found("b", (6, 6.5, 0)), found("a", (1, 4, 0), (6.5, 8, 20))]
    expected = [(0, 1, None), (1, 4, "a"), (4, 6, None), (6, 6.5, "b"), (6.5, 8, "a"), (8, 9, None)]
    assert sources(matches, 9) == expected
    assert sources([], 3) == [(0, 3, None)]


def test_a_duplicate_with_ragged_ends_is_an_alternative_and_makes_no_clips():
    (stretch,) = source_stretches([found("copy", (0, 9.7, 0)), found("whole", (0, 10, 0))])
    assert (stretch.match.reference, [m.reference for m in stretch.alternatives]) == ("whole", ["copy"])
    assert {name for *_, name in sources([found("a", (0, 9.8, 0)), found("b", (0.2, 10, 0))])} != {"a", "b"}


def test_a_trailer_does_not_interrupt_its_film():
    assert sources([found("trailer", (4, 6, 0)), found("film", (0, 10, 50))]) == [(0, 10, "film")]


def test_an_overlap_is_given_to_one_side_and_the_other_is_cut():
    first, second = source_stretches(
        [found("a", (0, 6, 10), reversed=True), found("b", (5, 9, 0), rotation=1)]
    )
    assert first.end == second.start
    assert first.segment.reference_end == 16 and first.segment.reference_start == 16 - first.end
    assert second.segment.reference_start == second.start - 5


def test_the_full_picture_and_the_version_that_differs_least_win():
    corner = ((0, 0), (0.3, 0), (0.3, 0.3), (0, 0.3))
    inset, ground = found("inset", (0, 5, 0), query_region=corner), found("ground", (0, 5, 0))
    assert sources([inset, ground]) == [(0, 5, "ground")]
    captioned = replace(ground, reference="captioned", differences=(Difference("overlay", 1, 4),))
    assert sources([captioned, ground]) == [(0, 5, "ground")]


def test_a_still_has_one_stretch():
    assert sources([found("a", (0, 0, 3))]) == [(0, 0, "a")]
