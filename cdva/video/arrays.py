"""Frames that are already in memory, as a source of raw video."""

import io
import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from numbers import Real
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
from av.container import InputContainer

from cdva.errors import ArgumentError, require_type
from cdva.video.sources import Input, Pipe, make_input

LABEL = "<frames>"
MAX_RATE = 1000
_EXPECTED = "a path, a binary file, or uint8 RGB frames of the shape (height, width, 3)"


def frames_input(frames: Any, rate: float | Fraction | None) -> Input:
    """Take one picture as a still, or any iterable of them at `rate` a second. They are read as needed."""
    if getattr(frames, "ndim", None) == 3:
        still = io.BytesIO(cv2.imencode(".ppm", _picture(frames)[..., ::-1])[1].tobytes())
        still.name = LABEL
        return make_input(still)
    if isinstance(frames, bytes | bytearray | memoryview) or not np.iterable(frames):
        raise ArgumentError("source", f"must be {_EXPECTED}, not {type(frames).__name__}")
    pictures = map(_picture, frames)
    first = next(pictures, None)
    if first is None:
        raise ArgumentError("source", "holds no frames")
    require_type("rate", rate, Real, "the frames a second")
    assert rate is not None
    if not (math.isfinite(rate) and 1 / 86400 <= rate <= MAX_RATE):
        raise ArgumentError("rate", f"must lie between one frame a day and {MAX_RATE} a second, not {rate}")
    return _Frames(
        itertools.chain([first], pictures), first.shape, Fraction(float(rate)).limit_denominator(86400)
    )


def _picture(frame: Any) -> np.ndarray:
    # A tensor may lie on another device.
    is_array = hasattr(frame, "__array__") or hasattr(frame, "__array_interface__")
    picture = np.asarray((frame.cpu() if hasattr(frame, "cpu") else frame) if is_array else None)
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
        found = f"{picture.dtype} {picture.shape}" if picture.ndim else type(frame).__name__
        raise ArgumentError("source", f"must be {_EXPECTED}, but a frame is {found}")
    return picture


class _Frames(Pipe):
    def __init__(self, pictures: Iterator[np.ndarray], shape: tuple[int, ...], rate: Fraction) -> None:
        super().__init__(cast(BinaryIO, io.BytesIO()), LABEL)
        self.check_size(shape[1], shape[0])
        self._pictures, self._shape = pictures, shape
        self.options |= {
            "pixel_format": "rgb24",
            "video_size": f"{shape[1]}x{shape[0]}",
            "framerate": str(rate),
        }

    def warn_once(self, message: str) -> None:
        """Their times are counted, as the caller knows."""

    def _read_some(self, size: int) -> bytes:
        if data := self._file.read(size):
            return data
        picture = next(self._pictures, None)
        if picture is None:
            return b""
        if picture.shape != self._shape:
            raise ArgumentError("source", f"has frames of two shapes, {self._shape} and {picture.shape}")
        self._file = io.BytesIO(picture.tobytes())
        return self._file.read(size)

    def _open_container(self, resources: ExitStack) -> InputContainer:
        return self._demux(self, format="rawvideo")
