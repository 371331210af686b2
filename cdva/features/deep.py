"""The deep features that a profile can name. Torch is imported only where a network has to be built."""

import threading
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from cdva.features.runtime import Network, load_network

if TYPE_CHECKING:
    import torch

_LOADING = threading.Lock()


@dataclass(frozen=True)
class NipFeature:
    """NIP on a timm backbone, stored as `dimension` sign bits after whitening.

    The picture is squeezed to `size` (long side, short side), whatever its aspect ratio.
    """

    backbone: str
    size: tuple[int, int]
    rotations: int
    dimension: int = 512

    @property
    def name(self) -> str:
        return f"nip{self.rotations}-{self.backbone}"

    def pool(self, rgb: np.ndarray, device: str) -> np.ndarray:
        """Return the unit vector of a picture, before whitening."""
        width, height = self.size if rgb.shape[1] >= rgb.shape[0] else self.size[::-1]
        pixels = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
        with _LOADING:
            network = _network(self, pixels.shape, device)
        return network(pixels)

    def build(self) -> "torch.nn.Module":
        from cdva.features.nip import Nip

        return Nip(self.backbone, self.rotations)


@cache
def _network(feature: NipFeature, shape: tuple[int, ...], device: str) -> Network:
    return load_network(feature.name, feature.build, shape, device)
