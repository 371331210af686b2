"""The deep features that a profile can name. Torch is imported only where a network has to be built."""

import threading
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import cv2
import numpy as np

from cdva.code_digest import code_digest
from cdva.extras import require_research
from cdva.features.clip_backbones import clip_backbone
from cdva.features.runtime import Network, onnx_network, through_cache, torch_network
from cdva.features.tables import SHIPPED_TABLES
from cdva.features.weights import GRAPH_WEIGHTS_DIGESTS, WeightsFile, graph_weights

if TYPE_CHECKING:
    import torch

    from cdva.features.tnip import Transform

DEVICES = ("cpu", "cuda")
COMPONENTS = ("region", "spatial", "temporal")
# Networks of plain, wide convolutions, for which bfloat16 in torch is worth torch's start-up time.
HEAVY_FAMILIES = ("vgg",)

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
    weights: WeightsFile | None = None
    bits: ClassVar[int] = 1

    @property
    def name(self) -> str:
        return f"nip{self.rotations}-{self.backbone}" + (f"-{self.weights.digest}" if self.weights else "")

    @property
    def graph_file(self) -> Path:
        """Where the package holds this network's graph, if it does."""
        return SHIPPED_TABLES / f"{self.name}-{self.size[0]}x{self.size[1]}.onnx"

    def require_libraries(self, device: str) -> None:
        if device != "cpu":
            require_research(f"the device {device}")
        if not self.graph_file.exists():
            require_research(f"the network {self.name}")

    def pool(self, rgb: np.ndarray, device: str) -> np.ndarray:
        """Return the unit vector of a picture, before whitening."""
        width, height = self.size if rgb.shape[1] >= rgb.shape[0] else self.size[::-1]
        pixels = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
        with _LOADING:
            if device == "cuda" or self.backbone.startswith(HEAVY_FAMILIES):
                network = _torch_network(self, device)
            else:
                network = _onnx_network(self, pixels.shape)
        return network(pixels)

    def build(self) -> "torch.nn.Module":
        from cdva.features.nip import Nip

        return Nip(self.backbone, self.rotations, _path(self.weights))

    def export(self, shape: tuple[int, ...]) -> bytes:
        from cdva.features.export import export

        return export(self.build(), shape)


@dataclass(frozen=True)
class TnipFeature:
    """TNIP on a 3D backbone, over `frames` frames that are `interval` apart. It needs no whitening."""

    backbone: str
    frames: int = 16
    interval: int = 2
    components: tuple[str, ...] = COMPONENTS
    weights: WeightsFile | None = None
    bits: ClassVar[int] = 8

    @property
    def dimension(self) -> int:
        joined = "spatial" in self.components and "temporal" in self.components
        return clip_backbone(self.backbone).channels * (2 if joined else 1)

    @property
    def side(self) -> int:
        return clip_backbone(self.backbone).side

    def require_libraries(self, device: str) -> None:
        require_research("the tnip profile")

    def maps(self, clip: np.ndarray, device: str) -> "dict[Transform, torch.Tensor]":
        """Return the feature map of each transform of a uint8 RGB clip (frames, side, side, 3)."""
        import torch

        from cdva.features.tnip import distinct_transforms

        with _LOADING:
            network = _torch_network(self, device)
        return dict(zip(distinct_transforms(self.components), torch.from_numpy(network(clip)), strict=True))

    def pool(self, clip: np.ndarray, device: str) -> np.ndarray:
        """Return the unit vector of a clip."""
        from cdva.features.tnip import pool_maps

        return pool_maps(self.maps(clip, device), self.components).numpy()

    def build(self) -> "torch.nn.Module":
        from cdva.features.clip_networks import clip_network
        from cdva.features.tnip import Passes, distinct_transforms

        return Passes(clip_network(self.backbone, _path(self.weights)), distinct_transforms(self.components))


DeepFeature = NipFeature | TnipFeature


def _path(weights: WeightsFile | None) -> Path | None:
    return weights.path if weights else None


@cache
def _onnx_network(feature: NipFeature, shape: tuple[int, ...]) -> Network:
    if feature.graph_file.exists():
        # Kept in our own cache too, as it takes longer to import the hub's library than to read the file.
        name = f"{feature.backbone}-{GRAPH_WEIGHTS_DIGESTS[feature.backbone]}.safetensors"
        weights = through_cache(name, partial(graph_weights, feature.backbone))
        return onnx_network(feature.graph_file.read_bytes(), weights)
    name = f"{feature.name}-{shape[1]}x{shape[0]}-{code_digest('features/nip.py')}.onnx"
    return onnx_network(through_cache(name, partial(feature.export, shape)))


@cache
def _torch_network(feature: DeepFeature, device: str) -> Network:
    return torch_network(feature.build, device)
