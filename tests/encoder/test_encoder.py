import io
import itertools

import numpy as np
import pytest
from support.editing import fixed_camera, flat, pasted
from support.footage import Unseekable, read_frames, scene, texture, write_video

import cdva
from cdva.codec import dumps
from cdva.descriptor import Box
from cdva.encoder import Settings, StreamEncoder
from cdva.encoder.samples import histogram, histogram_distance
from cdva.video import open_video


def noise(seconds):
    """Every frame a new picture: the most that an encoder can be asked to store."""
    return (texture(number, 160, 96) for number in range(round(seconds * 10)))


@pytest.mark.parametrize("seconds", [0.1, 3, 5, 20.3, 45])
def test_the_smallest_operating_point_holds_for_the_whole_file(seconds, tmp_path):
    source = write_video(tmp_path / f"{'long name ' * 20}.mp4", noise(seconds), rate=10)
    cdva.encode_file(source, tmp_path / "out.cdva", Settings(operating_point=1))
    ceiling = 1024 * max(seconds, 4)
    assert (0.8 * ceiling if seconds > 1 else 0) < (tmp_path / "out.cdva").stat().st_size <= ceiling


def test_higher_operating_points_keep_more_within_their_ceilings(clips):
    sizes = [len(dumps(cdva.encode(clips["bikes"], Settings(operating_point=p)))) for p in (1, 16, 64, 256)]
    assert sizes == sorted(set(sizes))
    assert all(size <= point * 1024 * 10 for size, point in zip(sizes, (1, 16, 64, 256), strict=True))


def test_a_fixed_camera_has_bounded_segments_and_gaps(tmp_path):
    descriptor = cdva.encode(write_video(tmp_path / "still.mp4", fixed_camera(1, 25)))
    bounds = [(segment.start_ms, segment.end_ms) for segment in descriptor.segments]
    assert bounds == [(0, 10_000), (10_000, 20_000), (20_000, 25_000)]
    assert np.diff([keyframe.time_ms for keyframe in descriptor.keyframes]).max() <= 2800


