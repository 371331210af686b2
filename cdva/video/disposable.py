"""Recognises H.264 and HEVC packets that no other picture refers to, from their NAL unit headers."""

from collections.abc import Iterator

_START_CODE = b"\0\0\1"
_H264_SLICES = range(1, 6)
_HEVC_SLICES = range(32)
_HEVC_NON_REFERENCE = range(0, 15, 2)
_HEVC_SEQUENCE_PARAMETERS = 33
_HEVC_LASTING = (32, 33, 34, 36, 37)  # Parameter sets and end markers, which later pictures need.
_HVCC_FIXED_BYTES = 22


class H264Packets:
    def __init__(self, extradata: bytes) -> None:
        self._length_bytes = (extradata[4] & 3) + 1 if len(extradata) > 4 and extradata[0] == 1 else 0

    def is_disposable(self, data: bytes) -> bool:
        for header in _headers(data, self._length_bytes):
            # Parameter sets have a nal_ref_idc too, so a packet that brings one is kept.
            if header[0] & 0x60:
                return False
            if header[0] & 0x1F in _H264_SLICES:
                return True
        return False


class HevcPackets:
    """A sub-layer non-reference picture may serve higher temporal layers, so only the top layer's can go."""

    def __init__(self, extradata: bytes) -> None:
        self._top_layer: int | None = None
        is_hvcc = len(extradata) > _HVCC_FIXED_BYTES and not extradata.startswith((_START_CODE, b"\0\0\0\1"))
        self._length_bytes = (extradata[21] & 3) + 1 if is_hvcc else 0
        for header in _hvcc_headers(extradata) if is_hvcc else _headers(extradata, 0):
            self._read_type(header)

    def is_disposable(self, data: bytes) -> bool:
        lasting = False
        for header in _headers(data, self._length_bytes):
            kind = self._read_type(header)
            if kind in _HEVC_SLICES:
                return not lasting and kind in _HEVC_NON_REFERENCE and (header[1] & 7) - 1 == self._top_layer
            lasting |= kind in _HEVC_LASTING
        return False

    def _read_type(self, header: bytes) -> int:
        kind = header[0] >> 1 & 0x3F
        in_base_layer = not (header[0] & 1 or header[1] >> 3)
        if kind == _HEVC_SEQUENCE_PARAMETERS and in_base_layer:
            self._top_layer = header[2] >> 1 & 7
        return kind


def _headers(data: bytes, length_bytes: int) -> Iterator[bytes]:
    """Yield the first three bytes of each NAL unit. Without `length_bytes`, start codes part the units."""
    position = 0
    while True:
        if length_bytes:
            start = position + length_bytes
            length = int.from_bytes(data[position:start])
            position = start + length
            if not length or position > len(data):
                return
        else:
            position = start = data.find(_START_CODE, position) + len(_START_CODE)
            if start < len(_START_CODE):
                return
        if start + 3 > len(data):
            return
        yield data[start : start + 3]


def _hvcc_headers(record: bytes) -> Iterator[bytes]:
    position = _HVCC_FIXED_BYTES + 1
    for _ in range(record[_HVCC_FIXED_BYTES]):
        count = int.from_bytes(record[position + 1 : position + 3])
        position += 3
        for _ in range(count):
            if position + 5 > len(record):
                return
            yield record[position + 2 : position + 5]
            position += 2 + int.from_bytes(record[position : position + 2])
