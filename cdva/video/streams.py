"""Which stream of a container is the video, and whether it can be read."""

from contextlib import suppress
from fractions import Fraction
from typing import Protocol

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from cdva.video.sources import MAX_PIXELS, Input

_TEXT_CODECS = frozenset({"ansi", "bintext", "xbin", "idf"})
_STILL_BRANDS = frozenset({"avif", "heic", "heix", "mif1"})
_PNG_SIGNATURE = b"\x89PNG"


class _Ratio(Protocol):
    @property
    def numerator(self) -> int: ...

    @property
    def denominator(self) -> int: ...


def as_fraction(ratio: _Ratio | None) -> Fraction | None:
    """Return a stated ratio, or None. PyAV 19 has a type of its own, in which an unknown one has a zero."""
    if ratio is None or not ratio.numerator or not ratio.denominator:
        return None
    return Fraction(ratio.numerator, ratio.denominator)


def stated_rate(stream: VideoStream) -> Fraction | None:
    return as_fraction(stream.guessed_rate) or as_fraction(stream.average_rate)


def choose_stream(container: InputContainer, source: Input) -> VideoStream:
    """Return the main video stream, or raise VideoError with the reason that there is none."""
    pictures = container.streams.video
    videos = [stream for stream in pictures if not stream.disposition & Disposition.attached_pic]
    if not videos:
        if container.streams.audio:
            raise source.error("audio with cover art, no video" if pictures else "audio only, no video")
        raise source.error("the file is cut off before any video" if source.cut_off else "holds no video")
    if is_image(container) and any(stream.disposition & Disposition.dependent for stream in videos):
        raise source.error("tiled HEIF and AVIF images are not supported; convert it to JPEG or PNG")
    videos = [stream for stream in videos if stream.codec_context is not None]
    if not videos:
        raise source.error("no decoder for its video codec")
    stream = max(videos, key=_rank)
    if stream.codec_context.name in _TEXT_CODECS:
        raise source.error("text, not a video or an image")
    _check_size(stream.codec_context.width, stream.codec_context.height, source)
    return stream


def is_image(container: InputContainer) -> bool:
    """Tell whether the format is one for pictures, in which a single frame has no duration."""
    name = container.format.name
    brand = container.metadata.get("major_brand")
    return name.endswith("_pipe") or name in ("gif", "apng", "ico") or brand in _STILL_BRANDS


def check_stated_size(stream: VideoStream, packet: av.Packet, source: Input) -> None:
    """Raise VideoError if the picture limit is why `packet` did not decode, which FFmpeg does not tell."""
    if source.head.startswith(_PNG_SIGNATURE):
        _check_size(int.from_bytes(source.head[16:20]), int.from_bytes(source.head[20:24]), source)
    elif stream.codec_context.name == "mjpeg":
        # This decoder stops after the header when told to skip every frame.
        probe = av.CodecContext.create("mjpeg", "r")
        assert isinstance(probe, av.VideoCodecContext)
        probe.skip_frame = "ALL"
        with suppress(av.FFmpegError):
            probe.decode(packet)
        _check_size(probe.width, probe.height, source)


def _rank(stream: VideoStream) -> tuple[bool, bool, int]:
    moving = stream.frames != 1 and not stream.disposition & Disposition.timed_thumbnails
    default = bool(stream.disposition & Disposition.default)
    return moving, default, stream.codec_context.width * stream.codec_context.height


def _check_size(width: int, height: int, source: Input) -> None:
    if width * height > MAX_PIXELS:
        raise source.error(f"the picture, {width}x{height}, is over the limit of {MAX_PIXELS:,} pixels")
