"""Compact video descriptors: encode a video once, then find its copies with exact times.

Each name is imported on first use, so that a program pays only for the libraries that it needs.
"""

import os
from typing import TYPE_CHECKING

from cdva.lazy import lazy_names

if TYPE_CHECKING:
    from cdva.codec import read
    from cdva.descriptor import Descriptor
    from cdva.encoder import Settings, encode, encode_file
    from cdva.encoder.training import train
    from cdva.errors import CdvaError
    from cdva.library import Library, match
    from cdva.library.batch import Batch
    from cdva.library.dedup import find_duplicates
    from cdva.library.watch import AiringEvent, WatchOptions, watch
    from cdva.matching import Match, Scoring, SharedSegment

# ONNX Runtime's official builds report to their maker unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "AiringEvent",
    "Batch",
    "CdvaError",
    "Descriptor",
    "Library",
    "Match",
    "Scoring",
    "Settings",
    "SharedSegment",
    "WatchOptions",
    "encode",
    "encode_file",
    "find_duplicates",
    "match",
    "read",
    "train",
    "watch",
]

__getattr__ = lazy_names(
    __name__,
    {
        "codec": ("read",),
        "descriptor": ("Descriptor",),
        "encoder": ("Settings", "encode", "encode_file"),
        "encoder.training": ("train",),
        "errors": ("CdvaError",),
        "library": ("Library", "match"),
        "library.batch": ("Batch",),
        "library.dedup": ("find_duplicates",),
        "library.watch": ("AiringEvent", "WatchOptions", "watch"),
        "matching": ("Match", "Scoring", "SharedSegment"),
    },
)
