"""The only code that touches the decoder: upright frames with true times. PyAV loads on first use."""

from typing import TYPE_CHECKING

from cdva.lazy import lazy_names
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

__getattr__ = lazy_names(
    __name__,
    {
        "picture": ("Frame",),
        "reader": ("Video", "open_video"),
        "writer": ("VideoWriter",),
        "live": ("open_stream",),
    },
)
