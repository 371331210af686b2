"""`cdva-match` and `cdva index`, as users run them."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.footage import scene, write_video
from support.libraries import RATE, copy_of, fill, film, save
from support.synthetic_descriptors import make_descriptor


@pytest.fixture
def folder(tmp_path):
    fill(tmp_path / "db")
    save(tmp_path / "q" / "copy.cdva", copy_of(1))
    save(tmp_path / "q" / "unrelated.cdva", film(3))
    return tmp_path


def pairs(output):
    return [(row["query"], row["reference"]) for row in map(json.loads, output.stdout.splitlines())]


def test_a_match_exits_with_0_and_none_with_1(run, folder):
    found = run("cdva-match", "q", "db", cwd=folder)
    assert (found.returncode, found.stderr) == (0, "")
    copy, _, row, span, unrelated, none = found.stdout.splitlines()
    assert (copy, unrelated, none) == ("q/copy.cdva", "q/unrelated.cdva", "  no match")
    assert "duplicate" in row and row.endswith("db/film1.cdva")
    assert span.strip() == "0:00.0-0:04.0 = 0:00.0-0:04.0"

    nearest = run("cdva-match", "q/unrelated.cdva", "db", "--all", "--top", 3, "--json", cwd=folder)
    assert (nearest.returncode, len(pairs(nearest))) == (1, 3)


def test_the_papers_switches_are_refused_for_the_default_profile(run, folder):
    result = run("cdva-match", "q/copy.cdva", "db", "--rerank", cwd=folder)
    assert (result.returncode, result.stdout) == (2, "")
    assert "need the nip or the tnip profile" in result.stderr


def test_bad_queries_and_damaged_descriptors_cost_one_line_each(run, folder):
    (folder / "q" / "bad.cdva").write_text("not a descriptor")
    (folder / "db" / "empty.cdva").touch()
    (folder / "nothing").mkdir()
    save(folder / "q" / "foreign.cdva", make_descriptor())
    odd = os.fsdecode(b"db/\xff\n.cdva")
    (folder / "db" / "film1.cdva").rename(folder / odd)
    output = run("cdva-match", "nothing", "gone.cdva", "q", "db", "--json", cwd=folder)
    assert output.returncode == 2
    assert pairs(output) == [("q/copy.cdva", odd)]
    culprits = [line.split()[1].rstrip(":") for line in output.stderr.splitlines()]
    assert culprits == ["nothing", "db/empty.cdva", "gone.cdva", "q/bad.cdva", "q/foreign.cdva"]

    index = run("cdva", "index", "db", "--json", cwd=folder)
    assert (index.returncode, index.stderr) == (2, "cdva: db/empty.cdva: the file is empty\n")
    assert json.loads(index.stdout)["videos"] == 22


@pytest.mark.parametrize(
    ("db", "cause"), [("gone", "No such file"), ("empty", "cdva-encode"), ("db", "--profile")]
)
def test_an_unusable_library_is_one_line(run, folder, db, cause):
    (folder / "empty").mkdir()
    save(folder / "db" / "foreign.cdva", make_descriptor())
    output = run("cdva-match", "q", db, cwd=folder)
    (line,) = output.stderr.splitlines()
    assert (output.returncode, output.stdout) == (2, "")
    assert cause in line


def test_videos_and_standard_input_are_searched_on_workers_and_reported(run, folder):
    write_video(folder / "clip.mp4", scene(2, 3, RATE), RATE)
    options = "--json", "--workers", 2, "--report", "report.html", "--csv", "table.csv", "--sources", "."
    with open(folder / "q" / "copy.cdva", "rb") as piped:
        output = run("cdva-match", "clip.mp4", "-", "db", *options, cwd=folder, stdin=piped)
    assert (output.returncode, output.stderr) == (0, "")
    assert pairs(output) == [("clip.mp4", "db/film2.cdva"), ("clip.mp4", "db/film1.cdva")]
    with open(folder / "table.csv", encoding="utf-8-sig") as table:
        assert [row["reference"] for row in csv.DictReader(table)] == ["db/film2.cdva", "db/film1.cdva"]
    assert "db/film2.cdva" in (folder / "report.html").read_text()


@pytest.mark.parametrize(("db", "expected"), [("db/film1.cdva", []), ("q", []), ("db", ["faiss"])])
def test_a_descriptor_query_imports_only_what_it_needs(folder, db, expected):
    program = Path(sys.executable).with_name("cdva-match")
    command = [sys.executable, "-X", "importtime", program, "q/copy.cdva", db]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in output.stderr.splitlines()}
    assert sorted(imported & {"av", "cv2", "distributed", "faiss", "onnxruntime", "torch"}) == expected
    assert bool(list(folder.rglob(".cdva-state"))) == bool(expected)
