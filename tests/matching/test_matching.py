"""Copies are found and placed, on real and on generated footage."""

import cv2
import numpy as np
import pytest
from support.editing import described, described_still, flat, part, pasted, resized, times, with_banner
from support.footage import read_frames, scene

from cdva.matching import compare
from cdva.matching.decide.classifier import shipped_classifier
from cdva.matching.search import search


def near(*seconds):
    return pytest.approx(seconds, abs=0.3)


@pytest.fixture(scope="module")
def bikes(clips):
    return read_frames(clips["bikes"], (320, 180))


@pytest.fixture(scope="module")
def bunny(clips):
    return read_frames(clips["bigbuckbunny"], (320, 180))


@pytest.fixture(scope="module")
def film(bikes):
    return described(bikes)


def tilted(picture):
    return cv2.warpAffine(picture, cv2.getRotationMatrix2D((160, 90), 14, 1), (320, 180))


def filmed(picture):
    corners = np.float32([[0, 0], [320, 0], [320, 180], [0, 180]])
    seen = np.float32([[25, 12], [300, 22], [290, 172], [14, 160]])
    warped = cv2.warpPerspective(picture, cv2.getPerspectiveTransform(corners, seen), (320, 180))
    return (255 * (cv2.GaussianBlur(warped, (0, 0), 1) / 255) ** 1.3).astype(np.uint8)


