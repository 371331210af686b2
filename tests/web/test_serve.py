import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import av
import cv2
import httpx
import numpy as np
import pytest
from support.footage import remux
from support.web_fixtures import AWKWARD_NAMES, eventually, named, serving

from cdva import read
from cdva.codec import dumps
from cdva.web.server.limits import Limits

pytest_plugins = ["support.web_fixtures"]

DESCRIPTORS = "/api/descriptors"


@pytest.fixture(scope="module")
def client(media):
    with serving(media / "db", sources=media / "videos", read_only=True) as client:
        yield client


def of_another_model(path):
    descriptor = read(path)
    header = replace(descriptor.header, model=replace(descriptor.header.model, backbone="another"))
    return dumps(replace(descriptor, header=header))


def references(client, query):
    return [match["reference"] for match in client.post("/api/match", content=query).json()["matches"]]


def test_a_descriptor_a_video_and_an_image_get_the_answers_of_the_command(client, media, run, monkeypatch):
    queries = [media / name for name in ("clip.mp4.cdva", "clip.mp4", "still.png")]
    printed = run(
        "cdva-match", *queries, media / "db", "--json", "--all", "--sources", media / "videos"
    ).stdout.splitlines()
    # The server has no file of the query.
    upload = {"query_video": None, "query_in_reach": False}
    wanted = [
        line | upload | {"reference": Path(line["reference"]).name} for line in map(json.loads, printed)
    ]
    # Only the workers may decode.
    monkeypatch.delattr(av, "open")
    answers = []
    for query in queries:
        options = {"name": str(query), "all": True, "evidence": True}
        answers += client.post("/api/match", params=options, content=query.read_bytes()).json()["matches"]
    assert all(answer.pop("evidence")["reference"]["pictures_from"] == "source" for answer in answers)
    assert answers == wanted
    assert [answer["reference"] for answer in answers[::2]] == ["film.mp4.cdva"] * 3
    assert (
        len(client.post("/api/match?all=true&top=1", content=queries[0].read_bytes()).json()["matches"]) == 1
    )


def test_health_and_openapi_describe_the_server(client):
    health = client.get("/api/health").json()
    assert (health["status"], health["descriptors"], health["limits"]["upload_bytes"]) == ("ok", 2, 256 << 20)
    description = client.get("/openapi.json").json()
    assert {path: set(methods) for path, methods in description["paths"].items()} == {
        "/api/match": {"post"},
        DESCRIPTORS: {"get", "put", "delete"},
        "/api/source": {"get"},
        "/api/duplicates": {"get", "post", "delete"},
        **{
            f"/api/{name}": {"get"}
            for name in ("health", "progress", "videos", "video", "picture", "duplicates/evidence")
        },
    }
    assert "reference_start" in description["components"]["schemas"]["SharedSegment"]["properties"]


def test_bad_requests_get_one_line(client, media):
    sound = (media / "clip.mp4.cdva").read_bytes()
    foreign = of_another_model(media / "clip.mp4.cdva")
    for answer, status, words in (
        (client.post("/api/match"), 422, "upload: the file is empty"),
        (client.post("/api/match?name=a%0A.txt", content=b"words"), 422, "not a video or an image"),
        (client.post("/api/match?name=cut", content=sound[:-20]), 422, "cut: "),
        (client.post("/api/match", content=foreign), 422, "different models"),
        (client.post("/api/match?top=0", content=sound), 400, "top: "),
        (client.post("/api/match", files={"file": sound}), 415, "--data-binary"),
        (client.put(named(DESCRIPTORS, "a.cdva"), content=sound), 403, "read-only"),
        (client.delete(named(DESCRIPTORS, "film.mp4.cdva")), 403, "read-only"),
        (client.delete(DESCRIPTORS), 400, "name: "),
        (client.post("/api/match?min_score=2", content=sound), 400, "min_score: "),
        (client.post("/api/match?tpo=1", content=sound), 400, "tpo: not a parameter of this route; it takes"),
        (client.get("/api/health?x"), 400, "x: not a parameter"),
        (client.post("/api/duplicates"), 403, "only searches"),
        (client.get("/docs"), 404, "/openapi.json"),
    ):
        error = answer.json()["error"]
        assert answer.status_code == status and words in error
        assert "\n" not in error and str(media) not in error


