"""Each frame carries its number, so these tests check that a time belongs to its picture."""

import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from support.footage import Unseekable, number_of, numbered, read_numbered, remux, shifted, write_video

from cdva.errors import VideoError
from cdva.video import open_video

COUNT = 75
X264_B_RUNS = {"x264-params": "bframes=3:b-adapt=0:keyint=30:scenecut=0"}
KINDS = {
    "h264.mp4": ("libx264", X264_B_RUNS),
    "h264.mkv": ("libx264", X264_B_RUNS),
    "h264.flv": ("libx264", X264_B_RUNS),
    "h264.ts": ("libx264", X264_B_RUNS),
    "h264.avi": ("libx264", X264_B_RUNS),
    "raw.h264": ("libx264", X264_B_RUNS),
    "open-gop.mp4": ("libx264", {"x264-params": "bframes=3:b-adapt=0:keyint=30:scenecut=0:open-gop=1"}),
    "hevc.mp4": ("libx265", {"g": "30"}),
    "hevc.ts": ("libx265", {}),
    "raw.hevc": ("libx265", {}),
    "vp9.webm": ("libvpx-vp9", {"g": "30"}),
    "mpeg2.mpg": ("mpeg2video", {"bf": "2"}),
    "mpeg4.mp4": ("mpeg4", {"bf": "2"}),
    "mpeg4.avi": ("mpeg4", {"bf": "2"}),
    "wmv2.wmv": ("wmv2", {}),
}


@pytest.fixture(scope="module")
def pictures():
    return numbered(COUNT)


@pytest.fixture(scope="module")
def files(tmp_path_factory, pictures):
    folder = tmp_path_factory.mktemp("kinds")
    return {name: write_video(folder / name, pictures, 25, *how) for name, how in KINDS.items()}


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_has_its_time(files, name):
    times, numbers, trailer = read_numbered(files[name])
    assert numbers.tolist() == list(range(COUNT))
    assert times == pytest.approx(numbers / 25)
    assert (trailer.duration_ms, trailer.spans_ms, trailer.damaged) == (3000, ((0, 3000),), False)


@pytest.mark.parametrize("name", KINDS)
def test_sampling_keeps_times_and_length(files, name):
    times, numbers, trailer = read_numbered(files[name], 0.2)
    assert times == pytest.approx(numbers / 25)
    assert times[:15] == pytest.approx(np.arange(15) * 0.2, abs=0.051)
    assert numbers[0] == 0 and numbers[15:].tolist() == [COUNT - 1]
    assert (trailer.spans_ms, trailer.damaged) == (((0, 3000),), False)


@pytest.mark.parametrize("name", KINDS)
def test_output_does_not_depend_on_threads(files, name):
    def read(threads):
        with open_video(files[name], threads) as video:
            return [(frame.time, frame.rgb(64, 36).tobytes()) for frame in video.frames()], video.trailer()

    assert read(1) == read(2) == read(5)


@pytest.mark.parametrize("name", KINDS)
def test_frame_at_is_on_the_same_timeline(files, name):
    wanted = {2.5: 62, 0.0: 0, 1.16: 29, 1.2: 30, 99: 74, 2.36: 59, 0.079: 1, -1: 0, 2.96: 74}
    with open_video(files[name]) as video:
        frames = video.frames()
        next(frames)
        found = [video.frame_at(seconds) for seconds in wanted]
        assert number_of(next(frames)) in (4, 5, 6)
    assert [number_of(frame) for frame in found] == list(wanted.values())
    assert [frame.time for frame in found] == pytest.approx([number / 25 for number in wanted.values()])


@pytest.mark.parametrize("name", ["h264.mkv", "h264.ts", "h264.avi", "raw.h264", "vp9.webm"])
def test_pipes_and_file_objects_read_as_files_do(files, name):
    data = files[name].read_bytes()
    times, numbers, trailer = read_numbered(files[name], 0.2)
    embedded = io.BytesIO(b"prefix" + data)
    embedded.seek(6)
    for source, fingerprint in ((Unseekable(data), b""), (embedded, trailer.source.fingerprint)):
        other_times, other_numbers, other = read_numbered(source, 0.2)
        assert (other_times.tolist(), other_numbers.tolist()) == (times.tolist(), numbers.tolist())
        assert (other.spans_ms, other.damaged) == (trailer.spans_ms, False)
        assert (other.source.size, other.source.fingerprint) == (len(data), fingerprint)
    assert not embedded.closed


