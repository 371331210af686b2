"""Only what is distinctive counts."""

import cv2
import numpy as np
import pytest
from support.editing import (
    described,
    described_still,
    fixed_camera,
    flat,
    part,
    pasted,
    times,
    title_card,
    with_banner,
)
from support.footage import scene, texture

from cdva.matching import compare


def held(picture, seconds):
    return [picture] * round(25 * seconds)


def fade_in(picture):
    return [(picture * share).astype(np.uint8) for share in np.linspace(0, 1, 50)]


def pillarboxed(pictures):
    return [pasted(picture, flat(0), 110, 0, (100, 180)) for picture in pictures]


def subtitled(pictures):
    lines = ["Where were you", "I told you", "Nobody knows"]
    return [
        cv2.putText(picture.copy(), lines[number // 30 % 3], (60, 160), 0, 0.8, (255, 255, 0), 2)
        for number, picture in enumerate(pictures)
    ]


SHARED_TRIFLES = {
    "banner": lambda seed: [with_banner(picture) for picture in scene(seed, 4)],
    "banner over a still shot": lambda seed: held(with_banner(texture(seed, 320, 180)), 4),
    "banner over a plain wall": lambda seed: held(with_banner(flat(60 * seed)), 3) + scene(seed, 3),
    "subtitles": lambda seed: subtitled(held(texture(seed, 320, 180), 5)),
    "pillarbox": lambda seed: pillarboxed(scene(seed, 4)),
    "black": lambda seed: held(flat(0), 4) + scene(seed, 2),
    "fade": lambda seed: held(flat(0), 1) + fade_in(texture(seed, 320, 180)),
    "title card": lambda seed: held(title_card("Coming next"), 4) + scene(seed, 4),
    "fading title card": lambda seed: fade_in(title_card("The End")) + scene(seed, 3),
    "card with other words": lambda seed: held(title_card(["Chapter one", "Quarter two"][seed % 2]), 3),
    "one frame": lambda seed: scene(seed, 2) + held(texture(9, 320, 180), 0.4) + scene(seed + 2, 2),
}


@pytest.mark.parametrize("shared", SHARED_TRIFLES)
def test_sharing_a_trifle_is_no_match(shared):
    match = compare(described(SHARED_TRIFLES[shared](1)), described(SHARED_TRIFLES[shared](2)))
    assert not match.match
    assert match.score < 0.5
    assert match.segments == ()


def test_a_shared_banner_is_not_the_same_scene():
    assert compare(*(described(SHARED_TRIFLES["banner"](seed)) for seed in (1, 2))).relation == "similar"


def test_blank_videos_match_nothing_and_say_so(caplog):
    blank = described(held(flat(0), 2))
    assert "blank" in caplog.text
    assert not compare(blank, blank).match


def test_one_fixed_camera_at_two_times_is_the_same_scene():
    monday, tuesday = described(fixed_camera(1, 8)), described(fixed_camera(2, 8))
    match = compare(monday, tuesday)
    assert (match.match, match.relation) == (False, "same-scene")
    assert match.score > compare(monday, described(fixed_camera(1, 8, place=5))).score


def test_a_copy_is_placed_inside_a_fixed_cameras_recording():
    recording = list(fixed_camera(3, 60))
    match = compare(described(part(recording, 41.32, 43.32)), described(recording))
    assert [times(s) for s in match.segments] == [pytest.approx((0, 2, 41.32, 43.32), abs=0.15)]


def test_a_jump_cut_in_a_fixed_cameras_recording_is_seen():
    recording = list(fixed_camera(4, 24))
    match = compare(described(part(recording, 2, 8) + part(recording, 15, 21)), described(recording))
    expected = [(0, 6, 2, 8), (6, 12, 15, 21)]
    assert [times(s) for s in match.segments] == [pytest.approx(span, abs=0.5) for span in expected]


def soft_blobs():
    ground = cv2.resize(
        np.random.default_rng(1).uniform(90, 140, (5, 12)), (640, 180), interpolation=cv2.INTER_CUBIC
    )
    return [np.repeat(ground[:, 2 * n : 2 * n + 320, None], 3, axis=2).astype(np.uint8) for n in range(125)]


LITTLE_TEXTURE = {
    "haze": soft_blobs,
    "a frozen picture": lambda: held(texture(3, 320, 180), 5),
    "a title card": lambda: held(title_card("Intermission"), 5),
    "slides": lambda: [
        p for words in ("Plan", "First results", "What is next") for p in held(title_card(words), 4)
    ],
}


@pytest.mark.parametrize("kind", LITTLE_TEXTURE)
def test_a_video_with_little_texture_or_motion_matches_its_copy(kind):
    pictures = LITTLE_TEXTURE[kind]()
    smaller = [cv2.resize(picture, (256, 144), interpolation=cv2.INTER_AREA) for picture in pictures]
    match = compare(described(smaller, crf=28), described(pictures))
    assert match.relation == "duplicate"
    assert len(match.segments) == 1


def test_stills_that_share_a_banner_do_not_match():
    assert not compare(*(described_still(with_banner(texture(seed, 320, 180))) for seed in (1, 2))).match
