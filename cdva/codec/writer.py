"""Writing a descriptor front to back, so that it can go to a pipe while the video still plays."""

import io
from typing import BinaryIO

from cdva.codec.limits import MAX_SEGMENTS
from cdva.codec.metadata import DirectoryEntry, pack_header, pack_trailer, parse_header, parse_trailer
from cdva.codec.segment import encode_segment, parse_head
from cdva.descriptor import Descriptor, Header, Trailer
from cdva.errors import CdvaError


class StreamWriter:
    """Writes the header at once, then segments, then the trailer. It never seeks or closes the file.

    Each part is parsed before it is written, so that what a reader would refuse is an error here.
    """

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self.size = 0
        self._file = file
        self._directory: list[DirectoryEntry] = []
        chunk = pack_header(header)
        parse_header(chunk)
        self._append(chunk)
        self._segments_start = self.size

    def write(self, segment_bytes: bytes) -> None:
        """Append what `encode_segment` returned."""
        if len(self._directory) == MAX_SEGMENTS:
            raise CdvaError(f"a descriptor holds at most {MAX_SEGMENTS:,} segments; split the stream")
        head = parse_head(segment_bytes)
        self._directory.append(DirectoryEntry(head.start_ms, head.end_ms, self.size, len(segment_bytes)))
        self._append(segment_bytes)

    def finish(self, trailer: Trailer) -> None:
        chunk = pack_trailer(trailer, self._directory)
        parse_trailer(chunk, self._segments_start, self.size)
        self._append(chunk)

    def _append(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()  # A writer that is killed leaves whole segments to recover.
        self.size += len(data)


def dumps(descriptor: Descriptor) -> bytes:
    file = io.BytesIO()
    writer = StreamWriter(file, descriptor.header)
    for segment in descriptor.segments:
        writer.write(encode_segment(segment, descriptor.header.model))
    writer.finish(descriptor.trailer)
    return file.getvalue()
