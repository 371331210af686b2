import http.client
import os
import select
import shutil
import socket
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from support.web_fixtures import TOKEN, eventually, named, serving

from cdva import CdvaError, Library, read
from cdva.codec import dumps
from cdva.files import atomic_write
from cdva.library.workers import heartbeat
from cdva.web.server.access import Access
from cdva.web.server.jobs import Job
from cdva.web.server.limits import UPLOADS_HELD, Admission, Limits, Refusal
from cdva.web.server.run import open_server
from cdva.web.server.service import SearchOptions, open_service
from cdva.web.server.uploads import Upload

pytest_plugins = ["support.web_fixtures"]


@pytest.fixture(scope="module")
def client(media):
    with serving(media / "db", read_only=True) as client:
        yield client


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9", "origin": "http://localhost:9", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "[::1]:9"}, 200),
        ({"host": "site.invalid"}, 403),
        ({"host": "127.0.0.1.site.invalid", "origin": "http://127.0.0.1.site.invalid"}, 403),
        ({"origin": "http://site.invalid"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:9", "origin": "http://localhost:10"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_without_a_token_only_this_site_may_ask(client, headers, status):
    answer = client.get("/api/health", headers=headers)
    assert answer.status_code == status
    assert "access-control-allow-origin" not in answer.headers


def test_the_page_may_be_linked_to_but_not_framed(client):
    answer = client.get("/", headers={"sec-fetch-site": "cross-site"})
    policy = answer.headers["content-security-policy"]
    assert answer.status_code == 200 and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_a_token_guards_all_data_and_a_signed_address_opens_one_source(db, media):
    with serving(db, token=TOKEN, sources=media / "videos") as client:
        for path, methods in client.get("/openapi.json").json()["paths"].items():
            for method in methods:
                for headers in ({}, {"authorization": f"Bearer {TOKEN}x"}, {"authorization": b"Bearer \xe9"}):
                    assert (
                        client.request(method, named(path, "film.mp4.cdva"), headers=headers).status_code
                        == 401
                    )
        headers = {"authorization": f"Bearer {TOKEN}", "host": "proxy.invalid"}
        address = client.get(named("/api/video", "film.mp4.cdva"), headers=headers).json()["address"]
        assert TOKEN not in address
        assert client.get(address).content == (media / "videos/film.mp4").read_bytes()
        for altered in (address.replace("film", "other"), f"{address}&name=other.mp4.cdva"):
            assert client.get(altered).status_code == 401
        assert client.delete(address.replace("source", "descriptors")).status_code == 401


def test_an_unsafe_or_impossible_start_is_refused(db, client):
    for address in ("0.0.0.0", "::"):
        with pytest.raises(CdvaError, match="needs a token"):
            Access().require_safe_on(address)
    for place, options, words in (
        (db, {"host": "0.0.0.0"}, "needs a token"),
        (db, {"token": "short"}, "16 or more"),
        (db, {"port": client.base_url.port}, "address already in use"),
        (db / "absent", {}, "no such folder"),
    ):
        with pytest.raises(CdvaError, match=words), open_server(place, **options):
            pass


def test_no_name_leads_out_of_the_library(db, media, tmp_path):
    clip = (media / "clip.mp4.cdva").read_bytes()
    (outside := tmp_path / "outside").mkdir()
    kept = shutil.copy(db / "other.mp4.cdva", outside / "kept.cdva")
    (db / "notes.txt").write_text("private")
    names = [
        "../outside/kept.cdva",
        str(kept),
        "link/kept.cdva",
        "notes.txt",
        ".hidden/a.cdva",
        "a\0.cdva",
        "",
    ]
    names += ["a//b.cdva", "notes.txt/a.cdva", "x" * 300 + ".cdva"]
    with serving(db) as client:
        (db / "link").symlink_to(outside)
        for name in names:
            for method, route in (("put", "descriptors"), ("delete", "descriptors"), ("get", "source")):
                address = named(f"/api/{route}", name) + "&replace=true"
                answer = client.request(method, address, content=clip if method == "put" else None)
                assert answer.status_code in (400, 403, 404), (method, name, answer.text)
        assert client.get("/report.html").status_code == client.get("/film.mp4.cdva").status_code == 404
    assert os.listdir(outside) == ["kept.cdva"] and kept.read_bytes() == (db / "other.mp4.cdva").read_bytes()
    assert (db / "notes.txt").read_text() == "private"


def test_an_added_descriptor_cannot_name_a_file_to_be_served(db, media):
    descriptor = read(media / "clip.mp4.cdva")
    (db / "notes.txt").write_text("private")
    with serving(db) as client:
        for name in ("notes.txt", str(media / "clip.mp4")):
            trailer = replace(descriptor.trailer, source=replace(descriptor.trailer.source, name=name))
            address = named("/api/descriptors", "notes.txt.cdva") + "&replace=true"
            assert client.put(address, content=dumps(replace(descriptor, trailer=trailer))).status_code == 201
            assert client.get(named("/api/source", "notes.txt.cdva")).status_code == 404


def test_a_playlist_or_a_label_opens_nothing(client, media):
    film = media / "videos/film.mp4"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for target in (film, f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"):
            for name, text in (
                ("a.m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{target}\n#EXT-X-ENDLIST\n"),
                ("a.ffconcat", f"ffconcat version 1.0\nfile '{target}'\n"),
                (str(target), "words"),
            ):
                assert client.post(named("/api/match", name), content=text).status_code == 422
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


class Crashing(Upload):
    def encode(self, settings):
        os._exit(3)


def search(service, upload):
    return service.match(Job(service.stopping), upload, SearchOptions())


def test_a_crash_in_decoding_costs_one_upload(media):
    with open_service(Library(media / "db"), Limits(workers=1)) as service:
        with pytest.raises(CdvaError, match="bad: cannot be decoded: the worker exited"):
            search(service, Crashing("bad", b"x"))
        with pytest.raises(CdvaError, match="next: not a video"):
            search(service, Upload("next", b"words"))


def test_uploads_are_limited_in_size_whether_or_not_they_declare_it(db, media):
    clip = (media / "clip.mp4.cdva").read_bytes()
    with serving(db, Limits(len(clip), workers=1, descriptor_memory_bytes=1000)) as client:
        for content in (clip + b"x", iter([clip, b"x"])):
            answer = client.post("/api/match", content=content)
            assert answer.status_code == 413 and "--max-upload" in answer.json()["error"]
        assert "unpacks to more than" in client.post("/api/match", content=clip).json()["error"]


def unfinished_upload(client):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=120)
    connection.request("POST", "/api/match", b"half", {"content-length": "8"})
    return closing(connection)


def wait_for_requests(client, count):
    eventually(lambda: client.get("/api/health").json()["requests"] == count)


def test_a_full_server_says_so_and_frees_the_place_of_a_client_that_left(db, media):
    clip = (media / "clip.mp4.cdva").read_bytes()
    with serving(db, Limits(workers=1, requests=1)) as client:
        with unfinished_upload(client):
            wait_for_requests(client, 1)
            answer = client.post("/api/match", content=clip)
            assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
        wait_for_requests(client, 0)
        assert client.post("/api/match", content=clip).status_code == 200


def test_a_stalled_upload_is_ended(db):
    with (
        serving(db, Limits(workers=1, silence_seconds=0.05)) as client,
        unfinished_upload(client) as connection,
    ):
        assert connection.getresponse().status == 408


def test_an_upload_that_trickles_is_ended_though_it_is_never_silent(db):
    with (
        serving(db, Limits(workers=1, silence_seconds=1)) as client,
        socket.create_connection(("127.0.0.1", client.base_url.port)) as connection,
    ):
        connection.sendall(b"POST /api/match HTTP/1.1\r\nHost: localhost\r\nContent-Length: 300\r\n\r\n")
        while not select.select([connection], [], [], 0.05)[0]:
            connection.sendall(b"x")
        assert connection.recv(12) == b"HTTP/1.1 408"


class Endless(Upload):
    """Its bytes name the file in which the worker leaves its process number."""

    def encode(self, settings):
        with atomic_write(Path(os.fsdecode(self.data))) as file:
            file.write(str(os.getpid()).encode())
        while True:
            heartbeat(0.5)
            time.sleep(0.05)


def test_the_work_of_a_client_that_left_is_stopped(db, tmp_path, monkeypatch):
    monkeypatch.setattr("cdva.web.server.api.Upload", Endless)
    running, queued = tmp_path / "running", tmp_path / "queued"
    with serving(db) as client:
        connections = [http.client.HTTPConnection("127.0.0.1", client.base_url.port) for _ in range(2)]
        connections[0].request("POST", "/api/match?job=first", os.fsencode(running))
        eventually(lambda: client.get("/api/progress?job=first").json() == {"done": 0.5})
        connections[1].request("PUT", "/api/descriptors?name=a.mp4", os.fsencode(queued))
        for left in (2, 1):
            wait_for_requests(client, left)
            connections.pop().close()
        wait_for_requests(client, 0)
        eventually(lambda: not psutil.pid_exists(int(running.read_text())))
        assert client.get("/api/progress?job=first").json() == {"done": None}
    assert not queued.exists()


def test_decoding_has_a_deadline_even_while_it_gets_on(media, tmp_path):
    with (
        open_service(Library(media / "db"), Limits(workers=1, decoding_seconds=0.5)) as service,
        pytest.raises(CdvaError, match=r"slow: took over 0\.5 s to decode"),
    ):
        search(service, Endless("slow", os.fsencode(tmp_path / "pid")))


def test_stopping_answers_the_requests_under_way_and_starts_no_more_work(db, media, monkeypatch):
    monkeypatch.setattr("cdva.web.server.run._GRACE_SECONDS", 0.05)
    with serving(db) as client:
        waiting = unfinished_upload(client)
        wait_for_requests(client, 1)
    with waiting as connection:
        assert connection.getresponse().status == 503
    with open_service(Library(db), Limits(workers=1)) as service:
        upload = Upload("clip", (media / "clip.mp4.cdva").read_bytes())
    with pytest.raises(Refusal, match="stopping"):
        search(service, upload)


def test_all_uploads_together_are_limited():
    admission = Admission(Limits(upload_bytes=10))
    places = [admission.place() for _ in range(UPLOADS_HELD)]
    for place in places:
        place.__enter__()(10)
    with pytest.raises(Refusal, match="busy"), admission.place() as hold:
        hold(1)
    places[0].__exit__(None, None, None)
    with admission.place() as hold:
        hold(10)
    assert admission.requests == UPLOADS_HELD - 1
