"""`cdva-encode`, as a user runs it."""

import os
import shutil

import pytest
from support.footage import scene, write_video

from cdva.codec import read


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "clip.mkv", scene(0, 1, 10, (160, 96)), 10)


def test_a_folder_ends_with_its_failures_and_a_summary(run, video, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(video, tmp_path / "in")
    bad = tmp_path / "in" / os.fsdecode(b"bad\xff.mp4")
    bad.touch()
    result = run("cdva-encode", "in", "-o", "db", "--workers", 1, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.splitlines()[-2:] == [
        r"cdva: in/bad\udcff.mp4: the file is empty",
        "cdva: 1 encoded, 1 failed",
    ]
    bad.unlink()
    result = run("cdva", "encode", "in", "-o", "db", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "cdva: 1 up to date\n")


def test_standard_input_is_encoded(run, video, tmp_path):
    with open(video, "rb") as file:
        result = run("cdva-encode", "-", "-o", tmp_path / "piped.cdva", stdin=file)
    assert result.returncode == 0, result.stderr
    assert read(tmp_path / "piped.cdva").duration == 1


@pytest.mark.parametrize(
    ("source", "output", "line"),
    [
        ("missing.mp4", "out.cdva", "missing.mp4: no such file"),
        ("empty", "db", "empty: holds no videos or images"),
        ("clip.mkv", "notes.txt", "notes.txt: exists and is not a descriptor, so it will not be overwritten"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, video, tmp_path, source, output, line):
    shutil.copy(video, tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("precious")
    result = run("cdva-encode", source, "-o", output, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (2, f"cdva: {line}\n")
    assert sorted(os.listdir(tmp_path)) == ["clip.mkv", "empty", "notes.txt"]
    assert (tmp_path / "notes.txt").read_text() == "precious"
