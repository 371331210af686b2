"""The plain fields of the format, and the checksummed chunks that hold them."""

import zlib

from cdva.codec.limits import MAX_NUMBER, MAX_PART_BYTES, MAX_STRING_BYTES
from cdva.descriptor import BOX_UNITS, Box

CHECKSUM_BYTES = 4
MAX_NUMBER_BYTES = 8


class FormatError(ValueError):
    """Bytes or records break the format. The reader adds the file's name."""


class CutOffError(FormatError):
    """The stream ends where more must follow."""


def check_range(what: str, value: int, low: int, high: int) -> int:
    if not low <= value <= high:
        raise FormatError(f"{what} is {value}, outside {low}..{high}")
    return value


def pack_numbers(*values: int) -> bytes:
    """Write each in groups of seven bits, the lowest first."""
    packed = bytearray()
    for value in map(int, values):
        check_range("a count, size or step in time", value, 0, MAX_NUMBER)
        while value > 0x7F:
            packed.append(value & 0x7F | 0x80)
            value >>= 7
        packed.append(value)
    return bytes(packed)


def pack_signed(value: int) -> bytes:
    return pack_numbers(2 * value if value >= 0 else -2 * value - 1)


def pack_string(value: bytes) -> bytes:
    return pack_numbers(len(value)) + value


def pack_text(text: str) -> bytes:
    return pack_string(text.encode("utf-8", "surrogateescape"))


def pack_box(box: Box) -> bytes:
    """Write the four margins, which are mostly 0."""
    return pack_numbers(box.left, box.top, BOX_UNITS - box.right, BOX_UNITS - box.bottom)


def checksum(data: bytes, seed: int = 0) -> bytes:
    return zlib.crc32(data, seed).to_bytes(CHECKSUM_BYTES, "little")


def pack_chunk(tag: bytes, payload: bytes) -> bytes:
    check_range("a chunk's size", len(payload), 0, MAX_PART_BYTES)
    framed = tag + pack_string(payload)
    return framed + checksum(framed)


def without_checksum(what: str, data: bytes, seed: int = 0) -> bytes:
    """Verify the checksum that `data` ends with."""
    body = data[:-CHECKSUM_BYTES]
    if checksum(body, seed) != data[-CHECKSUM_BYTES:]:
        raise FormatError(f"wrong checksum of {what}")
    return body


class Cursor:
    """Reads fields in order. Each is named for the error, and has its limits."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self._data = data
        self.position = position

    @property
    def remaining(self) -> int:
        return len(self._data) - self.position

    def take(self, what: str, size: int) -> bytes:
        if size > self.remaining:
            raise FormatError(f"{what} is missing")
        self.position += size
        return self._data[self.position - size : self.position]

    def number(self, what: str, low: int = 0, high: int = MAX_NUMBER) -> int:
        value = shift = 0
        for byte in self._data[self.position : self.position + MAX_NUMBER_BYTES]:
            self.position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return check_range(what, value, low, high)
            shift += 7
        raise FormatError(f"{what} is {'too long' if shift == 7 * MAX_NUMBER_BYTES else 'missing'}")

    def signed(self, what: str) -> int:
        folded = self.number(what)
        return (folded >> 1) ^ -(folded & 1)

    def string(self, what: str) -> bytes:
        return self.take(what, self.number(f"the length of {what}", 0, MAX_STRING_BYTES))

    def text(self, what: str) -> str:
        return self.string(what).decode("utf-8", "surrogateescape")

    def box(self) -> Box:
        left, top, right, bottom = [self.number("a box's margin") for _ in range(4)]
        if max(left + right, top + bottom) >= BOX_UNITS:
            raise FormatError("a box is empty")
        return Box(left, top, BOX_UNITS - right, BOX_UNITS - bottom)

    def extensions(self) -> dict[int, bytes]:
        """Read the fields that end a payload, by type. Of a type that comes again, the first counts."""
        found: dict[int, bytes] = {}
        while self.remaining:
            kind = self.number("an extension's type")
            found.setdefault(kind, self.take("an extension", self.number("an extension's size")))
        return found


def open_chunk(chunk: bytes, tag: bytes) -> Cursor:
    """Return a cursor on the payload of a whole chunk. The checksum is not looked at."""
    cursor = Cursor(chunk, len(tag))
    return Cursor(cursor.take("a chunk's payload", cursor.number("a chunk's size")))