def test_descriptors_are_added_listed_and_removed_but_never_replaced_unasked(db, media):
    clip, other = (media / "clip.mp4.cdva").read_bytes(), (db / "other.mp4.cdva").read_bytes()
    address = named(DESCRIPTORS, "new/clip.cdva")
    with serving(db) as client:
        assert client.put(address, content=clip).status_code == 201
        assert set(references(client, clip)) == {"new/clip.cdva", "film.mp4.cdva"}
        assert client.get(f"{DESCRIPTORS}?offset=1&limit=1").json() == {
            "total": 3,
            "names": ["new/clip.cdva"],
        }

        assert client.put(address, content=other).status_code == 409
        assert client.put(f"{address}&replace=true", content=other[:-1]).status_code == 422
        assert (db / "new/clip.cdva").read_bytes() == clip
        assert client.put(f"{address}&replace=true", content=other).json()["replaced"]
        assert references(client, clip) == ["film.mp4.cdva"]

        assert [client.delete(address).status_code for _ in range(2)] == [204, 404]
        assert references(client, other) == ["other.mp4.cdva"]
        assert not list(db.glob("new/*"))


def test_an_empty_library_takes_its_first_descriptor_and_then_only_that_model(tmp_path, media):
    clip = (media / "clip.mp4.cdva").read_bytes()
    with serving(tmp_path) as client:
        assert references(client, clip) == []
        assert client.put(named(DESCRIPTORS, "a.cdva"), content=clip).status_code == 201
        refused = client.put(named(DESCRIPTORS, "b.cdva"), content=of_another_model(media / "clip.mp4.cdva"))
        assert "different models" in refused.json()["error"]
        assert references(client, clip) == ["a.cdva"]


def test_names_survive_whatever_they_hold(db, media):
    film = (db / "film.mp4.cdva").read_bytes()
    with serving(db, sources=media / "videos") as client:
        for name in (f"{name}.cdva" for name in AWKWARD_NAMES):
            assert client.put(named(DESCRIPTORS, name), content=film).json()["name"] == name
            assert name in os.listdir(db) and name in client.get(DESCRIPTORS).json()["names"]
            matches = client.post(named("/api/match", name), content=film).json()["matches"]
            assert (name, name) in [(match["query"], match["reference"]) for match in matches]
            assert client.get(named("/api/source", name)).status_code == 200
            assert client.delete(named(DESCRIPTORS, name)).status_code == 204


def test_what_other_programs_add_is_found(db, media, monkeypatch):
    monkeypatch.setattr("cdva.library.library.FOLLOW_SECONDS", (0.05, 0.05))
    with serving(db) as client:
        os.replace(shutil.copy(media / "clip.mp4.cdva", db.parent), db / "late.cdva")
        eventually(lambda: "late.cdva" in client.get(DESCRIPTORS).json()["names"])
        assert "late.cdva" in references(client, (db / "late.cdva").read_bytes())

        (db / "foreign.cdva").write_bytes(of_another_model(db / "late.cdva"))
        eventually(lambda: client.get("/api/health").json()["status"] == "degraded")
        answer = client.post("/api/match", content=(db / "late.cdva").read_bytes()).json()
        assert answer["matches"] and answer["warnings"][0].startswith(
            "changes to the library are not taken in"
        )


def test_matches_can_be_held_to_a_score_and_a_length_or_filled_up_with_near_videos(client, media):
    def found(**options):
        answer = client.post("/api/match", params=options, content=(media / "clip.mp4.cdva").read_bytes())
        return [(match["reference"], match["match"]) for match in answer.json()["matches"]]

    film = [("film.mp4.cdva", True)]
    assert found(min_score=0.5, min_seconds=2) == found(near=1) == film
    assert found(min_score=1) == found(min_seconds=4) == []
    assert found(near=5) == [*film, ("other.mp4.cdva", False)]


