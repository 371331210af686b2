"""What a source is said to hold, and which of its programmes is read."""

import io
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from support.footage import ffmpeg, number_of, numbered, read_frames, read_numbered, rms, scene, write_video
from support.stream_servers import playlist, web_server

from cdva.encoder import Settings, encode
from cdva.errors import VideoError
from cdva.video import open_stream, open_video

PICTURES = scene(1, 2, 10, (320, 180))


def facts_of(path):
    return read_numbered(path, 0.2)[2].source.facts


def test_the_facts_of_a_plain_and_of_a_rich_file(tmp_path):
    plain = write_video(tmp_path / "a.mp4", PICTURES, Fraction(30000, 1001))
    facts = facts_of(plain)
    assert (facts.codec, facts.frame_rate, facts.frame_count) == ("h264", Fraction(30000, 1001), 20)
    assert facts.bit_rate == pytest.approx(8 * plain.stat().st_size / 0.667, rel=0.06)
    assert (facts.bit_depth, facts.hdr, facts.palette, facts.transparency) == (8, False, False, False)
    assert (facts.sound, facts.subtitles, facts.programmes, facts.timecode) == ((), (), (), "")

    def rich(container, stream):
        stream.codec_context.color_trc = 16
        stream.metadata["timecode"] = "10:00:00:05"

    facts = facts_of(write_video(tmp_path / "b.mov", PICTURES, 25, pix_fmt="yuv420p10le", prepare=rich))
    assert (facts.bit_depth, facts.hdr, facts.timecode) == (10, True, "10:00:00:05")


def test_subtitles_are_listed(test_data):
    (subtitles,) = facts_of(test_data / "formats" / "sample_with_ass_subtitles.mkv").subtitles
    assert subtitles.codec == "ass"


def test_palette_and_transparency(tmp_path):
    opaque = Image.fromarray(PICTURES[0]).convert("RGBA")
    holed = opaque.copy()
    holed.putpixel((5, 5), (0, 0, 0, 0))
    found = {}
    for name, image in {"a.png": opaque, "b.png": holed, "c.gif": opaque, "d.png": opaque.quantize()}.items():
        image.save(tmp_path / name)
        facts = facts_of(tmp_path / name)
        found[name] = facts.palette, facts.transparency, facts.frame_rate
    assert list(found.values()) == [(False, False, 0), (False, True, 0), (True, False, 0), (True, False, 0)]


def test_detail_sees_through_an_upscale(tmp_path):
    def detail(*sizes):
        pictures = PICTURES
        for size in sizes:
            method = cv2.INTER_AREA if size[0] < 320 else cv2.INTER_CUBIC
            pictures = [cv2.resize(picture, size, interpolation=method) for picture in pictures]
        return facts_of(write_video(tmp_path / "a.mp4", pictures, 10)).detail

    original = detail()
    assert detail((960, 540)) == pytest.approx(original, rel=0.2)
    assert detail((160, 90), (640, 360)) < 0.5 * original
    assert detail((160, 90)) <= 160 * 90


def test_a_grey_or_recoloured_copy_has_another_colour():
    picture = np.uint8(0.5 * PICTURES[0] + [100, 40, 0])
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    warm, none, cold = (encode(one).keyframes[0].colour for one in (picture, grey, picture[..., ::-1]))
    assert none == (0, 0, 0)
    assert warm.red > 20 > -20 > warm.blue and cold.blue > 20 and cold.red < -20
    assert min(warm.saturation, cold.saturation) > 30


@pytest.fixture
def multiplex(tmp_path):
    videos = [
        write_video(tmp_path / f"{n}.mp4", numbered(25, (width, 96), n))
        for n, width in ((0, 192), (100, 160))
    ]
    ffmpeg(
        *("-i", videos[0], "-i", videos[1], "-f", "lavfi", "-i", "sine=d=1", "-map", 0, "-map", 1, "-map", 2),
        *("-c:v", "copy", "-program", "program_num=7:st=0", "-program", "program_num=30:st=1:st=2"),
        tmp_path / "both.ts",
    )
    return tmp_path / "both.ts"


