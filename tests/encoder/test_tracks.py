"""Where a descriptor's bytes go: finer tracks for calm shots, and a keyframe for every shot."""

import numpy as np
from support.editing import described
from support.footage import scene
from support.planted import blotches, moments, planted, take, windowed


def test_a_calm_shot_keeps_its_cells_and_a_busy_one_gives_some_up():
    calm = [
        np.maximum(blotches(0), 255 * (np.hypot(*np.indices((144, 256)) - 8 * n) < 12)) for n in range(12)
    ]
    busy = [windowed(take(1, place=4)(time), 0.05 * time, 0, 0.8) for time in moments(0, 3)]
    tracks = planted([picture.astype(np.uint8) for picture in calm + busy]).descriptor.segments[0].tracks
    assert [track.levels.shape for track in tracks] == [(12, 36, 64), (15, 20, 36)]


def test_a_shot_of_half_a_second_has_a_keyframe():
    times = described(scene(1, 2) + scene(2, 0.52) + scene(3, 0.52) + scene(4, 2)).keyframe_times
    assert np.histogram(times, (0, 2, 2.52, 3.04, 5.04))[0].min() >= 1
