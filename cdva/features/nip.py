"""Nested invariance pooling, as a torch module. ONNX Runtime runs its exported graph."""

from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from cdva.features.weights import timm_network

# Region sides, as shares of the feature map's shorter side.
REGION_SCALES = (1.0, 2 / 3, 1 / 2)


def pool_regions(maps: torch.Tensor) -> torch.Tensor:
    """Pool (batch, channels, height, width): root mean square in a region, mean over regions and scales."""
    shorter = int(min(maps.shape[2:]))
    squares = maps * maps
    scales = [
        functional.avg_pool2d(squares, max(1, round(shorter * share)), stride=1).sqrt().mean(dim=(2, 3))
        for share in REGION_SCALES
    ]
    return torch.stack(scales).mean(dim=0)


class Nip(nn.Module):
    """Maps uint8 RGB pictures (batch, height, width, 3) to unit vectors: the maximum over quarter turns."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, backbone: str, rotations: int, weights: Path | None = None) -> None:
        super().__init__()
        self.backbone = timm_network(backbone, weights, num_classes=0)
        # VGG keeps its fully connected layers here. They are nine tenths of it, and NIP stops before them.
        self.backbone.pre_logits = nn.Identity()
        self.rotations = rotations
        statistics = self.backbone.pretrained_cfg
        self.register_buffer("mean", 255 * torch.tensor(statistics["mean"]).view(3, 1, 1))  # type: ignore[index]
        self.register_buffer("deviation", 255 * torch.tensor(statistics["std"]).view(3, 1, 1))  # type: ignore[index]

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        scaled = (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.deviation
        turned = [scaled.to(next(self.parameters()).dtype)]
        while len(turned) < self.rotations:
            turned.append(turned[-1].transpose(2, 3).flip(2))
        pooled = [pool_regions(self.backbone.forward_features(batch).float()) for batch in turned]  # type: ignore[operator]
        return functional.normalize(torch.stack(pooled).amax(dim=0), dim=1)
