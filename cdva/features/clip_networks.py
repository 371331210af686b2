"""Building the 3D backbones with their weights, as stages that end in a feature map."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch import nn

from cdva.extras import needs
from cdva.features.clip_backbones import clip_backbone
from cdva.features.inflation import inflate_resnet
from cdva.features.weights import load_weights, published_weights, timm_network


class ClipNetwork(NamedTuple):
    """`stages` take (batch, RGB, time, height, width) in 0..1, less `mean` and divided by `deviation`."""

    stages: nn.Sequential
    mean: Sequence[float]
    deviation: Sequence[float]


def clip_network(name: str, weights: Path | None = None) -> ClipNetwork:
    """Return a backbone with its published weights, or with those in the file `weights`."""
    backbone = clip_backbone(name)
    if backbone.library == "timm":
        flat = timm_network(backbone.model, weights, num_classes=0)
        statistics: Any = flat.pretrained_cfg
        return ClipNetwork(inflate_resnet(flat).eval(), statistics["mean"], statistics["std"])

    build = _from_torchvision if backbone.library == "torchvision" else _from_pytorchvideo
    model, network = build(backbone.model)
    load_weights(model, weights or published_weights(name, backbone.address, backbone.published_digest), name)
    network.stages.eval()
    return network


def _from_torchvision(name: str) -> tuple[nn.Module, ClipNetwork]:
    from torchvision.models import get_model, get_model_weights

    model = get_model(name, weights=None)
    model.fc = nn.Identity()
    stages = nn.Sequential(model.stem, model.layer1, model.layer2, model.layer3, model.layer4)
    preset = get_model_weights(name).KINETICS400_V1.transforms()
    return model, ClipNetwork(stages, preset.mean, preset.std)


def pytorchvideo_hub() -> ModuleType:
    # Its library fvcore compiles a loss, which we never use, with a function that newer torch lacks.
    uncompiled = patch.object(torch.jit, "script", lambda function: function, create=True)
    with needs("pytorchvideo", "this backbone"), uncompiled:
        from pytorchvideo.models import hub
    return hub


def _from_pytorchvideo(name: str) -> tuple[nn.Module, ClipNetwork]:
    model = getattr(pytorchvideo_hub(), name)(pretrained=False)
    del model.blocks[-1]
    return model, ClipNetwork(nn.Sequential(*model.blocks), (0.45,) * 3, (0.225,) * 3)
