import gc
import io
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from support.footage import hdr_frame, number_of, numbered, read_frames, rms, scene, texture, write_video

from cdva.video import VideoWriter, open_video

PICTURE = cv2.GaussianBlur(texture(5, 192, 128), (0, 0), 2)
COLOURS = np.uint8([[(200, 30, 40), (20, 180, 60), (40, 50, 210), (16, 16, 16), (128,) * 3, (235,) * 3]])
BARS = cv2.resize(COLOURS, (192, 64), interpolation=cv2.INTER_NEAREST)
LOSSLESS = {"crf": "0"}


def shrunk(picture, size):
    return cv2.resize(np.ascontiguousarray(picture), size, interpolation=cv2.INTER_AREA)


def bar_colours(path):
    return read_frames(path, (48, 8))[0][4, 4::8].astype(int)


def write_tagged(path, frame, **tags):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, LOSSLESS, width=frame.width, height=frame.height)
        stream.codec_context.pix_fmt = frame.format.name
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_the_display_matrix_is_applied(tmp_path, degrees, mirrored):
    def tag(container, stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    path = write_video(tmp_path / "a.mp4", [PICTURE] * 2, prepare=tag)
    upright = np.rot90(PICTURE, degrees // 90)[:, :: -1 if mirrored else 1]
    assert rms(read_frames(path), [upright] * 2) < 5
    small = read_frames(path, (40, 30))[0]
    assert small.flags.c_contiguous and small.dtype == np.uint8
    assert rms(small, shrunk(upright, (40, 30))) < 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(PICTURE).save(path, exif=exif, quality=95)
    with Image.open(path) as image:
        assert rms(read_frames(path), [ImageOps.exif_transpose(image)]) < 5


def test_pixels_are_made_square_before_turning(tmp_path):
    def tag(container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    path = write_video(tmp_path / "a.mp4", [shrunk(PICTURE, (96, 128))], prepare=tag)
    assert rms(read_frames(path), [np.rot90(PICTURE)]) < 7


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
@pytest.mark.parametrize("size", [(96, 64), (192, 128)])
def test_interlaced_video_shows_no_comb(tmp_path, codec, size):
    woven = PICTURE.copy()
    woven[1::2] = np.roll(PICTURE, 12, axis=1)[1::2]
    grey = woven[..., [1, 1, 1]]
    path = write_video(tmp_path / "a.ts", [grey] * 3, codec=codec, options={"flags": "+ildct+ilme"})
    assert rms(read_frames(path, size)[1], shrunk(PICTURE[..., [1, 1, 1]], size)) < 5


@pytest.mark.parametrize(("matrix", "name"), [(1, "ITU709"), (6, "ITU601"), (9, "BT2020"), (2, "ITU601")])
@pytest.mark.parametrize("colour_range", [1, 2])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le"])
def test_matrix_range_and_depth_come_from_the_frame(tmp_path, matrix, name, colour_range, layout):
    frame = av.VideoFrame.from_ndarray(BARS, "rgb24")
    frame = frame.reformat(format=layout, dst_colorspace=name, dst_color_range=colour_range)
    path = write_tagged(tmp_path / "a.mkv", frame, colorspace=matrix, color_range=colour_range)
    assert bar_colours(path) == pytest.approx(COLOURS[0], abs=3)


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
def test_hdr_resembles_its_sdr_original(tmp_path, transfer):
    frame = hdr_frame(BARS, transfer)
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 16 if transfer == "pq" else 18}
    colours = bar_colours(write_tagged(tmp_path / "a.mp4", frame, color_range=1, **tags))
    assert colours[:5] == pytest.approx(COLOURS[0, :5], abs=9)
    assert colours[5] == pytest.approx([220] * 3, abs=4)


def test_size_format_and_pixel_shape_may_change_midway(tmp_path):
    def anamorphic(container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    first = write_video(tmp_path / "a.ts", numbered(10))
    second = write_video(
        tmp_path / "b.ts", numbered(10, (120, 144), 10), pix_fmt="yuv444p10le", prepare=anamorphic
    )
    for threads in (1, 4):
        with open_video(io.BytesIO(first.read_bytes() + second.read_bytes()), threads) as video:
            found = [(number_of(frame), frame.width, frame.height) for frame in video.frames(None)]
        assert found == [(number, *((160, 96) if number < 10 else (240, 144))) for number in range(20)]


@pytest.mark.parametrize("size", [(1080, 1080), (161, 121), (1001, 3), (1, 1)])
def test_awkward_sizes(tmp_path, size):
    picture = cv2.resize(PICTURE[..., [1, 1, 1]], size)
    path = write_video(tmp_path / "a.mkv", [picture], pix_fmt="yuv444p" if size[0] % 2 else "yuv420p")
    with open_video(path) as video:
        (frame,) = video.frames()
        assert (frame.width, frame.height) == size
        for wanted in (size, (33, min(17, size[1])), (1, 1), size):
            assert frame.rgb(*wanted).shape == (wanted[1], wanted[0], 3)
            assert rms(frame.rgb(*wanted), shrunk(picture, wanted)) < 8


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *(("jpg", mode) for mode in ("RGB", "L", "CMYK")),
        *(("png", mode) for mode in ("RGB", "L", "P", "1")),
        *((suffix, "RGB") for suffix in ("webp", "bmp", "tiff", "gif", "ppm", "avif")),
    ],
)
def test_a_still_is_one_frame_without_duration(tmp_path, suffix, mode, caplog):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(PICTURE).convert(mode).save(path)
    with open_video(path) as video, Image.open(path) as image:
        (frame,) = video.frames()
        assert (frame.time, frame.width, frame.height) == (0, 192, 128)
        assert rms(frame.rgb(24, 16), shrunk(image.convert("RGB"), (24, 16))) < 4
        assert video.frame_at(3).time == 0
        trailer = video.trailer()
    assert (trailer.duration_ms, trailer.spans_ms, trailer.damaged) == (0, ((0, 0),), False)
    assert not caplog.records


def test_pictures_appended_to_a_photo_are_not_frames(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(PICTURE).save(path, "MPO", save_all=True, append_images=[Image.fromarray(BARS)])
    assert rms(read_frames(path), [PICTURE]) < 6


def test_a_stream_of_jpegs_is_a_video(tmp_path):
    path = write_video(tmp_path / "a.mjpeg", numbered(5), codec="mjpeg", pix_fmt="yuvj420p")
    with open_video(path) as video:
        assert [number_of(frame) for frame in video.frames(None)] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("suffix", "mode"), [("png", "RGBA"), ("png", "LA"), ("png", "P"), ("webp", "RGBA")])
def test_transparency_lies_on_white(tmp_path, suffix, mode):
    rgba = np.zeros((32, 96, 4), np.uint8)
    rgba[..., 3] = np.repeat([0, 128, 255], 32)
    Image.fromarray(rgba).convert(mode).save(tmp_path / f"a.{suffix}")
    greys = read_frames(tmp_path / f"a.{suffix}", (12, 4))[0][2, 2::4]
    assert greys == pytest.approx(np.repeat([[255], [127], [0]], 3, axis=1), abs=2)


@pytest.mark.parametrize("suffix", ["gif", "png"])
def test_a_two_frame_animation(tmp_path, suffix):
    first, second = map(Image.fromarray, numbered(2))
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=[second], duration=[300, 500], loop=0)
    with open_video(tmp_path / f"a.{suffix}") as video:
        assert [(frame.time, number_of(frame)) for frame in video.frames()] == [(0, 0), (0.3, 1)]
        assert video.trailer().duration_ms == 800


