"""Rewriting a convolutional network so that torch runs it faster."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from cdva.errors import ModelError
from cdva.features.inflation import InflatedConv3d


def prepare_device(device: str) -> None:
    if device != "cuda":
        return
    if not torch.cuda.is_available():
        raise ModelError("torch finds no CUDA device; use the device cpu")
    # TF32 keeps ten bits of each factor, which would flip more of a descriptor's signs than a CPU does.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def has_native_bfloat16() -> bool:
    """Say whether the CPU multiplies bfloat16 itself. Emulated, it is slower than float32."""
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def accelerate(network: nn.Module, dtype: torch.dtype) -> None:
    """Change `network`, which is in eval mode, in place. Its input must then be of `dtype`."""
    _fold_norms(network)
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, InflatedConv3d):
                setattr(module, name, child.factorised())
    # The norms that are left stay in float32, as their statistics need the precision.
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            layout = torch.channels_last if isinstance(module, nn.Conv2d) else torch.channels_last_3d
            module.to(dtype=dtype, memory_format=layout)  # type: ignore[call-overload]


def _fold_norms(network: nn.Module) -> None:
    """Fold each 3D batch norm into the convolution that is declared just before it."""
    for module in list(network.modules()):
        for (_, before), (name, norm) in pairwise(list(module.named_children())):
            *_, last = before.modules()
            if isinstance(last, nn.Conv3d) and isinstance(norm, nn.BatchNorm3d):
                assert norm.running_mean is not None and norm.running_var is not None
                last.weight, last.bias = fuse_conv_bn_weights(
                    last.weight,
                    last.bias,
                    norm.running_mean,
                    norm.running_var,
                    norm.eps,
                    norm.weight,
                    norm.bias,
                )
                setattr(module, name, nn.Identity())
