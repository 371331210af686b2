"""Last FC, MAC and R-MAC features, all three from one pass of a pretrained 2D network."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize

from cdva.errors import ModelError
from cdva.features.acceleration import has_native_bfloat16, prepare_device
from cdva.features.weights import WEIGHTS_VARIABLE, timm_network
from cdva.video import Frame

GOOGLENET = "googlenet"
REGION_SCALES = 3


@dataclass(frozen=True, slots=True)
class Backbone:
    """`run` takes normalised square pictures to the last map (N, C, H, W) and the classifier's input."""

    module: torch.nn.Module
    run: Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
    side: int
    mean: tuple[float, ...]
    deviation: tuple[float, ...]


def load_timm(name: str) -> Backbone:
    network: Any = timm_network(name)

    def run(pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        output = network.forward_features(pictures)
        return _as_map(output, network, name), network.forward_head(output, pre_logits=True)

    settings = network.pretrained_cfg
    return Backbone(network, run, settings["input_size"][-1], settings["mean"], settings["std"])


def _as_map(output: Any, network: Any, name: str) -> torch.Tensor:
    if isinstance(output, torch.Tensor) and output.ndim == 4:
        channels_last = output.shape[1] != network.num_features and output.shape[3] == network.num_features
        return output.permute(0, 3, 1, 2) if channels_last else output
    if isinstance(output, torch.Tensor) and output.ndim == 3:
        # A transformer's class and register tokens come before its square of patches.
        side = math.isqrt(output.shape[1] - getattr(network, "num_prefix_tokens", 0))
        return output[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
    raise ModelError(f"{name}: this network does not end in one feature map; choose another backbone")


def load_googlenet() -> Backbone:
    """Load the paper's Inception-v1. torchvision publishes it only as a pickle, so the user converts it."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file
    from torchvision.models import GoogLeNet, GoogLeNet_Weights

    folder, file_name = os.environ.get(WEIGHTS_VARIABLE), f"{GOOGLENET}.safetensors"
    if not folder or not (path := Path(folder, file_name)).is_file():
        raise ModelError(
            f"{GOOGLENET}: no weights; convert {GoogLeNet_Weights.IMAGENET1K_V1.url} to {file_name} "
            f"in the folder ${WEIGHTS_VARIABLE}, or use inception_v3"
        )
    network = GoogLeNet(aux_logits=False, init_weights=False).eval()
    try:
        network.load_state_dict({k: v for k, v in load_file(path).items() if not k.startswith("aux")})
    except (SafetensorError, RuntimeError) as error:
        raise ModelError(f"{path}: these are not the weights of torchvision's GoogLeNet") from error
    trunk = torch.nn.Sequential(*list(network.children())[:-3])

    def run(pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        maps = trunk(pictures)
        return maps, maps.mean(dim=(2, 3))

    # These weights expect -1..1, which torchvision reaches by undoing the ImageNet normalisation.
    return Backbone(trunk, run, 224, (0.5,) * 3, (0.5,) * 3)


def regions(side: int) -> Iterator[tuple[slice, slice]]:
    """Yield R-MAC's regions of a square map: at scale l, l by l squares of 2 / (l + 1) of its side."""
    for scale in range(1, REGION_SCALES + 1):
        size = max(1, 2 * side // (scale + 1))
        starts = [(side - size) * step // max(1, scale - 1) for step in range(scale)]
        yield from ((slice(y, y + size), slice(x, x + size)) for y in starts for x in starts)


def mac(maps: torch.Tensor) -> torch.Tensor:
    return normalize(maps.amax(dim=(2, 3)))


def rmac(maps: torch.Tensor) -> torch.Tensor:
    return normalize(torch.stack([mac(maps[:, :, y, x]) for y, x in regions(maps.shape[-1])]).sum(dim=0))


def _digest(module: torch.nn.Module) -> str:
    """Tell weights apart by a few values of each layer."""
    values = torch.cat([layer.detach().flatten()[:16].float() for layer in module.parameters()])
    return hashlib.sha256(values.numpy().tobytes()).hexdigest()


class NetworkDescriber:
    """Describes whole frames, squeezed to the network's square."""

    def __init__(self, name: str, device: str = "cpu") -> None:
        prepare_device(device)
        self._backbone = load_googlenet() if name == GOOGLENET else load_timm(name)
        self._device = device
        self._bfloat16 = self._device == "cpu" and has_native_bfloat16()
        self.identity = repr((name, _digest(self._backbone.module), self._bfloat16))
        for layer in self._backbone.module.to(self._device).modules():
            if type(layer) is torch.nn.Conv2d:
                # Autocast would convert the weights again for every batch.
                weight = layer.weight.data.to(torch.bfloat16 if self._bfloat16 else torch.float32)
                layer.weight.data = weight.contiguous(memory_format=torch.channels_last)

    def prepare(self, frame: Frame) -> np.ndarray:
        return frame.rgb(self._backbone.side, self._backbone.side)

    def describe(self, pictures: list[np.ndarray]) -> dict[str, np.ndarray]:
        backbone = self._backbone
        mean, deviation = np.array([backbone.mean, backbone.deviation], np.float32)
        batch = (np.stack(pictures) / np.float32(255) - mean) / deviation
        with torch.inference_mode():
            with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
                maps, last = backbone.run(torch.from_numpy(batch).to(self._device).permute(0, 3, 1, 2))
            maps = maps.float()
            features = {"fc": normalize(last.float().flatten(1)), "mac": mac(maps), "rmac": rmac(maps)}
            return {pooling: vectors.cpu().numpy() for pooling, vectors in features.items()}
