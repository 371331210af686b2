"""Connections, growing files and addresses, without the encoder."""

import itertools
import os
import socket
import threading
import time
import traceback
from contextlib import contextmanager

import numpy as np
import pytest
from support.footage import number_of, numbered, write_video

from cdva.errors import VideoError
from cdva.library.watch.feed import Feed
from cdva.video.addresses import public_address
from cdva.video.live import open_stream

HTTP_OK = b"HTTP/1.0 200 OK\r\n\r\n"


def download(data):
    return b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%b" % (len(data), data)


@pytest.fixture(scope="module")
def part(tmp_path_factory):
    """Return a broadcast's frames `first` to `last`, numbered from 1, on a clock from `clock`."""
    folder, pictures = tmp_path_factory.mktemp("parts"), numbered(250, first=1)

    def part(first, last, clock=None):
        times = 100 + np.arange(first, last) / 25 if clock is None else clock + np.arange(last - first) / 25
        return write_video(folder / "part.ts", pictures[first:last], times=times).read_bytes()

    return part


@contextmanager
def serving(*answers):
    """Give each connection on loopback the next answer, and refuse any after the last."""

    def answer():
        with server:
            for data in answers:
                with server.accept()[0] as connection:
                    if data.startswith(b"HTTP"):
                        connection.recv(65536)
                    connection.sendall(data)

    server = socket.create_server(("127.0.0.1", 0))
    server.settimeout(60)
    address, thread = f"127.0.0.1:{server.getsockname()[1]}", threading.Thread(target=answer)
    thread.start()
    yield address
    thread.join()


def read(source, until=None, timeout=10, retry_for=60):
    """Return each true frame's (stream time, seconds into the broadcast), and the trailer."""
    found, times = [], []
    with Feed(source, 0.2, timeout, retry_for, 1) as feed:
        for frame, _ in feed.arrivals(threading.Event()):
            times.append(frame.time)
            if number := number_of(frame):
                found.append((frame.time, (number - 1) / 25))
                if until and number >= until:
                    break
        assert np.diff(times).min() > 0
        return np.array(found), feed.trailer()


def test_a_gap_is_measured_on_the_senders_clock(part, caplog):
    with serving(part(0, 50), part(200, 250)) as address:
        found, trailer = read(f"tcp://{address}", until=240)
    assert found[:, 0] == pytest.approx(found[:, 1], abs=0.002)
    assert trailer.spans_ms[0] == (0, 2000) and trailer.spans_ms[1][0] == 8000 and trailer.damaged
    assert "connection lost at" in caplog.text and "reconnected at 8.0 s" in caplog.text


def test_frames_that_a_server_sends_again_are_left_out(part):
    with serving(part(0, 100), part(50, 150)) as address:
        found, _ = read(f"tcp://{address}", until=140)
    assert 0 < np.diff(found[:, 1]).min() <= np.diff(found[:, 1]).max() < 0.4
    assert found[:, 0] == pytest.approx(found[:, 1], abs=0.4)


def test_a_sender_that_starts_again_is_placed_by_the_wall_clock(part):
    with serving(part(0, 50, clock=0), b"", b"", part(50, 100, clock=0)) as address:
        found, trailer = read(f"tcp://{address}", until=90)
    (_, lost), (back, _) = trailer.spans_ms
    waits = 250 + 500 + 1000
    assert lost == 2000 and back >= lost + waits - 200
    assert found[-1, 0] - found[-1, 1] == pytest.approx(back / 1000 - 2, abs=0.002)


def test_giving_up_shows_no_secret(part, caplog):
    token = "sesame"
    with serving(HTTP_OK + part(0, 25)) as address, pytest.raises(VideoError, match="gave up") as caught:
        read(f"http://name:{token}@{address}/live.ts?token={token}", retry_for=0.3)
    shown = caplog.text + "".join(traceback.format_exception(caught.value))
    assert f"http://{address}/live.ts" in shown and token not in shown


def test_a_download_is_not_fetched_again(part):
    with serving(download(part(0, 50))) as address:
        _, trailer = read(f"http://name:word@{address}/a.ts?token=1")
    assert (trailer.spans_ms, trailer.source.name) == (((0, 2000),), "a.ts")


def test_a_download_that_breaks_off_is_an_error(tmp_path):
    answer = download(write_video(tmp_path / "a.mkv", numbered(200, first=1)).read_bytes())
    with (
        serving(answer[: len(answer) // 3]) as address,
        pytest.raises(VideoError, match=r"broke off at .* 8"),
    ):
        read(f"http://{address}/a.mkv")


@pytest.mark.parametrize(("ending", "goes_on"), [(b"", True), (b"#EXT-X-ENDLIST\n", False)])
def test_only_a_playlist_without_an_end_is_a_broadcast(part, ending, goes_on):
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:4,\na.ts\n" + ending
    with (
        serving(download(playlist), download(part(0, 100))) as address,
        open_stream(f"http://{address}/list.m3u8") as video,
    ):
        assert (video.is_broadcast, video.frame_rate) == (goes_on, 25)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://name:word@camera:554/main?token=1", "rtsp://camera:554/main"),
        ("http://host/live/name/word/7.ts;session=1", "http://host/.../7.ts"),
        ("rtmp://host/app/key", "rtmp://host"),
        ("srt://host:9000?passphrase=word", "srt://host:9000"),
        ("http://name:wo/rd@host/a.ts", "http://..."),
        ("http://name:wo@rd@[::1/a.ts", "http://[::1/a.ts"),
    ],
)
def test_public_addresses(url, shown):
    assert public_address(url) == shown


def test_an_unknown_scheme_is_refused_without_its_password():
    with pytest.raises(VideoError, match=r"^nonsense://127.0.0.1/a.ts: an address must start with"):
        read("nonsense://name:word@127.0.0.1/a.ts")


def test_a_fresh_file_is_followed_and_an_old_one_is_not(part, tmp_path):
    data, path = part(0, 100), tmp_path / "recording.ts"
    path.write_bytes(data[: len(data) // 2])
    with Feed(path, 0.2, 3600, 0, 1) as feed, path.open("ab", buffering=0) as file:
        arrivals = feed.arrivals(threading.Event())
        next(arrivals)
        time.sleep(0.3)
        file.write(data[len(data) // 2 :])
        assert list(itertools.islice(arrivals, 17))[-1].frame.time == pytest.approx(3.4, abs=0.06)
    os.utime(path, (0, 0))
    assert read(path, timeout=3600)[1].duration_ms == 4000


def test_an_mp4_with_its_index_at_the_end(tmp_path):
    assert read(write_video(tmp_path / "a.mp4", numbered(200, first=1)), timeout=3600)[1].duration_ms == 8000