def test_a_cut_to_other_colours_starts_a_keyframe_and_a_segment(tmp_path):
    dark, light = [p // 4 for p in scene(1, 2.8)], [p // 4 + 190 for p in scene(2, 2)]
    first, second = cdva.encode(write_video(tmp_path / "cut.mp4", dark + light)).segments
    assert first.end_ms == second.start_ms == second.keyframes[0].time_ms == pytest.approx(2800, abs=200)


def test_keyframes_follow_time_and_not_the_frame_rate(tmp_path):
    slow, fast = (cdva.encode(write_video(tmp_path / f"{r}.mp4", scene(1, 5, r), r)) for r in (10, 60))
    slow_times, fast_times = (sorted({k.time_ms for k in d.keyframes}) for d in (slow, fast))
    assert slow_times == pytest.approx(fast_times, abs=100)


def test_a_frame_held_for_long_is_sampled_throughout(tmp_path):
    slides = [texture(seed, 320, 180) for seed in range(3)]
    descriptor = cdva.encode(write_video(tmp_path / "slides.mkv", slides, times=[0, 12, 24]))
    sampled = np.concatenate([track.times_ms for s in descriptor.segments for track in s.tracks])
    assert sampled[-1] >= 24_000
    assert np.diff(sampled).max() <= 500


@pytest.mark.parametrize("colour", [0, 255, (0, 128, 128)])
def test_flat_borders_are_left_out(colour, tmp_path):
    pictures = [pasted(picture, flat(colour), 40, 18, (240, 126)) for picture in scene(1, 1)]
    (segment,) = cdva.encode(write_video(tmp_path / "boxed.mp4", pictures)).segments
    assert segment.keyframes[0].box == pytest.approx(Box(128, 102, 896, 819), abs=14)
    assert {track.box for track in segment.tracks} == {segment.keyframes[0].box}


def test_a_border_inside_a_border_is_left_out_too(tmp_path):
    letterboxed = [pasted(picture, flat(0), 0, 30, (320, 120)) for picture in scene(1, 1)]
    framed = [pasted(picture, flat(255), 40, 18, (240, 144)) for picture in letterboxed]
    descriptor = cdva.encode(write_video(tmp_path / "boxed.mp4", framed))
    assert descriptor.keyframes[0].box == pytest.approx(Box(128, 239, 896, 785), abs=14)


def test_track_pictures_are_the_video(clips):
    track = cdva.encode(clips["bigbuckbunny"]).segments[0].tracks[0]
    _, rows, columns = track.levels.shape
    frames = read_frames(clips["bigbuckbunny"], (columns, rows))
    truth = np.array([frames[round(ms / 40)] for ms in track.times_ms]) @ (0.299, 0.587, 0.114)
    assert np.abs(track.pictures() - truth).mean() < 4


def test_histogram_distance_is_the_papers():
    black, half = flat(0), pasted(flat(255), flat(0), 0, 0, (160, 180))
    assert histogram_distance(histogram(black), histogram(flat(255))) == pytest.approx(3 * 2**0.5)
    assert histogram_distance(histogram(black), histogram(half)) == pytest.approx(3 * (2 - 2**0.5) ** 0.5)


def test_the_bytes_do_not_depend_on_the_threads(clips):
    assert len({dumps(cdva.encode(clips["bikes"], threads=threads)) for threads in (1, 2, 5)}) == 1


def test_a_pipe_gives_the_segments_of_the_file(tmp_path):
    path = write_video(tmp_path / "clip.mkv", scene(1, 2))
    assert cdva.encode(Unseekable(path.read_bytes())).segments == cdva.encode(path).segments


def test_keyframes_are_handed_out_before_the_video_ends(clips):
    heard = []
    with (
        open_video(clips["bikes"]) as video,
        StreamEncoder(io.BytesIO(), Settings(), 1, lambda _, keyframes: heard.extend(keyframes)) as encoder,
    ):
        for frame in itertools.islice(video.frames(0.2), 25):
            encoder.push(frame)
        assert heard[0].time_ms == 0
        assert heard[-1].time_ms >= 1000


def test_a_still_is_a_video_of_one_frame(tmp_path):
    from PIL import Image

    Image.fromarray(texture(1, 640, 480)).save(tmp_path / "photo.png")
    descriptor = cdva.encode(tmp_path / "photo.png")
    assert descriptor.duration == 0
    assert {keyframe.time_ms for keyframe in descriptor.keyframes} == {0}
    assert (descriptor.trailer.source.width, descriptor.trailer.source.height) == (640, 480)


@pytest.mark.parametrize("size", [(2, 2), (16, 2000), (3000, 8)])
def test_pictures_of_extreme_shape_encode(size, tmp_path):
    from PIL import Image

    Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)).save(
        tmp_path / "odd.png"
    )
    cdva.encode_file(tmp_path / "odd.png", tmp_path / "db" / "odd.cdva")
    assert cdva.read(tmp_path / "db" / "odd.cdva").trailer.source.width == size[0]
    assert [match.relation for match in cdva.match(tmp_path / "odd.png", tmp_path / "db")] == ["duplicate"]


def test_a_failure_leaves_nothing_and_a_video_is_never_overwritten(tmp_path):
    video = write_video(tmp_path / "clip.mp4", scene(1, 0.2))
    content = video.read_bytes()
    with pytest.raises(cdva.CdvaError, match=r"missing\.mp4"):
        cdva.encode_file(tmp_path / "missing.mp4", tmp_path / "out.cdva")
    with pytest.raises(cdva.CdvaError, match="will not be overwritten"):
        cdva.encode_file(video, video)
    assert list(tmp_path.iterdir()) == [video]
    assert video.read_bytes() == content
