"""Video in, descriptor out: samples, keyframes, segments and rate control."""

from cdva.encoder.files import encode, encode_file
from cdva.encoder.settings import Settings
from cdva.encoder.stream import StreamEncoder

__all__ = ["Settings", "StreamEncoder", "encode", "encode_file"]
