"""Running a torch module: by ONNX Runtime on a CPU, from a cached export, and by torch on CUDA."""

import io
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cdva.errors import ModelError
from cdva.files import atomic_write, cache_folder

if TYPE_CHECKING:
    import torch

Network = Callable[[np.ndarray], np.ndarray]
ModuleBuilder = Callable[[], "torch.nn.Module"]

# Raise this when a module's definition changes, so that cached exports are made again.
EXPORT_REVISION = 1


def load_network(name: str, build: ModuleBuilder, shape: tuple[int, ...], device: str) -> Network:
    """Return a function from one uint8 input of `shape` to its vector. `name` keys the cached export."""
    if device == "cuda":
        return torch_network(build, device)

    import onnxruntime

    path = cache_folder() / f"{name}-{'x'.join(map(str, shape))}-r{EXPORT_REVISION}.onnx"
    if not path.exists():
        _export(build, shape, path)
    options = onnxruntime.SessionOptions()
    # Keyframes run side by side instead, which scales better and gives the same bits on any core count.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {"pixels": pixels[None]})[0][0]


def torch_network(build: ModuleBuilder, device: str) -> Network:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise ModelError("torch finds no CUDA device; use --device cpu")
    module = build().eval().to(device)

    def run(pixels: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return module(torch.tensor(pixels[None], device=device))[0].float().cpu().numpy()

    return run


def _export(build: ModuleBuilder, shape: tuple[int, ...], path: Path) -> None:
    logging.getLogger("cdva").warning("preparing the network for this machine, once: %s", path)
    import torch

    exported = io.BytesIO()
    example = torch.zeros((1, *shape), dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(build().eval(), (example,), exported, input_names=["pixels"], dynamo=False)  # type: ignore[arg-type]
    with atomic_write(path) as file:
        file.write(exported.getbuffer())