def test_frames_are_freed_at_once_and_scale_in_any_thread(tmp_path):
    path = write_video(tmp_path / "a.mp4", scene(), prepare=lambda _, stream: stream.set_display_rotation(90))
    gc.collect()
    gc.disable()
    try:
        expected = read_frames(path, (40, 64))
        assert not any(type(thing) is av.VideoFrame for thing in gc.get_objects())
    finally:
        gc.enable()
    with open_video(path) as video:
        frames = list(video.frames(None))
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(lambda frame: frame.rgb(40, 64), frames)), expected)


def test_the_writer_keeps_size_rate_and_bit_rate(tmp_path):
    pictures = scene(2, 4, 20)
    paths = tmp_path / "a: 100%d.mp4", tmp_path / "b.mp4"
    for path in paths:
        with VideoWriter(path, 161, 90, 20, bit_rate=120_000) as writer:
            for picture in pictures:
                writer.write(picture)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert paths[0].stat().st_size * 8 / 4 == pytest.approx(120_000, rel=0.25)
    with open_video(paths[0]) as video:
        frames = list(video.frames(None))
        assert (video.trailer().duration_ms, frames[0].width, frames[0].height) == (4000, 160, 90)
    assert rms([frame.rgb(40, 30) for frame in frames], [shrunk(p, (40, 30)) for p in pictures]) < 8
