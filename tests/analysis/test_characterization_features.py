"""Feature names, poolings, backbones and the cache."""

import shutil

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from support.footage import scene, write_video
from torchvision.models import GoogLeNet

from cdva.analysis.characterization import networks
from cdva.analysis.characterization.dataset import Clip
from cdva.analysis.characterization.features import Feature, FeatureStore, parse_features
from cdva.errors import CdvaError, ModelError

SMALL = Feature("mobilenetv3_large_100", "mac")


def names(*given):
    return [feature.name for feature in parse_features(given)]


def test_names():
    nine = [f"{net}-{way}" for net in ("resnet50", "inception_v3", "vgg16") for way in ("fc", "mac", "rmac")]
    assert names("all", "vgg16-mac") == nine
    assert names("nip, resnet18.a1_in1k-rmac", "scfv") == ["nip", "resnet18.a1_in1k-rmac", "scfv"]
    assert names("googlenet") == ["googlenet-fc", "googlenet-mac", "googlenet-rmac"]


@pytest.mark.parametrize("name", ["vgg16-gem", "nip-mac", ",", "nonesuch-mac"])
def test_unknown_names(name, tmp_path):
    with pytest.raises(CdvaError, match=r"feature|no pretrained model"):
        FeatureStore(parse_features([name]), tmp_path)


def test_mac_and_rmac():
    # On a 6 by 6 map the squares measure 6, 4 and 3, the last starting at 0, 1 and 3.
    maps = torch.zeros(1, 2, 6, 6)
    maps[0, 0] = 3
    maps[0, 1, 0, 0] = 4
    assert networks.mac(maps)[0].tolist() == pytest.approx([0.6, 0.8])
    # Three of the 14 regions hold the corner, and give (0.6, 0.8); the others give (1, 0).
    expected = np.array([3 * 0.6 + 11, 3 * 0.8])
    assert networks.rmac(maps)[0].tolist() == pytest.approx(expected / np.linalg.norm(expected))


@pytest.mark.parametrize("name", ["test_vit", "test_mambaout", "test_resnet"])
def test_any_layout_of_timm_output_is_pooled_over_space(name, monkeypatch):
    network = timm.create_model(name).eval()
    monkeypatch.setattr(networks, "timm_network", lambda name: network)
    side = network.pretrained_cfg["input_size"][-1]
    features = networks.NetworkDescriber(name).describe(scene(0, 1, 2, (side, side)))
    assert features["mac"].shape == features["rmac"].shape == (2, network.num_features)
    for vectors in features.values():
        assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1])


def test_googlenet_loads_from_safetensors_and_agrees_with_torchvision(tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_WEIGHTS", str(tmp_path))
    with pytest.raises(ModelError, match=r"googlenet\.safetensors"):
        networks.load_googlenet()
    torch.manual_seed(0)
    original = GoogLeNet(init_weights=False, transform_input=True).eval()
    save_file(original.state_dict(), tmp_path / "googlenet.safetensors")
    original.fc = torch.nn.Identity()
    picture = torch.rand(1, 3, 224, 224)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.inference_mode():
        maps, last = networks.load_googlenet().run(2 * picture - 1)
        torch.testing.assert_close(last, original((picture - mean) / deviation))
    assert maps.shape == (1, 1024, 7, 7)


@pytest.mark.parametrize("name", ["nip", "scfv"])
def test_the_codecs_features_ignore_borders(name, tmp_path):
    one, other = scene(1, 1, 1)[0], scene(2, 1, 1)[0]
    pictures = [one, one, other]
    framed = [
        np.pad(picture, ((top, 60 - top), (0, 0), (0, 0)))
        for picture, top in zip(pictures, (10, 50, 10), strict=True)
    ]
    clip = Clip(write_video(tmp_path / "v.mp4", framed, 1))
    vectors = FeatureStore([Feature(name)], tmp_path).vectors(Feature(name), clip, 1).astype(np.float32)
    itself, moved, unrelated = vectors @ vectors[0]
    assert itself == pytest.approx(1, abs=2e-3)
    assert moved > unrelated + 0.1


def test_cache_goes_by_content_and_mends_itself(tmp_path, monkeypatch):
    passes = []
    describe = networks.NetworkDescriber.describe
    monkeypatch.setattr(
        networks.NetworkDescriber, "describe", lambda *arguments: passes.append(1) or describe(*arguments)
    )
    clip, cache = Clip(write_video(tmp_path / "a.mp4", scene(1, 1, 5), 5)), tmp_path / "cache"
    first = FeatureStore([SMALL], cache).vectors(SMALL, clip, 2)
    assert first.shape == (2, 960)

    store, renamed = FeatureStore([SMALL], cache), Clip(shutil.copy(clip.path, tmp_path / "b.mp4"))
    assert np.array_equal(store.vectors(SMALL, renamed, 2), first)
    assert store.vectors(Feature(SMALL.source, "fc"), renamed, 2).shape == (2, 1280)
    assert len(passes) == 1

    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert np.array_equal(store.vectors(SMALL, renamed, 2), first)

    write_video(clip.path, scene(2, 1, 5), 5)
    assert not np.array_equal(store.vectors(SMALL, clip, 2), first)
    with pytest.raises(CdvaError, match="no frame to sample at an offset of 30 s"):
        store.vectors(SMALL, Clip(clip.path, 30), 2)
