"""Running a network: by ONNX Runtime on a CPU, or by torch itself."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from cdva.features.weights import HUB_FILE
from cdva.files import atomic_write, cache_folder

if TYPE_CHECKING:
    import torch

Network = Callable[[np.ndarray], np.ndarray]


def through_cache(name: str, make: Callable[[], bytes]) -> bytes:
    """Return a file of the cache folder, made first if it is missing. The folder may be read-only."""
    path = cache_folder() / name
    with suppress(OSError):
        return path.read_bytes()
    content = make()
    with suppress(OSError), atomic_write(path) as file:
        file.write(content)
    return content


def onnx_network(graph: bytes, weights: bytes | None = None) -> Network:
    """Return a function from one uint8 input to its vector. The graph may point into `weights`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if weights:
        options.add_external_initializers_from_files_in_memory([HUB_FILE], [weights], [len(weights)])
    # Keyframes run side by side instead, which scales better and gives the same bits on any core count.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {"pixels": pixels[None]})[0][0]


def torch_network(build: Callable[[], "torch.nn.Module"], device: str) -> Network:
    """Return a function from one uint8 input to its result, in bfloat16 on a CPU that has it."""
    import torch
    from threadpoolctl import ThreadpoolController

    from cdva.features.acceleration import accelerate, has_native_bfloat16, prepare_device

    prepare_device(device)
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
