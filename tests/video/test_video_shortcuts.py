import av
import cv2
import numpy as np
import pytest
from support.footage import numbered, read_frames, rms, scene, write_video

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


@pytest.mark.parametrize(
    ("name", "held_at", "skips"), [("a.mp4", None, True), ("a.mp4", 32, False), ("a.mkv", None, False)]
)
def test_av1_frames_are_skipped_only_at_a_rate_known_to_be_constant(tmp_path, name, held_at, skips):
    times = [number / 30 + 5 * (number >= (held_at or 99)) for number in range(66)]
    path = write_video(
        tmp_path / name, numbered(66), 30, "libsvtav1", {"preset": "11"}, times=held_at and times
    )
    every, some = decode(path, None), decode(path, 0.2)
    assert len(every) == 66 and (len(some) < 50 if skips else len(some) == 66)
    assert all(every[time] == picture for time, picture in some.items())
    with open_video(path) as video:
        assert np.diff([frame.time for frame in video.frames()]).max() < (5.3 if held_at else 0.3)
        assert video.trailer().duration_ms == pytest.approx(
            1000 * (times[-1] + 1 / 30), abs=35 if held_at else 1
        )


def test_a_large_frame_scales_almost_as_if_every_row_were_read(tmp_path):
    path = write_video(tmp_path / "a.mp4", scene(3, 0.04, size=(1920, 1080)), options={"crf": "10"})
    exact = cv2.resize(read_frames(path)[0], (256, 144), interpolation=cv2.INTER_AREA)
    (quick,) = read_frames(path, (256, 144))
    assert rms(*(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (quick, exact))) < 2.5
    # Colour has half the rows to begin with, so it keeps less of this confetti.
    assert rms(quick, exact) < 8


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
        assert bool(fast_options(container, container.streams.video[0], 0.2)) == skipped
    exact = read_frames(path, (64, 36))
    with open_video(path) as video:
        worst = max(rms(frame.rgb(64, 36), exact[round(frame.time * 25)]) for frame in video.frames())
    assert 0 < worst < 2.5 if skipped else worst == 0