def test_a_library_that_has_gone_is_an_error_until_it_is_back(db, media):
    clip = (media / "clip.mp4.cdva").read_bytes()
    with serving(db) as client:
        away = db.rename(db.with_name("away"))
        for answer in (
            client.post("/api/match", content=clip),
            client.get("/api/health"),
            client.get("/api/videos"),
            client.put(named(DESCRIPTORS, "a.cdva"), content=clip),
        ):
            assert answer.status_code == 503 and "has been moved" in answer.json()["error"]
        away.rename(db)
        assert references(client, clip) == ["film.mp4.cdva"]


def test_what_was_not_searched_is_a_warning(db, media, tmp_path):
    whole = remux(media / "videos/film.mp4", tmp_path / "film.mkv", lambda number, packet: None).read_bytes()
    with serving(db) as client:
        answer = client.post("/api/match?name=cut.mkv", content=whole[: len(whole) * 2 // 5]).json()
        assert answer["status"] == "partly read" and answer["matches"]
        assert answer["warnings"][0].startswith("cut.mkv: damaged or cut off")
        clip = (media / "clip.mp4.cdva").read_bytes()
        assert client.post("/api/match", content=clip).json()["warnings"] == []

        (db / "film.mp4.cdva").write_bytes(clip[:-40])
        client.delete(named(DESCRIPTORS, "other.mp4.cdva"))
        answer = client.post("/api/match", content=clip).json()
        assert not answer["matches"] and "such as film.mp4.cdva: " in answer["warnings"][0]


def test_an_unexpected_error_gets_one_line_too(client, media, monkeypatch):
    monkeypatch.setattr("cdva.library.Library.search", lambda *arguments, **options: 1 / 0)
    answer = client.post("/api/match", content=(media / "clip.mp4.cdva").read_bytes())
    assert (answer.status_code, answer.json()) == (
        500,
        {"error": "unexpected ZeroDivisionError: division by zero"},
    )


def test_an_absurdly_wide_image_is_searched_or_refused_in_a_line(client):
    _, png = cv2.imencode(".png", np.random.default_rng(0).integers(0, 255, (20, 70000), np.uint8))
    answer = client.post("/api/match?name=wide.png&evidence=true&all=true", content=png.tobytes())
    assert answer.status_code == 200 or (
        answer.status_code == 422 and answer.json()["error"].startswith("wide.png: ")
    )


def test_many_clients_get_one_answer_while_the_library_changes(db, media):
    clip, other = (media / "clip.mp4.cdva").read_bytes(), (db / "other.mp4.cdva").read_bytes()
    with serving(db, Limits(workers=4)) as client, ThreadPoolExecutor(16) as clients:
        alone = client.post("/api/match", content=clip).json()
        searches = [clients.submit(client.post, "/api/match", content=clip) for _ in range(32)]
        for number in range(4):
            assert client.put(named(DESCRIPTORS, f"{number}.cdva"), content=other).status_code == 201
        assert client.delete(named(DESCRIPTORS, "0.cdva")).status_code == 204
        rivals = [clients.submit(client.put, named(DESCRIPTORS, "one.cdva"), content=other) for _ in range(6)]
        assert sorted(rival.result().status_code for rival in rivals) == [201] + [409] * 5
        assert alone["matches"] and all(search.result().json() == alone for search in searches)


def test_a_source_is_sent_whole_or_by_ranges(client, media):
    film, address = (media / "videos/film.mp4").read_bytes(), named("/api/source", "film.mp4.cdva")
    whole, part = client.get(address), client.get(address, headers={"range": "bytes=100-199"})
    assert (whole.content, whole.headers["content-type"]) == (film, "video/mp4")
    assert (part.status_code, part.content) == (206, film[100:200])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_address_serves_one_descriptor_and_ends_cleanly(db, stop):
    command = [Path(sys.executable).with_name("cdva"), "serve", db / "film.mp4.cdva", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
                assert client.get(DESCRIPTORS).json()["names"] == ["film.mp4.cdva"]
                assert client.delete(named(DESCRIPTORS, "other.mp4.cdva")).status_code == 403
            server.send_signal(stop)
            assert server.communicate(timeout=120) == ("", "") and server.returncode == 0
        finally:
            server.kill()
