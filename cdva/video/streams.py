"""Which streams of a container to read, and whether they can be."""

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple, Protocol

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream
from av.video.stream import VideoStream

from cdva.video.sources import Input

_TEXT_CODECS = frozenset({"ansi", "bintext", "xbin", "idf"})
# Their programmes are renditions of one, each a download of its own.
_ADAPTIVE_FORMATS = ("hls", "dash")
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


class Programme(NamedTuple):
    """The streams that belong together, with the main sound first.

    `numbers` are those of all the source's programmes, if it has several, and `number` is this one's.
    """

    video: VideoStream
    sound: list[AudioStream]
    subtitles: list[Stream]
    number: int
    numbers: tuple[int, ...]


def choose_programme(container: InputContainer, source: Input, wanted: int | None) -> Programme:
    """Return the wanted programme or else the main one, and have the demuxer fetch no other."""
    videos = _videos(container, source)
    choices = _choices(container, videos)
    if wanted is not None and choices:
        if wanted not in choices:
            raise source.error(f"has no programme {wanted} with pictures, only {_listed(choices)}")
        videos = choices[wanted]
    video = max(videos, key=_rank)
    if video.codec_context.name in _TEXT_CODECS:
        raise source.error("text, not a video or an image")
    source.check_size(video.codec_context.width, video.codec_context.height)

    numbers = tuple(choices) if len(choices) > 1 else ()
    number = next((one for one in numbers if video in choices[one] and wanted in (None, one)), 0)
    if numbers and wanted is None:
        source.warn_once(
            f"holds programmes {_listed(numbers)}; only {number} is read, and --programme chooses another"
        )
    holders = [program for program in container.programs if video in program.streams]
    holder = min(holders, key=lambda program: program.program_num != number, default=None)
    members = list(holder.streams if holder else container.streams)
    sound = sorted((stream for stream in members if isinstance(stream, AudioStream)), key=_sound_rank)
    if container.format.name in _ADAPTIVE_FORMATS:
        sound = sound[:1]
        members = [video, *sound]
    for stream in container.streams:
        if stream not in members:
            stream.discard = Discard.all
    return Programme(video, sound, [one for one in members if one.type == "subtitle"], number, numbers)


def _videos(container: InputContainer, source: Input) -> list[VideoStream]:
    """Return the streams of pictures that can be decoded, or raise VideoError with why there is none."""
    pictures = container.streams.video
    videos = [stream for stream in pictures if not stream.disposition & Disposition.attached_pic]
    if not videos:
        if container.streams.audio:
            raise source.error("audio with cover art, no video" if pictures else "audio only, no video")
        raise source.error("the file is cut off before any video" if source.cut_off else "holds no video")
    videos = [stream for stream in videos if stream.codec_context is not None]
    if not videos:
        raise source.error("no decoder for its video codec")
    return videos


def _choices(container: InputContainer, videos: list[VideoStream]) -> dict[int, list[VideoStream]]:
    """Return the videos by programme. Short of several, each video that moves is one, counted from 1."""
    if is_image(container) or container.format.name in _ADAPTIVE_FORMATS:
        return {}
    stated = {
        program.program_num: streams
        for program in sorted(container.programs, key=lambda program: program.program_num)
        if (streams := [video for video in videos if video in program.streams])
    }
    counted = {number: [video] for number, video in enumerate(filter(_moves, videos), 1)}
    return counted if len(stated) <= 1 < len(counted) else stated


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))


def is_image(container: InputContainer) -> bool:
    """Tell whether the format is one for pictures, in which a single frame has no duration."""
    name = container.format.name
    return name.endswith("_pipe") or name in ("gif", "apng", "ico")


def check_stated_size(stream: VideoStream, packet: av.Packet, source: Input) -> None:
    """Raise VideoError if the picture limit is why `packet` did not decode, which FFmpeg does not tell."""
    if source.head.startswith(_PNG_SIGNATURE):
        source.check_size(int.from_bytes(source.head[16:20]), int.from_bytes(source.head[20:24]))
    elif stream.codec_context.name == "mjpeg":
        # This decoder stops after the header when told to skip every frame.
        probe = av.CodecContext.create("mjpeg", "r")
        assert isinstance(probe, av.VideoCodecContext)
        probe.skip_frame = "ALL"
        with suppress(av.FFmpegError):
            probe.decode(packet)
        source.check_size(probe.width, probe.height)


def _moves(stream: VideoStream) -> bool:
    return stream.frames != 1 and not stream.disposition & Disposition.timed_thumbnails


def _rank(stream: VideoStream) -> tuple[bool, bool, int]:
    default = bool(stream.disposition & Disposition.default)
    return _moves(stream), default, stream.codec_context.width * stream.codec_context.height


def _sound_rank(stream: AudioStream) -> tuple[bool, bool, bool]:
    """Sorts first what a player would play."""
    is_aside = bool(stream.disposition & (Disposition.visual_impaired | Disposition.comment))
    return stream.codec_context is None, is_aside, not stream.disposition & Disposition.default
