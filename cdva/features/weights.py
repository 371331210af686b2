"""Pretrained weights: from their publisher at a pinned revision, or from a file that the user names."""

import hashlib
import logging
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cdva.errors import ModelError
from cdva.files import atomic_write, cache_folder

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
# The start of the SHA-256 of each file that a shipped graph points into.
GRAPH_WEIGHTS_DIGESTS = {"mobilenetv3_large_100.ra_in1k": "f425af34cc1cead2"}
HUB_FILE = "model.safetensors"
DOWNLOAD_TIMEOUT = 30


@dataclass(frozen=True)
class WeightsFile:
    """A file that stands in for a backbone's published weights. `digest` is the start of its SHA-256."""

    path: Path
    digest: str

    @classmethod
    def read(cls, path: Path) -> "WeightsFile":
        try:
            with open(path, "rb") as file:
                return cls(path, hashlib.file_digest(file, "sha256").hexdigest()[:16])
        except OSError as error:
            raise ModelError(f"{path}: cannot read the weights ({error.strerror})") from error


def pinned_name(name: str) -> str:
    """Return the full name of a timm model whose weights are pinned: vgg16 gives vgg16.tv_in1k."""
    return next((pinned for pinned in REVISIONS if pinned.partition(".")[0] == name), name)


def timm_weights(name: str) -> Path:
    """Return the weights file of a timm model, downloading it on first use."""
    address = f"https://huggingface.co/timm/{name}"
    remedy = f"save model.safetensors from {address} as {name}.safetensors in the folder ${WEIGHTS_VARIABLE}"
    if path := _in_weights_folder(f"{name}.safetensors", remedy):
        return path

    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    repository, revision = f"timm/{name}", REVISIONS.get(name)
    if isinstance(cached := try_to_load_from_cache(repository, HUB_FILE, revision=revision), str):
        return Path(cached)
    try:
        # Asked first because it fails at once when offline, where the download retries for half a minute.
        size = get_hf_file_metadata(hf_hub_url(repository, HUB_FILE, revision=revision)).size
        _announce_download(f"{name} ({(size or 0) / 1e6:.0f} MB)", address)
        return Path(hf_hub_download(repository, HUB_FILE, revision=revision))
    except Exception as error:  # The hub's errors and its HTTP client's share no narrower base.
        raise ModelError(f"{name}: cannot download the weights ({type(error).__name__}); {remedy}") from error


def graph_weights(name: str) -> bytes:
    """Return the file that the shipped graph of a timm model takes its values from."""
    path = timm_weights(name)
    if WeightsFile.read(path).digest != GRAPH_WEIGHTS_DIGESTS[name]:
        raise ModelError(f"{path}: cut short, or not the published weights of {name}; delete it")
    return path.read_bytes()


def published_weights(name: str, address: str, digest: str) -> Path:
    """Return the file at `address`, downloading it on first use. Its SHA-256 must start with `digest`."""
    file_name = address.rpartition("/")[2]
    remedy = f"save {address} and name it as the weights"
    path = _in_weights_folder(file_name, remedy) or cache_folder() / file_name
    if not path.exists():
        _announce_download(name, address)
        _download(address, path, f"{name}: cannot download the weights ({{}}); {remedy}")
    if not WeightsFile.read(path).digest.startswith(digest):
        raise ModelError(f"{path}: not the published weights of {name}; delete it, or name it as the weights")
    return path


def _in_weights_folder(file_name: str, remedy: str) -> Path | None:
    if not (folder := os.environ.get(WEIGHTS_VARIABLE)):
        return None
    if not (path := Path(folder, file_name)).is_file():
        raise ModelError(f"{path}: no such weights; {remedy}")
    return path


def _announce_download(name: str, address: str) -> None:
    logging.getLogger("cdva").warning("downloading the weights of %s from %s, once", name, address)


def _download(address: str, path: Path, failure: str) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(address, timeout=DOWNLOAD_TIMEOUT) as response, atomic_write(path) as file:
            # One whole read, since only that raises an error when the connection breaks off early.
            file.write(response.read())
    except (OSError, HTTPException) as error:
        raise ModelError(failure.format(getattr(error, "reason", type(error).__name__))) from error


def load_weights(model: "torch.nn.Module", path: Path, name: str) -> None:
    """Fill all of `model` from a file. Tensors that it has no place for, a classifier's say, are ignored."""
    stored = _read_tensors(path)
    for key, wanted in model.state_dict().items():
        if key.endswith("num_batches_tracked"):
            continue
        if getattr(stored.get(key), "shape", None) != wanted.shape:
            raise ModelError(f"{path}: not weights of {name}: {key} is missing or has another shape")
        if not wanted.copy_(stored[key]).isfinite().all():
            raise ModelError(f"{path}: {key} holds values that are not finite")


def _read_tensors(path: Path) -> dict:
    import torch
    from safetensors.torch import load_file

    try:
        with warnings.catch_warnings(action="ignore"):
            is_safetensors = path.suffix == ".safetensors"
            stored = load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
        # pytorchvideo publishes whole checkpoints.
        return dict(stored.get("model_state", stored))
    except Exception as error:  # Torch's reader raises nearly any kind for a file that is not its own.
        raise ModelError(f"{path}: not a .safetensors file, nor a torch file of tensors alone") from error


def timm_network(name: str, weights: Path | None = None, **options: Any) -> "torch.nn.Module":
    """Return a pretrained timm model, ready for inference. `options` go to `timm.create_model`."""
    import timm

    try:
        published: Any = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError as error:
        raise ModelError(f"{name}: timm has no pretrained model of this name") from error
    tagged = f"{name.partition('.')[0]}.{published.tag}"
    if weights:
        # timm's own loader leaves random whatever a file lacks.
        model = timm.create_model(tagged, **options).eval()
        load_weights(model, weights, name)
        return model
    overlay = {"file": str(timm_weights(tagged)), "custom_load": False}
    return timm.create_model(tagged, pretrained=True, pretrained_cfg_overlay=overlay, **options).eval()
