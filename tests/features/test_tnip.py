import math
from itertools import product

import numpy as np
import pytest
import torch
from support.footage import scene
from torch import nn

from cdva.descriptor import Box, Keyframe, Model
from cdva.encoder.clips import ClipBuffer
from cdva.features.clip_networks import ClipNetwork
from cdva.features.deep import COMPONENTS
from cdva.features.extractor import quantise
from cdva.features.tnip import Passes, distinct_transforms, pool_maps, pool_regions, transformed
from cdva.matching.similarity import DeepSet


def test_pooling_of_a_small_map():
    maps = torch.zeros(1, 2, 2, 7, 7)
    maps[0, 0, 0, 0, 0], maps[0, 0, 1, 0, 0], maps[0, 0, 0, 6, 6] = 3, 4, 12
    maps[0, 1] = 1
    # Only the 7x7 region holds both corners, whose norms are 5 and 12.
    flat = [math.sqrt(2) / side for side in (3, 5, 7)]
    maxima = [(12 / 9 + 12 / 25 + 13 / 49) / 3, sum(flat) / 3]
    assert pool_regions(maps, each_region=True)[0].tolist() == pytest.approx(maxima)
    means = [(17 / 9 + 17 / 25 + 13 / 49) / 35, (25 * flat[0] + 9 * flat[1] + flat[2]) / 35]
    assert pool_regions(maps, each_region=False)[0].tolist() == pytest.approx(means)


def test_the_whole_pooling_agrees_with_plain_loops():
    random = np.random.default_rng(0)
    maps = {transform: random.random((3, 4, 7, 7)) ** 4 for transform in distinct_transforms(COMPONENTS)}

    def region_maximum(channel, side):
        corners = product(range(3), range(8 - side), range(8 - side))
        return max(np.linalg.norm(channel[t : t + 2, y : y + side, x : x + side]) for t, y, x in corners)

    def half(transforms):
        values = [
            max(
                np.mean([region_maximum(maps[t][c], side) / side**2 for side in (3, 5, 7)])
                for t in transforms
            )
            for c in range(3)
        ]
        return values / np.linalg.norm(values) / math.sqrt(2)

    expected = [*half([(n, 0) for n in range(4)]), *half([(0, n) for n in range(4)])]
    assert pool_maps({t: torch.tensor(m) for t, m in maps.items()}, COMPONENTS).tolist() == pytest.approx(
        expected
    )


def test_there_are_seven_passes_and_blocks_shift_cyclically():
    assert len(distinct_transforms(COMPONENTS)) == 7
    assert distinct_transforms(["region"]) == [(0, 0)]
    clip = torch.arange(16).view(1, 1, 16, 1, 1)
    orders = [
        "".join("ABCD"[n // 4] for n in transformed(clip, (0, shift)).flatten()[::4]) for shift in range(4)
    ]
    assert orders == ["ABCD", "DABC", "CDAB", "BCDA"]
    assert transformed(clip, (0, 1)).flatten().tolist() == [12, 13, 14, 15, *range(12)]


def test_each_half_is_unchanged_by_its_own_transform_alone():
    torch.manual_seed(0)
    stages = [nn.Sequential(nn.Conv3d(n, 8, 3, stride=2, padding=1), nn.ReLU()) for n in (3, 8, 8)]
    transforms = distinct_transforms(COMPONENTS)
    passes = Passes(ClipNetwork(nn.Sequential(*stages), [0.5] * 3, [0.2] * 3), transforms)

    def halves(clip):
        with torch.no_grad():
            maps = passes(torch.tensor(clip.copy())[None])[0]
        return pool_maps(dict(zip(transforms, maps, strict=True)), COMPONENTS).numpy().reshape(2, 8)

    clip = np.stack(scene(3, 16 / 4, 4, (56, 56)))
    plain = halves(clip)
    turned = np.abs(halves(np.rot90(clip, 1, (1, 2))) - plain).max(axis=1)
    shifted = np.abs(halves(np.roll(clip, 4, 0)) - plain).max(axis=1)
    assert turned[0] < 1e-6 and shifted[1] < 1e-6
    assert turned[1] > 1e-3 and shifted[0] > 1e-3


def clip_around(keyframe, length):
    buffer = ClipBuffer(frames=16, interval=2)
    while buffer.count < length and not buffer.has_clip(keyframe):
        buffer.append(np.array(buffer.count))
    return buffer.clip().tolist()


@pytest.mark.parametrize(("keyframe", "first"), [(45, 30), (15, 0), (16, 1), (0, 0), (84, 69), (99, 69)])
def test_a_clip_is_centred_and_moves_inwards_at_the_ends(keyframe, first):
    assert clip_around(keyframe, 100) == list(range(first, first + 31, 2))


def test_a_short_video_is_spread_over_the_clip():
    assert clip_around(9, 16) == list(range(16))
    assert clip_around(0, 2) == [0] * 8 + [1] * 8
    assert clip_around(0, 1) == [0] * 16


def test_stored_values_keep_the_cosine():
    vectors = np.random.default_rng(0).random((2, 1024)) ** 3
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    keyframes = [Keyframe(0, Box(), (1, 1), None, quantise(vector, 8), None) for vector in vectors]
    stored = DeepSet(keyframes, Model("tnip", "", "", 1024, 8))
    assert stored.similarities(stored) == pytest.approx(vectors @ vectors.T, abs=0.005)
