"""The 3D networks that TNIP can use: what is known of each without loading it."""

from dataclasses import dataclass
from typing import Literal

from cdva.errors import ModelError

_TORCHVISION = "https://download.pytorch.org/models"
_PYTORCHVIDEO = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics"


@dataclass(frozen=True)
class ClipBackbone:
    """`model` is its name in `library`. Frames of `side` pixels a side give a 7x7 map of `channels`.

    `address` is where its weights are published, unless timm knows that.
    """

    library: Literal["torchvision", "pytorchvideo", "timm"]
    model: str
    channels: int
    side: int
    address: str = ""

    @property
    def published_digest(self) -> str:
        """The start of the published file's SHA-256, which torchvision puts into the file's name."""
        return self.address.removesuffix(".pth").rpartition("-")[2] if self.library == "torchvision" else ""


CLIP_BACKBONES = {
    "r2plus1d-18": ClipBackbone(
        "torchvision", "r2plus1d_18", 512, 112, f"{_TORCHVISION}/r2plus1d_18-91a641e6.pth"
    ),
    "r3d-18": ClipBackbone("torchvision", "r3d_18", 512, 112, f"{_TORCHVISION}/r3d_18-b3b3357e.pth"),
    "r3d-18-inflated": ClipBackbone("timm", "resnet18.a1_in1k", 512, 112),
    "c2d-r50": ClipBackbone("pytorchvideo", "c2d_r50", 2048, 224, f"{_PYTORCHVIDEO}/C2D_8x8_R50.pyth"),
    "i3d-r50": ClipBackbone("pytorchvideo", "i3d_r50", 2048, 224, f"{_PYTORCHVIDEO}/I3D_8x8_R50.pyth"),
    "slow-r50": ClipBackbone("pytorchvideo", "slow_r50", 2048, 224, f"{_PYTORCHVIDEO}/SLOW_8x8_R50.pyth"),
    "csn-r101": ClipBackbone("pytorchvideo", "csn_r101", 2048, 224, f"{_PYTORCHVIDEO}/CSN_32x2_R101.pyth"),
    "r2plus1d-r50": ClipBackbone(
        "pytorchvideo", "r2plus1d_r50", 2048, 224, f"{_PYTORCHVIDEO}/R2PLUS1D_16x4_R50.pyth"
    ),
    "x3d-m": ClipBackbone("pytorchvideo", "x3d_m", 192, 224, f"{_PYTORCHVIDEO}/X3D_M.pyth"),
}


def clip_backbone(name: str) -> ClipBackbone:
    if name not in CLIP_BACKBONES:
        raise ModelError(
            f"the tnip profile's backbone must be one of {', '.join(CLIP_BACKBONES)}, not {name}"
        )
    return CLIP_BACKBONES[name]
