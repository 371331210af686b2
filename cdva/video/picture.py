"""A decoded frame, and its upright RGB picture at any size."""

import copy
import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.plane import VideoPlane
from av.video.reformatter import ColorPrimaries, ColorRange, Interpolation, VideoReformatter

from cdva.descriptor import MAX_PICTURE_SIDE
from cdva.video import colour
from cdva.video.decoding import Decoded
from cdva.video.spectrogram import Spectrogram

_MOST_ANAMORPHIC = 8
_FEWEST_ROWS_THINNED = 1000
# swscale refuses the others, even where it has no colour to convert.
_SCALABLE_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)
_UNSPECIFIED_MATRIX = 2
_EXACT_AREA = (
    Interpolation.AREA
    | Interpolation.FULL_CHR_H_INP
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.ACCURATE_RND
)


class _Orientation(NamedTuple):
    """What makes a stored picture upright: a transposition, then a step of 1 or -1 along each axis."""

    transposed: bool = False
    column_step: int = 1
    row_step: int = 1


class Frame:
    """A frame at `time` seconds from the first, `width` by `height` when upright and with square pixels.

    It stays valid after the next one is read, and may be handed to another thread. `sound` is what was read
    since the frame before, timed from this one.
    """

    def __init__(self, decoded: Decoded, index: int) -> None:
        self.time = decoded.time
        self.index = index
        self.sound: list[Spectrogram] = []
        self._picture = picture = decoded.picture
        # Scaling blanks the colour's tags on the picture while it runs, so they are read beforehand.
        self._transfer = picture.color_trc
        # The picture's own side_data would form a reference cycle, and keep its pixels until a collection.
        side_data = SideDataContainer(picture)  # type: ignore[call-arg]
        matrix, profile = (side_data.get(name) for name in ("DISPLAYMATRIX", "ICC_PROFILE"))
        self._orientation = _Orientation() if matrix is None else _orientation_of(bytes(matrix))
        self._profile = b"" if profile is None or self.is_hdr else bytes(profile)
        self._wide_gamut = picture.color_primaries != ColorPrimaries.BT709
        self._matrix = picture.colorspace
        if self._matrix not in _SCALABLE_MATRICES:
            picture.colorspace = _UNSPECIFIED_MATRIX
        self._scaling = threading.Lock()
        width = max(1, round(picture.width * decoded.pixel_aspect))
        plausible = (
            1 / _MOST_ANAMORPHIC <= decoded.pixel_aspect <= _MOST_ANAMORPHIC and width <= MAX_PICTURE_SIDE
        )
        self.width, self.height = self._turn(width if plausible else picture.width, picture.height)

    @property
    def bit_depth(self) -> int:
        layout = self._picture.format
        return 8 if layout.has_palette else max(component.bits for component in layout.components)

    @property
    def is_hdr(self) -> bool:
        return self._transfer in (colour.PQ, colour.HLG)

    @property
    def has_palette(self) -> bool:
        return self._picture.format.has_palette

    @property
    def is_transparent(self) -> bool:
        return self._opaque is not self._picture

    def on_other_ground(self) -> "Frame":
        """Return a transparent frame on black if this one is on white, and on white if it is on black."""
        other = copy.copy(self)
        other._opaque = self._flattened(on_other_ground=True)
        return other

    def rgb(self, width: int, height: int) -> np.ndarray:
        """Return the whole upright picture, area-scaled, as contiguous uint8 (height, width, 3) SDR RGB."""
        pixels = self._upright(self._stored_rgb, width, height)
        return colour.to_srgb(pixels, self._profile) if self._profile else pixels

    def grey(self, width: int, height: int) -> np.ndarray:
        """Return the upright luma as uint8 (height, width) in full range, at far less cost than `rgb`."""
        return self._upright(self._stored_grey, width, height)

    def unscaled_grey(self) -> np.ndarray:
        """Return the luma as it is stored, neither scaled nor turned, and of one field if there are two."""
        picture = self._opaque
        with self._scaling:
            grey = picture.reformat(format="gray", threads=1).to_ndarray()
        return grey[::2] if self._picture.interlaced_frame else grey

    @cached_property
    def _opaque(self) -> av.VideoFrame:
        """The picture, flattened before any scaling, which would let the colours of hidden pixels through."""
        return self._flattened(on_other_ground=False)

    def _flattened(self, on_other_ground: bool) -> av.VideoFrame:
        if not self._has_alpha:
            return self._picture
        with self._scaling:
            rgba = self._picture.reformat(format="rgba", interpolation=_EXACT_AREA, threads=1).to_ndarray()
        if rgba[..., 3].min() == 255:
            return self._picture
        return av.VideoFrame.from_ndarray(colour.on_grounds(rgba)[on_other_ground], "rgb24")

    def _upright(self, draw: Callable[[int, int], np.ndarray], width: int, height: int) -> np.ndarray:
        if width < 1 or height < 1:
            raise ValueError(f"a picture cannot measure {width}x{height}")
        pixels = draw(*self._turn(width, height))
        transposed, column_step, row_step = self._orientation
        if transposed:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(pixels[::row_step, ::column_step])

    @property
    def _is_plain_yuv(self) -> bool:
        layout = self._picture.format
        return not (
            self._has_alpha or layout.is_rgb or len(layout.components) < 3 or layout.name.startswith("xyz")
        )

    @property
    def _has_alpha(self) -> bool:
        return self.has_palette or any(component.is_alpha for component in self._picture.format.components)

    def _turn(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self._orientation.transposed else (width, height)

    def _stored_grey(self, width: int, height: int) -> np.ndarray:
        if self._is_plain_yuv and not self.is_hdr:
            return self._scale(width, height, "gray", Interpolation.AREA)
        return cv2.cvtColor(self._stored_rgb(width, height), cv2.COLOR_RGB2GRAY)

    def _stored_rgb(self, width: int, height: int) -> np.ndarray:
        is_hdr = self.is_hdr
        if not self._is_plain_yuv:
            pixels = self._scale(width, height, "rgb24", _EXACT_AREA)
            return (
                colour.tone_map(np.float32(1) * pixels, self._transfer, self._wide_gamut)
                if is_hdr
                else pixels
            )
        # Scaling comes first, so that colour is converted on few pixels.
        yuv = self._scale(width, height, "yuv444p16le" if is_hdr else "yuv444p", Interpolation.AREA)
        full_range = self._picture.color_range == ColorRange.JPEG
        if not is_hdr:
            return cv2.transform(yuv, colour.yuv_to_rgb_matrix(self._matrix, full_range))
        matrix = colour.BT2020_MATRIX if self._wide_gamut else self._matrix
        signal = cv2.transform(yuv * np.float32(1 / 256), colour.yuv_to_rgb_matrix(matrix, full_range))
        return colour.tone_map(signal, self._transfer, self._wide_gamut)

    def _scale(self, width: int, height: int, layout: str, method: Interpolation) -> np.ndarray:
        """Return the stored picture as (height, width, channels) in the pixel format `layout`."""
        picture, is_interlaced = self._opaque, self._picture.interlaced_frame
        # swscale would scale the two fields apart and weave them again, so one field is taken instead.
        rows = picture.height if is_interlaced else height
        reformatter = _reformatter(threading.get_ident(), width, rows)
        with self._scaling:
            if _can_thin(picture, width, rows):
                picture = _thinned(picture)
            if picture.format.is_bit_stream:
                # Scaled directly, the greys of a one-bit picture come out with too much contrast.
                picture = picture.reformat(format="rgb24", threads=1)
            scaled = reformatter.reformat(picture, width, rows, layout, interpolation=method, threads=1)
        pixels: np.ndarray
        if layout in ("rgb24", "gray"):
            pixels = scaled.to_ndarray()
        else:
            depth = np.uint8 if layout == "yuv444p" else np.uint16
            pixels = cv2.merge([_plane_array(plane, depth) for plane in scaled.planes])
        if is_interlaced:
            return cv2.resize(pixels[::2], (width, height), interpolation=cv2.INTER_AREA)
        return pixels


def _can_thin(picture: av.VideoFrame, width: int, height: int) -> bool:
    """At least three rows must be left for each one that is wanted, or else the missing ones would show."""
    is_large = picture.width >= 3 * width and picture.height >= max(6 * height, _FEWEST_ROWS_THINNED)
    return is_large and picture.format.name == "yuv420p" and not (picture.width % 4 or picture.height % 8)


def _thinned(picture: av.VideoFrame) -> av.VideoFrame:
    """Return every other row, halved both ways. Reading a large frame is most of the cost of scaling it."""
    small = av.VideoFrame(picture.width // 2, picture.height // 4, "yuv420p")
    small.color_range, small.colorspace = picture.color_range, picture.colorspace
    for plane, target in zip(picture.planes, small.planes, strict=True):
        rows, out = _plane_array(plane, np.uint8)[::2], _plane_array(target, np.uint8)
        cv2.resize(rows, (target.width, target.height), out, interpolation=cv2.INTER_AREA)
    return small


@lru_cache(maxsize=32)
def _reformatter(thread: int, width: int, height: int) -> VideoReformatter:
    """One for each thread and size, as setting one up costs more than using it."""
    return VideoReformatter()


def _plane_array(plane: VideoPlane, depth: type[np.unsignedinteger]) -> np.ndarray:
    rows = np.frombuffer(plane, depth).reshape(plane.height, -1)  # type: ignore[call-overload]
    return rows[:, : plane.width]


def _orientation_of(matrix: bytes) -> _Orientation:
    """Read the display matrix, which also carries the EXIF orientation, to the nearest right angle."""
    # The stored point (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
    transposed = abs(b) + abs(c) > abs(a) + abs(d)
    across, down = (c, b) if transposed else (a, d)
    return _Orientation(transposed, -1 if across < 0 else 1, -1 if down < 0 else 1)
