import av
import pytest
from footage import numbered, read_frames, rms, scene, write_video

from cdva.video import open_video
from cdva.video.decoding import Decoder
from cdva.video.disposable import H264Packets, HevcPackets
from cdva.video.shortcuts import fast_options
from cdva.video.sources import make_input

X264 = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
X265 = "log-level=none:bframes=3:b-adapt=0:scenecut=0"


def decode(path, interval, threads=1):
    decoder = Decoder(make_input(path), threads)
    pictures = {time: picture.to_ndarray().tobytes() for time, picture, _ in decoder.pictures(interval)}
    decoder.close()
    return pictures


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", X264),
        ("a.ts", "libx264", X264),
        ("a.mkv", "libx265", {"x265-params": X265}),
        ("a.ts", "libx265", {"x265-params": X265}),
        ("a.mp4", "libx265", {"x265-params": X265 + ":temporal-layers=3"}),
        ("a.ts", "mpeg2video", {"bf": "2"}),
        ("a.mp4", "mpeg4", {"bf": "2"}),
    ],
)
def test_disposable_frames_are_not_decoded_and_the_rest_are_intact(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, numbered(60), 30, codec, options)
    every, some = decode(path, None), decode(path, 0.2)
    assert len(every) == 60 and len(some) <= 35
    assert all(every[time] == picture for time, picture in some.items())
    assert decode(path, 0.2, threads=4) == some


def test_hevc_pictures_below_the_top_layer_are_kept():
    def unit(kind, layer, payload=0x80):
        return bytes([0, 0, 1, kind << 1, layer + 1, payload])

    two_layers = unit(33, 0, payload=1 << 1)
    assert not HevcPackets(b"").is_disposable(unit(0, 0))
    packets = HevcPackets(two_layers)
    assert packets.is_disposable(unit(35, 1) + unit(0, 1))
    assert not packets.is_disposable(unit(0, 0))
    assert not packets.is_disposable(unit(1, 1))
    assert not packets.is_disposable(unit(34, 0) + unit(0, 1))


def test_h264_packets_with_parameters_or_bad_lengths_are_kept():
    packets = H264Packets(bytes([1, 100, 0, 30, 0xFD]))
    disposable_slice, parameters = b"\0\3\x01ab", b"\0\3\x68ab"
    assert packets.is_disposable(disposable_slice)
    assert not any(map(packets.is_disposable, [parameters + disposable_slice, b"\0\7\x01ab", b"\0\0", b""]))


@pytest.mark.parametrize(
    ("size", "quality", "skipped"), [((640, 360), 20, True), ((640, 360), 45, False), ((320, 180), 20, False)]
)
def test_the_loop_filter_is_skipped_only_where_it_cannot_show(tmp_path, size, quality, skipped):
    path = write_video(tmp_path / "a.mp4", scene(3, 1, size=size), options={"crf": str(quality)})
    with av.open(path) as container:
        assert bool(fast_options(container, container.streams.video[0])) == skipped
    exact = read_frames(path, (64, 36))
    with open_video(path) as video:
        worst = max(rms(frame.rgb(64, 36), exact[round(frame.time * 25)]) for frame in video.frames())
    assert 0 < worst < 2.5 if skipped else worst == 0
