import hashlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.footage import scene
from torch import nn
from torchvision.models import get_model, get_model_weights

from cdva.encoder import Settings
from cdva.errors import ModelError
from cdva.features.acceleration import accelerate
from cdva.features.clip_backbones import CLIP_BACKBONES
from cdva.features.clip_networks import clip_network, pytorchvideo_hub
from cdva.features.tnip import pool_maps
from cdva.features.weights import load_weights, published_weights, timm_network


def of_library(library):
    return [name for name, backbone in CLIP_BACKBONES.items() if backbone.library == library]


def with_random_norms(model):
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm3d):
            norm.running_mean.normal_(0, 0.1)
            norm.running_var.uniform_(0.7, 1.4)
            norm.weight.data.uniform_(0.5, 1)
    return model.eval()


@torch.no_grad()
def assert_runs_like(stages, original, shape=(1, 3, 16, 32, 32)):
    """Check the loaded stages, as they are and accelerated, and return their result."""
    clip = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    expected = original(clip)
    assert expected.norm() > 0
    assert (stages(clip) - expected).norm() < 1e-4 * expected.norm()
    accelerate(stages, torch.float32)
    assert (stages(clip) - expected).norm() < 1e-4 * expected.norm()
    return expected


@pytest.mark.parametrize("name", of_library("torchvision"))
def test_torchvision_weights_in_the_published_layout(name, tmp_path):
    backbone = CLIP_BACKBONES[name]
    assert backbone.address == get_model_weights(backbone.model).KINETICS400_V1.url
    model = with_random_norms(get_model(backbone.model))
    torch.save(model.state_dict(), tmp_path / "weights.pth")
    stages = clip_network(name, tmp_path / "weights.pth").stages
    maps = assert_runs_like(stages, nn.Sequential(*list(model.children())[:-2]))
    assert maps.shape[1:] == (backbone.channels, 2, 2, 2)


@pytest.mark.parametrize("name", of_library("pytorchvideo"))
def test_pytorchvideo_weights_in_the_published_layout(name, tmp_path):
    hub, backbone = pytorchvideo_hub(), CLIP_BACKBONES[name]
    modules = hub.resnet, hub.csn, hub.r2plus1d, hub.x3d
    assert backbone.address in [module.checkpoint_paths.get(backbone.model) for module in modules]
    model = with_random_norms(getattr(hub, backbone.model)())
    torch.save({"epoch": 196, "model_state": model.state_dict()}, tmp_path / "weights.pyth")
    maps = assert_runs_like(
        clip_network(name, tmp_path / "weights.pyth").stages, nn.Sequential(*model.blocks[:-1])
    )
    assert maps.shape[1] == backbone.channels and maps.shape[2] >= 2
    assert maps.shape[3:] == (7 * 32 // backbone.side,) * 2


def test_the_inflated_network_sees_a_still_clip_as_its_original_does():
    flat = timm_network("resnet18.a1_in1k", num_classes=0)
    flat.maxpool.stride = 1
    stages, picture = clip_network("r3d-18-inflated").stages, torch.randn(1, 3, 32, 32)
    with torch.no_grad():
        maps = stages(picture[:, :, None].repeat(1, 1, 16, 1, 1))
        assert torch.allclose(maps, flat.forward_features(picture)[:, :, None], atol=1e-3)
    assert_runs_like(stages, stages)


def test_the_fast_path_agrees_with_float32():
    feature = Settings("tnip", backbone="r3d-18-inflated", components="region").resolved_profile().deep
    clip, network = np.stack(scene(1, 16 / 12, 12, (112, 112))), clip_network(feature.backbone)
    scaled = torch.tensor((clip / 255 - network.mean) / network.deviation, dtype=torch.float32)
    with torch.no_grad():
        maps = network.stages(scaled.permute(3, 0, 1, 2)[None])[0]
    assert maps.shape == (512, 2, 7, 7)
    assert feature.pool(clip, "cpu") @ pool_maps({(0, 0): maps}, ["region"]).numpy() > 0.999


class NotATensor:
    pass


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (b"", "not a .safetensors file"),
        (b"<html>no such page</html>", "not a .safetensors file"),
        ({"weight": NotATensor()}, "tensors alone"),
        ([1, 2], "tensors alone"),
        ({"weight": torch.zeros(2, 2)}, "bias is missing"),
        ({"weight": torch.zeros(3, 2), "bias": torch.zeros(2)}, "weight is missing or has another shape"),
        ({"weight": torch.full((2, 2), torch.nan), "bias": torch.zeros(2)}, "not finite"),
    ],
)
def test_a_wrong_weights_file_is_refused(stored, cause, tmp_path):
    path = tmp_path / "weights.pth"
    path.write_bytes(stored) if isinstance(stored, bytes) else torch.save(stored, path)
    with pytest.raises(ModelError, match=cause):
        load_weights(nn.Linear(2, 2), path, "linear")


def test_a_2d_backbone_takes_a_weights_file(tmp_path):
    state = {key: tensor + 1 for key, tensor in timm_network("mobilenetv3_large_100").state_dict().items()}
    save_file(state, path := tmp_path / "own.safetensors")
    nip = Settings("nip", backbone="mobilenetv3_large_100", weights=path).resolved_profile().deep.build()
    assert torch.equal(nip.backbone.conv_stem.weight, state["conv_stem.weight"])
    with pytest.raises(ModelError, match="not weights of resnet18"):
        timm_network("resnet18", path)
    with pytest.raises(ModelError, match="cdva train"):
        Settings("nip", weights=path).header()


def test_published_weights_are_fetched_once_and_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CDVA_WEIGHTS", raising=False)
    published, digest = tmp_path / "net.pth", hashlib.sha256(b"weights").hexdigest()[:8]
    with pytest.raises(ModelError, match=r"net: cannot download .* name it as the weights"):
        published_weights("net", published.as_uri(), digest)
    published.write_bytes(b"weights")
    assert published_weights("net", published.as_uri(), digest).read_bytes() == b"weights"
    published.write_bytes(b"changed")
    assert published_weights("net", published.as_uri(), digest).read_bytes() == b"weights"
    monkeypatch.setenv("CDVA_WEIGHTS", str(tmp_path))
    with pytest.raises(ModelError, match="not the published weights"):
        published_weights("net", published.as_uri(), digest)


def test_a_weights_file_is_part_of_the_model_unless_it_is_the_published_one(tmp_path, monkeypatch):
    (path := tmp_path / "weights.pth").write_bytes(b"weights")
    digest = hashlib.sha256(b"weights").hexdigest()
    header = Settings("tnip", weights=path).header()
    assert (header.model.backbone, header.model.variant) == ("r2plus1d-18", f"weights={digest[:16]}")
    assert Settings.for_header(header, weights=path).header() == header
    with pytest.raises(ModelError, match="the same weights"):
        Settings.for_header(header)
    published = replace(CLIP_BACKBONES["r2plus1d-18"], address=f"file:///r2plus1d_18-{digest[:8]}.pth")
    monkeypatch.setitem(CLIP_BACKBONES, "r2plus1d-18", published)
    assert Settings("tnip", weights=path).header() == Settings("tnip").header()
