"""`cdva inspect`, as a user runs it."""

import json
from dataclasses import replace

import pytest
from support.synthetic_descriptors import make_descriptor

from cdva.codec import dumps, read
from cdva.codec.summary import summarize

DESCRIPTOR = make_descriptor(segments=3)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "clip.cdva").write_bytes(dumps(DESCRIPTOR))
    return tmp_path / "clip.cdva"


def test_json_accounts_for_every_byte(run, path):
    result = run("cdva", "inspect", path, "--json", "--check")
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["checked"], summary["over_ceiling"]) == (0, True, False)
    assert summary["model"]["profile"] == "default"
    assert summary["source"]["name"] == "clip.mp4"
    assert [(s["start"], s["end"], s["keyframes"]) for s in summary["segments"]] == [
        (0, 2, 3),
        (2, 4, 3),
        (4, 6, 3),
    ]
    assert sum(summary["block_bytes"].values()) == summary["bytes"] == path.stat().st_size
    assert summary["bytes_per_second"] == pytest.approx(summary["bytes"] / 6, abs=0.1)


def test_text_shows_damage_and_excess_and_escapes_names(run, path):
    descriptor = make_descriptor(operating_point=1, points=300, change=1)
    source = replace(descriptor.trailer.source, name="a\x1b[2J\udcff.mp4")
    trailer = replace(descriptor.trailer, source=source, spans_ms=((0, 1500),), damaged=True)
    path.write_bytes(dumps(replace(descriptor, trailer=trailer)))
    result = run("cdva", "inspect", path)
    assert result.returncode == 0
    assert r"a\x1b[2J\udcff.mp4, 640x360" in result.stdout
    assert "0.000-1.500 s (damaged" in result.stdout
    assert "OVER the 4,096 bytes" in result.stdout


def test_a_still_has_no_rate(path):
    path.write_bytes(dumps(make_descriptor(segments=0)))
    summary = summarize(path)
    assert (summary["bytes_per_second"], summary["ceiling_bytes"]) == (None, 4 * 16 * 1024)


def test_only_check_reads_the_blocks(run, path):
    data = bytearray(path.read_bytes())
    data[summarize(path)["segments"][2]["offset"] - 6] ^= 1
    path.write_bytes(data)
    assert run("cdva", "inspect", path).returncode == 0
    result = run("cdva", "inspect", path, "--check")
    assert (result.returncode, result.stdout) == (2, "")
    assert (
        result.stderr == f"cdva: {path}: damaged descriptor: segment 1: wrong checksum of the track block\n"
    )


def test_a_cut_off_file_is_reported_and_recovered(run, path, tmp_path):
    path.write_bytes(path.read_bytes()[:-100])
    result = run("cdva", "inspect", path)
    assert result.returncode == 2
    assert "--recover" in result.stderr
    result = run("cdva", "inspect", path, "--recover", tmp_path / "saved.cdva", "--json")
    assert (result.returncode, json.loads(result.stdout)["spans"]) == (0, [[0, 4]])
    assert read(tmp_path / "saved.cdva").segments == DESCRIPTOR.segments[:2]


def test_recovering_nothing_writes_nothing(run, path, tmp_path):
    path.write_bytes(path.read_bytes()[:100])
    result = run("cdva", "inspect", path, "--recover", tmp_path / "saved.cdva")
    assert (result.returncode, result.stderr) == (2, f"cdva: {path}: there is no whole segment to recover\n")
    assert not (tmp_path / "saved.cdva").exists()
