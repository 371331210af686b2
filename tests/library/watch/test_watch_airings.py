"""The joining of sightings, on a model of the searches that needs no video."""

from datetime import UTC, datetime

import numpy as np
import pytest

from cdva.library.watch.airings import Airings, Moment, Sighting
from cdva.matching import SharedSegment


def follow(length, stretches, until=120, uncertain=(0, 0), place=None):
    """Search 6 s every 1.4 s. `stretches` are (stream start, stream end, start in the library video)."""
    airings = Airings(lambda seconds: Moment(seconds, datetime.fromtimestamp(seconds, UTC)), 10, 30)
    events = []
    for now in np.arange(1.4, until, 1.4):
        sightings = []
        for start, end, position in stretches:
            first, last = max(start, now - 6), min(end, now)
            if last - first >= min(2, length or 2) - 1e-6:
                position = place(last - first) if place else position + first - start
                segment = SharedSegment(first, last, position, min(position + last - first, length), 0.9)
                sightings.append(Sighting("advert", (0, length), segment))
        events += airings.update(now, sightings, ["advert"] if uncertain[0] < now < uncertain[1] else [])
    events += airings.finish(until)
    order = [(event.kind, event.airing.number) for event in events]
    assert order == [(kind, n + 1) for n in range(len(events) // 2) for kind in ("start", "end")]
    return events


def spans(events):
    return [(round(e.airing.start.seconds, 1), round(e.airing.end.seconds, 1)) for e in events[1::2]]


def test_a_whole_airing_is_announced_early_and_ends_soon():
    start, end = follow(30, [(10, 40, 0)])
    assert 12 <= start.at.seconds <= 13.4 and 40 < end.at.seconds < 44
    airing = end.airing
    assert (airing.reference_start, airing.reference_end, airing.coverage) == pytest.approx((0, 30, 1))


def test_an_excerpt_ends_when_patience_runs_out():
    events = follow(60, [(10, 25, 30)])
    assert spans(events) == [(10, 25)] and 35 <= events[1].at.seconds < 36.5
    assert events[1].airing.coverage == 0.25


@pytest.mark.parametrize(
    ("length", "stretches"),
    [
        (20, [(10, 30, 0), (30, 50, 0), (50, 70, 0)]),
        (2.2, [(10, 12.2, 0), (12.2, 14.4, 0)]),
        (20, [(10, 18, 0), (18, 38, 0)]),
        (20, [(10, 30, 0), (30, 40, 10)]),
        (60, [(10, 20, 0), (50, 60, 40)]),
    ],
    ids=["back to back", "short", "started again", "then its second half", "long apart"],
)
def test_repeats_are_airings_of_their_own(length, stretches):
    assert spans(follow(length, stretches)) == [(start, end) for start, end, _ in stretches]


@pytest.mark.parametrize(
    "stretches",
    [
        [(10, 20, 0), (25, 40, 15)],
        [(10, 20, 0), (20, 40, 18)],
        [(10, 20, 0), (24, 40, 10)],
        [(10, 25, 0), (25, 40, 12)],
    ],
    ids=["covered", "cut", "stalled", "stuttered"],
)
def test_a_hitch_does_not_split_an_airing(stretches):
    assert spans(follow(40, stretches)) == [(10, 40)]


def test_a_long_blank_does_not_split_an_airing_or_hold_it_for_ever():
    assert spans(follow(60, [(10, 20, 0), (50, 70, 40)], uncertain=(20, 52))) == [(10, 70)]
    assert follow(60, [(10, 20, 0)], uncertain=(20, 120))[1].at.seconds < 82


@pytest.mark.parametrize("seed", range(5))
def test_a_still_shot_that_is_placed_anywhere_airs_once(seed):
    random = np.random.default_rng(seed)
    events = follow(30, [(10, 40, 0)], place=lambda seconds: random.uniform(0, 30 - seconds))
    assert spans(events) == [(10, 40)]


def test_a_still_shot_does_not_air_for_longer_than_it_lasts():
    (_, change), (again, end) = spans(follow(30, [(10, 70, 0)], place=lambda seconds: 0))
    assert 40 <= change == again <= 42 and end > 69


def test_an_image_airs_for_as_long_as_it_is_shown():
    assert spans(follow(0, [(10, 70, 0)], place=lambda seconds: 0)) == [(10, 70)]


def test_the_end_of_the_stream_ends_an_airing():
    events = follow(60, [(10, 70, 0)], until=29)
    assert spans(events) == [(10, 28)] and events[1].at.seconds == 29