def test_only_a_seekable_source_is_read_twice(files):
    with open_video(files["h264.ts"]) as video:
        assert [frame.index for frame in video.frames(1)] == [frame.index for frame in video.frames(1)]
    with open_video(Unseekable(files["h264.ts"].read_bytes())) as video:
        next(video.frames())
        with pytest.raises(VideoError, match="only once"):
            next(video.frames())
        with pytest.raises(VideoError, match="only once"):
            video.frame_at(1)


@pytest.mark.parametrize("rate", [2, 5, 12, 24, 30, 60])
def test_long_runs_of_b_frames_leave_no_wide_gap(tmp_path, pictures, rate):
    options = {"x264-params": "bframes=16:b-adapt=0:b-pyramid=none:scenecut=0"}
    times, numbers, _ = read_numbered(write_video(tmp_path / "a.mp4", pictures, rate, options=options), 0.2)
    assert times == pytest.approx(numbers / rate)
    assert np.diff(times).max() <= max(0.3, 1 / rate) + 1e-6


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_variable_rate_and_a_held_frame(tmp_path, pictures, suffix):
    steps = np.random.default_rng(0).integers(10, 90, COUNT) / 1000
    steps[0], steps[22] = 0, 8 if suffix == "ts" else 40
    truth = steps.cumsum()
    path = write_video(tmp_path / f"a.{suffix}", pictures, options=X264_B_RUNS, times=truth)
    assert read_numbered(path)[0] == pytest.approx(truth)
    times, numbers, trailer = read_numbered(path, 0.2)
    assert times == pytest.approx(truth[numbers])
    assert {21, 22} <= set(numbers)
    assert trailer.spans_ms == ((0, pytest.approx(truth[-1] * 1000 + 50, abs=50)),)


def test_ntsc_times_do_not_drift(tmp_path, pictures):
    def hold_for_ninety_minutes(number, packet):
        shift = int(number >= 5) * int(129_470 * Fraction(1001, 24000) / packet.time_base)
        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift

    short = write_video(tmp_path / "a.mp4", pictures[:10], Fraction(24000, 1001), options={"bf": "0"})
    times, _, _ = read_numbered(remux(short, tmp_path / "b.mp4", hold_for_ninety_minutes))
    assert times[-1] == pytest.approx(129_479 * 1001 / 24000, abs=1e-6)


def test_a_late_start_is_zero_and_kept_as_the_offset(files, tmp_path):
    times, numbers, trailer = read_numbered(shifted(files["h264.mp4"], tmp_path / "a.mkv", 600), 0.2)
    assert times == pytest.approx(numbers / 25)
    assert (trailer.source.offset_ms, trailer.duration_ms) == (600_000, 3000)


@pytest.mark.parametrize("interval", [None, 0.2])
@pytest.mark.parametrize("hidden", [9, 10, 11, 12])
def test_an_edit_list_hides_frames(files, tmp_path, hidden, interval):
    path = shifted(files["h264.mp4"], tmp_path / "a.mp4", -hidden / 25)
    times, numbers, trailer = read_numbered(path, interval)
    assert numbers[0] == hidden
    assert times == pytest.approx((numbers - hidden) / 25)
    assert (trailer.duration_ms, trailer.damaged) == (3000 - 40 * hidden, False)
    with open_video(path) as video:
        assert [number_of(video.frame_at(seconds)) - hidden for seconds in (2.2, 0.2)] == [55, 5]


def test_the_clock_wraps(files, tmp_path):
    path = shifted(files["h264.mp4"], tmp_path / "a.ts", 2**33 / 90000 - 1.5)
    times, numbers, trailer = read_numbered(path)
    assert times == pytest.approx(np.arange(COUNT) / 25)
    assert (numbers.tolist(), trailer.duration_ms) == (list(range(COUNT)), 3000)


@pytest.mark.parametrize("interval", [None, 0.2])
@pytest.mark.parametrize("second_start", [5, 99, 5000])
def test_a_splice_continues_the_timeline(files, tmp_path, second_start, interval):
    second = write_video(tmp_path / "second.mp4", numbered(50, first=COUNT), options=X264_B_RUNS)
    parts = (
        shifted(files["h264.mp4"], tmp_path / "a.ts", 100),
        shifted(second, tmp_path / "b.ts", second_start),
    )
    path = tmp_path / "spliced.ts"
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    times, numbers, trailer = read_numbered(path, interval)
    assert times == pytest.approx(numbers / 25)
    assert trailer.spans_ms == ((0, 5000),)
    with open_video(path) as video:
        assert number_of(video.frame_at(4)) == 100


