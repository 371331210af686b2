"""An editor's moves, and sound as a witness, through the encoder and on real clips."""

import cv2
import numpy as np
import pytest
from support.editing import described, described_still, part, times
from support.footage import read_frames, scene, texture, write_video
from support.libraries import fill, save
from support.sounds import RATE, tune, write_talkie

import cdva
from cdva.matching import PreparedVideo, compare


@pytest.fixture(scope="module")
def bunny(clips):
    return read_frames(clips["bigbuckbunny"], (320, 180))


@pytest.fixture(scope="module")
def film(bunny):
    return described(bunny)


def through(picture, left, top, side):
    return cv2.warpAffine(picture, np.array([[1, 0, -320 * left], [0, 1, -180 * top]]) / side, (320, 180))


MOVES = {
    "shake": lambda p, t: through(p, 0.05 + 0.03 * np.sin(9 * t), 0.05 + 0.03 * np.sin(14 * t), 0.9),
    "pan": lambda p, t: through(p, 0.08 * t, 0.2, 0.65),
    "zoom": lambda p, t: through(p, 0.04 * t, 0.04 * t, 1 - 0.1 * t),
    "negative": lambda p, t: 255 - p,
}


@pytest.mark.parametrize("move", MOVES)
def test_a_moving_or_negated_copy_is_one_segment(move, bunny, film):
    copy = [MOVES[move](picture, number / 25) for number, picture in enumerate(part(bunny, 0.52, 4.52))]
    match = compare(described(scene(1, 1) + copy + scene(2, 1)), film)
    assert [times(segment) for segment in match.segments] == [pytest.approx((1, 5, 0.52, 4.52), abs=0.25)]


def test_a_reversed_copy_keeps_the_lesser_time_first(bunny, film):
    (segment,) = compare(described(part(bunny, 1, 4)[::-1]), film).segments
    assert (segment.reversed, segment.speed) == (True, pytest.approx(1, abs=0.05))
    assert times(segment) == pytest.approx((0, 3, 1, 4), abs=0.15)


def test_a_freeze_has_no_speed(bunny, film):
    (segment,) = compare(described(scene(1, 1) + [bunny[40]] * 50 + scene(2, 1)), film).segments
    assert segment.speed == 0
    assert times(segment) == pytest.approx((1, 3, 1.6, 1.6), abs=0.15)


def test_slow_motion_in_the_middle_gives_three_segments(bunny, film):
    match = compare(
        described(part(bunny, 0, 1.6) + part(bunny, 1.6, 3.2, 0.25) + part(bunny, 3.2, 5.28)), film
    )
    assert match.relation == "version"
    assert [segment.speed for segment in match.segments] == pytest.approx([1, 0.25, 1], abs=0.1)
    for segment in match.segments:
        ends = np.array([segment.query_start, segment.query_end])
        true = np.interp(ends, (0, 1.6, 8, 10.08), (0, 1.6, 3.2, 5.28))
        assert (segment.reference_start, segment.reference_end) == pytest.approx(true, abs=0.1)


def test_a_photo_is_placed_at_its_own_frame(bunny, film):
    (segment,) = compare(described_still(bunny[52]), film).segments
    assert times(segment) == pytest.approx((0, 0, 2.08, 2.08), abs=0.15)


def test_a_flash_of_a_shot_is_found_through_the_index(bunny, film, tmp_path):
    fill(tmp_path / "db")
    save(tmp_path / "db" / "bunny.cdva", film.descriptor)
    before, after = (
        [picture for seed in seeds for picture in scene(seed, 2)] for seeds in ((11, 12, 13), (14, 15))
    )
    (match,) = cdva.match(
        write_video(tmp_path / "cut.mp4", before + part(bunny, 1, 1.64) + after, 25), tmp_path / "db"
    )
    assert [times(segment) for segment in match.segments] == [pytest.approx((6, 6.64, 1, 1.64), abs=0.2)]


def over_a_cover(path, samples):
    pictures = [texture(5, 320, 180)] * round(25 * len(samples) / RATE)
    return PreparedVideo(cdva.encode(write_talkie(path, pictures, samples)))


def test_sound_tells_songs_over_one_cover_apart_and_places_an_excerpt(tmp_path):
    song = over_a_cover(tmp_path / "song.mp4", tune(1, 12))
    assert not compare(over_a_cover(tmp_path / "other.mp4", tune(2, 12)), song).match
    match = compare(over_a_cover(tmp_path / "excerpt.mp4", tune(1, 12)[7 * RATE : 11 * RATE]), song)
    assert (match.sound, match.relation) == ("same", "contained")
    assert [times(segment) for segment in match.segments] == [pytest.approx((0, 4, 7, 11), abs=0.2)]


def test_a_song_over_a_frame_of_a_video_is_not_that_video(tmp_path):
    pictures = scene(1, 4)
    video = write_talkie(tmp_path / "video.mp4", pictures, tune(1, 4))
    assert cdva.compare(write_video(tmp_path / "frozen.mp4", [pictures[50]] * 100, 25), video).match
    assert not cdva.compare(
        write_talkie(tmp_path / "song.mp4", [pictures[50]] * 100, tune(2, 4)), video
    ).match


def test_sound_alone_makes_no_match(tmp_path):
    videos = (write_talkie(tmp_path / f"{seed}.mp4", scene(seed, 4), tune(1, 4)) for seed in (1, 2))
    assert not cdva.compare(*videos).match


def test_different_signs_by_one_signer_are_no_match(test_data):
    paths = sorted((test_data / "lookalikes").glob("thai-signs_*"))[:8]
    videos = [PreparedVideo(cdva.encode(path)) for path in paths]
    assert [(a.name, b.name) for a in videos for b in videos if a is not b and compare(a, b).match] == []


def test_a_leap_of_the_clock_costs_nothing_to_match(tmp_path):
    pictures = scene(1, 4)
    stamps = [number / 25 + 1e6 * (number >= 50) for number in range(100)]
    videos = [
        write_video(
            tmp_path / f"{width}.mkv",
            [cv2.resize(p, (width, width * 9 // 16)) for p in pictures],
            25,
            times=stamps,
        )
        for width in (320, 256)
    ]
    match = cdva.compare(*videos)
    assert min(match.query_coverage, match.reference_coverage) > 0.99
