"""A torch module as an ONNX graph."""

import io
import warnings

import torch


def export(module: torch.nn.Module, shape: tuple[int, ...]) -> bytes:
    """Return the graph of a module that takes one uint8 input of `shape`, with its weights."""
    exported = io.BytesIO()
    example = torch.zeros((1, *shape), dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        # Unfolded, each tensor keeps the name that it has in the weights file. ONNX Runtime folds them.
        torch.onnx.export(
            module.eval(),
            (example,),
            exported,  # type: ignore[arg-type]
            input_names=["pixels"],
            dynamo=False,
            do_constant_folding=False,
        )
    return exported.getvalue()
