"""Pretrained weights: from the Hugging Face hub at a pinned revision, or from a folder that the user names."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cdva.errors import ModelError

if TYPE_CHECKING:
    import torch

WEIGHTS_VARIABLE = "CDVA_WEIGHTS"
REVISIONS = {
    "mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
}


def timm_weights(name: str) -> Path:
    """Return the weights file of a timm model, downloading it on first use."""
    address = f"https://huggingface.co/timm/{name}"
    remedy = f"save model.safetensors from {address} as {name}.safetensors in the folder ${WEIGHTS_VARIABLE}"
    if folder := os.environ.get(WEIGHTS_VARIABLE):
        path = Path(folder, f"{name}.safetensors")
        if not path.is_file():
            raise ModelError(f"{path}: no such weights; {remedy}")
        return path

    import logging

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, revision = f"timm/{name}", REVISIONS.get(name)
    if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors", revision=revision), str):
        return Path(cached)
    logging.getLogger("cdva").warning("downloading the weights of %s from %s, once", name, address)
    try:
        return Path(hf_hub_download(repository, "model.safetensors", revision=revision))
    except Exception as error:  # The hub's errors and its HTTP client's share no narrower base.
        raise ModelError(f"{name}: cannot download the weights ({type(error).__name__}); {remedy}") from error


def timm_network(name: str, **options: Any) -> "torch.nn.Module":
    """Return a pretrained timm model, ready for inference. `options` go to `timm.create_model`."""
    import timm

    try:
        tagged = f"{name.partition('.')[0]}.{timm.get_pretrained_cfg(name, allow_unregistered=False).tag}"
    except RuntimeError as error:
        raise ModelError(f"{name}: timm has no pretrained model of this name") from error
    overlay = {"file": str(timm_weights(tagged)), "custom_load": False}
    return timm.create_model(tagged, pretrained=True, pretrained_cfg_overlay=overlay, **options).eval()
