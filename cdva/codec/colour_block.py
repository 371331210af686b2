"""The colour block: three plain bytes for each keyframe."""

from collections.abc import Sequence

from cdva.codec.fields import Cursor, check_range
from cdva.descriptor import Colour

_GREY = 128


def encode(colours: Sequence[Colour]) -> bytes:
    return bytes(
        check_range("a colour's byte", value, 0, 255)
        for blue, red, saturation in colours
        for value in (blue + _GREY, red + _GREY, saturation)
    )


def decode(payload: bytes, count: int) -> list[Colour]:
    cursor = Cursor(payload)
    triples = (cursor.take("a keyframe's colour", 3) for _ in range(count))
    return [Colour(blue - _GREY, red - _GREY, saturation) for blue, red, saturation in triples]
