"""Paths through planted tracks, from a seed that is only roughly right."""

import numpy as np
import pytest
from support.planted import blotches, moments, planted, take, windowed

from cdva.matching.align.follow import follow
from cdva.matching.align.registration import register
from cdva.matching.path import Seed

TAKE = take(1)
ROUGHLY = np.array([[1.02, 0, 0.01], [0, 1.02, -0.02], [0, 0, 1]])


@pytest.fixture(scope="module")
def reference():
    return planted(map(TAKE, moments(0, 40)))


def path_of(greys, reference, index, time, warp=ROUGHLY):
    query = planted(greys)
    seed = register(query.pictures, reference.pictures, Seed(1, index, time + 0.5, warp))
    return follow(query.pictures, reference.pictures, query.shots, seed)


@pytest.mark.parametrize("speed", [0.125, 0.5, 1, 1.04, 3, 8, -1, -2])
def test_a_steady_speed_is_one_line(speed, reference):
    times = 20.07 + speed * 0.2 * np.arange(-9, 10)
    path = path_of(map(TAKE, times), reference, 9, times[9])
    assert (path.first, len(path), path.bends, path.warp_moves) == (0, 19, (0,), False)
    assert path.reference_times == pytest.approx(times, abs=0.1)


def test_a_freeze_stands_still(reference):
    path = path_of([TAKE(7.2)] * 12, reference, 5, 7.2)
    assert (len(path), path.lines[0].speed) == (12, 0)
    assert path.reference_times == pytest.approx(7.2, abs=0.1)


def test_a_changing_speed_is_followed(reference):
    times = np.interp(moments(0, 14), (0, 2, 12, 14), (5, 7, 9.5, 11.5))
    path = path_of(map(TAKE, times), reference, 30, times[30])
    assert path.reference_times == pytest.approx(times, abs=0.1)
    assert [line.speed for line in path.lines] == pytest.approx([1, 0.25, 1], abs=0.1)


def test_a_long_copy_is_followed_to_its_cuts(reference):
    times = moments(3.1, 36.1, 1.04)
    other = [blotches(9)] * 10
    path = path_of([*other, *map(TAKE, times), *other], reference, 60, times[50])
    assert (path.first, len(path), path.soft_ends) == (10, len(times), (False, False))
    assert path.reference_times == pytest.approx(times, abs=0.1)


def test_a_path_ends_where_another_take_follows(reference):
    greys = [*map(TAKE, moments(4.1, 7.1)), *map(take(2), moments(0, 3))]
    assert path_of(greys, reference, 5, 5.1).last == 14


WINDOWS = {
    "shake": lambda n: (*(0.05 + 0.03 * np.sin([7.3 * n, 2.9 * n])), 0.9),
    "pan": lambda n: (0.017 * n, 0.2, 0.65),
    "zoom": lambda n: (0.01 * n, 0.005 * n, 1 - 0.02 * n),
}


@pytest.mark.parametrize("kind", WINDOWS)
def test_a_moving_window_is_followed(kind, reference):
    times, windows = moments(10.1, 14.1), np.array([WINDOWS[kind](n) for n in range(20)])
    left, top, side = windows[10]
    warp = np.array([[1, 0, -left], [0, 1, -top], [0, 0, side]]) / side
    greys = [windowed(TAKE(time), *window) for time, window in zip(times, windows, strict=True)]
    path = path_of(greys, reference, 10, times[10], warp)
    assert path.warp_moves
    assert path.reference_times == pytest.approx(times, abs=0.1)
    corners = np.linalg.inv(path.warps)[:, :, 2]
    assert corners[:, :2] / corners[:, 2:] == pytest.approx(windows[:, :2], abs=0.02)


def test_a_seed_between_unrelated_pictures_does_not_register(reference):
    assert register(planted([blotches(8)]).pictures, reference.pictures, Seed(1, 0, 5, np.eye(3))) is None
