"""Photos come upright, in sRGB, and flattened so that they still show something."""

import io
import struct
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from support.footage import Unseekable, ffmpeg, numbered, read_frames, read_numbered, rms, texture

from cdva.errors import VideoError
from cdva.video import open_video, sources

PICTURE = cv2.GaussianBlur(texture(1, 192, 128), (0, 0), 1)
TURNED_CLOCKWISE = 6


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def shown(data, size=None):
    return read_frames(io.BytesIO(data), size)[0]


def turned():
    exif = Image.Exif()
    exif[274] = TURNED_CLOCKWISE
    return {"exif": exif}


def swapped_profile():
    """An ICC profile whose red and blue are sRGB's blue and red."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def jpeg_xl(picture):
    pillow_jxl = pytest.importorskip("pillow_jxl")
    return saved(Image.fromarray(picture), pillow_jxl.JpegXLImagePlugin.JXLImageFile.format, lossless=True)


def dng(picture):
    """A sensor's data in the pattern RGGB, from a camera that was held on its side."""
    light = (picture / 255) ** 2.2 * 4095
    rows, columns = np.indices(light.shape[:2])
    mosaic = light[rows, columns, rows % 2 + columns % 2].astype(np.uint16)
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    tags = ImageFileDirectory_v2()
    for tag, kind, value in [
        (274, 3, TURNED_CLOCKWISE),
        (33421, 3, (2, 2)),
        (33422, 1, bytes([0, 1, 1, 2])),
        (50706, 1, bytes([1, 4, 0, 0])),
        (50717, 3, 4095),
        (50728, 5, (1.0, 1.0, 1.0)),
    ]:
        tags.tagtype[tag], tags[tag] = kind, value
    grey = struct.pack("<HHIH", 262, 3, 1, 1)
    return saved(Image.fromarray(mosaic), "TIFF", tiffinfo=tags).replace(
        grey, grey[:-2] + struct.pack("<H", 32803)
    )


@pytest.mark.parametrize("kind", ["JPEG", "AVIF"])
def test_a_photo_is_upright_and_in_srgb(kind):
    stored = Image.fromarray(PICTURE[..., ::-1].copy())
    data = saved(stored, kind, quality=95, icc_profile=swapped_profile(), **turned())
    assert rms(shown(data), np.rot90(PICTURE, -1)) < 6


def test_a_profile_that_is_no_profile_is_passed_over():
    assert rms(shown(saved(Image.fromarray(PICTURE), "PNG", icc_profile=b"nonsense" * 30)), PICTURE) < 1


def test_avif_keeps_its_transparency_and_its_range(tmp_path):
    rgba = np.dstack([PICTURE, np.uint8(255 * (np.indices((128, 192))[1] < 96))])
    assert shown(saved(Image.fromarray(rgba), "AVIF"))[:, 110:].min() > 250
    Image.fromarray(PICTURE).save(tmp_path / "a.png")
    tags = (
        "-pix_fmt yuv420p10le -color_trc smpte2084 -color_primaries bt2020 -colorspace bt2020nc -cpu-used 8"
    )
    ffmpeg("-i", tmp_path / "a.png", *tags.split(), tmp_path / "a.avif")
    facts = read_numbered(tmp_path / "a.avif")[2].source.facts
    assert (facts.codec, facts.bit_depth, facts.hdr) == ("avif", 10, True)


@pytest.mark.parametrize("size", [(192, 128), (150, 100), (64, 128), (301, 77)])
def test_jpeg_xl_is_read_and_its_size_known_beforehand(size, monkeypatch):
    picture = cv2.resize(PICTURE, size)
    assert rms(shown(jpeg_xl(picture)), picture) < 1
    monkeypatch.setattr(sources, "MAX_PIXELS", 1000)
    with pytest.raises(VideoError, match="the picture, {}x{}, is over the limit".format(*size)):
        shown(jpeg_xl(picture))


def test_raw_is_developed_upright_in_colour():
    pytest.importorskip("rawpy")
    picture, expected = shown(dng(PICTURE)), np.rot90(PICTURE, -1)
    assert picture.shape == expected.shape
    assert min(np.corrcoef(picture[..., c].ravel(), expected[..., c].ravel())[0, 1] for c in range(3)) > 0.95
    assert rms(shown(saved(Image.fromarray(PICTURE), "TIFF")), PICTURE) < 1, "a plain TIFF is no RAW"


def test_a_photo_comes_through_a_pipe_as_from_a_file():
    for kind in ("AVIF", "TIFF"):
        data = saved(Image.fromarray(PICTURE), kind)
        assert np.array_equal(read_frames(Unseekable(data))[0], shown(data))


def test_an_animated_webp_is_a_video():
    first, *rest = map(Image.fromarray, numbered(5))
    times, numbers, trailer = read_numbered(
        io.BytesIO(saved(first, "WEBP", append_images=rest, save_all=True, duration=300))
    )
    assert times == pytest.approx(0.3 * numbers) and (len(times), trailer.duration_ms) == (5, 1500)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    monkeypatch.setitem(sys.modules, "pillow_jxl", None)
    for data in (dng(PICTURE), b"\xff\x0a" + bytes(50)):
        with pytest.raises(VideoError, match=r"^<stream>: reading .* needs the extra `photos`"):
            shown(data)


def test_a_broken_photo_is_refused_in_a_line():
    avif = saved(Image.fromarray(PICTURE), "AVIF")
    with pytest.raises(VideoError, match="the photo is cut off"):
        shown(avif[:-500])
    with pytest.raises(VideoError, match="the photo is damaged"):
        shown(b"\0\0\0\x10ftypheic" + bytes(200))


def test_a_tiled_heic_from_a_phone_is_whole_and_upright(test_data):
    with open_video(test_data / "photos" / "iphone_7.heic") as video:
        (frame,) = video.frames()
        assert (frame.width, frame.height, video.trailer().source.facts.codec) == (3024, 4032, "heic")
    sky, ground = frame.rgb(1, 4)[[0, -1], 0].astype(int)
    assert sky[2] > sky[0] + 40 and ground.max() < 110


@pytest.mark.parametrize("hidden", [0, 255])
@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_shows_whatever_its_ink_and_its_hidden_colour(ink, hidden):
    lines = cv2.Canny(PICTURE, 40, 90)
    colour = np.uint8(np.where(lines, ink, hidden))
    data = saved(Image.fromarray(np.dstack([colour, colour, colour, lines])), "PNG")
    expected = cv2.resize(lines if ink else 255 - lines, (48, 32), interpolation=cv2.INTER_AREA)
    assert expected.std() > 15 and rms(shown(data, (48, 32))[..., 1], expected) < 3
