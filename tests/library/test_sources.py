"""Which video is behind a descriptor, whether it is in reach, and pruning those that are not."""

import json
import os
import shutil
from pathlib import Path

import cv2
import pytest
from support.footage import texture

from cdva import Batch, Library
from cdva.library.source_record import Record
from cdva.library.sources import Sources, source_path


@pytest.fixture(autouse=True)
def _twins(tmp_path, monkeypatch):
    """in/a.bmp and its twin in/b.bmp, encoded into db/."""
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")
    for name in "in/a.bmp", "in/b.bmp":
        cv2.imwrite(name, texture(0, 640, 480))
        Batch(workers=1).encode([name], "db")


def test_a_deleted_video_is_out_of_reach_though_its_twin_is_there():
    os.remove("in/a.bmp")
    assert source_path("db/a.bmp.cdva") is None
    found = [
        (m.reference_video, m.reference_in_reach) for m in Library("db", sources="in").search("in/b.bmp")
    ]
    assert found == [(os.path.abspath("in/a.bmp"), False), (os.path.abspath("in/b.bmp"), True)]


def test_a_video_that_was_moved_is_found_in_the_folder_of_sources():
    os.renames("in/a.bmp", "elsewhere/renamed.bmp")
    assert Sources("elsewhere").locate("db/a.bmp.cdva")[:2] == (
        Path("elsewhere/renamed.bmp").absolute(),
        True,
    )


def test_a_touched_video_is_in_reach_and_an_edited_one_is_not():
    os.utime("in/a.bmp", (1, 1))
    with open("in/b.bmp", "r+b") as file:
        os.pwrite(file.fileno(), bytes(1000), 20_000)
    assert [Sources().locate(f"db/{name}.bmp.cdva").in_reach for name in "ab"] == [True, False]


def test_the_table_names_the_videos_and_marks_those_out_of_reach(run):
    os.remove("in/a.bmp")
    lines = run("cdva-match", "db/b.bmp.cdva", "db").stdout.splitlines()
    assert lines[0] == "in/b.bmp"
    assert [line.split("  ")[-1] for line in lines if "duplicate" in line] == [
        "in/a.bmp (out of reach)",
        "in/b.bmp",
    ]
    assert ".cdva" not in "".join(lines)


def test_prune_lists_and_removes_on_request_but_spares_a_disk_that_is_away(run):
    shutil.copy("db/a.bmp.cdva", "db/never-recorded.cdva")
    record, unplugged = Record(Path("db")), Path("db/b.bmp.cdva")
    entry = record.entry_at(unplugged)
    record.update({unplugged: entry._replace(source=entry.source._replace(disk=os.path.abspath("in")))})
    shutil.rmtree("in")

    def prune(*options):
        result = run("cdva", "prune", "db", "--json", *options)
        assert result.returncode == 0, result.stderr
        rows = map(json.loads, result.stdout.splitlines())
        return [(Path(row["video"]).name, row["state"]) for row in rows], sorted(
            p.stem for p in Path("db").glob("*.cdva")
        )

    listed = [("a.bmp", "gone"), ("b.bmp", "away")]
    assert prune() == (listed, ["a.bmp", "b.bmp", "never-recorded"])
    assert prune("--remove") == (listed, ["b.bmp", "never-recorded"])
    assert prune("--remove", "--all") == (listed[1:], ["never-recorded"])
    assert not record.entries()
