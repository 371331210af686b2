"""Networks as ONNX graphs. The default one ships without its weights, so that running it needs no torch."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import onnx

from cdva.features.weights import read_safetensors, require_tensor

if TYPE_CHECKING:
    import torch

_BACKBONE = "backbone."


def export(module: "torch.nn.Module", shape: tuple[int, ...]) -> onnx.ModelProto:
    """Return the graph of a module that takes one uint8 input of `shape`, with its weights."""
    import torch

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
    return onnx.load_from_string(exported.getvalue())


def remove_weights(graph: onnx.ModelProto) -> None:
    for tensor in _backbone_tensors(graph):
        tensor.ClearField("raw_data")


def with_weights(graph_file: Path, weights: Path, name: str) -> onnx.ModelProto:
    """Return a graph that was saved without its weights, filled from the .safetensors file of `name`."""
    graph, stored = onnx.load(graph_file), read_safetensors(weights)
    for tensor in _backbone_tensors(graph):
        values = require_tensor(
            stored, tensor.name.removeprefix(_BACKBONE), tuple(tensor.dims), weights, name
        )
        tensor.raw_data = values.astype("<f4").tobytes()
    return graph


def _backbone_tensors(graph: onnx.ModelProto) -> list[onnx.TensorProto]:
    return [tensor for tensor in graph.graph.initializer if tensor.name.startswith(_BACKBONE)]
