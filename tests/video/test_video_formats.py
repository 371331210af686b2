"""Real files of many formats, against their own exact decoding and against the ffmpeg command."""

import shutil
import subprocess

import numpy as np
import pytest
from support.footage import less_detail, read_frames, rms

from cdva.errors import VideoError
from cdva.video import find_media, open_video

HDR = {"dolbyVision-hdr.MOV", "hdr10-av1.mp4", "hlg10-color-test.mp4"}
FACTS = {  # Upright width and height, duration and offset.
    "bbb_800x640_768kbps_30fps_avc_2b_firstpts_10_sec.mp4": (1137, 640, 4000, 10000),
    "bear-vp9-odd-dimensions.webm": (161, 121, 1001, 0),
    "delayed_start.mp4": (480, 320, 960, 1075),
    "extra_channel_attached_pic.mp4": (640, 360, 10010, 0),
    "resolution_change_500frames-vp9.ivf": (640, 360, 20000, 0),
    "sample.flv": (1080, 720, 1000, 67),
    "sample_portrait.mp4": (720, 1080, 1001, 0),
    "sar_2x1.mp4": (1280, 360, 5000, 0),
    "test-25fps.h264": (320, 240, 10000, 0),
}


def read(path, interval):
    with open_video(path) as video:
        return {frame.time: frame.rgb(32, 32) for frame in video.frames(interval)}, video.trailer()


def test_sampling_agrees_with_exact_decoding(test_data):
    paths = find_media(test_data / "formats")
    assert {path.name for path in paths} >= FACTS.keys() | HDR
    for path in paths:
        (every, whole), (some, trailer) = read(path, None), read(path, 0.2)
        assert less_detail(trailer) == less_detail(whole), path
        assert not trailer.damaged and len(trailer.spans_ms) == 1, path
        assert max(rms(picture, every[time]) for time, picture in some.items()) < 3, path
        widest = np.diff([0, *every]).max()
        assert np.diff([0, *some]).max() <= 0.2 + max(0.1, widest), path
        source = trailer.source
        facts = source.width, source.height, trailer.duration_ms, source.offset_ms
        assert facts == FACTS.get(path.name, facts), path
        time = list(every)[min(len(every) // 2, 30)]
        with open_video(path) as video:
            assert np.array_equal(video.frame_at(round(time, 3)).rgb(32, 32), every[time]), path


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_first_frames_look_as_ffmpeg_shows_them(test_data):
    for path in find_media(test_data / "formats"):
        if path.name not in HDR:
            options = "-map 0:V:0 -frames:v 1 -vf format=rgb24,scale=32:32:flags=area -f rawvideo -"
            shown = subprocess.check_output(
                ["ffmpeg", "-nostdin", "-v", "quiet", "-i", path, *options.split()]
            )
            assert rms(read_frames(path, (32, 32), limit=1)[0].ravel(), bytearray(shown)) < 4, path


@pytest.mark.parametrize("name", ["bear-id3.mp3", "bear_with_picture.flac"])
def test_music_with_cover_art_is_refused(test_data, name):
    with pytest.raises(VideoError, match="audio with cover art"):
        open_video(test_data / "formats" / name)
