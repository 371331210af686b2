"""Opens live sources: a network address, a pipe or a growing file."""

import os
import re
import threading
import time
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from cdva.video.decoding import Decoded
from cdva.video.picture import Frame
from cdva.video.reader import Video
from cdva.video.sources import Input, Pipe, describe, label_of, make_input, open_path
from cdva.video.streams import stated_rate

StreamSource = str | os.PathLike[str] | BinaryIO

_SCHEMES = ("http", "https", "rtmp", "rtmps", "rtsp", "rtsps", "rtp", "srt", "tcp", "udp")
# Without "file", so that a remote playlist cannot name a local one.
_PROTOCOLS = ",".join((*_SCHEMES, "tls", "crypto"))
_QUICK_START = {"probesize": "1000000", "analyzeduration": "500000", "fpsprobesize": "3"}
_POLL_SECONDS = 0.05
_MP4_HEAD_BYTES = 1 << 16
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)(.*)", re.DOTALL)


def open_stream(
    source: StreamSource,
    follow: bool = False,
    timeout: float = 10.0,
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> "LiveVideo":
    """Open a URL, a pipe or a file for one pass that starts quickly. Raises VideoError.

    With `follow`, a file is read on as it grows. It ends when it has not grown for `timeout` seconds, which
    may be infinite, or once `stop` is set. A network stream that is silent for that long ends too, and is
    marked as damaged.
    """
    stream: Input
    patience, stop = timeout if follow else 0, stop or threading.Event()
    if isinstance(source, str) and is_url(source):
        stream = _Network(source, timeout)
    elif isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        if _is_plain_mp4(path):
            return LiveVideo(make_input(path), threads)
        stream = _Growing(open_path(path), path, True, patience, stop)
    else:
        stream = _Growing(source, label_of(source), False, patience, stop)
    stream.options |= _QUICK_START
    return LiveVideo(stream, threads)


class LiveVideo(Video):
    """A video that also tells what its header says of the stream."""

    @property
    def frame_rate(self) -> Fraction | None:
        return stated_rate(self._decoder._stream)

    @property
    def is_broadcast(self) -> bool:
        """Whether it comes from an address and has no stated end, so that a new connection would go on."""
        return isinstance(self._source, _Network) and not self._source.has_end


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def public_address(url: str) -> str:
    """Return an address without the parts that can hold a password, a token or a stream key."""
    parts = _URL.match(url)
    assert parts
    scheme, authority, rest = parts.groups()
    if "@" in rest:
        # A password with an unescaped slash cannot be told from the host and the path.
        return f"{scheme}://..."
    host, *options = re.split(r"[\s;&]", authority.rpartition("@")[2])
    *folders, name = re.split(r"[\s;&?#]", rest)[0].removeprefix("/").split("/")
    if options or scheme.lower().startswith("rtmp") or not name:
        return f"{scheme}://{host}"
    return f"{scheme}://{host}/{'.../' * bool(folders)}{name}"


def blank_frame(seconds: float) -> Frame:
    """Return a black frame, to stand for a stretch in which nothing arrived."""
    picture = av.VideoFrame.from_ndarray(np.zeros((36, 64, 3), np.uint8), "rgb24")
    return Frame(Decoded(seconds, picture, Fraction(1)), 0)


def _is_plain_mp4(path: str) -> bool:
    """Tell an MP4 that is not fragmented. It cannot grow, and its index may lie at its end."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            head = file.read(_MP4_HEAD_BYTES)
            return head[4:8] == b"ftyp" and b"mvex" not in head
    return False


class _Growing(Pipe):
    def __init__(
        self, file: BinaryIO, label: str, owned: bool, patience: float, stop: threading.Event
    ) -> None:
        super().__init__(file, label, owned)
        # The end of a true pipe is final.
        self._patience = patience if patience and file.seekable() else 0
        self._stop = stop

    def _read_some(self, size: int) -> bytes:
        deadline = time.monotonic() + self._patience
        while not (data := super()._read_some(size)):
            if time.monotonic() >= deadline or self._stop.wait(_POLL_SECONDS):
                self._patience = 0
                break
        return data


class _Network(Input):
    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(public_address(url))
        if url.partition(":")[0] not in _SCHEMES:
            raise self.error(f"an address must start with one of {', '.join(_SCHEMES)}")
        self.options = {"protocol_whitelist": _PROTOCOLS}
        self.has_end = False
        self._url = url
        self._timeout = timeout

    def _open_container(self, resources: ExitStack) -> InputContainer:
        try:
            container = self._demux(self._url, self._timeout)
        except (av.FFmpegError, OSError) as error:
            # Not chained, as FFmpeg's own error quotes the whole address.
            raise self.error(self._why_unopened(error)) from None
        # The size of a playlist says nothing of its stream.
        has_size = (container.size or 0) > 0 and container.format.name not in ("hls", "dash")
        self.has_end = has_size or (container.duration or 0) > 0
        return container

    def _why_unopened(self, error: av.FFmpegError | OSError) -> str:
        if isinstance(error, av.ExitError):
            return f"no answer within {self._timeout:g} s"
        return "not a video stream" if isinstance(error, av.InvalidDataError) else describe(error)
