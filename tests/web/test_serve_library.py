"""Running a library over HTTP: its list, its uploads and its duplicates."""

import os
import shutil

import pytest
from support.footage import rms, scene
from support.web_fixtures import decoded, eventually, named, serving

from cdva import CdvaError, read
from cdva.library.sources import source_path
from cdva.web.server.limits import Limits
from cdva.web.server.run import open_server

pytest_plugins = ["support.web_fixtures"]


def add(client, name, path, options=""):
    return client.put(named("/api/descriptors", name) + options, content=path.read_bytes())


def states(client, **options):
    return {
        video["name"]: video["state"] for video in client.get("/api/videos", params=options).json()["videos"]
    }


def test_a_video_and_an_image_are_added_and_not_kept_unasked(media, tmp_path):
    with serving(tmp_path) as client:
        assert add(client, "new/film.mp4", media / "videos/film.mp4").json() == {
            "name": "new/film.mp4.cdva",
            "replaced": False,
            "kept": False,
            "warnings": [],
        }
        assert add(client, "still.png.cdva", media / "still.png").status_code == 201
        assert add(client, "still.png", media / "still.png").status_code == 409
        assert client.put(named("/api/descriptors", "a.mp4"), content=b"words").status_code == 422
        matches = client.post("/api/match", content=(media / "clip.mp4.cdva").read_bytes()).json()["matches"]
        assert "new/film.mp4.cdva" in [match["reference"] for match in matches]
        assert states(client) == dict.fromkeys(["new/film.mp4.cdva", "still.png.cdva"], "descriptor only")
    assert read(tmp_path / "new/film.mp4.cdva").segments == read(media / "db/film.mp4.cdva").segments
    assert not list(tmp_path.rglob("*.mp4"))


def test_kept_uploads_can_be_played_have_a_limit_and_are_never_lost(db, media, tmp_path):
    kept, still, other = tmp_path / "kept", media / "still.png", media / "videos/other.mp4"
    room = still.stat().st_size + other.stat().st_size
    with serving(db, Limits(workers=1, kept_bytes=room), keep_uploads=kept) as client:
        assert add(client, "a/b.mp4", other).json()["kept"]
        assert client.get(named("/api/source", "a/b.mp4.cdva")).content == other.read_bytes()
        assert add(client, "a/b.mp4", still, "&replace=true").json()["replaced"]
        assert source_path(db / "a/b.mp4.cdva") == kept / "a/b (2).mp4"

        refused = add(client, "more.png", still)
        assert refused.status_code == 413 and "--max-kept" in refused.json()["error"]
        assert add(client, "a/b.mp4", other, "&replace=true").status_code == 201
        for name in ("../out.mp4", "page.html", ".hidden.mp4"):
            assert add(client, name, still).status_code == 400
        assert client.delete(named("/api/descriptors", "a/b.mp4.cdva")).status_code == 204
        assert list(states(client)) == ["film.mp4.cdva", "other.mp4.cdva"]
    files = {path.name: path.read_bytes() for path in kept.rglob("*") if path.is_file()}
    assert files == {"b.mp4": other.read_bytes(), "b (2).mp4": still.read_bytes()}
    with pytest.raises(CdvaError, match="read-only"), open_server(db, read_only=True, keep_uploads=kept):
        pass


def test_the_list_is_searched_as_people_type_and_each_video_has_a_picture(db, media, tmp_path):
    (db / "other.mp4.cdva").rename(db / "Cafe\u0301 in Paris.mp4.cdva")
    (videos := tmp_path / "videos").mkdir()
    shutil.copy(media / "videos/film.mp4", videos)
    with serving(db, sources=videos) as client:
        assert list(states(client).values()) == ["descriptor only", "ready"]
        for words in ("paris CAFÉ", "cafe"):
            assert list(states(client, search=words)) == ["Cafe\u0301 in Paris.mp4.cdva"]
        assert not states(client, search="cdva")
        page = client.get("/api/videos?offset=1&limit=1").json()
        [film] = page["videos"]
        assert (page["total"], film["duration"], film["width"], film["video"]) == (
            2,
            8,
            320,
            str(videos / "film.mp4"),
        )

        frame = client.get(named("/api/picture", "film.mp4.cdva")).json()
        pictures = scene(1, 2) + scene(2, 4) + scene(3, 2)
        assert rms(decoded(frame["picture"]), pictures[int(frame["time"] * 25)]) < 15
        os.unlink(videos / "film.mp4")
        assert decoded(client.get(named("/api/picture", "film.mp4.cdva")).json()["picture"]).shape[1] < 100


def test_a_folder_of_videos_is_served_with_its_duplicates_and_nothing_is_written_there(media, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(media / "videos/other.mp4", videos / name)
    with serving(videos) as client:
        assert states(client) == {"a.mp4.cdva": "ready", "b.mp4.cdva": "ready"}
        assert add(client, "c.png", media / "still.png").status_code == 403

        assert client.post("/api/duplicates").json()["state"] == "running"
        assert client.delete("/api/duplicates").json()["state"] == "idle"
        client.post("/api/duplicates")
        eventually(lambda: client.get("/api/duplicates").json()["state"] != "running")
        answer = client.get("/api/duplicates").json()
        [group] = answer["found"]["groups"]
        assert [(file["video"], file["state"]) for file in group["files"]] == [
            (str(videos / "a.mp4"), "best"),
            (str(videos / "b.mp4"), "verified"),
        ]
        assert (
            client.get("/api/duplicates/evidence", params={"run": answer["run"] + 1, "item": 0}).status_code
            == 404
        )
    assert sorted(os.listdir(videos)) == ["a.mp4", "b.mp4"]
