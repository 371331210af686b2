"""Compact video descriptors: encode a video once, then find its copies with exact times.

Each name is imported on first use, so that a program pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cdva.codec import read
    from cdva.descriptor import Descriptor
    from cdva.encoder import Settings, encode, encode_file
    from cdva.encoder.training import train
    from cdva.errors import CdvaError
    from cdva.library import Library, match
    from cdva.matching import Match, Scoring, SharedSegment

__all__ = [
    "CdvaError",
    "Descriptor",
    "Library",
    "Match",
    "Scoring",
    "Settings",
    "SharedSegment",
    "encode",
    "encode_file",
    "match",
    "read",
    "train",
]

_NAMES = {
    "codec": ("read",),
    "descriptor": ("Descriptor",),
    "encoder": ("Settings", "encode", "encode_file"),
    "encoder.training": ("train",),
    "errors": ("CdvaError",),
    "library": ("Library", "match"),
    "matching": ("Match", "Scoring", "SharedSegment"),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
