"""The photos that FFmpeg reads wrongly or not at all: HEIC, AVIF, RAW and JPEG XL.

Each is developed into an upright, uncompressed TIFF, which is then read like any other image.
"""

import io
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from cdva.extras import needs

if TYPE_CHECKING:
    from PIL.Image import Image

SizeCheck = Callable[[int, int], None]

_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1")
_JPEG_XL_STARTS = (b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n")
_JPEG_XL_CODESTREAM = re.compile(rb"(\A|jxlc|jxlp.{4})\xff\x0a", re.DOTALL)
_JPEG_XL_ASPECTS = (0, 1, 6 / 5, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)
# Fujifilm, Olympus, Panasonic, Minolta, and Canon's three.
_RAW_START = re.compile(
    rb"FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|.{6}HEAPCCDR|II\*\0.{4}CR|.{4}ftypcrx ", re.DOTALL
)
_TIFF_STARTS = (b"II*\0", b"MM\0*")
_PHOTOMETRIC, _MAKE, _SUB_IMAGES, _DNG_VERSION, _SENSOR_DATA = 262, 271, 330, 50706, 32803
_ORIENTATION = 274
_BOXES_BYTES = 1 << 16
_UNSPECIFIED = 2


class Photo(NamedTuple):
    """A TIFF, and what it cannot tell of the original. Primaries and transfer are codes of ITU-T H.273."""

    tiff: bytes
    codec: str
    bit_depth: int
    primaries: int = _UNSPECIFIED
    transfer: int = _UNSPECIFIED


Developer = Callable[[BinaryIO, SizeCheck], Photo]


def may_be_photo(head: bytes) -> bool:
    """Tell from a file's first bytes whether it is worth asking `developer_of`."""
    return _developer_by(head) is not None


def developer_of(file: BinaryIO) -> Developer | None:
    """Return what develops this file, if it is such a photo. Names play no part, as uploads have none."""
    file.seek(0)
    head = file.read(32)
    is_plain_tiff = head.startswith(_TIFF_STARTS) and not (_RAW_START.match(head) or _is_raw_tiff(file, head))
    return None if is_plain_tiff else _developer_by(head)


def _developer_by(head: bytes) -> Developer | None:
    if head[4:8] == b"ftyp" and head[8:12] in (b"avif", *_HEIF_BRANDS):
        return _avif if b"avif" in head else _heic
    if head.startswith(_JPEG_XL_STARTS):
        return _jpeg_xl
    return _raw if _RAW_START.match(head) or head.startswith(_TIFF_STARTS) else None


def _is_raw_tiff(file: BinaryIO, head: bytes) -> bool:
    """Most cameras write a TIFF whose first image is a thumbnail, with the sensor's data under it."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    with suppress(struct.error):
        tags = ImageFileDirectory_v2(head[:8])
        file.seek(tags.next)
        tags.load(file)
        has_sensor_data = tags.get(_PHOTOMETRIC) == _SENSOR_DATA or (_MAKE in tags and _SUB_IMAGES in tags)
        return has_sensor_data or _DNG_VERSION in tags
    return False


def _heic(file: BinaryIO, check_size: SizeCheck) -> Photo:
    import pi_heif
    from PIL import ImageOps

    is_turned = re.search(rb"\0\0\0\x09(irot|imir)", file.read(_BOXES_BYTES))
    file.seek(0)
    heif = pi_heif.open_heif(file)
    check_size(*heif.size)
    image = heif.to_pillow()
    if not is_turned:
        # The library obeys only those boxes, which some camera apps leave out.
        image.getexif()[_ORIENTATION] = image.info.get("original_orientation") or 1
        ImageOps.exif_transpose(image, in_place=True)
    tags = heif.info.get("nclx_profile", {})
    return Photo(
        _as_tiff(image),
        "heic",
        heif.info["bit_depth"],
        tags.get("color_primaries", _UNSPECIFIED),
        tags.get("transfer_characteristics", _UNSPECIFIED),
    )


def _avif(file: BinaryIO, check_size: SizeCheck) -> Photo:
    # Pillow tells neither of these boxes.
    boxes = file.read(_BOXES_BYTES)
    depth = re.search(rb"pixi\0{4}.(.)", boxes, re.DOTALL)
    tags = re.search(rb"colrnclx\0(.)\0(.)", boxes, re.DOTALL)
    codes = map(ord, tags.groups()) if tags else ()
    return Photo(_by_pillow(file, "AVIF", check_size), "avif", ord(depth[1]) if depth else 8, *codes)


def _jpeg_xl(file: BinaryIO, check_size: SizeCheck) -> Photo:
    with needs("photos", "reading JPEG XL"):
        import pillow_jxl
    from PIL import Image

    coded = file.read()
    check_size(*_jpeg_xl_size(coded))
    # Not through its Pillow plugin, which fails under Pillow 13 and turns a turned picture twice.
    is_jpeg, info, data, profile, *_ = pillow_jxl.Decoder()(coded)
    if is_jpeg:
        return Photo(_by_pillow(io.BytesIO(data), "JPEG", check_size), "jpegxl", 8)
    image = Image.frombytes(info.mode, (info.width, info.height), bytes(data))
    image.info["icc_profile"] = bytes(profile)
    return Photo(_as_tiff(image), "jpegxl", 0)


def _jpeg_xl_size(coded: bytes) -> tuple[int, int]:
    """Read the size that the codestream starts with, as the decoder tells it only along with the pixels."""
    start = _JPEG_XL_CODESTREAM.search(coded)
    if not start:
        raise ValueError("no codestream")
    bits = int.from_bytes(coded[start.end() : start.end() + 10], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height, aspect = side(), _JPEG_XL_ASPECTS[take(3)]
    return int(height * aspect) or side(), height


def _raw(file: BinaryIO, check_size: SizeCheck) -> Photo:
    with needs("photos", "reading RAW photos"):
        import rawpy
    from PIL import Image

    with rawpy.imread(file) as raw:
        check_size(raw.sizes.width, raw.sizes.height)
        depth = raw.white_level.bit_length()
        pixels = raw.postprocess(
            demosaic_algorithm=rawpy.DemosaicAlgorithm.LINEAR, use_camera_wb=True, gamma=(2.4, 12.92)
        )
    return Photo(_as_tiff(Image.fromarray(pixels)), "raw", depth)


def _by_pillow(file: BinaryIO, kind: str, check_size: SizeCheck) -> bytes:
    from PIL import Image, ImageOps

    with Image.open(file, formats=[kind]) as image:
        check_size(*image.size)
        return _as_tiff(ImageOps.exif_transpose(image))


def _as_tiff(image: "Image") -> bytes:
    tiff = io.BytesIO()
    image.save(tiff, "TIFF", icc_profile=image.info.get("icc_profile"))
    return tiff.getvalue()
