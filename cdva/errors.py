"""The errors that bad input causes. Each message is one line that names the file and the cause."""

import os
from numbers import Integral
from pathlib import Path
from types import UnionType
from typing import Any, Self


class CdvaError(Exception):
    """A fault in the input or the set-up, as opposed to a bug."""


class ArgumentError(CdvaError):
    """A bad argument, or several that are bad together. A command names them as its own options."""

    def __init__(self, arguments: str | tuple[str, ...], problem: str) -> None:
        super().__init__(arguments, problem)
        self.arguments = (arguments,) if isinstance(arguments, str) else arguments
        self.problem = problem

    def __str__(self) -> str:
        return f"{' and '.join(self.arguments)} {self.problem}"


class VideoError(CdvaError):
    """A video or image cannot be read."""


class DescriptorError(CdvaError):
    """A descriptor is damaged, or is none."""


class ModelError(CdvaError):
    """Weights or tables are missing, or two descriptors were made with different ones."""


class Fault(str):
    """The line that says what is wrong with a file that a job went on without. `path` is that file."""

    path: Path

    def __new__(cls, path: str | os.PathLike[str], line: str) -> Self:
        fault = super().__new__(cls, line)
        fault.path = Path(path)
        return fault

    def __getnewargs__(self) -> tuple[Path, str]:  # type: ignore[override]
        return self.path, str(self)


def describe(error: BaseException) -> str:
    """Word any error as one line."""
    if isinstance(error, CdvaError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(f"unexpected {type(error).__name__}: {error}".split()).removesuffix(":")


def require_type(argument: str, value: object, types: type | UnionType, expected: str) -> None:
    if not isinstance(value, types):
        raise ArgumentError(argument, f"must be {expected}, not {type(value).__name__}")


def require_path(argument: str, value: object) -> None:
    require_type(argument, value, str | os.PathLike, "a path")


def require_count(argument: str, value: Any) -> None:
    """Let pass a whole number from 1 on, or None."""
    require_type(argument, value, Integral | None, "a whole number")
    if value is not None and value < 1:
        raise ArgumentError(argument, f"must be at least 1, not {value}")
