"""The main job works without the extras' libraries, and a job that needs them says so."""

import os
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support.footage import scene, write_video

ROOT = Path(__file__).parents[1]
ABSENT = (
    "torch timm onnx safetensors sklearn scipy matplotlib fastapi distributed opentimelineio rawpy psutil"
)


@pytest.fixture
def plain(tmp_path):
    """An environment whose cache is empty, and in which no process can import what the extras bring."""
    (tmp_path / "site").mkdir()
    blocker = f"import sys; sys.modules.update(dict.fromkeys({ABSENT.split()}))"
    (tmp_path / "site" / "sitecustomize.py").write_text(blocker)
    folders = os.pathsep.join([str(tmp_path / "site"), str(ROOT)])
    return os.environ | {"PYTHONPATH": folders, "CDVA_CACHE": str(tmp_path / "cache")}


def test_encoding_and_matching_need_no_extra(plain, run, tmp_path):
    video = write_video(tmp_path / "a.mp4", scene(1, 3))
    encoded = run("cdva-encode", video, "-o", tmp_path / "a.cdva", env=plain)
    assert encoded.returncode == 0, encoded.stderr
    matched = run("cdva-match", video, tmp_path / "a.cdva", env=plain)
    assert matched.returncode == 0, matched.stderr
    assert "duplicate" in matched.stdout


@pytest.mark.parametrize(
    "job",
    [
        "encode a.mp4 --profile nip",
        "encode . --profile tnip",
        "encode a.mp4 --device cuda",
        "train a.mp4",
        "characterize .",
    ],
)
def test_a_research_job_names_its_extra_in_one_line(job, plain, run, tmp_path):
    for name in "ab":
        write_video(tmp_path / f"{name}.mp4", scene(1, 0.2))
    result = run("cdva", *job.split(), "-o", "out", env=plain, cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert 'pip install ".[research]"' in line


@pytest.mark.parametrize(
    ("name", "broken"), [("starlette", "0.38.6"), ("opencv-python-headless", "4.10.0.82")]
)
def test_versions_that_are_known_to_fail_are_ruled_out(name, broken):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = map(Requirement, project["dependencies"] + project["optional-dependencies"]["serve"])
    assert broken not in {requirement.name: requirement for requirement in declared}[name].specifier
