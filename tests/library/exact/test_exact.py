from dataclasses import astuple, replace

import cv2
import numpy as np
import pytest
from support.editing import fixed_camera, pasted, with_banner
from support.edits import SIZE, rough, save, shot

from cdva.library.exact import make_exact
from cdva.video import Video

OTHER = 9


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return save(tmp_path_factory.mktemp("exact") / "source.mov", shot(1), timecode="10:00:00:00")


@pytest.fixture
def exact(tmp_path, source):
    """Put pictures between two seconds of other footage, and return the exact segments of a rough match."""

    def exact(pictures, *spans, **fields):
        query = save(tmp_path / "query.mp4", [*shot(OTHER)[:25], *pictures, *shot(OTHER)[100:125]])
        (match,) = make_exact([rough(query, source, *spans, **fields)])
        assert match.exact and not match.inexact_reason
        return match.segments

    return exact


def frames(segments):
    return [astuple(segment.frames)[:4] for segment in segments]


def test_frames_timecodes_and_times(exact):
    (segment,) = exact([with_banner(p) for p in shot(1)[37:90]], (1.4, 2.7, 2.3, 3.65))
    labels = "00:00:01:00", "00:00:03:03", "10:00:01:12", "10:00:03:15"
    assert astuple(segment.frames)[:-1] == (25, 77, 37, 89, *labels, 0, 0)
    assert astuple(segment)[:4] == (1, 3.12, 1.48, 3.6) and segment.speed == 1


