"""Running a torch module: by ONNX Runtime on a CPU, from a cached export, or by torch itself."""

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


def load_network(name: str, build: ModuleBuilder, shape: tuple[int, ...]) -> Network:
    """Return a function from one uint8 input of `shape` to its vector. `name` keys the cached export."""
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
    """Return a function from one uint8 input to its result, in bfloat16 on a CPU that has it."""
    import torch
    from threadpoolctl import ThreadpoolController

    from cdva.features.acceleration import accelerate, has_native_bfloat16

    if device == "cuda" and not torch.cuda.is_available():
        raise ModelError("torch finds no CUDA device; use --device cpu")
    module = build().eval()
    accelerate(module, torch.bfloat16 if device == "cpu" and has_native_bfloat16() else torch.float32)
    module.to(device)
    openmp = ThreadpoolController().select(user_api="openmp")

    def run(pixels: np.ndarray) -> np.ndarray:
        # Torch sizes a thread's pool on first use, which would undo the limit. The limit binds this
        # thread alone, and has the same reason as ONNX Runtime's.
        torch.get_num_threads()
        with openmp.limit(limits=1), torch.inference_mode():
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
