from itertools import permutations

import cv2
import numpy as np
import pytest
from support.footage import read_frames, texture

from cdva.descriptor import Box, Keyframe
from cdva.encoder import Settings
from cdva.matching.paper.distrat import coherent_matches, match_codes, verify


def describe(picture):
    sift = Settings("nip").point().sift
    scfv, local = Settings().extractor().handcrafted(picture, sift)
    return Keyframe(0, Box(), sift.size_for(picture.shape[1], picture.shape[0]), scfv, None, local)


def test_the_ratio_test_and_its_weights():
    ours = np.int8([[1, 1, 1, 1], [-1, -1, -1, -1], [1, -1, 1, -1]])
    theirs = np.int8([[-1, -1, -1, -1], [1, 1, 1, 0], [-1, 1, -1, 1]])
    rows, columns, weights = match_codes(ours, theirs)
    assert (rows.tolist(), columns.tolist()) == ([0, 1], [1, 0])
    # The first match has the distance 1, against second bests of 4 one way and 3 the other.
    first = np.cos(np.pi / 2 * np.sqrt([1 / 4, 1 / 3])).mean()
    assert weights == pytest.approx([first, 1], abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_planted_matches_are_told_from_chance_ones(seed):
    places = np.random.default_rng(seed).uniform(0, 600, (60, 4))
    assert len(coherent_matches(places)) < 10
    places[:30, 2:] = places[:30, :2] @ [[0.6, 0.55], [-0.55, 0.6]] + (330, -40)
    inliers = coherent_matches(places)
    assert len(inliers) >= 25 and np.mean(inliers < 30) >= 0.9


def test_five_matches_are_needed():
    points = np.random.default_rng(0).uniform(0, 600, (8, 2))
    places = np.hstack([points, points + 5])
    assert sorted(coherent_matches(places)) == list(range(8))
    assert len(coherent_matches(places[:4])) == 0


def test_copies_of_a_picture_are_accepted_and_others_rejected():
    picture = texture(1, 320, 240)
    original = describe(picture)
    tilted = cv2.warpAffine(picture, cv2.getRotationMatrix2D((160, 120), 25, 1.3), (320, 240))
    for copy in (tilted, picture[:, ::-1].copy()):
        verdict = verify(describe(copy), original)
        assert verdict.accepted and 0.5 < verdict.score < 1
    assert not verify(describe(texture(2, 320, 240)), original).accepted
    assert verify(describe(np.zeros_like(picture)), original).score == 0


def test_oxford_sets(test_data):
    keyframes, zooms = {}, {}
    for path in sorted((test_data / "oxford").glob("*/img[123].jpg")):
        key, picture = (path.parent, int(path.stem[-1])), read_frames(path)[0]
        keyframes[key] = describe(picture)
        zooms[key] = np.divide(picture.shape[1::-1], keyframes[key].size)
    assert len(keyframes) == 24

    agreeing = []
    for folder, number in (key for key in keyframes if key[1] > 1):
        verdict = verify(keyframes[folder, 1], keyframes[folder, number])
        homography = np.loadtxt(folder / f"H1to{number}p")
        mapped = cv2.perspectiveTransform(verdict.inliers[None, :, :2] * zooms[folder, 1], homography)[0]
        errors = np.linalg.norm(mapped / zooms[folder, number] - verdict.inliers[:, 2:], axis=1)
        assert verdict.accepted and np.mean(errors < 5) >= 0.85, (folder.name, number)
        agreeing += list(errors < 5)
    assert np.mean(agreeing) >= 0.97
    across = [pair for pair in permutations(keyframes, 2) if pair[0][0] != pair[1][0]]
    assert not [(a, b) for a, b in across if verify(keyframes[a], keyframes[b]).accepted]
