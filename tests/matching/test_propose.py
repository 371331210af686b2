"""Cuts and seeds, on planted tracks."""

import numpy as np
import pytest
from support.planted import blotches, planted, take, windowed

from cdva.matching.propose.seeds import _within, layout_seeds
from cdva.matching.propose.shots import spaced


def test_every_shot_is_probed_however_short():
    lengths = [20, 3, 2, 11]
    video = planted([take(0, place)(0.2 * n) for place, length in enumerate(lengths) for n in range(length)])
    assert np.bincount(video.shots).tolist() == lengths
    probes = spaced(video.pictures.times, video.shots, np.arange(sum(lengths)), 2.0)
    assert video.shots[probes].tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("edit", "corner", "sign"),
    [
        (lambda p: p, (0, 0), 1),
        (np.fliplr, (1, 0), 1),
        (np.rot90, (0, 1), 1),
        (lambda p: np.rot90(p, 3), (1, 0), 1),
        (lambda p: 255 - p, (0, 0), -1),
    ],
)
def test_a_layout_is_found_in_any_pose_and_as_a_negative(edit, corner, sign):
    reference = planted([blotches(seed) for seed in range(30)])
    (seed,) = layout_seeds(planted([np.ascontiguousarray(edit(blotches(17)))]), reference, np.array([0]))
    assert (seed.reference_time, seed.sign) == (pytest.approx(3.4), sign)
    assert (seed.warp @ (0, 0, 1))[:2] == pytest.approx(corner, abs=1e-6)


def test_unrelated_pictures_give_no_seed():
    query, reference = (planted([blotches(first + seed) for seed in range(4)]) for first in (0, 50))
    assert layout_seeds(query, reference, np.arange(4)) == []


def test_a_crop_is_found_among_the_windows_of_its_source():
    source, crop = planted([blotches(3)]), planted([windowed(blotches(3), 0.4, 0.15, 0.45)])
    _, _, warp = next(_within(source, 0, crop, np.array([0]), 0.38))
    assert (warp @ np.array([[0, 1], [0, 1], [1, 1]]))[:2].T.ravel() == pytest.approx(
        (0.4, 0.15, 0.85, 0.6), abs=0.05
    )
