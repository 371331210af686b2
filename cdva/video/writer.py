"""Writes RGB pictures as H.264."""

import os
from fractions import Fraction
from typing import Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

_SMPTE_170M = 6
# Without the second, x264 gives other bytes from run to run on some processors.
_X264_OPTIONS = {"preset": "veryfast", "x264-params": "cpu-independent=1"}


class VideoWriter:
    """Encodes pictures at `rate` frames and `bit_rate` bits a second, or at x264's default quality.

    Pictures are scaled to `width` by `height`, each rounded down to an even number. The file's suffix picks
    the container. The same pictures always give the same file.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        width: int,
        height: int,
        rate: float | Fraction,
        bit_rate: int | None = None,
    ) -> None:
        self._container = av.open(f"file:{os.fsdecode(path)}", "w", container_options={"fflags": "+bitexact"})
        frame_rate = Fraction(rate).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", frame_rate, dict(_X264_OPTIONS))
        assert isinstance(self._stream, av.VideoStream)
        self._codec = codec = self._stream.codec_context
        codec.width, codec.height = (max(2, side - side % 2) for side in (width, height))
        codec.pix_fmt = "yuv420p"
        codec.colorspace = _SMPTE_170M
        codec.color_range = ColorRange.MPEG
        codec.thread_count = 1
        if bit_rate:
            codec.bit_rate = bit_rate
        self._reformatter = VideoReformatter()
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(self, rgb: np.ndarray) -> None:
        """Append a uint8 (height, width, 3) picture of any size."""
        picture = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24"),
            self._codec.width,
            self._codec.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
            interpolation=Interpolation.AREA,
            threads=1,
        )
        picture.pts = self._count
        self._count += 1
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._container:
            if self._count:
                self._count = 0
                self._container.mux(self._stream.encode(None))
