"""Colour in small pictures: YUV matrices, profiles, and HDR to SDR. Codes are those of ITU-T H.273."""

import io
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from cdva.descriptor import Colour

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

PQ = 16
HLG = 18
BT2020_MATRIX = 9

_BT601_WEIGHTS = (0.299, 0.114)
_RED_BLUE_WEIGHTS = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    10: (0.2627, 0.0593),
    14: (0.2627, 0.0593),
}
_YCGCO_MATRIX = 8
_RGB_TO_YCGCO = np.array([[1, 2, 1], [-1, 2, -1], [2, 0, -2]]) / 4
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]], np.float32)
_REFERENCE_WHITE_NITS = 203
_HLG_PEAK_NITS = 1000
_HLG_SYSTEM_GAMMA = 1.2
_SDR_GAMMA = 2.4
_FAINT_ON_WHITE = 0.2
_KNEE = 0.5
_SIGNAL_LEVELS = 4096


@cache
def yuv_to_rgb_matrix(matrix: int, full_range: bool) -> np.ndarray:
    """Return the affine map (3, 4) from 8-bit YUV to RGB. An unknown matrix is BT.601, as in FFmpeg."""
    red, blue = _RED_BLUE_WEIGHTS.get(matrix, _BT601_WEIGHTS)
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    if matrix == _YCGCO_MATRIX:
        to_yuv = _RGB_TO_YCGCO
    gains = np.ones(3) if full_range else 255 / np.array([219, 224, 224])
    linear = np.linalg.inv(to_yuv) * gains
    return np.column_stack([linear, -linear @ [0 if full_range else 16, 128, 128]])


def on_grounds(rgba: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay a picture on white and on black. White comes first, unless little of it shows there."""
    on_black = cv2.cvtColor(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), cv2.COLOR_RGBA2RGB)
    on_white = cv2.add(on_black, cv2.cvtColor(255 - rgba[..., 3], cv2.COLOR_GRAY2RGB))
    white_contrast, black_contrast = (cv2.meanStdDev(picture)[1].sum() for picture in (on_white, on_black))
    is_faint = white_contrast < _FAINT_ON_WHITE * black_contrast
    return (on_black, on_white) if is_faint else (on_white, on_black)


def to_srgb(rgb: np.ndarray, profile: bytes) -> np.ndarray:
    """Convert from an ICC profile, such as a phone's Display P3. One that is unfit for RGB is passed over."""
    from PIL import Image

    transform = _srgb_transform(profile)
    return np.array(transform.apply(Image.fromarray(rgb))) if transform else rgb


@lru_cache(maxsize=8)
def _srgb_transform(profile: bytes) -> "ImageCmsTransform | None":
    from PIL import ImageCms

    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except ImageCms.PyCMSError:
        return None


def mean_colour(rgb: np.ndarray) -> Colour:
    _, red, blue = cv2.split(cv2.cvtColor(rgb[::4, ::4], cv2.COLOR_RGB2YCrCb).astype(np.float32) - 128)
    return Colour(*(round(float(plane.mean())) for plane in (blue, red, np.hypot(blue, red))))


def tone_map(signal: np.ndarray, transfer: int, wide_gamut: bool) -> np.ndarray:
    """Turn PQ or HLG RGB, float32 in 0..255, into uint8 SDR.

    Light up to half of reference white is kept as it is, and the rest is rolled off towards white. The
    curve is fixed, so that copies with and without mastering metadata come out alike.
    """
    levels = (signal.clip(0, 255) * ((_SIGNAL_LEVELS - 1) / 255) + 0.5).astype(np.uint16)
    light = _light_table(transfer)[levels]
    if transfer == HLG:
        luminance = cv2.transform(light, _BT2020_LUMINANCE).reshape(*light.shape[:2], 1)
        light *= luminance ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / _REFERENCE_WHITE_NITS)
    if wide_gamut:
        light = cv2.transform(light, _BT2020_TO_BT709).clip(0)
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]).clip(_KNEE)
    excess = peak - _KNEE
    light *= ((_KNEE + excess / (1 + excess / (1 - _KNEE))) / peak)[..., None]
    return (light ** (1 / _SDR_GAMMA) * 255 + 0.5).astype(np.uint8)


@cache
def _light_table(transfer: int) -> np.ndarray:
    """BT.2100's curves: display light in reference whites for PQ, and scene light in 0..1 for HLG."""
    signal = np.linspace(0, 1, _SIGNAL_LEVELS)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        return (nits / _REFERENCE_WHITE_NITS).astype(np.float32)
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
