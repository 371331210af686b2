"""The trailer's extension that holds the facts about the source."""

from fractions import Fraction

from cdva.codec.fields import Cursor, pack_numbers, pack_text
from cdva.codec.limits import MAX_STREAMS
from cdva.descriptor import Facts, SoundStream, SubtitleStream

FACTS_EXTENSION = 1
_HDR, _PALETTE, _TRANSPARENCY = 1, 2, 4


def pack_facts(facts: Facts) -> bytes:
    flags = _HDR * facts.hdr | _PALETTE * facts.palette | _TRANSPARENCY * facts.transparency
    packed = pack_text(facts.codec) + pack_numbers(facts.bit_rate, *facts.frame_rate.as_integer_ratio())
    packed += pack_numbers(facts.frame_count, facts.bit_depth, flags, facts.detail, len(facts.sound))
    for sound in facts.sound:
        packed += pack_text(sound.codec) + pack_text(sound.language)
        packed += pack_numbers(sound.channels, sound.sample_rate, sound.bit_rate, sound.duration_ms)
    packed += pack_numbers(len(facts.subtitles))
    for subtitles in facts.subtitles:
        packed += pack_text(subtitles.codec) + pack_text(subtitles.language)
    packed += pack_numbers(len(facts.programmes), *facts.programmes, facts.programme)
    return packed + pack_text(facts.timecode)


def parse_facts(data: bytes) -> Facts:
    """Bytes after the known fields are for later writers."""
    cursor = Cursor(data)

    def each(what: str) -> range:
        return range(cursor.number(f"the count of {what}", 0, MAX_STREAMS))

    def names() -> tuple[str, str]:
        return cursor.text("a stream's codec"), cursor.text("a stream's language")

    codec, bit_rate = cursor.text("the source's codec"), cursor.number("the source's bit rate")
    rate = Fraction(cursor.number("the frame rate"), cursor.number("the frame rate's denominator", 1))
    frame_count, bit_depth, flags, detail = (cursor.number("a fact about the pictures") for _ in range(4))
    return Facts(
        codec,
        bit_rate,
        rate,
        frame_count,
        bit_depth,
        hdr=bool(flags & _HDR),
        palette=bool(flags & _PALETTE),
        transparency=bool(flags & _TRANSPARENCY),
        detail=detail,
        sound=tuple(
            SoundStream(*names(), *(cursor.number("a fact about the sound") for _ in range(4)))
            for _ in each("sound streams")
        ),
        subtitles=tuple(SubtitleStream(*names()) for _ in each("subtitle streams")),
        programmes=tuple(cursor.number("a programme") for _ in each("programmes")),
        programme=cursor.number("the programme"),
        timecode=cursor.text("the timecode"),
    )
