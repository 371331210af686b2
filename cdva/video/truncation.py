"""Whether a file is shorter than its own structure says. Demuxers mostly end such a file without a word."""

import os
import re
from typing import BinaryIO

_EBML = b"\x1a\x45\xdf\xa3"
_FIRST_BOXES = (b"ftyp", b"styp", b"moov", b"mdat", b"wide", b"free")
_MEDIA_BOXES = (b"moov", b"moof", b"mdat")
_UNSET_RIFF_SIZE = 0xFFFFFFFF
_JPEG_TAIL_BYTES = 4096


def is_cut_off(file: BinaryIO) -> bool:
    """Tell whether a seekable MP4, Matroska, AVI or JPEG file ends early. Other kinds count as whole."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(256)
    if head.startswith(_EBML):
        return _matroska_end(head) > size
    if head.startswith(b"RIFF"):
        length = int.from_bytes(head[4:8], "little")
        return length != _UNSET_RIFF_SIZE and 8 + length > size
    if head.startswith(b"\xff\xd8"):
        # Coded data holds stuffed bytes and no markers, unlike the end of a picture and what may follow it.
        file.seek(max(size - _JPEG_TAIL_BYTES, 0))
        tail = file.read(_JPEG_TAIL_BYTES)
        return b"\xff\0" in tail and not re.search(rb"\xff[^\0\xd0-\xd7]", tail)
    return head[4:8] in _FIRST_BOXES and _has_cut_box(file, size)


def _matroska_end(head: bytes) -> int:
    """Return where the header and the segment after it end, or 0 if that is not stated."""
    position = 0
    for _ in ("header", "segment"):
        position += len(_EBML)
        if position >= len(head):
            return 0
        width = 9 - head[position].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[position : position + width]) & unknown
        if length == unknown:
            return 0
        position += width + length
    return position


def _has_cut_box(file: BinaryIO, size: int) -> bool:
    position = 0
    while position + 8 <= size:
        file.seek(position)
        box = file.read(16)
        length = int.from_bytes(box[:4])
        if length == 1:
            length = int.from_bytes(box[8:])
        if length < 8:
            return False
        position += length
        if position > size:
            # Cameras append data of their own, which reads as an overlong box of no known type.
            return box[4:8] in _MEDIA_BOXES
    return False
