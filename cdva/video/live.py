"""Opens live sources: a network address, a pipe or a growing file."""

import os
import time
from contextlib import ExitStack
from typing import BinaryIO
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from cdva.video.reader import Video
from cdva.video.sources import Input, Pipe, describe, label_of, open_path

_SCHEMES = ("http", "https", "rtmp", "rtmps", "rtsp", "rtsps", "rtp", "srt", "tcp", "udp")
# Without "file", so that a remote playlist cannot name a local one.
_PROTOCOLS = ",".join((*_SCHEMES, "tls", "crypto"))
_QUICK_START = {"probesize": "1000000", "analyzeduration": "500000", "fpsprobesize": "3"}
_POLL_SECONDS = 0.05


def open_stream(
    source: str | os.PathLike[str] | BinaryIO,
    follow: bool = False,
    timeout: float = 10.0,
    threads: int | None = None,
) -> Video:
    """Open a URL, a pipe or a file for one pass that starts quickly. Raises VideoError.

    With `follow`, a file is read on as it grows. It ends when it has not grown for `timeout` seconds, which
    may be infinite. A network stream that is silent for that long ends too, and is marked as damaged.
    """
    stream: Input
    if isinstance(source, str) and is_stream_url(source):
        stream = _Network(source, timeout)
    elif isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        stream = _Growing(open_path(path), path, True, timeout if follow else 0)
    else:
        stream = _Growing(source, label_of(source), False, timeout if follow else 0)
    stream.options |= _QUICK_START
    return Video(stream, threads)


def is_stream_url(text: str) -> bool:
    scheme, separator, _ = text.partition("://")
    return bool(separator) and scheme in _SCHEMES


class _Growing(Pipe):
    def __init__(self, file: BinaryIO, label: str, owned: bool, patience: float) -> None:
        super().__init__(file, label, owned)
        # The end of a true pipe is final.
        self._patience = patience if patience and file.seekable() else 0

    def _read_some(self, size: int) -> bytes:
        deadline = time.monotonic() + self._patience
        while not (data := super()._read_some(size)):
            if time.monotonic() >= deadline:
                self._patience = 0
                break
            time.sleep(_POLL_SECONDS)
        return data


class _Network(Input):
    def __init__(self, url: str, timeout: float) -> None:
        # Passwords and tokens stay out of messages and descriptors.
        parts = urlsplit(url)
        super().__init__(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
        self.options = {"protocol_whitelist": _PROTOCOLS}
        self._url = url
        self._timeout = timeout

    def _open_container(self, resources: ExitStack) -> InputContainer:
        return self._demux(self._url, self._timeout)

    def _why_unopened(self, error: av.FFmpegError | OSError) -> str:
        if isinstance(error, av.ExitError):
            return f"no answer within {self._timeout:g} s"
        return "not a video stream" if isinstance(error, av.InvalidDataError) else describe(error)
