import os
import socket
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from support.footage import number_of, numbered, write_video

from cdva.errors import VideoError
from cdva.video import open_stream, open_video

HTTP_OK = b"HTTP/1.0 200 OK\r\n\r\n"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("live") / "a.ts", numbered(100))


@contextmanager
def serving(data, then_stall=False):
    """Answer one connection on loopback with `data`, and yield the address."""
    finished = threading.Event()

    def answer():
        with server.accept()[0] as connection:
            if data.startswith(b"HTTP"):
                connection.recv(65536)
            connection.sendall(data)
            if then_stall:
                finished.wait(10)

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        thread = threading.Thread(target=answer)
        thread.start()
        try:
            yield f"127.0.0.1:{server.getsockname()[1]}"
        finally:
            finished.set()
            thread.join()


def read(video):
    with video:
        found = np.array([(frame.time, number_of(frame)) for frame in video.frames()])
    assert found[:, 0] == pytest.approx(found[:, 1] / 25)
    return video.trailer()


@pytest.mark.parametrize(("scheme", "preamble"), [("tcp", b""), ("http", HTTP_OK)])
def test_a_network_stream(clip, scheme, preamble):
    with serving(preamble + clip.read_bytes()) as address:
        trailer = read(open_stream(f"{scheme}://{address}/live.ts"))
    assert (trailer.duration_ms, trailer.source.name, trailer.source.fingerprint) == (4000, "live.ts", b"")


def test_a_stalled_stream_ends_as_damaged(clip):
    with serving(clip.read_bytes(), then_stall=True) as address:
        trailer = read(open_stream(f"tcp://{address}", timeout=0.5))
    assert trailer.damaged and trailer.duration_ms > 3700


def test_errors_name_the_address_without_its_secrets():
    with serving(b"", then_stall=True) as address, pytest.raises(VideoError) as caught:
        open_stream(f"http://name:word@{address}/live?token=1", timeout=0.3)
    assert str(caught.value) == f"http://{address}/live: no answer within 0.3 s"
    with socket.socket() as unlistening, pytest.raises(VideoError, match="connection refused"):
        unlistening.bind(("127.0.0.1", 0))
        open_stream(f"tcp://127.0.0.1:{unlistening.getsockname()[1]}")


def test_a_remote_playlist_cannot_name_a_local_file(clip):
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nfile:{clip}\n#EXT-X-ENDLIST\n"
    with serving(HTTP_OK + playlist.encode()) as address, pytest.raises(VideoError):
        open_stream(f"http://{address}/list.m3u8", timeout=1)


def test_the_ordinary_opener_takes_no_address():
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(VideoError, match="no such file"):
        open_video(f"http://127.0.0.1:{server.getsockname()[1]}/a.ts")


def test_a_growing_file_is_followed(clip, tmp_path):
    data, path = clip.read_bytes(), tmp_path / "growing.ts"
    half = len(data) // 2
    path.write_bytes(data[:half])
    assert read(open_stream(path)).duration_ms < 2500
    with path.open("ab", buffering=0) as file:
        video = open_stream(path, follow=True, timeout=1)
        appender = threading.Timer(0.3, file.write, [data[half:]])
        appender.start()
        trailer = read(video)
        appender.join()
    assert (trailer.spans_ms, trailer.damaged, trailer.source.size) == (((0, 4000),), False, len(data))


def test_frames_come_before_a_pipe_has_ended(clip):
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, open(writing, "wb", buffering=0) as feed:
        data = clip.read_bytes()
        feed.write(data[: len(data) * 3 // 8])
        rescue = threading.Timer(5, feed.close)
        rescue.start()
        with open_stream(pipe, threads=2) as video:
            frames = video.frames()
            assert [next(frames).time for _ in range(4)] == pytest.approx([0, 0.2, 0.4, 0.6], abs=0.051)
        rescue.cancel()
        assert not feed.closed
