import os

from support.footage import scene, write_video

import cdva
from cdva.files import cache_folder


def test_encoding_starts_no_telemetry(run, tmp_path):
    """ONNX Runtime's telemetry shows itself by the device identifier that it stores in the user's cache."""
    video, home = write_video(tmp_path / "clip.mp4", scene(1, 0.4)), tmp_path / "home"
    cdva.encode(video)
    home.mkdir()
    # The runtime also keeps quiet where it sees a CI system's variables, so none is passed on.
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "CDVA_CACHE": str(cache_folder())}
    assert run("cdva-encode", video, "-o", tmp_path / "clip.cdva", env=environment).returncode == 0
    assert list(home.iterdir()) == []
