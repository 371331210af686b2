"""The only code that touches the decoder: upright frames with true times. PyAV loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from cdva.video.discovery import find_media, is_media_name
from cdva.video.fingerprint import fingerprint

if TYPE_CHECKING:
    from cdva.video.live import open_stream
    from cdva.video.picture import Frame
    from cdva.video.reader import Video, open_video
    from cdva.video.writer import VideoWriter

__all__ = [
    "Frame",
    "Video",
    "VideoWriter",
    "find_media",
    "fingerprint",
    "is_media_name",
    "open_stream",
    "open_video",
]

_MODULES = {
    "Frame": "picture",
    "Video": "reader",
    "VideoWriter": "writer",
    "open_stream": "live",
    "open_video": "reader",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
