import cv2
import numpy as np
import onnx
import pytest
import torch
from support.footage import read_frames

from cdva.encoder import Settings
from cdva.errors import ModelError
from cdva.features.acceleration import prepare_device
from cdva.features.runtime import onnx_network, through_cache
from cdva.features.weights import graph_weights, timm_weights

DEEP = Settings().resolved_profile().deep


def test_the_shipped_graph_gives_what_the_torch_module_gives(clips):
    network = onnx_network(DEEP.graph_file.read_bytes(), graph_weights(DEEP.backbone))
    module, whitening = DEEP.build(), Settings().extractor().whitening
    for clip in clips.values():
        pixels = cv2.resize(read_frames(clip, limit=1)[0], DEEP.size, interpolation=cv2.INTER_AREA)
        with torch.inference_mode():
            expected = module(torch.tensor(pixels[None]))[0].numpy()
        assert network(pixels) == pytest.approx(expected, abs=1e-5)
        assert np.sum((whitening.apply(network(pixels)) > 0) != (whitening.apply(expected) > 0)) <= 1


def test_the_shipped_graph_holds_no_weights():
    model = onnx.load(DEEP.graph_file, load_external_data=False)
    filled = {tensor.name for tensor in model.graph.initializer if tensor.raw_data}
    assert filled == {"mean", "deviation"}


def test_the_cache_spares_the_work_and_may_be_unwritable(tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path))
    assert through_cache("file", lambda: b"first") == through_cache("file", lambda: b"second") == b"first"
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "file" / "cache"))
    assert through_cache("file", lambda: b"third") == b"third"


def test_other_weights_are_refused_as_their_descriptors_would_not_compare(tmp_path, monkeypatch):
    changed = timm_weights(DEEP.backbone).read_bytes()[:-4] + bytes(4)
    (tmp_path / f"{DEEP.backbone}.safetensors").write_bytes(changed)
    monkeypatch.setenv("CDVA_WEIGHTS", str(tmp_path))
    with pytest.raises(ModelError, match="not the published weights"):
        graph_weights(DEEP.backbone)


def test_cuda_is_asked_for_full_precision(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    prepare_device("cuda")
    assert not torch.backends.cudnn.allow_tf32
