"""Temporal nested invariance pooling (Jo et al., IEEE Access 2022), in torch."""

from collections.abc import Collection

import torch
from torch import nn
from torch.nn import functional

from cdva.features.clip_networks import ClipNetwork

ROTATIONS = 4
BLOCKS = 4
# Time, height and width.
REGIONS = ((2, 3, 3), (2, 5, 5), (2, 7, 7))
# The last stages have small maps and nearly all of the weights, so the passes go through them together.
BATCHED_STAGES = 2

# Quarter turns, and blocks of cyclic shift.
Transform = tuple[int, int]


def halves(components: Collection[str]) -> list[list[Transform]]:
    """Return the transforms that each half of the feature is the maximum over."""
    sets = {
        "spatial": [(turns, 0) for turns in range(ROTATIONS)],
        "temporal": [(0, shift) for shift in range(BLOCKS)],
    }
    return [transforms for name, transforms in sets.items() if name in components] or [[(0, 0)]]


def distinct_transforms(components: Collection[str]) -> list[Transform]:
    return list(dict.fromkeys(transform for half in halves(components) for transform in half))


def transformed(clips: torch.Tensor, transform: Transform) -> torch.Tensor:
    """Turn and shift (batch, channels, time, height, width). One block's shift makes ABCD into DABC."""
    turns, shift = transform
    return clips.rot90(turns, (3, 4)).roll(shift * clips.shape[2] // BLOCKS, dims=2)


def pool_regions(maps: torch.Tensor, each_region: bool) -> torch.Tensor:
    """Pool (batch, channels, time, height, width) to (batch, channels).

    A region gives its L2 norm over its area, as in the authors' code. With `each_region`, every region size
    contributes its maximum. Without, all regions are averaged, as NIP does.
    """
    squares = maps * maps
    norms = [
        functional.avg_pool3d(squares, size, stride=1, divisor_override=1).sqrt().flatten(2)
        / (size[1] * size[2])
        for size in REGIONS
    ]
    if each_region:
        return torch.stack([regions.amax(dim=2) for regions in norms]).mean(dim=0)
    return torch.cat(norms, dim=2).mean(dim=2)


def pool_maps(maps: dict[Transform, torch.Tensor], components: Collection[str]) -> torch.Tensor:
    """Return the unit vector of a clip, given the feature map of each of its transforms."""
    pooled = [
        pool_regions(torch.stack([maps[transform] for transform in half]), "region" in components).amax(dim=0)
        for half in halves(components)
    ]
    return functional.normalize(functional.normalize(torch.stack(pooled), dim=1).flatten(), dim=0)


class Passes(nn.Module):
    """Maps uint8 RGB clips (batch, time, side, side, 3) to (batch, transforms, channels, time, 7, 7)."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, network: ClipNetwork, transforms: list[Transform]) -> None:
        super().__init__()
        self.early, self.late = network.stages[:-BATCHED_STAGES], network.stages[-BATCHED_STAGES:]
        self.transforms = transforms
        self.register_buffer("mean", 255 * torch.tensor(network.mean).view(3, 1, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(network.deviation).view(3, 1, 1, 1))

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        clips = ((clips.permute(0, 4, 1, 2, 3) - self.mean) / self.deviation).to(
            next(self.parameters()).dtype
        )
        early = [
            self.early(transformed(clips, transform).contiguous(memory_format=torch.channels_last_3d))
            for transform in self.transforms
        ]
        return self.late(torch.cat(early)).float().unflatten(0, (len(early), -1)).transpose(0, 1)
