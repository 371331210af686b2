"""JSON with types, whose faults are reported with their place."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import msgspec

from cdva.analysis.delimited import read_text
from cdva.errors import CdvaError
from cdva.files import JSON, write_output

Name = Annotated[str, msgspec.Meta(min_length=1)]
Number = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]

_VISIBLE = re.compile(r"\S")


def member_place(place: str, key: str | int) -> str:
    return f"{place}[{json.dumps(key, ensure_ascii=False)}]"


def typed(value: object, kind: Any, place: str) -> Any:
    """Return `value` as a `kind`, or raise an error that starts with the place of the fault."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        # msgspec does not say under which key of a dict it failed, and here the keys are the videos.
        if isinstance(value, dict | list) and get_origin(kind) is type(value):
            for key, member in value.items() if isinstance(value, dict) else enumerate(value):
                typed(member, get_args(kind)[-1], member_place(place, key))
        cause = re.sub(r"`float` [<>]= \S+e\+308", "a finite number", str(error))
        raise CdvaError(f"{place}: {cause}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError(f'"{Counter(key for key, _ in pairs).most_common(1)[0][0]}" is given twice')
    return members


def read_json_values(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the place and the value of each that follows another, however they are spread over lines."""
    # Python's own parser, as msgspec's drops a repeated key in silence and counts bytes, not lines.
    decoder, text = json.JSONDecoder(object_pairs_hook=_without_repeats), read_text(path)
    line, start, end = 1, 0, 0
    while visible := _VISIBLE.search(text, end):
        line, start = line + text.count("\n", start, visible.start()), visible.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"{error.msg} (line {error.lineno}, column {error.colno})"
            raise CdvaError(f"{path}:{line}: this is not valid JSON: {cause}") from None
        except (ValueError, RecursionError) as error:
            raise CdvaError(f"{path}:{line}: {error}") from None
        yield f"{path}:{line}", value


def read_json(path: Path, kind: Any) -> Any:
    values = read_json_values(path)
    if (first := next(values, None)) is None:
        raise CdvaError(f"{path}:1: the file is empty")
    if second := next(values, None):
        raise CdvaError(f"{second[0]}: a second JSON value starts here, where the file should end")
    return typed(first[1], kind, str(path))


def write_json(path: Path, value: object) -> None:
    with write_output(path, JSON) as file:
        file.write(json.dumps(value).encode() + b"\n")
