import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.footage import texture

from cdva.encoder import Settings
from cdva.features.nip import pool_regions


def test_pooling_of_a_small_map():
    # The regions of a 3x3 map are 3, 2 and 2 cells a side. One of the four 2x2 regions holds the corner.
    maps = torch.zeros(1, 2, 3, 3)
    maps[0, 0, 0, 0], maps[0, 0, 1, 1] = 3, 4
    maps[0, 1] = 7
    whole, small = math.sqrt(25 / 9), (math.sqrt(25 / 4) + 3 * math.sqrt(16 / 4)) / 4
    assert pool_regions(maps)[0].tolist() == pytest.approx([(whole + 2 * small) / 3, 7])


@pytest.fixture(scope="module")
def small_vgg():
    return replace(Settings("nip").resolved_profile().deep, size=(128, 96))


def test_nip_is_unchanged_by_a_quarter_turn(small_vgg):
    picture = texture(1, 128, 96)
    vector = small_vgg.pool(picture, "cpu")
    assert vector.shape == (512,) and np.linalg.norm(vector) == pytest.approx(1)
    for turns in (1, 2, 3):
        assert small_vgg.pool(np.rot90(picture, turns).copy(), "cpu") == pytest.approx(vector, abs=1e-5)
    assert np.abs(small_vgg.pool(texture(2, 128, 96), "cpu") - vector).max() > 0.01


@pytest.mark.parametrize("backbone", [None, "vgg16", "mobilenetv3_large_100"])
def test_whitening_is_shipped(backbone):
    model = Settings("nip", backbone=backbone).header().model
    assert model.backbone.startswith(f"{backbone or 'vgg16'}.")
    assert (model.deep_dimension, model.deep_bits, model.variant) == (512, 1, "")
