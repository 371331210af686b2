"""Certificates, proxies, playlists and cameras, against servers on loopback."""

import itertools
import os
import time

import pytest
import trustme
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from support.footage import number_of, numbered, write_video
from support.stream_servers import camera, playlist, proxy, web_server

from cdva.errors import VideoError
from cdva.video import open_stream

ALL = list(range(100))


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Two segments of 2 s, and their playlist."""
    folder, pictures, pages = tmp_path_factory.mktemp("segments"), numbered(100), {}
    for name, first in ("a.ts", 0), ("b.ts", 50):
        times = [1 + number / 25 for number in range(first, first + 50)]
        pages[f"/{name}"] = write_video(folder / name, pictures[first : first + 50], times=times).read_bytes()
    pages["/whole.ts"] = write_video(folder / "whole.ts", pictures).read_bytes()
    pages["/whole.mp4"] = write_video(folder / "whole.mp4", pictures, options={"crf": "1"}).read_bytes()
    return pages | {"/list.m3u8": playlist(["a.ts", "b.ts"])}


@pytest.fixture(autouse=True)
def authority(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    return authority


def numbers(url, limit=None, **options):
    with open_stream(url, **options) as video:
        return [number_of(frame) for frame in itertools.islice(video.frames(None), limit)]


@pytest.mark.parametrize("name", ["list.m3u8", "whole.mp4"])
def test_https(pages, authority, name):
    with web_server(pages, authority.issue_cert("localhost")) as site:
        assert numbers(f"{site}/{name}") == ALL


def test_a_bad_certificate_is_refused_with_its_cause(pages, authority):
    for certificate, cause in (
        (trustme.CA().issue_cert("localhost"), "unable to get local issuer"),
        (authority.issue_cert("other.example"), "Hostname mismatch"),
    ):
        with web_server(pages, certificate) as site, pytest.raises(VideoError, match=f"certificate.*{cause}"):
            numbers(f"{site}/a.ts")


@pytest.mark.parametrize("before", [[], ["a.ts"]], ids=["first", "later"])
def test_each_segment_is_verified(pages, authority, before):
    requests = []
    with web_server(pages, trustme.CA().issue_cert("localhost"), requests) as other:
        mixed = pages | {"/list.m3u8": playlist([*before, f"{other}/b.ts?token=sesame"])}
        with (
            web_server(mixed, authority.issue_cert("localhost")) as site,
            pytest.raises(VideoError, match=r"/b\.ts: its certificate is not accepted") as caught,
        ):
            numbers(f"{site}/list.m3u8")
    assert not requests and "sesame" not in str(caught.value)


@pytest.mark.parametrize("variable", ["http_proxy", "https_proxy"])
def test_https_through_a_proxy(pages, authority, monkeypatch, variable):
    with web_server(pages, authority.issue_cert("localhost")) as site, proxy() as (address, ports):
        monkeypatch.setenv(variable, address)
        assert numbers(f"{site}/list.m3u8") == ALL
    assert ports == [int(site.rpartition(":")[2])] * 3


def test_a_master_playlist_that_has_moved_and_has_no_suffix(pages, authority):
    moved = {f"/edge/low{path}": page for path, page in pages.items()} | {
        "/channel": "/edge/master",
        "/edge/master": b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1000\nlow.m3u8\n",
        "/edge/low.m3u8": "/edge/low/list.m3u8",
    }
    with web_server(moved, authority.issue_cert("localhost")) as site:
        assert numbers(f"{site}/channel") == ALL


def test_only_one_rendition_is_downloaded(pages):
    master = b"#EXTM3U\n" + b"".join(
        b"#EXT-X-STREAM-INF:BANDWIDTH=%d\n%d/list.m3u8\n" % (n, n) for n in (1, 2)
    )
    long = pages | {"/list.m3u8": playlist(["a.ts", "b.ts", "a.ts", "b.ts?last"])}
    served, requests = {f"/{n}{path}": page for n in (1, 2) for path, page in long.items()}, []
    with web_server(served | {"/master.m3u8": master}, requests=requests) as site:
        assert numbers(f"{site}/master.m3u8") == ALL * 2
    assert sum(path.endswith("last") for path, _ in requests) == 1


def test_encrypted_segments_and_byte_ranges(pages, authority):
    key, first, second = bytes(range(16)), pages["/a.ts"], pages["/b.ts"]
    padding = 16 - len(second) % 16
    secret = (
        Cipher(algorithms.AES(key), modes.CBC(key)).encryptor().update(second + bytes([padding]) * padding)
    )
    text = (
        f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n#EXT-X-BYTERANGE:{len(first)}@{len(second)}\nall.ts\n"
        f'#EXT-X-KEY:METHOD=AES-128,URI="key",IV=0x{key.hex()}\n#EXTINF:2,\nsecret.ts\n#EXT-X-ENDLIST\n'
    )
    served = {"/list.m3u8": text.encode(), "/all.ts": second + first * 2, "/key": key, "/secret.ts": secret}
    with web_server(served, authority.issue_cert("localhost")) as site:
        assert numbers(f"{site}/list.m3u8") == ALL


def test_a_refusal_is_named(pages):
    with web_server({"/list.m3u8": pages["/list.m3u8"]}) as site:
        for name in "other.m3u8", "list.m3u8":
            with pytest.raises(VideoError, match="the server answers 404 Not Found"):
                numbers(f"{site}/{name}")


def test_segments_that_are_longer_than_the_timeout_leave_no_hole(pages):
    lists = iter([playlist(["a.ts"], ended=False)] * 2 + [pages["/list.m3u8"]])
    with web_server(pages | {"/list.m3u8": lists.__next__}) as site:
        assert numbers(f"{site}/list.m3u8", timeout=1.5) == ALL


def test_a_segment_that_is_listed_before_it_is_there_leaves_no_hole(pages):
    answers = iter([None, None, pages["/b.ts"]])
    with web_server(pages | {"/b.ts": answers.__next__}) as site:
        assert numbers(f"{site}/list.m3u8") == ALL


def test_a_playlist_that_stops_growing_ends_as_damaged(pages):
    began = time.monotonic()
    with (
        web_server(pages | {"/list.m3u8": playlist(["a.ts"], seconds=1, ended=False)}) as site,
        open_stream(f"{site}/list.m3u8", timeout=1) as video,
    ):
        assert len(list(video.frames(None))) == 50
        assert video.trailer().damaged and time.monotonic() - began > 2.5


@pytest.mark.parametrize("offers_tcp", [True, False], ids=["behind NAT", "UDP only"])
def test_a_camera(pages, offers_tcp):
    with camera(pages["/whole.ts"], offers_tcp) as url:
        assert numbers(url, 60, timeout=5) == ALL[:60]


def test_a_camera_with_tls_is_verified(pages, authority):
    with camera(pages["/a.ts"], certificate=authority.issue_cert("localhost")) as url:
        assert numbers(url, 20) == ALL[:20]
    with (
        camera(pages["/a.ts"], certificate=trustme.CA().issue_cert("localhost")) as url,
        pytest.raises(VideoError, match="the secure connection failed"),
    ):
        numbers(url)


def test_a_password_goes_to_its_own_host_only(pages, authority):
    requests, certificate = [], authority.issue_cert("localhost")
    with web_server(pages, certificate, requests, login=b"name:a/b") as other:
        mixed = pages | {"/list.m3u8": playlist(["a.ts", f"{other}/b.ts"])}
        with web_server(mixed, certificate, login=b"name:a/b") as site:
            assert numbers(site.replace("//", "//name:a%2Fb@") + "/list.m3u8", timeout=1) == ALL[:50]
    assert requests and not any(headers["Authorization"] for _, headers in requests)