@pytest.mark.parametrize(
    ("numbers", "span", "speed"),
    [
        (range(90, 40, -1), (0.8, 2.8, 3.4, 1.4), -1),
        ([60] * 40, (1.2, 2.9, 2.8, 2.8), 0),
        (range(10, 130, 3), (1.1, 2.4, 0.4, 4.4), 3),
        (np.arange(200, 280) // 4, (0.7, 4, 2.2, 3.1), 0.25),
        (range(70, 83), (1.1, 1.6, 3.2, 3.7), 1),
        (range(0, 150), (1.3, 6.6, 0, 5.4), 1),
    ],
    ids=["reversed", "frozen", "fast", "slow", "half a second", "whole"],
)
def test_retimed_shots(exact, numbers, span, speed):
    (segment,) = exact([shot(1)[number] for number in numbers], span)
    assert frames([segment]) == [(25, 24 + len(numbers), min(numbers), max(numbers))]
    assert segment.signed_speed == speed
    shown = [int(segment.reference_time(1 + index / 25) * 25 + 0.01) for index in range(len(numbers))]
    assert shown == list(numbers)


def test_a_changing_speed_is_followed_within_a_frame(exact):
    numbers = 20 + np.cumsum(np.geomspace(0.4, 2.5, 75)).astype(int)
    segments = exact([shot(1)[n] for n in numbers], (1.2, 2.6, 1.1, 2), (2.6, 3.8, 2, 4))
    assert (segments[0].query_start, segments[-1].query_end) == (1, 4)
    for index, number in enumerate(numbers):
        (segment,) = [s for s in segments if s.frames.query_first <= 25 + index <= s.frames.query_last]
        assert abs(int(segment.reference_time(1 + index / 25) * 25 + 0.01) - number) <= 1


def test_a_zoom_whose_region_holds_only_at_its_middle(exact):
    def zoomed(picture, side):
        return cv2.warpAffine(picture, np.array([[1 / side, 0, 0], [0, 1 / side, 0]]), SIZE)

    pictures = list(map(zoomed, shot(1)[30:100], np.linspace(1, 0.6, 70)))
    region = ((0, 0), (0.8, 0), (0.8, 0.8), (0, 0.8))
    assert frames(exact(pictures, (1.3, 3.5, 1.7, 3.9), reference_region=region)) == [(25, 94, 30, 99)]


def test_a_mirrored_inset(exact):
    pictures = [pasted(p[:, ::-1], g, 96, 0, (96, 54)) for p, g in zip(shot(1)[30:80], shot(8), strict=False)]
    region = ((1, 0), (0.5, 0), (0.5, 0.5), (1, 0.5))
    assert frames(exact(pictures, (1.3, 3.2, 1.2, 3.1), query_region=region, mirrored=True)) == [
        (25, 74, 30, 79)
    ]


def test_a_dissolve(exact):
    shares = np.clip((np.arange(70) - 49.5) / 20, 0, 1)
    pictures = [
        cv2.addWeighted(a, 1 - s, b, s, 0)
        for a, b, s in zip(shot(1)[20:], shot(OTHER)[30:], shares, strict=False)
    ]
    (segment,) = exact(pictures, (1, 3.1, 0.9, 3))
    assert segment.frames.query_last == pytest.approx(25 + 59, abs=1)
    assert (segment.frames.dissolve_in, segment.frames.dissolve_out) == (0, pytest.approx(20, abs=3))


def test_a_jump_cut_before_a_fixed_camera(tmp_path):
    film = list(fixed_camera(1, 8))
    source, query = save(tmp_path / "a.mp4", film), save(tmp_path / "b.mp4", film[10:60] + film[130:180])
    (match,) = make_exact([rough(query, source, (0, 2.3, 0.4, 2.7), (2.3, 4, 5.5, 7.2))])
    assert frames(match.segments) == [(0, 49, 10, 59), (50, 99, 130, 179)]


def test_a_long_shot_is_decoded_at_its_ends_unless_it_hides_a_cut(tmp_path, monkeypatch):
    film, decoded, frames_from = shot(2, 24), [], Video.frames_from
    source = save(tmp_path / "a.mp4", film)
    monkeypatch.setattr(Video, "frames_from", lambda *a: (decoded.append(1) or f for f in frames_from(*a)))
    (whole,) = make_exact([rough(save(tmp_path / "b.mp4", film[5:]), source, (0, 23.8, 0, 23.9))])
    assert frames(whole.segments) == [(0, 594, 5, 599)] and len(decoded) < 300
    (cut,) = make_exact([rough(save(tmp_path / "c.mp4", film[:170] + film[174:]), source, (0, 23.8, 0, 24))])
    assert frames(cut.segments) == [(0, 169, 0, 169), (170, 595, 174, 599)]
    (slowed,) = make_exact([rough(save(tmp_path / "d.mp4", film, 24), source, (0, 25, 0.2, 24))])
    assert frames(slowed.segments) == [(0, 599, 0, 599)] and slowed.segments[0].speed == pytest.approx(0.96)


def test_stills(tmp_path, source):
    cv2.imwrite(still := str(tmp_path / "still.jpg"), shot(1)[83][..., ::-1])
    (match,) = make_exact([rough(still, source, (0, 0, 3, 3))])
    assert astuple(match.segments[0].frames)[:8] == (0, 0, 83, 83, None, None, "10:00:03:08", "10:00:03:09")
    query = save(tmp_path / "show.mp4", shot(OTHER)[:30] + [shot(1)[83]] * 40 + shot(OTHER)[:20])
    (match,) = make_exact([rough(query, still, (1, 3, 0, 0))])
    assert frames(match.segments) == [(30, 69, 0, 0)] and match.segments[0].frames.reference_in is None


def test_a_match_that_cannot_be_made_exact_says_why_and_keeps_its_times(tmp_path, source):
    query = save(tmp_path / "query.mp4", shot(OTHER)[:50])
    given = rough(query, source, (0, 2, 0, 2))
    matches = [given, replace(given, reference_in_reach=False), replace(given, reference_video="gone.mp4")]
    reasons = "the frames do not agree", "the reference's video is out of reach", "gone.mp4: no such file"
    for match, reason in zip(make_exact(matches), reasons, strict=True):
        assert not match.exact and match.segments == given.segments and reason in match.inexact_reason