EDITS = {
    "white borders": lambda p: pasted(p, flat(255), 50, 20, (220, 124)),
    "blurred fill": lambda p: pasted(p, cv2.blur(p, (31, 31)), 70, 40, (180, 100)),
    "crop": lambda p: resized(p[20:145, 70:290]),
    "squeezed": lambda p: pasted(p, flat(0), 100, 0, (120, 180)),
    "grey and dark": lambda p: np.repeat(p[..., 1:2] // 3, 3, axis=2),
    "tilted": tilted,
    "filmed off a screen": filmed,
    "banner": with_banner,
    "several at once": lambda p: with_banner(resized(p[10:170, 30:310])[:, ::-1] // 2 + 60),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_placed_in_both_videos(edit, bikes, film):
    copy = [EDITS[edit](picture) for picture in part(bikes, 3.12, 8.12)]
    match = compare(described(scene(1, 2) + copy + scene(2, 2), crf=30), film)
    assert match.relation == "overlap"
    assert [times(segment) for segment in match.segments] == [near(2, 7, 3.12, 8.12)]
    assert (match.query_coverage, match.reference_coverage) == pytest.approx((5 / 9, 0.5), abs=0.05)


def test_an_inset_is_found_and_outlined(bikes, film):
    inset = [
        pasted(p, ground, 150, 70, (160, 90)) for p, ground in zip(bikes[75:], scene(3, 5), strict=False)
    ]
    (segment,) = compare(described(inset), film).segments
    assert times(segment) == near(0, 5, 3, 8)
    assert np.array(segment.query_region)[[0, 2]] == pytest.approx(
        np.array([[0.47, 0.39], [0.97, 0.89]]), abs=0.04
    )


@pytest.mark.parametrize("speed", [0.5, 0.8, 1.25, 2])
def test_the_speed_is_measured(speed, bikes, film):
    (segment,) = compare(described(part(bikes, 2, 8, speed)), film).segments
    assert segment.speed == pytest.approx(speed, rel=0.04)
    assert times(segment) == near(0, 6 / speed, 2, 8)


@pytest.mark.parametrize(("mirrored", "turns"), [(True, 0), (False, 1), (False, 2), (True, 3)])
def test_mirrors_and_turns_are_named(mirrored, turns, bikes, film):
    copy = [np.ascontiguousarray(np.rot90(p[:, ::-1] if mirrored else p, -turns)) for p in bikes[:125]]
    (segment,) = compare(described(copy), film).segments
    assert segment.mirrored == mirrored
    assert abs((segment.rotation - 90 * turns + 180) % 360 - 180) <= 2


def test_reordered_parts_and_a_repeat_are_each_listed(bikes, film):
    match = compare(described(part(bikes, 6, 9) + part(bikes, 0, 3) + scene(4, 2) + part(bikes, 6, 9)), film)
    assert [times(s) for s in match.segments] == [near(0, 3, 6, 9), near(3, 6, 0, 3), near(8, 11, 6, 9)]
    assert match.reference_coverage == pytest.approx(0.6, abs=0.04)


def test_a_cut_out_middle_gives_two_segments(bikes, film):
    match = compare(described(part(bikes, 0, 4) + part(bikes, 6.4, 10)), film)
    assert match.relation == "contained"
    assert [times(s) for s in match.segments] == [near(0, 4, 0, 4), near(4, 7.6, 6.4, 10)]


def test_a_brief_difference_does_not_split_a_match(bikes, film):
    match = compare(described(bikes[:100] + scene(5, 0.8) + bikes[120:]), film)
    assert match.relation == "version"
    assert [times(s) for s in match.segments] == [near(0, 10, 0, 10)]


@pytest.mark.parametrize("frames", [1, 2, 3, 4, 13])
def test_trimming_a_fraction_of_a_second_loses_nothing(frames, bikes, film):
    match = compare(described(bikes[frames:]), film)
    assert match.relation == ("duplicate" if frames < 10 else "version")
    assert match.segments[0].reference_start - match.segments[0].query_start == pytest.approx(
        frames / 25, abs=0.08
    )


def test_the_frame_rate_does_not_matter(bikes, film):
    match = compare(described(bikes[::3], rate=25 / 3), film)
    assert [times(s) for s in match.segments] == [near(0, 10, 0, 10)]


def test_a_compilation_contains_its_parts(bikes, bunny, film):
    compilation = described(bunny + bikes)
    assert compare(compilation, film).relation == "contains"
    assert compare(film, compilation).relation == "contained"


def test_episodes_that_share_an_intro_overlap(bunny):
    match = compare(described(bunny[:100] + scene(6, 8)), described(bunny[:100] + scene(7, 8)))
    assert match.relation == "overlap"
    assert [times(s) for s in match.segments] == [near(0, 4, 0, 4)]


def test_blank_ends_do_not_count_against_coverage(bikes, film):
    assert compare(described([flat(0)] * 75 + bikes + [flat(0)] * 75), film).relation == "duplicate"


def test_a_video_matches_itself_fully_and_shows_its_replay(bikes):
    recording = described(bikes[:200] + scene(8, 2) + part(bikes, 3.2, 7.2, 0.5))
    match = compare(recording, recording)
    assert (match.score, match.relation, match.query_coverage) == (1, "duplicate", 1)
    whole, _, replay = match.segments
    assert times(whole) == (0, 18, 0, 18)
    assert times(replay) == pytest.approx((10, 18, 3.2, 7.2), abs=0.4)
    assert replay.speed == pytest.approx(0.5, abs=0.03)


def test_a_still_is_found_as_query_and_as_reference(bikes, film):
    still = described_still(with_banner(bikes[143]))
    found = compare(still, film)
    assert found.relation == "contained"
    assert found.segments[0].reference_start - 0.2 <= 143 / 25 <= found.segments[0].reference_end + 0.2
    assert compare(film, still).relation == "contains"
    assert compare(described_still(resized(bikes[143][15:170, 20:300])), still).match


@pytest.mark.parametrize("points", [(1, 256), (64, 1), (16, 64)])
def test_any_two_operating_points_match(points, bikes):
    match = compare(described(part(bikes, 2, 8), points[0]), described(bikes, points[1]))
    assert [times(s) for s in match.segments] == [near(0, 6, 2, 8)]


def steady_pans(delay):
    """Ten shots of six seconds, at five frames a second, in which a smooth picture slides by."""
    for shot in range(104, 114):
        random = np.random.default_rng(shot)
        layers = (random.uniform(0, 85, (rows, 2 * rows, 3)) for rows in (6, 18, 50))
        world = sum(cv2.resize(layer, (512, 288), interpolation=cv2.INTER_CUBIC) for layer in layers)
        for time in np.arange(delay, 6, 0.2):
            x, y = (1 + np.sin(shot + np.array([0.2, 0.13]) * time)) / 2
            shift = np.array([[1, 0, -256 * x], [0, 1, -144 * y]])
            yield cv2.warpAffine(world.clip(0, 255).astype(np.uint8), shift, (256, 144))


def test_steady_pans_are_one_segment_and_are_walked_once():
    copy, original = (described(steady_pans(delay), rate=5) for delay in (0.1, 0))
    assert [times(segment) for segment in compare(copy, original).segments] == [near(0, 60, 0, 60)]
    lengths = [end - start for *_, (start, end), _ in search(copy, original, shipped_classifier()).verdicts]
    assert sum(length > 30 for length in lengths) == 1
