"""The header and the trailer, with its directory of segments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cdva.codec import limits
from cdva.codec.facts import FACTS_EXTENSION, pack_facts, parse_facts
from cdva.codec.fields import (
    CHECKSUM_BYTES,
    Cursor,
    FormatError,
    check_range,
    open_chunk,
    pack_chunk,
    pack_numbers,
    pack_signed,
    pack_string,
    pack_text,
)
from cdva.descriptor import Header, Model, Source, Trailer

MAGIC = b"CDVA"
FORMAT_VERSION = 1
HEADER_TAG = MAGIC + bytes([FORMAT_VERSION])
TRAILER_TAG = b"T"
POINTER_BYTES = 4
_DAMAGED_FLAG = 1


class DirectoryEntry(NamedTuple):
    """The time that a segment covers, and where its bytes lie in the file."""

    start_ms: int
    end_ms: int
    offset: int
    size: int


def pack_header(header: Header) -> bytes:
    model = header.model
    names = b"".join(map(pack_text, (model.profile, model.backbone, model.tables, model.variant)))
    numbers = pack_numbers(model.deep_dimension, model.deep_bits, header.operating_point)
    return pack_chunk(HEADER_TAG, names + numbers)


def parse_header(chunk: bytes) -> Header:
    cursor = open_chunk(chunk, HEADER_TAG)
    profile, backbone, tables, variant = [cursor.text("a name of the model") for _ in range(4)]
    dimension = cursor.number("the deep dimension", 0, limits.MAX_DEEP_DIMENSION)
    bits = cursor.number("the deep bit depth", min(dimension, 1), limits.MAX_DEEP_BITS)
    operating_point = cursor.number("the operating point", 1)
    cursor.extensions()
    return Header(Model(profile, backbone, tables, dimension, bits, variant), operating_point)


def _pack_span(start_ms: int, end_ms: int, previous_end_ms: int) -> bytes:
    return pack_signed(start_ms - previous_end_ms) + pack_numbers(end_ms - start_ms)


def _parse_span(cursor: Cursor, previous: tuple[int, int]) -> tuple[int, int]:
    start_ms = previous[1] + cursor.signed("a start time")
    check_range("a start time", start_ms, previous[0], limits.MAX_TIME_MS)
    return start_ms, start_ms + cursor.number("a duration", 0, limits.MAX_TIME_MS - start_ms)


def pack_trailer(trailer: Trailer, directory: Sequence[DirectoryEntry]) -> bytes:
    source = trailer.source
    payload = bytearray(pack_text(source.name) + pack_numbers(source.size, source.width, source.height))
    payload += pack_string(source.fingerprint) + pack_signed(source.offset_ms)
    payload += pack_numbers(trailer.duration_ms, _DAMAGED_FLAG * trailer.damaged, len(trailer.spans_ms))
    previous_end_ms = 0
    for start_ms, end_ms in trailer.spans_ms:
        payload += _pack_span(start_ms, end_ms, previous_end_ms)
        previous_end_ms = end_ms
    payload += pack_numbers(len(directory))
    previous_end_ms = 0
    for entry in directory:
        payload += _pack_span(entry.start_ms, entry.end_ms, previous_end_ms) + pack_numbers(entry.size)
        previous_end_ms = entry.end_ms
    if source.facts:
        payload += pack_numbers(FACTS_EXTENSION) + pack_string(pack_facts(source.facts))
    return frame_trailer(bytes(payload))


def frame_trailer(fields: bytes) -> bytes:
    """Append the chunk's own size, by which a reader finds it from the end of the file."""
    size = len(fields) + POINTER_BYTES
    size += len(TRAILER_TAG) + len(pack_numbers(size)) + CHECKSUM_BYTES
    return pack_chunk(TRAILER_TAG, fields + size.to_bytes(POINTER_BYTES, "little"))


def parse_trailer(
    chunk: bytes, segments_start: int, segments_end: int
) -> tuple[Trailer, list[DirectoryEntry]]:
    """Parse a trailer whose segments must fill the file between the two offsets."""
    cursor = open_chunk(chunk, TRAILER_TAG)
    cursor = Cursor(cursor.take("the trailer's pointer", max(cursor.remaining - POINTER_BYTES, 0)))
    source = Source(
        name=cursor.text("the source's name"),
        size=cursor.number("the source's size"),
        width=cursor.number("the source's width", 0, limits.MAX_PICTURE_SIDE),
        height=cursor.number("the source's height", 0, limits.MAX_PICTURE_SIDE),
        fingerprint=cursor.string("the source's fingerprint"),
        offset_ms=cursor.signed("the source's time offset"),
    )
    duration_ms = cursor.number("the duration", 0, limits.MAX_TIME_MS)
    damaged = bool(cursor.number("the trailer's flags") & _DAMAGED_FLAG)
    spans = [(0, 0)]
    for _ in range(cursor.number("the count of spans", 0, limits.MAX_SPANS)):
        spans.append(_parse_span(cursor, spans[-1]))

    directory = []
    span, offset = (0, 0), segments_start
    for _ in range(cursor.number("the count of segments", 0, limits.MAX_SEGMENTS)):
        span = _parse_span(cursor, span)
        directory.append(DirectoryEntry(*span, offset, cursor.number("a segment's size", 1)))
        offset += directory[-1].size
    if offset != segments_end:
        raise FormatError("the directory does not add up to the file's size")
    if (facts := cursor.extensions().get(FACTS_EXTENSION)) is not None:
        source = replace(source, facts=parse_facts(facts))
    return Trailer(source, duration_ms, tuple(spans[1:]), damaged), directory


def trailer_size(trailer: Trailer, segment_count: int) -> int:
    """Return the most that `StreamWriter.finish` writes, if no segment ends after the trailer's duration."""
    # No gap or segment is longer than the video, and a segment's size takes four bytes at most.
    entry = len(pack_signed(trailer.duration_ms)) + len(pack_numbers(trailer.duration_ms)) + 4
    growth_of_count_and_size = 5
    return len(pack_trailer(trailer, ())) + segment_count * entry + growth_of_count_and_size
