import json
import shutil

import numpy as np
import pytest
from support.footage import scene, write_video

from cdva import CdvaError, Settings, encode, train
from cdva.encoder import training
from cdva.features import fitting
from cdva.features.tables import SHIPPED_TABLES, SIFT_FILE


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    return [write_video(folder / f"{seed}.mp4", scene(seed, 7, 1), rate=1) for seed in range(4)]


def test_whitening_is_added_to_a_folder_and_used(footage, tmp_path, caplog):
    shutil.copy(SHIPPED_TABLES / SIFT_FILE, tmp_path)
    (broken := tmp_path / "broken.mp4").write_bytes(b"no video")
    train([*footage, broken], tmp_path, samples=80)
    assert "broken.mp4" in caplog.text
    assert (tmp_path / SIFT_FILE).read_bytes() == (SHIPPED_TABLES / SIFT_FILE).read_bytes()
    (record,) = (json.loads(path.read_text()) for path in tmp_path.glob("whitening-*.json"))
    assert record == {"seed": 0, "samples": 64, "files": [path.name for path in footage]}

    descriptor = encode(footage[0], Settings(tables=tmp_path))
    assert descriptor.header.model.tables != Settings().header().model.tables
    assert 0.4 < np.mean([keyframe.deep for keyframe in descriptor.keyframes]) < 0.6
    with pytest.raises(CdvaError, match="already has these tables"):
        train(footage, tmp_path)


def test_tnip_needs_the_sift_tables_alone(footage, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MIN_SIFT_VECTORS", 1000)
    monkeypatch.setattr(training, "MAX_SIFT_VECTORS", 2000)
    monkeypatch.setattr(training, "PICTURES_PER_FILE", 2)
    monkeypatch.setattr(fitting, "MIXTURE_ITERATIONS", 2)
    train(footage[:1], tmp_path, Settings("tnip"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sift.json", "sift.npz"]
    assert Settings("tnip", tables=tmp_path).header().model.tables != Settings("tnip").header().model.tables


def test_too_little_footage_writes_nothing(footage, tmp_path):
    with pytest.raises(CdvaError, match="too little to train on"):
        train(footage[:1], tmp_path)
    with pytest.raises(CdvaError, match="at least 64"):
        train(footage, tmp_path, samples=10)
    with pytest.raises(CdvaError, match="too little to train on: 1 readable"):
        train(str(footage[0]), str(tmp_path))
    with pytest.raises(CdvaError, match="sources must be a path"):
        train([3], tmp_path)
    assert not list(tmp_path.iterdir())


def test_whitening_damps_the_strong_directions():
    vectors = np.random.default_rng(0).standard_normal((2000, 16)) * ([10] + [1] * 15) + 3
    whitened = fitting.fit_whitening(vectors, 16, seed=0).apply(vectors)
    spreads = np.linalg.svd(whitened, compute_uv=False)
    assert np.abs(whitened.mean(axis=0)).max() < 1e-9 and spreads[0] / spreads[-1] < 3.5
