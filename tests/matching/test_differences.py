"""What sets a version apart from a duplicate, on generated video with the true alignment given."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.editing import RATE, SIZE, described, described_still, flat, pasted, resized
from support.footage import scene

from cdva.matching import Match, SharedSegment
from cdva.matching.differences import reversed_differences, with_differences
from cdva.matching.residue import FRAME

SECONDS = 3
WHOLE = SharedSegment(0, SECONDS, 0, SECONDS, 1.0, query_region=FRAME, reference_region=FRAME)
MIDDLE = (0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8)


@cache
def film():
    return scene(1, SECONDS)


@cache
def original():
    return described(film())


def judged(query, *segments, **changes):
    segments = segments or (replace(WHOLE, **changes),)
    return with_differences(Match("q", "r", 1.0, True, "duplicate", 1.0, 1.0, segments), query, original())


def kinds(match):
    return [difference.kind for difference in match.differences]


def test_a_small_rough_copy_at_another_rate_is_a_duplicate():
    match = judged(described([resized(p, (160, 90)) for p in film()[::2]], rate=RATE / 2, crf=34))
    assert (match.relation, match.differences) == ("duplicate", ())


def test_black_bars_are_no_difference_and_a_frame_all_round_is_an_inset():
    barred = described([pasted(p, flat(0, (320, 240)), 0, 30, SIZE) for p in film()])
    assert kinds(judged(barred, query_region=((0, 0.125), (1, 0.125), (1, 0.875), (0, 0.875)))) == []
    framed = described([pasted(p, flat(255), 64, 36, (192, 108)) for p in film()])
    assert kinds(judged(framed, query_region=MIDDLE)) == ["inset"]


def test_a_crop_is_told_from_an_inset():
    crop = judged(described([resized(p[36:144, 64:256]) for p in film()]), reference_region=MIDDLE)
    assert (crop.relation, kinds(crop)) == ("version", ["cropped"])
    assert reversed_differences(crop)[0].region == MIDDLE
    grounds = scene(2, SECONDS)
    inset = [pasted(p, ground, 64, 36, (192, 108)) for p, ground in zip(film(), grounds, strict=True)]
    match = judged(described(inset), query_region=MIDDLE)
    assert (match.relation, kinds(match), match.differences[0].region) == ("version", ["inset"], MIDDLE)


def test_a_brief_caption_has_its_times_and_region_from_either_side():
    captioned = [
        pasted(flat(255), p, 32, 126, (96, 36)) if RATE <= number < 2 * RATE else p
        for number, p in enumerate(picture[:, ::-1] for picture in film())
    ]
    match = judged(described(captioned), mirrored=True, reference_region=((1, 0), (0, 0), (0, 1), (1, 1)))
    assert kinds(match) == ["mirrored", "overlay"]
    ours, theirs = match.differences[1], reversed_differences(match)[1]
    assert (ours.start, ours.end) == (theirs.start, theirs.end) == pytest.approx((1, 2), abs=0.25)
    assert np.ravel(ours.region[::2]) == pytest.approx([0.1, 0.7, 0.4, 0.9], abs=0.06)
    assert np.ravel(theirs.region[::2]) == pytest.approx([0.6, 0.7, 0.9, 0.9], abs=0.06)


@pytest.mark.parametrize("grade", [lambda p: 255 - p, lambda p: p // 2 + 20], ids=["negative", "dim"])
def test_other_tones_are_a_difference_of_colour_alone(grade):
    assert kinds(judged(described([grade(p) for p in film()]))) == ["colour"]


def test_speed_and_length_have_their_times():
    fast = judged(described(film(), rate=2 * RATE), query_end=1.5, speed=2.0)
    assert [(d.kind, d.start, d.end) for d in fast.differences] == [("speed", 0, 1.5)]
    assert [(d.start, d.end) for d in reversed_differences(fast)] == [(0, SECONDS)]
    longer = judged(described(film() + scene(2, 1)))
    assert [(d.kind, d.start, d.end) for d in longer.differences] == [("length", 3, 4)]
    assert [(d.kind, d.start) for d in reversed_differences(longer)] == [("length", None)]
    assert kinds(judged(described(film() + [flat(0)] * RATE))) == []


def test_shots_in_another_order_are_no_duplicate():
    first = replace(WHOLE, query_end=2, reference_start=1)
    second = replace(WHOLE, query_start=2, reference_end=1)
    assert judged(described(film()[RATE:] + film()[:RATE]), first, second).relation == "version"


def test_a_still_is_only_ever_contained_in_a_video():
    match = judged(described_still(film()[RATE]), query_end=0, reference_start=1, reference_end=1)
    assert match.relation == "contained"
