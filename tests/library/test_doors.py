"""The short ways in: videos as a library, one-call functions, and what they say of wrong arguments."""

import io
import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.footage import scene, write_video
from support.libraries import RATE, copy_of, fill, film, joined, names, noise, save

import cdva
from cdva import CdvaError, Library


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    (folder / "videos").mkdir()
    write_video(folder / "videos/film.mp4", scene(1, 3, RATE), RATE)
    write_video(folder / "small.mp4", [cv2.resize(p, (256, 144)) for p in scene(1, 3, RATE)], RATE)
    write_video(folder / "other.mp4", scene(2, 3, RATE), RATE)
    return folder


@pytest.fixture(autouse=True)
def _in_own_folder(stock, tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(stock.with_name("doors-cache")))
    monkeypatch.chdir(shutil.copytree(stock, tmp_path / "work"))


def test_two_videos_are_matched_from_a_fresh_cache_and_nothing_is_written_among_them(run):
    before = sorted(Path().rglob("*"))
    result = run("cdva-match", "small.mp4", "videos/film.mp4", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    found = json.loads(result.stdout)
    assert (found["query_video"], found["reference_video"]) == tuple(
        map(os.path.abspath, ["small.mp4", "videos/film.mp4"])
    )
    assert (found["relation"], found["reference_in_reach"]) == ("duplicate", True)
    assert sorted(Path().rglob("*")) == before


def test_a_folder_of_videos_is_followed(caplog):
    library = Library("videos", workers=1)
    assert names(library.search("small.mp4")) == ["film.mp4"]
    [descriptor] = library.paths()
    written = descriptor.stat().st_mtime_ns
    assert Library("videos").paths()[0].stat().st_mtime_ns == written

    os.rename("videos/film.mp4", "videos/renamed.mp4")
    library.refresh()
    assert names(library.search("small.mp4")) == ["renamed.mp4"]

    os.remove("videos/renamed.mp4")
    Path("videos/bad.mp4").write_text("no video")
    for _ in range(2):
        library.refresh()
    assert (library.paths(), list(library.folder.glob("*.cdva"))) == ([], [])
    assert [fault.path for fault in library.faults] == [Path("videos/bad.mp4")]
    assert caplog.messages == ["videos/bad.mp4: not a video or an image"]
    assert os.listdir("videos") == ["bad.mp4"]


def test_a_stray_descriptor_does_not_hide_videos_in_silence(caplog):
    save(Path("stray.cdva"), film(1))
    assert Library(".").paths() == [Path("stray.cdva")]
    assert "not 3 other files such as other.mp4" in caplog.text


@pytest.mark.parametrize("is_mount_point", [False, True])
def test_a_library_that_went_away_is_an_error_and_not_no_match(is_mount_point):
    save(Path("db/film.cdva"), film(1))
    library = Library("db")
    os.rename("db", "moved")
    if is_mount_point:
        os.mkdir("db")
    with pytest.raises(CdvaError, match="mounted" if is_mount_point else "No such file"):
        library.search(copy_of(1))
    assert (library.follow() >= 3, library.refresh_error[:4]) == (True, "db: ")
    os.replace("moved", "db")
    library.follow()
    assert (library.refresh_error, names(library.search(copy_of(1)))) == (None, ["film"])


def test_compare_takes_paths_files_and_descriptors():
    by_path = cdva.compare("small.mp4", Path("videos/film.mp4"))
    assert (by_path.query, by_path.reference, by_path.relation) == (
        "small.mp4",
        "videos/film.mp4",
        "duplicate",
    )
    described = cdva.encode("videos/film.mp4")
    for film_as in described, save(Path("film.cdva"), described), io.BytesIO(Path("film.cdva").read_bytes()):
        assert cdva.compare(io.BytesIO(Path("small.mp4").read_bytes()), film_as).segments == by_path.segments
    assert not cdva.compare(described, "other.mp4").match


def test_match_takes_descriptors_and_folders():
    save(Path("queries/1.cdva"), copy_of(1))
    save(Path("queries/2.cdva"), copy_of(2))
    assert names(cdva.match("queries", fill(Path("db")))) == ["film1", "film2"]
    assert [found.relation for found in cdva.match(copy_of(1), film(1))] == ["duplicate"]
    assert [found.query for found in cdva.match("queries", [film(2), film(3)])] == ["queries/2.cdva"]


def test_short_and_weak_matches_can_be_left_out(run):
    save(Path("db/short.cdva"), film(1))
    save(Path("db/long.cdva"), film(3, 8))
    query = save(Path("query.cdva"), joined(copy_of(1), noise(60), copy_of(3, 8)))
    best, second = cdva.match(query, "db")
    assert cdva.match(query, "db", min_score=(best.score + second.score) / 2) == [best]
    assert names(cdva.match(query, "db", min_seconds=6)) == ["long"]
    assert [run("cdva-match", query, "db", "--min-seconds", n).returncode for n in (6, 9)] == [0, 1]
    assert (
        run("cdva-match", query, "db", "--min-score", 50).stderr
        == "cdva: --min-score must be from 0 to 1, not 50.0\n"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cdva.compare(film(1), np.zeros((2, 8, 8, 3), np.uint8)), "b must be a path, .* not ndarray"),
        (lambda: cdva.compare(io.StringIO(), film(1)), "a must be a path, a binary file"),
        (lambda: cdva.match(None, "db"), "query must be"),
        (lambda: cdva.match(film(1), 7), "library must be"),
        (lambda: cdva.match(film(1), "db", top="3"), "top must be a whole number"),
        (lambda: cdva.match(film(1), "db", min_seconds=float("nan")), "min_seconds must be 0 or more"),
        (lambda: Library(["db"]), "path must be a path, not list"),
        (lambda: Library("db", workers=0), "workers must be at least 1"),
        (lambda: Library("db").answers("a.mp4"), "queries must be a list"),
        (lambda: Library("db").search(film(1), scoring=cdva.Scoring("deep")), "features and rerank need"),
        (lambda: cdva.Batch().encode([3], "out"), "inputs must be a path"),
        (lambda: cdva.Batch("nip").encode(["a.mp4"], "out"), "settings must be a Settings"),
    ],
)
def test_a_wrong_argument_is_named_as_python_names_it(call, message):
    save(Path("db/film.cdva"), film(1))
    with pytest.raises(CdvaError, match=f"^{message}"):
        call()


def test_the_version_and_the_names_can_be_found(run):
    assert {"compare", "match", "Library", "__version__"} <= set(dir(cdva))
    assert {run(command, "--version").stdout for command in ("cdva", "cdva-match", "cdva-encode")} == {
        f"cdva {cdva.__version__}\n"
    }


def test_a_timeline_is_written_from_two_videos(run):
    result = run("cdva-match", "small.mp4", "videos/film.mp4", "--timeline", "cut.edl", "--in-order")
    assert (result.returncode, result.stderr) == (0, "")
    assert "frames 0-14 = 0-14" in result.stdout
    assert "FROM CLIP NAME: film.mp4" in Path("cut.edl").read_text()
