"""Soundtracks are compared along an alignment that is only roughly right."""

from dataclasses import replace

import numpy as np
import pytest
from support.sounds import RATE, tune
from support.synthetic_descriptors import FACTS, change, make_descriptor

from cdva.codec import dumps, loads
from cdva.descriptor import Facts, Segment
from cdva.encoder.sound import fit_sound
from cdva.matching.results import SharedSegment
from cdva.matching.sound import align_by_sound, compare_sound
from cdva.video.spectrogram import SAMPLE_RATE, Analyser

PAL = 25 / 24
CLOCK = np.arange(6 * RATE) / RATE


def heard(samples, seconds=None, facts=FACTS):
    """A descriptor with this sound in segments of 2 s, whose pictures last `seconds`."""
    duration_ms = round(1000 * (seconds or len(samples) / RATE))
    starts = list(range(0, duration_ms, 2000))
    mono = (
        np.fft.irfft(np.fft.rfft(samples)[: len(samples) * SAMPLE_RATE // RATE // 2 + 1]) * SAMPLE_RATE / RATE
    )
    sound = fit_sound(Analyser(0).push(np.float32(mono)), [*starts, 10**9])
    segments = [
        Segment(t, min(t + 2000, duration_ms), (), 0, (), runs) for t, runs in zip(starts, sound, strict=True)
    ]
    empty = change(make_descriptor(segments=0), "trailer.source.facts", lambda _: facts)
    return loads(
        dumps(replace(empty, segments=segments, trailer=replace(empty.trailer, duration_ms=duration_ms)))
    )


def without_sound(descriptor, facts):
    segments = tuple(replace(segment, sound=()) for segment in descriptor.segments)
    return change(replace(descriptor, segments=segments), "trailer.source.facts", lambda _: facts)


def along(start, end, offset=0.0, speed=1.0):
    return [SharedSegment(start, end, start * speed + offset, end * speed + offset, 1.0, speed)]


def noise(seed):
    return np.random.default_rng(seed).normal(0, 0.05, 6 * RATE)


@pytest.mark.parametrize("gain", [0.05, 1, 3])
@pytest.mark.parametrize(("offset", "speed"), [(3, 1), (3.2, 1), (2.8, 1.03), (3.15, 0.97)])
def test_an_excerpt_is_the_same_at_any_level(gain, offset, speed):
    whole = tune(1, 12)
    found = compare_sound(heard(gain * whole[3 * RATE : 9 * RATE]), heard(whole), along(0, 6, offset, speed))
    assert (found.sound, found.differences) == ("same", ())
    assert 5 < found.agreeing <= 6


@pytest.mark.parametrize("pitch", [1, PAL])
@pytest.mark.parametrize("stated_speed", [PAL, 1.02])
def test_pal_speed_up_is_the_same(pitch, stated_speed):
    copy = heard(tune(2, 10, PAL, pitch))
    assert compare_sound(copy, heard(tune(2, 11)), along(0, 10, 0, stated_speed)).sound == "same"


def test_other_sound_differs_within_two_seconds():
    answers = {compare_sound(heard(tune(n, 2)), heard(tune(n + 50, 2)), along(0, 2)).sound for n in range(20)}
    assert answers == {"different"}


def test_a_dub_over_the_same_music_is_placed():
    bed, voice, dubbed = 0.5 * tune(3, 20), tune(4, 20), tune(4, 20)
    dubbed[9 * RATE : 12 * RATE] = tune(5, 3)
    found = compare_sound(heard(bed + dubbed), heard(bed + voice), along(0, 20, 0.1))
    assert found.sound == "different" and found.agreeing > 12
    assert [(one.kind, one.start, one.end) for one in found.differences] == [
        ("sound", pytest.approx(9, abs=0.6), pytest.approx(12, abs=0.6))
    ]


def test_steady_sound_is_told_apart_but_is_no_evidence():
    low, high = (heard(0.1 * np.sin(2 * np.pi * hertz * CLOCK)) for hertz in (440, 520))
    assert compare_sound(low, high, along(0, 6)).sound == "different"
    assert compare_sound(heard(noise(1)), heard(noise(2)), along(0, 6)).sound == "different"
    assert compare_sound(heard(noise(1)[300:]), heard(noise(1) / 3), along(0, 5)).sound == "same"
    found = compare_sound(low, low, along(0, 6))
    assert (found.sound, found.agreeing) == ("same", 0)


def test_pauses_are_no_evidence():
    word = heard(tune(1, 6) * (np.abs(CLOCK - 3) < 0.4))
    assert compare_sound(word, word, along(0, 6)).agreeing == pytest.approx(1, abs=0.2)


def test_absent_silent_and_unknown_sound():
    loud, quiet = heard(tune(1, 6)), heard(np.zeros(6 * RATE))
    mute, old, unread = (without_sound(loud, facts) for facts in (Facts(), None, FACTS))
    expected = [
        (loud, mute, "one-sided"),
        (loud, quiet, "one-sided"),
        (quiet, mute, "silent"),
        (mute, mute, "silent"),
        (loud, old, "unknown"),
        (mute, old, "unknown"),
        (loud, unread, "unknown"),
    ]
    for a, b, answer in expected:
        assert [compare_sound(*pair, along(0, 6)).sound for pair in ((a, b), (b, a))] == [answer] * 2


@pytest.mark.parametrize("is_cut", [False, True])
def test_sound_that_stops_early_differs_from_there_on(is_cut):
    whole = tune(1, 10)
    stopped = heard(whole[: 5 * RATE] if is_cut else whole * (np.arange(10 * RATE) < 5 * RATE), 10)
    for pair in ((stopped, heard(whole)), (heard(whole), stopped)):
        (difference,) = compare_sound(*pair, along(0, 10)).differences
        assert (difference.start, difference.end) == pytest.approx((5.3, 9.8), abs=0.8)


def test_segments_that_were_not_read_are_no_difference():
    whole = heard(tune(1, 12))
    part = replace(whole, segments=whole.segments[2:4])
    assert compare_sound(whole, part, along(0, 12)).sound == "same"
    assert compare_sound(whole, part, along(0, 3)).sound == "unknown"


def test_songs_that_outlast_their_one_picture_are_compared():
    song, other = heard(tune(1, 6), 0.04), heard(tune(2, 6), 0.04)
    assert compare_sound(song, other, along(0, 0.04)).sound == "different"
    assert compare_sound(song, song, along(0, 0.04)).sound == "same"


def test_the_sound_alone_gives_the_offset():
    whole = tune(1, 60)
    excerpt = heard(0.3 * whole[round(41.23 * RATE) : 47 * RATE])
    found = align_by_sound(excerpt, heard(whole))
    assert (found.query_start, found.reference_start) == pytest.approx((0, 41.23), abs=0.08)
    assert found.query_end == pytest.approx(5.77, abs=0.01) and found.score > 0.8
    back = align_by_sound(heard(whole), excerpt)
    assert (back.query_start, back.reference_start) == pytest.approx((41.23, 0), abs=0.08)
    assert align_by_sound(excerpt, heard(tune(2, 60))) is None
    assert align_by_sound(excerpt, without_sound(excerpt, Facts())) is None
