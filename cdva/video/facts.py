"""Gathering the facts about a source from its header, its packets and a few of its frames."""

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import av
from av.container import InputContainer

from cdva.descriptor import Facts, SoundStream, SubtitleStream
from cdva.video.detail import real_detail
from cdva.video.photos import Photo
from cdva.video.streams import Programme, stated_rate

if TYPE_CHECKING:
    from cdva.video.picture import Frame

MAX_STREAMS = 256
_LONGEST_TAG = 64
_PALETTE_CODECS = ("gif",)  # Their decoders give true colour.
_LOOK_SPACING = 1.3
_RATE_SLACK = 0.15
_TIME_SLACK = 0.1


class StreamFacts:
    """What the header states, and what the packets add up to. Any thread may ask at any time."""

    def __init__(self, container: InputContainer, programme: Programme, photo: Photo | None) -> None:
        video = programme.video
        codec = photo.codec if photo else _codec_of(video)
        tags = [video.metadata, container.metadata, *(stream.metadata for stream in container.streams.data)]
        self._video = video.index
        self.stated = Facts(
            codec=codec,
            frame_rate=stated_rate(video) or Fraction(0),
            bit_depth=photo.bit_depth if photo else 0,
            palette=codec in _PALETTE_CODECS,
            # FFmpeg's own VP8 and VP9 decoders leave the transparency out.
            transparency=_tag(video.metadata, "alpha_mode") == "1",
            subtitles=tuple(
                SubtitleStream(_codec_of(stream), _language_of(stream))
                for stream in programme.subtitles[:MAX_STREAMS]
            ),
            programmes=programme.numbers[:MAX_STREAMS],
            programme=programme.number,
            timecode=next(filter(None, (_tag(one, "timecode") for one in tags)), ""),
        )
        self._sound = {
            stream.index: (_stated_sound(stream), stream.time_base.numerator / stream.time_base.denominator)
            for stream in programme.sound[:MAX_STREAMS]
        }
        self._bytes: Counter[int] = Counter()
        self._ticks: Counter[int] = Counter()
        self._frame_count = 0

    def note(self, packet: av.Packet) -> None:
        if not packet.is_discard:
            index = packet.stream_index
            self._bytes[index] += packet.size
            self._ticks[index] += max(packet.duration or 0, 0)
            self._frame_count += index == self._video

    def facts(self, duration_ms: int) -> Facts:
        sound = []
        for index, (stated, tick) in self._sound.items():
            length_ms = round(1000 * self._ticks[index] * tick)
            sound.append(replace(stated, bit_rate=self._bit_rate(index, length_ms), duration_ms=length_ms))
        return replace(
            self.stated,
            bit_rate=self._bit_rate(self._video, duration_ms),
            frame_rate=self._frame_rate(duration_ms),
            frame_count=self._frame_count,
            sound=tuple(sound),
        )

    def _frame_rate(self, duration_ms: int) -> Fraction:
        """Where frames come unevenly, what is stated is often only the rate of their clock."""
        mean = Fraction(1000 * self._frame_count, duration_ms) if duration_ms else Fraction(0)
        stated = self.stated.frame_rate
        return stated if abs(stated - mean) <= _RATE_SLACK * mean else mean.limit_denominator(1001)

    def _bit_rate(self, index: int, duration_ms: int) -> int:
        return 8000 * self._bytes[index] // duration_ms if duration_ms else 0


class PictureFacts:
    """Looks at frames ever farther apart, at times that are the same in every copy."""

    def __init__(self) -> None:
        self._next_look = 0
        self._details: list[int] = []
        self._seen = Facts()

    def note(self, frame: "Frame") -> None:
        if frame.time + _TIME_SLACK < self._next_look:
            return
        while self._next_look <= frame.time + _TIME_SLACK:
            self._next_look = math.floor(self._next_look * _LOOK_SPACING) + 1
        self._details.append(real_detail(frame.unscaled_grey()))
        self._seen = Facts(
            bit_depth=max(self._seen.bit_depth, frame.bit_depth),
            hdr=self._seen.hdr or frame.is_hdr,
            palette=self._seen.palette or frame.has_palette,
            transparency=self._seen.transparency or frame.is_transparent,
            detail=sum(self._details) // len(self._details),
        )

    def added_to(self, facts: Facts) -> Facts:
        seen = self._seen
        return replace(
            facts,
            bit_depth=facts.bit_depth or seen.bit_depth,
            hdr=seen.hdr,
            palette=facts.palette or seen.palette,
            transparency=facts.transparency or seen.transparency,
            detail=seen.detail,
        )


def _stated_sound(stream: av.AudioStream) -> SoundStream:
    codec = stream.codec_context
    shape = (codec.layout.nb_channels, codec.sample_rate) if codec else ()
    return SoundStream(_codec_of(stream), _language_of(stream), *shape)


def _codec_of(stream: av.stream.Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else ""


def _language_of(stream: av.stream.Stream) -> str:
    language = _tag(stream.metadata, "language")
    return "" if language == "und" else language


def _tag(tags: dict[str, str], name: str) -> str:
    """Matroska's names are in capitals."""
    return (tags.get(name) or tags.get(name.upper(), ""))[:_LONGEST_TAG]