def test_the_user_is_told_of_other_programmes_and_may_choose(multiplex, caplog):
    main = encode(multiplex)
    assert "holds programmes 7, 30; only 7 is read" in caplog.text
    caplog.clear()
    other = encode(multiplex, Settings(programme=30))
    assert not caplog.records
    found = [
        (s.width, s.facts.programme, s.facts.programmes, len(s.facts.sound))
        for s in (main.trailer.source, other.trailer.source)
    ]
    assert found == [(192, 7, (7, 30), 0), (160, 30, (7, 30), 1)]
    assert [any(segment.sound for segment in one.segments) for one in (main, other)] == [False, True]
    with open_video(multiplex, programme=30) as video:
        assert number_of(video.frame_at(0.4)) == 110
    with pytest.raises(VideoError, match="has no programme 8 with pictures, only 7, 30"):
        open_video(multiplex, programme=8)


@pytest.mark.parametrize("name", ["cameras.mkv", "cameras.ts"])
def test_a_second_camera_is_a_programme_too(multiplex, tmp_path, name):
    ffmpeg("-i", multiplex, "-map", "0:v", "-c", "copy", tmp_path / name)
    assert facts_of(tmp_path / name).programmes == (1, 2)
    with open_video(tmp_path / name, programme=2) as video:
        assert [number_of(frame) for frame in video.frames(None)] == list(range(100, 125))


def test_one_rendition_of_a_master_playlist_is_downloaded(tmp_path, caplog):
    pages, master, requests = {}, "#EXTM3U\n", []
    for name, width in (("small", 160), ("large", 240)):
        parts = [f"{name}{number}.ts" for number in range(10)]
        for number, part in enumerate(parts):
            times = [number + frame / 25 for frame in range(25)]
            pictures = numbered(25, (width, 96), 25 * number)
            pages[f"/{part}"] = write_video(
                tmp_path / part, pictures, times=times, options={"bf": "0"}
            ).read_bytes()
        pages[f"/{name}.m3u8"] = playlist(parts, seconds=1)
        master += f"#EXT-X-STREAM-INF:BANDWIDTH={width}000\n{name}.m3u8\n"
    with (
        web_server(pages | {"/all.m3u8": master.encode()}, requests=requests) as base,
        open_stream(f"{base}/all.m3u8") as video,
    ):
        found = [(frame.width, number_of(frame)) for frame in video.frames(None)]
        assert video.trailer().source.facts.programmes == ()
    assert found == [(240, number) for number in range(250)]
    assert "/small6.ts" not in [path for path, _ in requests]
    assert "programmes" not in caplog.text


@pytest.mark.parametrize("matrix", [0, 3, 8, *range(10, 18)])
def test_every_colour_matrix_is_read(tmp_path, matrix):
    plain = write_video(tmp_path / "a.h264", PICTURES[:2])
    tagged = tmp_path / "b.h264"
    with av.open(plain) as container, open(tagged, "wb") as file:
        stream = container.streams.video[0]
        retag = av.BitStreamFilterContext(f"h264_metadata=matrix_coefficients={matrix}", stream)
        file.writelines(
            bytes(out) for packet in container.demux() if packet.size for out in retag.filter(packet)
        )
    greys = [cv2.cvtColor(read_frames(path, (64, 36))[0], cv2.COLOR_RGB2GRAY) for path in (plain, tagged)]
    assert rms(*greys) < 10
    assert encode(tagged).keyframes


def test_joining_between_keyframes_keeps_the_pixel_shape(tmp_path):
    def anamorphic(container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    options = {"g": "200", "sc_threshold": "0", "bf": "0"}
    data = write_video(tmp_path / "a.ts", numbered(210), options=options, prepare=anamorphic).read_bytes()
    with open_video(io.BytesIO(data[188 * 60 :])) as video:
        assert {(frame.width, frame.height) for frame in video.frames(None)} == {(320, 96)}


def test_the_pixel_shape_may_change_at_one_size(tmp_path):
    def part(ratio):
        def shape(container, stream):
            stream.codec_context.sample_aspect_ratio = ratio

        return write_video(tmp_path / "a.ts", numbered(10), prepare=shape).read_bytes()

    with open_video(io.BytesIO(part(Fraction(1)) + part(Fraction(3, 2))), threads=3) as video:
        assert [frame.width for frame in video.frames(None)] == [160] * 10 + [240] * 10
