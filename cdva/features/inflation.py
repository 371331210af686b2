"""A 3D network made from a pretrained 2D ResNet, by spreading each kernel evenly over three frames."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

TAPS = 3


class InflatedConv3d(nn.Conv3d):
    """Repeats the first and last frame where others pad with zeros, so a still clip gives the 2D result."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(functional.pad(input, (0, 0, 0, 0, 1, 1), mode="replicate"))

    def factorised(self) -> nn.Module:
        """Return the same function for a third of the work: equal taps can add their frames first."""
        kernel, stride = (1, *self.kernel_size[1:]), (1, *self.stride[1:])
        flat = nn.Conv3d(self.in_channels, self.out_channels, kernel, stride, self.padding)  # type: ignore[arg-type]
        flat.weight, flat.bias = nn.Parameter(self.weight[:, :, :1].clone()), self.bias
        return nn.Sequential(_NeighbourSum(self.stride[0]), flat)


class _NeighbourSum(nn.Module):
    """Adds to every `stride`-th frame the frames before and after it."""

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        batch, channels, frames, height, width = clips.shape
        taps = torch.arange(0, frames, self.stride)[:, None] + torch.arange(TAPS) - 1
        counts = functional.one_hot(taps.clamp(0, frames - 1), frames).sum(dim=1).to(clips)
        sums = counts.expand(batch, -1, -1).bmm(clips.permute(0, 2, 3, 4, 1).flatten(2))
        return sums.view(batch, -1, height, width, channels).permute(0, 4, 1, 2, 3)


class _NeighbourMaximum(nn.Module):
    """A 3x3 max pool at stride 1. Torch's own also writes out where each maximum lay, at a high cost."""

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        for axis in (3, 4):
            source, maps, count = maps, maps.clone(), maps.shape[axis] - 1
            maps.narrow(axis, 0, count).clamp_min_(source.narrow(axis, 1, count))
            maps.narrow(axis, 1, count).clamp_min_(source.narrow(axis, 0, count))
        return maps


def inflate_resnet(resnet: Any) -> nn.Sequential:
    """Turn a timm ResNet into five stages with R3D-18's strides: 16x112x112 in, 2x7x7 out."""
    # R3D-18 does not pool here. The later layers were trained on maxima, so only the stride goes.
    pool = _NeighbourMaximum()
    stem = nn.Sequential(_inflate_convolution(resnet.conv1, 1), _inflate(resnet.bn1), resnet.act1, pool)
    return nn.Sequential(stem, *map(_inflate, (resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4)))


def _inflate(module: nn.Module) -> nn.Module:
    if isinstance(module, nn.Conv2d):
        return _inflate_convolution(module, module.stride[0])
    if isinstance(module, nn.BatchNorm2d):
        norm = nn.BatchNorm3d(module.num_features, module.eps)
        norm.load_state_dict(module.state_dict())
        return norm
    for name, child in module.named_children():
        setattr(module, name, _inflate(child))
    return module


def _inflate_convolution(flat: nn.Conv2d, time_stride: int) -> nn.Conv3d:
    kind, taps = (nn.Conv3d, 1) if flat.kernel_size == (1, 1) else (InflatedConv3d, TAPS)
    shape: Any = (taps, *flat.kernel_size), (time_stride, *flat.stride), (0, *flat.padding)
    inflated = kind(flat.in_channels, flat.out_channels, shape[0], shape[1], shape[2], bias=False)
    inflated.weight = nn.Parameter(flat.weight.detach()[:, :, None].repeat(1, 1, taps, 1, 1) / taps)
    return inflated
