"""Duplicates in a small library of real encodes."""

import csv
import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.footage import scene, write_video

from cdva.errors import CdvaError
from cdva.library.batch.run import Batch
from cdva.library.dedup import cache as dedup_cache
from cdva.library.dedup.find import find_duplicates

TWIN = os.fsdecode(b"twin\xff.mp4")


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dedup")
    videos = folder / "in"
    videos.mkdir()
    film = scene(1, 4, 10) + scene(2, 4, 10)
    write_video(videos / "film.mp4", film, 10)
    write_video(videos / "small.mp4", [cv2.resize(picture, (240, 136)) for picture in film], 10)
    write_video(videos / "excerpt.mp4", film[:40], 10)
    write_video(videos / "other.mp4", scene(3, 3, 10), 10)
    write_video(videos / "black.mp4", [np.zeros((90, 160, 3), np.uint8)] * 10, 10)
    shutil.copy(videos / "black.mp4", videos / TWIN)
    os.link(videos / "other.mp4", videos / "other_hard.mp4")
    (videos / "a_link.mp4").symlink_to("film.mp4")
    assert not Batch(workers=1).encode([videos], folder / "db").failures
    return folder


@pytest.fixture
def db(encoded, tmp_path, monkeypatch):
    shutil.copytree(encoded / "db", tmp_path / "db")
    monkeypatch.chdir(tmp_path)
    return Path("db")


def names(paths):
    return [Path(path).name.removesuffix(".mp4.cdva") for path in paths]


def outline(found):
    overlaps = [(*names([match.query, match.reference]), match.relation) for match in found.overlaps]
    return [names(group.members) for group in found.groups], overlaps


GROUPS = [["black", TWIN.removesuffix(".mp4")], ["film", "small"]]
OUTLINE = GROUPS, [("excerpt", "film", "contained")]


def test_whole_copies_are_grouped_and_excerpts_and_links_are_not(db):
    found = find_duplicates(db)
    assert outline(found) == OUTLINE
    assert list(map(names, found.links)) == [["film", "a_link"], ["other", "other_hard"]]
    group = found.groups[1]
    assert group.reason == "the one with the most real detail, at 320x180 against 240x136"
    assert [group.verified for group in found.groups] == [True, True]
    assert group.bytes_freed == os.path.getsize(group.files[1].video)
    assert [(match.query, match.reference, match.relation) for match in group.matches] == [
        ("db/small.mp4.cdva", "db/film.mp4.cdva", "duplicate")
    ]
    # Neither the identical copy nor a link needs a search of its own.
    assert found.searched == 5

    again = find_duplicates(db)
    assert (again.groups, again.overlaps, again.searched) == (found.groups, found.overlaps, 0)


def test_links_are_still_known_when_the_videos_are_away(db, encoded):
    (encoded / "in").rename(encoded / "away")
    try:
        (db / "z.mp4.cdva").symlink_to("excerpt.mp4.cdva")
        assert [sorted(names(paths)) for paths in find_duplicates(db).links] == [
            ["a_link", "film"],
            ["excerpt", "z"],
            ["other", "other_hard"],
        ]
    finally:
        (encoded / "away").rename(encoded / "in")


def test_only_what_is_new_is_searched_and_a_video_that_returns_is_new(db):
    def move(source, target, *stems):
        for stem in stems:
            shutil.move(Path(source, f"{stem}.mp4.cdva"), target)

    move(db, ".", "excerpt", "small")
    assert outline(find_duplicates(db)) == (GROUPS[:1], [])
    move(".", db, "excerpt", "small")
    found = find_duplicates(db)
    assert (outline(found), found.searched) == (OUTLINE, 2)
    move(db, ".", "film", "a_link")
    assert outline(find_duplicates(db)) == (GROUPS[:1], [("excerpt", "small", "contained")])
    move(".", db, "film")
    found = find_duplicates(db)
    assert (outline(found), found.searched) == (OUTLINE, 1)


def test_the_cache_follows_content_and_code_and_not_names(db, monkeypatch):
    find_duplicates(db)
    os.rename(db / "excerpt.mp4.cdva", db / "cut.mp4.cdva")
    found = find_duplicates(db)
    assert (outline(found)[1], found.searched) == ([("cut", "film", "contained")], 0)

    status = (db / "small.mp4.cdva").stat()
    shutil.copyfile(db / "cut.mp4.cdva", db / "small.mp4.cdva")
    os.utime(db / "small.mp4.cdva", ns=(status.st_atime_ns, status.st_mtime_ns))
    found = find_duplicates(db)
    assert (outline(found)[0], sorted(names(found.links[0]))) == (GROUPS[:1], ["cut", "small"])

    monkeypatch.setattr(dedup_cache, "code_digest", lambda *parts: "another")
    assert find_duplicates(db).searched == 4


def test_damaged_descriptors_and_a_damaged_cache_cost_only_themselves(db):
    find_duplicates(db)
    (db / ".cdva-state/duplicates.sqlite").write_bytes(b"rubbish" * 999)
    (db / "empty.cdva").touch()
    os.remove(db / "other_hard.mp4.cdva")
    damaged = bytearray((db / "other.mp4.cdva").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (db / "other.mp4.cdva").write_bytes(damaged)
    found = find_duplicates(db)
    assert outline(found) == OUTLINE
    assert sorted(fault.partition(":")[0] for fault in found.faults) == ["db/empty.cdva", "db/other.mp4.cdva"]


def test_a_read_only_library_is_cached_elsewhere(db, tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # The superuser may write anywhere.
    assert [find_duplicates(db).searched for _ in range(2)] == [5, 0]
    assert not (db / ".cdva-state/duplicates.sqlite").exists()


@pytest.mark.parametrize(("name", "message"), [("missing", "No such file"), ("", "holds no descriptors")])
def test_a_folder_without_descriptors_is_refused(tmp_path, name, message):
    with pytest.raises(CdvaError, match=message):
        find_duplicates(tmp_path / name)


def test_the_command_prints_json_and_a_table_and_writes_a_report(db, run):
    result = run("cdva", "dedup", db, "--json", "--report", "report.html", "--csv", "table.csv")
    assert result.returncode == 0, result.stderr
    *groups, overlap = map(json.loads, result.stdout.splitlines())
    assert [names(group["members"]) for group in groups] == GROUPS
    assert (groups[1]["best"], overlap["relation"]) == ("db/film.mp4.cdva", "contained")
    assert "excerpt.mp4" in Path("report.html").read_text()
    with open("table.csv", errors="replace") as table:
        assert {row["group"] for row in csv.DictReader(table)} == {"1", "2", ""}

    lines = run("cdva", "dedup", db).stdout.splitlines()
    assert "Excerpts and overlaps" in lines and not any(".cdva" in line for line in lines)
    assert any(line.startswith("  best ") and line.endswith("in/film.mp4") for line in lines)
