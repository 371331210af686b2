"""The joining of sightings, on a model of the searches that needs no video."""

from datetime import UTC, datetime

import numpy as np
import pytest

from cdva.library.watch.airings import Airings, Sighting
from cdva.library.watch.candidates import Reference
from cdva.library.watch.events import Moment
from cdva.matching import SharedSegment


def follow(length, stretches, until=120, uncertain=(0, 0), place=None):
    """Search 6 s every 1.4 s. `stretches` are (stream start, stream end, start in the library video)."""
    airings = Airings(lambda seconds: Moment(seconds, datetime.fromtimestamp(seconds, UTC)), 10, 30)
    events = []
    for now in np.arange(1.4, until, 1.4):
        segments = []
        for start, end, position in stretches:
            first, last = max(start, now - 6), min(end, now)
            if last - first >= min(2, length or 2) - 1e-6:
                position = place(last - first) if place else position + first - start
                segment = SharedSegment(first, last, position, min(position + last - first, length), 0.9)
                segments.append(segment)
        seen = [Sighting(Reference("advert", None, (0, length)), segments)]
        events += airings.update(now, seen, ["advert"] if uncertain[0] < now < uncertain[1] else [])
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


def log(library, air, unseen="", late=None):
    """Every letter is a shot of 3 s. `late` names a video that is not seen between two stream times."""
    airings = Airings(lambda seconds: Moment(seconds, datetime.fromtimestamp(seconds, UTC)), 10, 30)
    events, until = [], 3 * len(air) + 25
    for now in np.arange(1.4, until, 1.4):
        seen = []
        for name in library:
            segments = []
            for slot, shot in enumerate(air):
                first, last = max(3 * slot, now - 6), min(3 * slot + 3, now)
                if shot in name and shot not in unseen and last - first > 1:
                    offset = 3 * (name.index(shot) - slot)
                    segments.append(SharedSegment(first, last, first + offset, last + offset, 0.9))
            if not (late and name == late[0] and late[1] < now < late[2]):
                seen.append(Sighting(Reference(name, None, (0, 3 * len(name))), segments))
        events += airings.update(now, seen, [])
    assert not list(airings.finish(until))
    starts = [event.airing.number for event in events if event.kind == "start"]
    assert starts == sorted(event.airing.number for event in events if event.kind != "start")
    return events


def ends(events):
    return [
        (e.airing.reference, e.airing.start.seconds, e.airing.end.seconds) for e in events if e.kind == "end"
    ]


@pytest.mark.parametrize(
    ("library", "slots"),
    [
        ("abcd ad", "abcd . ad"),
        ("abcd ad", "ad abcd ad ad"),
        ("abcd ab cd", "abcd . ab . cd"),
        ("abc abd", "abd abc abc abd"),
        ("abc axc", "axc abc"),
        ("abz cdz", "abz cdz abz"),
        ("sab scd", "sab scd . sab"),
        ("abcd dba", "dba abcd"),
        ("ab cd ef uvabcdefwx", "ab cd ef"),
    ],
    ids=[
        "cut-down",
        "back to back",
        "halves",
        "endings",
        "middles",
        "end card",
        "intro",
        "reordered",
        "reel",
    ],
)
def test_each_slot_is_logged_once_as_the_version_that_aired(library, slots):
    expected, now = [], 3
    for slot in slots.split():
        expected += [(slot, pytest.approx(now), pytest.approx(now + 3 * len(slot)))] * (slot != ".")
        now += 3 * len(slot)
    events = log(library.split(), f".{slots.replace(' ', '')}.")
    assert ends(events) == expected
    assert all(e.at.seconds - e.airing.start.seconds < 5 for e in events if e.kind == "start")
    assert all(e.airing.coverage == 1 and not e.airing.ambiguous for e in events if e.kind == "end")


def test_coverage_counts_the_parts_that_aired():
    airing = log(["abcd"], ".ad.")[1].airing
    assert airing.coverage == 0.5
    assert [(part.reference_start, part.reference_end) for part in airing.parts] == [(0, 3), (9, 12)]


def test_the_losers_are_alternatives_and_equals_are_said_to_be():
    airing = log(["abcd", "abcx", "ad"], ".abc.")[1].airing
    assert [(one.coverage, one.tied) for one in airing.alternatives] == [(0.75, True), (0.5, False)]
    assert airing.ambiguous


def test_a_shot_that_is_not_recognised_does_not_pass_an_advert_off_as_its_cut_down():
    assert ends(log(["abcd", "ab"], ".abcd.", unseen="c")) == [("abcd", 3, 15)]


def test_a_start_that_was_part_of_an_earlier_airing_is_cancelled():
    events = log(["abcd", "cd"], ".abcd.", late=("abcd", 10, 12))
    assert [event.kind for event in events] == ["start", "start", "cancel", "end"]
    assert ends(events) == [("abcd", 3, 15)]
