"""Reading a descriptor: whole, a block at a time, or what is left of a broken one."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Self

from cdva.codec.fields import (
    CHECKSUM_BYTES,
    MAX_NUMBER_BYTES,
    Cursor,
    CutOffError,
    FormatError,
    without_checksum,
)
from cdva.codec.limits import MAX_PART_BYTES, MAX_SEGMENTS
from cdva.codec.metadata import (
    FORMAT_VERSION,
    HEADER_TAG,
    MAGIC,
    POINTER_BYTES,
    TRAILER_TAG,
    DirectoryEntry,
    parse_header,
    parse_trailer,
)
from cdva.codec.segment import BLOCK_TYPES, SEGMENT_TAG, SegmentHead, block_seed, decode_segment, parse_head
from cdva.descriptor import Block, Descriptor, Header, Segment, Source, Trailer
from cdva.errors import DescriptorError
from cdva.files import DESCRIPTOR_SUFFIX


@contextmanager
def _naming_faults(name: str, place: str = "") -> Iterator[None]:
    try:
        yield
    except CutOffError:
        remedy = "`cdva inspect FILE --recover OUT` saves its whole segments"
        raise DescriptorError(f"{name}: the descriptor is cut off; {remedy}") from None
    except FormatError as error:
        raise DescriptorError(f"{name}: damaged descriptor: {place}{error}") from None
    except OSError as error:
        raise DescriptorError(f"{name}: {error.strerror or error}") from None


def _open(path: str | os.PathLike[str]) -> BinaryIO:
    with _naming_faults(os.fspath(path)):
        return open(path, "rb")


class _Stream:
    """The parts of a file, found by offset. The header is read at once."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file = file
        self._lock = threading.Lock()
        self.size = file.seek(0, os.SEEK_END)
        self.header, self.header_size = self._read_header(name)

    def _read_header(self, name: str) -> tuple[Header, int]:
        tag = self._peek(0, len(HEADER_TAG))
        if not tag:
            raise DescriptorError(f"{name}: the file is empty")
        if not MAGIC.startswith(tag[: len(MAGIC)]):
            raise DescriptorError(f"{name}: not a CDVA descriptor")
        if not HEADER_TAG.startswith(tag):
            raise DescriptorError(
                f"{name}: format version {tag[-1]}, but this cdva reads version {FORMAT_VERSION}; upgrade it"
            )
        try:
            chunk = self._chunk("the header", 0, HEADER_TAG)
        except CutOffError:
            raise DescriptorError(f"{name}: the descriptor is cut off inside its header") from None
        return parse_header(chunk), len(chunk)

    def _peek(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > self.size or len(data := self._peek(offset, size)) < size:
            raise CutOffError("a part reaches past the end of the file")
        return data

    def _chunk(self, what: str, offset: int, tag: bytes) -> bytes:
        # No chunk that holds its fields is shorter than this.
        cursor = Cursor(self._bytes(offset, len(tag) + MAX_NUMBER_BYTES))
        if cursor.take(what, len(tag)) != tag:
            raise FormatError(f"{what} is not at byte {offset}")
        size = cursor.number(f"the size of {what}", 0, MAX_PART_BYTES)
        chunk = self._bytes(offset, cursor.position + size + CHECKSUM_BYTES)
        without_checksum(what, chunk)
        return chunk

    def _head(self, offset: int) -> tuple[SegmentHead, bytes]:
        chunk = self._chunk("a segment's head", offset, SEGMENT_TAG)
        return parse_head(chunk), chunk

    def walk(self) -> Iterator[DirectoryEntry]:
        """Find the segments without the directory."""
        offset, previous_ms = self.header_size, 0
        while self._bytes(offset, 1) != TRAILER_TAG:
            head, chunk = self._head(offset)
            if head.start_ms < previous_ms:
                raise FormatError("segments are out of order")
            entry = DirectoryEntry(head.start_ms, head.end_ms, offset, len(chunk) + head.body_size)
            yield entry
            offset, previous_ms = offset + entry.size, head.start_ms

    def trailer(self) -> tuple[Trailer, list[DirectoryEntry]]:
        pointer = self._bytes(self.size - POINTER_BYTES - CHECKSUM_BYTES, POINTER_BYTES)
        offset = self.size - int.from_bytes(pointer, "little")
        chunk = None
        if offset >= self.header_size:
            with suppress(FormatError):
                chunk = self._chunk("the trailer", offset, TRAILER_TAG)
        if chunk and offset + len(chunk) == self.size:
            return parse_trailer(chunk, self.header_size, offset)

        # Reading from the front tells a file that is cut off from one that is damaged.
        offset = self.header_size + sum(entry.size for entry in self.walk())
        if offset + len(self._chunk("the trailer", offset, TRAILER_TAG)) < self.size:
            raise FormatError("bytes follow the trailer")
        raise FormatError("the trailer's pointer is wrong")

    def listed_head(self, entry: DirectoryEntry) -> tuple[SegmentHead, bytes]:
        try:
            head, chunk = self._head(entry.offset)
        except CutOffError as error:
            raise FormatError(error) from None
        if entry != (head.start_ms, head.end_ms, entry.offset, len(chunk) + head.body_size):
            raise FormatError("the head disagrees with the directory")
        return head, chunk

    def segment(self, entry: DirectoryEntry, blocks: Block) -> Segment:
        head, chunk = self.listed_head(entry)
        offset = entry.offset + len(chunk)
        payloads = {}
        for block_type, size in head.block_sizes.items():
            block = BLOCK_TYPES.get(block_type)
            # Reading everything verifies every byte, those of unknown blocks too.
            if (block or Block.ALL) in blocks:
                data = self._bytes(offset, size + CHECKSUM_BYTES)
                payload = without_checksum(f"the {_block_name(block_type)} block", data, block_seed(chunk))
                if block:
                    payloads[block] = payload
            offset += size + CHECKSUM_BYTES
        return decode_segment(head, payloads, self.header.model)


def _block_name(block_type: int) -> str:
    return str(BLOCK_TYPES[block_type].name).lower() if block_type in BLOCK_TYPES else "unknown"


class DescriptorFile:
    """An open descriptor, of which only header and trailer have been read. Threads may share it.

    `file`, if given, is read in place of `path`, which then only names it in errors.
    """

    def __init__(self, path: str | os.PathLike[str], file: BinaryIO | None = None) -> None:
        self.name = os.fspath(path)
        self._file = file or _open(path)
        try:
            with _naming_faults(self.name):
                self._stream = _Stream(self._file, self.name)
                self.trailer, self.directory = self._stream.trailer()
        except BaseException:
            self.close()
            raise
        self.header = self._stream.header
        self.size = self._stream.size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def segment(self, index: int, blocks: Block = Block.ALL) -> Segment:
        """Read, verify and decode only the given blocks of one segment."""
        with _naming_faults(self.name, f"segment {index}: "):
            return self._stream.segment(self.directory[index], blocks)

    def block_sizes(self, index: int) -> dict[str, int]:
        """Return a segment's payload bytes under each block's name in small letters, and 'unknown'."""
        with _naming_faults(self.name, f"segment {index}: "):
            head, _ = self._stream.listed_head(self.directory[index])
        sizes = dict.fromkeys([*map(_block_name, BLOCK_TYPES), "unknown"], 0)
        for block_type, size in head.block_sizes.items():
            sizes[_block_name(block_type)] += size
        return sizes

    def descriptor(self, blocks: Block = Block.ALL) -> Descriptor:
        segments = tuple(self.segment(index, blocks) for index in range(len(self.directory)))
        return Descriptor(self.header, segments, self.trailer)


def read(path: str | os.PathLike[str], blocks: Block = Block.ALL) -> Descriptor:
    """Read a file. The features of other blocks than `blocks` are None, and tracks and sound empty."""
    with DescriptorFile(path) as file:
        return file.descriptor(blocks)


def loads(data: bytes, name: str = "<bytes>") -> Descriptor:
    with DescriptorFile(name, io.BytesIO(data)) as file:
        return file.descriptor()


def recover(path: str | os.PathLike[str]) -> Descriptor:
    """Return the whole segments of a cut-off or damaged file, marked as damaged if anything is lost.

    Without its trailer, the source is named after the file, and its sizes are 0.
    """
    name = os.fspath(path)
    with _open(path) as file, _naming_faults(name):
        stream = _Stream(file, name)
        trailer = None
        directory: list[DirectoryEntry] = []
        try:
            trailer, directory = stream.trailer()
        except FormatError:
            with suppress(FormatError):
                directory.extend(islice(stream.walk(), MAX_SEGMENTS))
        segments = []
        for entry in directory:
            with suppress(FormatError):
                segments.append(stream.segment(entry, Block.ALL))

    if trailer is None:
        source = Source(Path(name).name.removesuffix(DESCRIPTOR_SUFFIX), 0, 0, 0, b"")
        duration_ms = max((segment.end_ms for segment in segments), default=0)
        trailer = Trailer(source, duration_ms, _spans(segments), damaged=True)
    elif len(segments) < len(directory):
        trailer = replace(trailer, spans_ms=_spans(segments), damaged=True)
    return Descriptor(stream.header, tuple(segments), trailer)


def _spans(segments: list[Segment]) -> tuple[tuple[int, int], ...]:
    spans: list[tuple[int, int]] = []
    for segment in segments:
        if spans and segment.start_ms <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(spans[-1][1], segment.end_ms)
        else:
            spans.append((segment.start_ms, segment.end_ms))
    return tuple(spans)
