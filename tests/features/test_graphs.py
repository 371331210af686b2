import cv2
import numpy as np
import onnx
import pytest
import torch
from safetensors.numpy import load_file, save_file
from support.footage import read_frames

from cdva.encoder import Settings
from cdva.errors import ModelError
from cdva.features.acceleration import prepare_device
from cdva.features.graphs import with_weights
from cdva.features.runtime import onnx_network
from cdva.features.weights import timm_weights

DEEP = Settings().resolved_profile().deep


def test_the_shipped_graph_gives_what_the_torch_module_gives(clips, tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path))
    network = onnx_network("filled", lambda: with_weights(DEEP.graph_file, timm_weights(DEEP.backbone), ""))
    module, whitening = DEEP.build(), Settings().extractor().whitening
    for clip in clips.values():
        pixels = cv2.resize(read_frames(clip, limit=1)[0], DEEP.size, interpolation=cv2.INTER_AREA)
        with torch.inference_mode():
            expected = module(torch.tensor(pixels[None]))[0].numpy()
        assert network(pixels) == pytest.approx(expected, abs=1e-5)
        assert np.sum((whitening.apply(network(pixels)) > 0) != (whitening.apply(expected) > 0)) <= 1


def test_the_shipped_graph_holds_no_weights():
    filled = {tensor.name for tensor in onnx.load(DEEP.graph_file).graph.initializer if tensor.raw_data}
    assert filled == {"mean", "deviation"}


def test_a_network_runs_where_the_cache_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "file" / "cache"))
    vector = onnx_network("any", lambda: DEEP.graph((160, 160, 3)))(np.zeros((160, 160, 3), np.uint8))
    assert np.linalg.norm(vector) == pytest.approx(1)


@pytest.mark.parametrize("fault", ["another shape", "not finite", "cut short"])
def test_faulty_weights_are_named(fault, tmp_path):
    path, tensors = tmp_path / "w.safetensors", load_file(timm_weights(DEEP.backbone))
    stem = tensors["conv_stem.weight"]
    tensors["conv_stem.weight"] = {"another shape": stem[:3], "not finite": stem * np.nan}.get(fault, stem)
    save_file(tensors, path)
    if fault == "cut short":
        path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(ModelError, match=f"w.safetensors: .*{fault}"):
        with_weights(DEEP.graph_file, path, DEEP.backbone)


def test_cuda_is_asked_for_full_precision(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    prepare_device("cuda")
    assert not torch.backends.cudnn.allow_tf32
