"""What a source's subtitle tracks say, for telling whether another file has them too."""

import hashlib
import os
from contextlib import ExitStack, closing
from typing import Any

import av

from cdva.video.sources import describe, make_input


def subtitle_digests(path: str | os.PathLike[str]) -> list[bytes]:
    """Return a digest of each track's words, whatever format holds them, or of its pictures."""
    with closing(make_input(path)) as source, ExitStack() as resources:
        container = source.open(resources)
        digests = {stream.index: hashlib.sha256() for stream in container.streams.subtitles}
        try:
            for packet in container.demux(*container.streams.subtitles) if digests else ():
                if packet.size:
                    digests[packet.stream_index].update(_content(packet))
        except (av.FFmpegError, OSError) as error:
            raise source.error(describe(error)) from error
        return [digest.digest() for digest in digests.values()]


def _content(packet: av.Packet) -> bytes:
    lines: Any = packet.decode() if packet.stream and packet.stream.codec_context else None
    if lines is None or any(line.type != b"ass" for line in lines):
        return bytes(packet)
    return b"".join(b"".join(line.dialogue.split()) for line in lines)
