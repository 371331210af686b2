"""Damaged files, files that are no video, and odd names."""

import io
import os
import socket
import struct
import subprocess
import sys
import zlib

import av
import numpy as np
import pytest
from PIL import Image
from support.footage import Unseekable, less_detail, numbered, read_frames, read_numbered, write_video, zeroed

from cdva.errors import VideoError
from cdva.video import decoding, open_video

SUFFIXES = ["mp4", "mkv", "ts", "avi", "flv"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Six seconds with a keyframe every second, in each container."""
    folder, pictures = tmp_path_factory.mktemp("whole"), numbered(150)
    options = {"x264-params": "keyint=25:scenecut=0"}
    layouts = {"mp4": {"movflags": "faststart"}, "mkv": {"cluster_time_limit": "900"}}
    return {
        suffix: write_video(
            folder / f"a.{suffix}", pictures, options=options, container_options=layouts.get(suffix)
        )
        for suffix in SUFFIXES
    }


def cause(source):
    with pytest.raises(VideoError) as caught:
        read_frames(source)
    label, _, rest = str(caught.value).partition(": ")
    assert label == (str(source) if isinstance(source, os.PathLike) else "<stream>") and "\n" not in rest
    return rest


def write_sound(path, codec, cover=False):
    with av.open(path, "w") as container:
        sound = container.add_stream(codec, 8000, layout="mono")
        if cover:
            add_cover(container)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(sound.encode(silence) + sound.encode(None))
    return path


def add_cover(container, video=None):
    cover = container.add_stream("png", width=320, height=320, pix_fmt="rgb24")
    cover.disposition = av.stream.Disposition.attached_pic.value
    container.mux(cover.encode(av.VideoFrame(320, 320, "rgb24")) + cover.encode(None))


@pytest.mark.parametrize("interval", [None, 0.2])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv"])
def test_a_truncated_file_keeps_what_decodes(whole, suffix, interval):
    data = whole[suffix].read_bytes()
    times, numbers, trailer = read_numbered(io.BytesIO(data[: len(data) * 6 // 10]), interval)
    assert times == pytest.approx(numbers / 25, abs=0.13)
    assert trailer.damaged and trailer.duration_ms == pytest.approx(3600, abs=600)


@pytest.mark.parametrize("interval", [None, 0.2])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv"])
def test_damage_in_the_middle_is_a_hole(whole, suffix, interval):
    times, numbers, trailer = read_numbered(zeroed(whole[suffix], 55, 100), interval)
    intact = (times < 2) | (times >= 5)
    assert times[intact] == pytest.approx(numbers[intact] / 25)
    assert trailer.damaged and trailer.duration_ms == 6000
    assert trailer.spans_ms[0] == (0, pytest.approx(2200, abs=200))
    assert trailer.spans_ms[-1] == (pytest.approx(4500, abs=500), 6000)
    assert not any(start < 3000 < end for start, end in trailer.spans_ms)
    threaded = read_numbered(zeroed(whole[suffix], 55, 100), interval, threads=5)[2]
    assert less_detail(threaded) == less_detail(trailer)


def test_reading_gives_up_after_too_many_bad_packets(whole, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_BAD_PACKETS", 10)
    trailer = read_numbered(zeroed(whole["mp4"], 55, 100))[2]
    assert trailer.damaged and trailer.duration_ms == pytest.approx(2200, abs=200)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_scattered_damage_raises_nothing_but_our_error(whole, suffix):
    random = np.random.default_rng(0)
    read = 0
    for _ in range(8):
        data = np.fromfile(whole[suffix], np.uint8)
        data[random.integers(0, len(data), 60)] = random.integers(0, 256, 60)
        try:
            times, _, trailer = read_numbered(io.BytesIO(data), 0.2)
        except VideoError:
            continue
        read += 1
        edges = np.ravel(trailer.spans_ms)
        assert (np.diff(np.round(times * 1000)) > 0).all() and (np.diff(edges) >= 0).all()
        assert times[0] == edges[0] == 0 and times[-1] * 1000 < trailer.duration_ms
    assert read >= 4


def test_a_cut_off_photo_is_flagged():
    file = io.BytesIO()
    Image.fromarray(numbered(1, (640, 480))[0]).save(file, "jpeg")
    times, _, trailer = read_numbered(io.BytesIO(file.getvalue()[: file.tell() // 2]))
    assert (times.tolist(), trailer.damaged) == ([0], True)


def test_bytes_after_a_whole_file_are_no_damage(whole):
    assert not read_numbered(io.BytesIO(whole["mp4"].read_bytes() + b"a maker's own trailer"))[2].damaged


def test_each_refusal_names_its_cause(tmp_path, whole):
    assert cause(tmp_path / "missing.mp4") == "no such file"
    assert cause(tmp_path) == "a folder, not a video"
    (tmp_path / "empty.mp4").touch()
    assert cause(tmp_path / "empty.mp4") == cause(Unseekable(b"")) == "the file is empty"
    for name in ("notes.txt", "notes.nfo", "notes.mp4", "notes.jpg", "notes.bin"):
        (tmp_path / name).write_text("These are notes on a film.\n" * 400)
        assert cause(tmp_path / name) == "not a video or an image"
    assert cause(io.BytesIO(b"1\n00:00:01,000 --> 00:00:02,000\nHello\n\n")) == "holds no video"
    assert cause(write_sound(tmp_path / "a.m4a", "aac")) == "audio only, no video"
    assert cause(write_sound(tmp_path / "b.mp4", "aac", cover=True)) == "audio with cover art, no video"
    data = whole["mp4"].read_bytes()
    start = data.index(b"mdat") + 4
    assert cause(io.BytesIO(data[:start].ljust(len(data), b"\0"))) == "no decodable frame"


def test_an_mp4_whose_index_is_at_the_end(tmp_path):
    data = write_video(tmp_path / "a.mp4", numbered(100, (320, 192)), options={"crf": "5"}).read_bytes()
    assert "cut off" in cause(io.BytesIO(data[: len(data) // 2]))
    assert "cannot be read from a pipe" in cause(Unseekable(data))


def test_cover_art_is_not_the_video(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(5), prepare=add_cover)
    assert read_numbered(path)[1].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_an_oversized_picture_is_refused_from_its_header(kind):
    file = io.BytesIO()
    Image.new("RGB", (16, 16)).save(file, kind)
    data = bytearray(file.getvalue())
    if kind == "png":
        struct.pack_into(">II", data, 16, 15000, 14000)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    else:
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 14000, 15000)
        data[-2:-2] = bytes(1_000_000)
    assert cause(io.BytesIO(data)) == "the picture, 15000x14000, is over the limit of 134,217,728 pixels"


def test_a_failing_pipe_is_not_taken_for_the_end(whole):
    def failing_with(error):
        pipe = Unseekable(whole["ts"].read_bytes())
        read = pipe.read

        def read_then_fail(size):
            if data := read(size):
                return data
            raise error

        pipe.read = read_then_fail
        return pipe

    assert cause(failing_with(OSError(5, "Input/output error"))) == "input/output error"
    with pytest.raises(KeyboardInterrupt):
        read_frames(failing_with(KeyboardInterrupt()))


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile {name}\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{path}\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nhttp://127.0.0.1:{port}/a.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_nothing_else(whole, monkeypatch, text):
    target = whole["ts"]
    monkeypatch.chdir(target.parent)
    with socket.create_server(("127.0.0.1", 0)) as server:
        data = text.format(name=target.name, path=target, port=server.getsockname()[1]).encode()
        playlist = target.with_name("list.m3u8")
        playlist.write_bytes(data)
        for source in (playlist, io.BytesIO(data), Unseekable(data)):
            assert cause(source).startswith("a playlist")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    "name",
    ["-", "-i.mp4", "pipe:0", "concat:a.ts|b.ts", "100%d.png", 'it\'s "x".mp4', "a\nb.mp4", "\udce9.mp4"],
)
def test_any_name_is_a_local_file(whole, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VideoError) as caught:
        open_video(name)
    assert str(caught.value).isprintable()
    (tmp_path / name).write_bytes(whole["mp4"].read_bytes())
    trailer = read_numbered(name, 1)[2]
    assert (trailer.source.name, trailer.duration_ms) == (name, 6000)


def test_tags_need_not_be_utf8(tmp_path):
    def tag(container, stream):
        container.metadata["title"] = stream.metadata["title"] = "MARKER"

    data = write_video(tmp_path / "a.mkv", numbered(3), prepare=tag).read_bytes()
    assert read_numbered(io.BytesIO(data.replace(b"MARKER", b"caf\xe9\xff\xfe")))[1].tolist() == [0, 1, 2]


def test_standard_streams_are_left_alone(whole):
    script = (
        "import sys; from cdva.video import open_video;"
        "print(len(list(open_video(sys.argv[1]).frames(None))), sys.stdin.read())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, whole["ts"]], input="next", capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("150 next\n", "")


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_no_file_stays_open(whole, tmp_path):
    sound = write_sound(tmp_path / "a.m4a", "aac")
    before = len(os.listdir("/proc/self/fd"))
    with open_video(whole["mp4"]) as video:
        next(video.frames())
        video.frame_at(4)
    with pytest.raises(VideoError) as kept_alive:
        open_video(sound)
    assert kept_alive.value and len(os.listdir("/proc/self/fd")) <= before
