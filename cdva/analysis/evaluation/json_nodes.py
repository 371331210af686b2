"""JSON whose faults, of syntax or of shape, are reported with their line."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cdva.analysis.delimited import read_text
from cdva.errors import CdvaError
from cdva.files import atomic_write

_VISIBLE = re.compile(r"\S")
_NEXT_TOKEN = re.compile(r"[^\s,:]")


class _Object(dict[str, Any]):
    """A JSON object that remembers a repeated key, whose first value would otherwise be lost unseen."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = None
        if len(self) < len(pairs):
            self.repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]


# Every number is a float, so that a huge integer becomes infinity and is refused as such.
_DECODER = json.JSONDecoder(object_pairs_hook=_Object, parse_int=float)


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _member_offsets(text: str, offset: int) -> dict[str | int, int]:
    """Return where each member starts in the valid object or list at `offset`."""
    starts, values = [], []
    position = offset + 1
    while (token := _NEXT_TOKEN.search(text, position)) and token[0] not in "]}":
        value, position = _DECODER.raw_decode(text, token.start())
        starts.append(token.start())
        values.append(value)
    if text[offset] == "[":
        return dict(enumerate(starts))
    return dict(zip(values[::2], starts[1::2], strict=True))


@dataclass(frozen=True, slots=True)
class Node:
    """A value, found by `keys` inside the value that starts at `offset` of the file's text."""

    value: Any
    path: Path
    source: str
    offset: int
    keys: tuple[str | int, ...] = ()

    def error(self, cause: str) -> CdvaError:
        offset = self.offset
        for key in self.keys:
            offset = _member_offsets(self.source, offset)[key]
        place = "".join(f"[{json.dumps(key, ensure_ascii=False)}]" for key in self.keys)
        return CdvaError(f"{self.path}:{_line_at(self.source, offset)}: {place}{place and ' '}{cause}")

    def expected(self, what: str) -> CdvaError:
        found = json.dumps(self.value, ensure_ascii=False)
        return self.error(f"should be {what}, not {found if len(found) < 40 else found[:36] + ' ...'}")

    def __contains__(self, key: str) -> bool:
        return self._object().get(key) is not None

    def __getitem__(self, key: str) -> "Node":
        if key not in self._object():
            raise self.error(f'lacks "{key}"')
        return self._child(key)

    def members(self) -> Iterator[tuple[str, "Node"]]:
        return ((key, self._child(key)) for key in self._object())

    def elements(self) -> list["Node"]:
        if not isinstance(self.value, list):
            raise self.expected("a list")
        return [self._child(index) for index in range(len(self.value))]

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value:
            raise self.expected("a name in quotation marks")
        return self.value

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.expected("true or false")
        return self.value

    def number(self) -> float:
        if not _is_number(self.value):
            raise self.expected("a number")
        return self.value

    def numbers(self) -> dict[str, float]:
        """Return an object of numbers, without the cost of a node for each."""
        for key, value in self._object().items():
            if not _is_number(value):
                raise self._child(key).expected("a number")
        return self.value

    def _child(self, key: str | int) -> "Node":
        return Node(self.value[key], self.path, self.source, self.offset, (*self.keys, key))

    def _object(self) -> _Object:
        if not isinstance(self.value, _Object):
            raise self.expected("an object")
        if self.value.repeated is not None:
            raise self._child(self.value.repeated).error("is given twice")
        return self.value


def _is_number(value: object) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def read_json_lines(path: Path) -> Iterator[Node]:
    """Yield the values that follow one another in a file, however they are spread over lines."""
    text = read_text(path)
    position = 0
    while start := _VISIBLE.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # A line that was cut short fails only at the next one, so name the last line that was read.
            read = text[: error.pos].rstrip()
            at_next_value = text[error.pos - 1 : error.pos + 1] in ("\n{", "\n") and error.pos > start.start()
            line = _line_at(read, len(read)) if at_next_value else error.lineno
            cause = "the value is cut short" if at_next_value else f"{error.msg} (column {error.colno})"
            raise CdvaError(f"{path}:{line}: this is not valid JSON: {cause}") from None
        except RecursionError:
            raise CdvaError(f"{path}:{_line_at(text, start.start())}: this is nested too deeply") from None
        yield Node(value, path, text, start.start())


def read_json(path: Path) -> Node:
    values = read_json_lines(path)
    if (first := next(values, None)) is None:
        raise CdvaError(f"{path}:1: the file is empty")
    if (second := next(values, None)) is not None:
        raise second.error("a second JSON value starts here, where the file should end")
    return first


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value).encode() + b"\n")