def test_a_capture_that_starts_between_keyframes(files):
    data = files["h264.ts"].read_bytes()
    for interval in (None, 0.2):
        times, numbers, trailer = read_numbered(io.BytesIO(data[len(data) // 188 // 5 * 188 :]), interval)
        assert times == pytest.approx((numbers - 30) / 25)
        assert (trailer.spans_ms, trailer.damaged) == (((0, 1800),), False)


def test_missing_timestamps_are_warned_of_once(files, caplog):
    read_numbered(files["h264.avi"])
    read_numbered(files["raw.h264"])
    assert [(record.name, record.getMessage()) for record in caplog.records] == [
        ("cdva", f"{files['raw.h264']}: no timestamps; times are counted from frame durations")
    ]


def test_timestamps_that_never_advance(tmp_path, pictures, caplog):
    data = bytearray(write_video(tmp_path / "a.ivf", pictures[:20], codec="libvpx-vp9").read_bytes())
    position = 32
    while position < len(data):
        data[position + 4 : position + 12] = bytes(8)
        position += 12 + struct.unpack_from("<I", data, position)[0]
    times, _, trailer = read_numbered(io.BytesIO(data))
    assert times == pytest.approx(np.arange(20) / 25)
    assert trailer.duration_ms == 800 and "no timestamps" in caplog.text


def test_a_repeated_timestamp_still_rises(files, tmp_path):
    def repeat(number, packet):
        if number == 10:
            packet.pts = packet.dts = packet.pts - packet.duration

    times, numbers, _ = read_numbered(remux(files["vp9.webm"], tmp_path / "a.webm", repeat))
    assert times == pytest.approx(np.where(numbers == 10, 0.361, numbers / 25))


def test_an_avi_with_empty_slots_between_frames(tmp_path, pictures):
    path = write_video(tmp_path / "a.avi", pictures[:25], options=X264_B_RUNS, times=np.arange(25) / 25)
    times, numbers, trailer = read_numbered(path)
    assert times == pytest.approx(numbers / 25)
    assert trailer.duration_ms == 1000


def test_a_wrong_header_feeds_only_the_expected_duration(files):
    data = bytearray(files["mpeg4.avi"].read_bytes())
    struct.pack_into("<I", data, data.index(b"strh") + 40, 101 * 3600 * 25)
    with open_video(io.BytesIO(data)) as video:
        assert len(list(video.frames(None))) == COUNT
        assert video.expected_duration > 1000
        assert (video.trailer().duration_ms, video.trailer().damaged) == (3000, False)


def test_a_file_without_a_duration_is_measured(tmp_path, pictures):
    path = write_video(tmp_path / "a.webm", pictures, codec="libvpx-vp9", container_options={"live": "1"})
    with open_video(path) as video:
        assert video.expected_duration is None
        assert number_of(video.frame_at(2.8)) == 70
    trailer = read_numbered(path, 0.2)[2]
    assert (trailer.duration_ms, trailer.damaged) == (3000, False)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_longer_audio_does_not_lengthen_the_video(tmp_path, pictures, suffix):
    def add_sound(container, stream):
        sound = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(sound.encode(silence) + sound.encode(None))

    trailer = read_numbered(write_video(tmp_path / f"a.{suffix}", pictures[:25], prepare=add_sound), 0.2)[2]
    assert (trailer.duration_ms, trailer.damaged) == (1000, False)


def test_one_frame_is_a_video(tmp_path, pictures):
    times, numbers, trailer = read_numbered(write_video(tmp_path / "a.mp4", pictures[7:8]), 0.2)
    assert (times.tolist(), numbers.tolist(), trailer.duration_ms) == ([0], [7], 40)


def test_the_trailer_grows_while_reading(files):
    with open_video(files["h264.mp4"]) as video:
        for frame in video.frames():
            assert frame.time < video.trailer().duration_ms / 1000 <= frame.time + 0.25
        source = video.trailer().source
    assert (source.name, source.width, source.height) == ("h264.mp4", 160, 96)
