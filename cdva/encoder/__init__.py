"""Video in, descriptor out: samples, keyframes, segments and rate control."""

from typing import TYPE_CHECKING

from cdva.lazy import lazy_names

if TYPE_CHECKING:
    from cdva.encoder.files import encode, encode_file
    from cdva.encoder.settings import Settings
    from cdva.encoder.stream import StreamEncoder

__all__ = ["Settings", "StreamEncoder", "encode", "encode_file"]

__getattr__ = lazy_names(
    __name__, {"files": ("encode", "encode_file"), "settings": ("Settings",), "stream": ("StreamEncoder",)}
)
