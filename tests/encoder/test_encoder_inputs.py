"""What `encode` takes and refuses, and what it costs."""

import io

import cv2
import numpy as np
import pytest
from support.footage import scene, texture, write_video

from cdva import compare
from cdva.codec import dumps, read
from cdva.encoder import encode, encode_file
from cdva.errors import CdvaError, VideoError

FRAMES = np.stack(scene(1, 2, 10, (160, 96)))


def track_times(descriptor):
    return np.concatenate([track.times_ms for segment in descriptor.segments for track in segment.tracks])


def test_frames_in_memory_give_the_descriptor_of_their_lossless_file(tmp_path):
    stored = encode(write_video(tmp_path / "a.nut", FRAMES, 10, "rawvideo", pix_fmt="rgb24"))
    for frames in (FRAMES, list(FRAMES), iter(FRAMES), FRAMES[..., ::-1].copy()[..., ::-1]):
        descriptor = encode(frames, rate=10)
        assert descriptor.segments == stored.segments
        assert (descriptor.duration, descriptor.trailer.source.width) == (2, 160)


def test_a_tensor_and_a_single_picture(caplog):
    torch = pytest.importorskip("torch")
    assert encode(torch.from_numpy(FRAMES), rate=30000 / 1001).trailer.duration_ms == 667
    still = encode(torch.from_numpy(FRAMES[0]))
    assert still.duration == 0 and still.keyframes[0] == encode(FRAMES, rate=10).keyframes[0]
    assert not caplog.records


def test_keyframes_as_arrays():
    descriptor = encode([*FRAMES, *scene(2, 2, 10, (160, 96))], rate=10)
    times, vectors = descriptor.keyframe_times, descriptor.deep_vectors
    assert times.tolist() == [keyframe.time_ms / 1000 for keyframe in descriptor.keyframes]
    assert vectors.shape == (len(times), 512) and vectors.dtype == np.float32
    agreement = np.mean(descriptor.keyframes[0].deep == descriptor.keyframes[-1].deep)
    assert vectors[0] @ vectors[-1] == pytest.approx(2 * agreement - 1, abs=1e-5)


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (FRAMES, {}, "rate must be the frames a second, not NoneType"),
        (FRAMES, {"rate": 0}, "rate must lie between"),
        (FRAMES, {"rate": float("nan")}, "rate must lie between"),
        (FRAMES / 255, {"rate": 10}, r"a frame is float64 \(96, 160, 3\)"),
        (FRAMES.transpose(0, 3, 1, 2), {"rate": 10}, r"a frame is uint8 \(3, 96, 160\)"),
        ([FRAMES[0], FRAMES[1, :50]], {"rate": 10}, "two shapes"),
        ([[[1], [1, 2]]], {"rate": 10}, "a frame is list"),
        ([], {"rate": 10}, "no frames"),
        (["a.mp4"], {}, "a frame is str"),
        (None, {}, "source must be a path.*not NoneType"),
        (np.array(3), {}, "source must be a path"),
        (b"video", {}, "not bytes"),
        (io.StringIO("text"), {}, "binary file, not StringIO"),
        ("a.mp4", {"rate": 10}, "rate is for frames in memory"),
        ("a.mp4", {"settings": 16}, "settings must be a Settings, not int"),
        ("a.mp4", {"threads": "2"}, "threads must be a whole number"),
        ("a.mp4", {"progress": True}, "progress must be a function"),
    ],
)
def test_wrong_arguments_are_named(source, arguments, message):
    with pytest.raises(CdvaError, match=message):
        encode(source, **arguments)


def test_an_error_in_the_callers_iterator_is_theirs():
    def frames():
        yield from FRAMES
        raise KeyError("theirs")

    with pytest.raises(KeyError, match="theirs"):
        encode(frames(), rate=10)


def test_no_video_is_overwritten_but_a_zeroed_descriptor_is(tmp_path):
    video, other = (write_video(tmp_path / name, FRAMES, 10, format="mp4") for name in ("a.cdva", "b.mp4"))
    for target, message in ((video, "is the input"), (other, "is not a descriptor")):
        before = target.read_bytes()
        with pytest.raises(CdvaError, match=message):
            encode_file(video, target)
        assert target.read_bytes() == before
    target = tmp_path / "b.mp4.cdva"
    trailer = encode_file(other, target)
    target.write_bytes(bytes(1024) + target.read_bytes()[1024:])
    encode_file(other, target)
    assert read(target).trailer == trailer


def test_a_leap_of_the_clock_costs_nothing_and_says_how_long_the_frame_is_held(tmp_path):
    times = [number / 10 + 1e6 * (number >= 10) for number in range(20)]
    descriptor = encode(write_video(tmp_path / "a.mkv", FRAMES, 10, times=times, options={"bf": "0"}))
    assert descriptor.duration == pytest.approx(1_000_002, abs=0.01) and not descriptor.trailer.damaged
    assert len(dumps(descriptor)) < 20_000
    sampled = track_times(descriptor)
    leap = np.diff(sampled).argmax()
    assert sampled[leap : leap + 3].tolist() == [900, 1_000_000_800, 1_000_001_000]


def test_what_no_descriptor_can_hold_is_refused_with_its_cause(tmp_path):
    cv2.imwrite(str(tmp_path / "wide.png"), np.zeros((20, 70000), np.uint8))
    with pytest.raises(VideoError, match="70000x20, is over the limit of 65,535 a side"):
        encode(tmp_path / "wide.png")
    with pytest.raises(VideoError, match="leaps ahead by decades"):
        encode(write_video(tmp_path / "a.nut", FRAMES[:2], codec="ffv1", times=[0, 2e9]))


def test_a_time_lapse_costs_what_its_frames_cost(tmp_path):
    pictures = [scene(seed, 1, 1, (160, 96))[0] for seed in range(12)]
    descriptor = encode(write_video(tmp_path / "a.mkv", pictures, times=range(0, 720, 60)))
    assert np.unique(descriptor.keyframe_times).tolist() == list(range(0, 720, 60))
    assert len(track_times(descriptor)) <= 24


@pytest.mark.parametrize("ground", [0, 255])
def test_a_cut_out_matches_its_copy_on_either_ground(tmp_path, ground):
    picture = texture(3, 480, 270)
    alpha = cv2.circle(np.zeros((270, 480), np.uint8), (240, 135), 115, 255, -1)
    cv2.imwrite(str(tmp_path / "cut.png"), np.dstack([picture, alpha]))
    cv2.imwrite(str(tmp_path / "flat.jpg"), np.where(alpha[..., None], picture, np.uint8(ground)))
    cut, flat = (encode(tmp_path / name) for name in ("cut.png", "flat.jpg"))
    assert cut.duration == 0 and track_times(cut).tolist() == [0, 200]
    assert compare(cut, flat).match and compare(flat, cut).match
