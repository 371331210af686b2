"""Opens live sources: a network address, a pipe or a growing file."""

import os
import threading
import time
from contextlib import suppress
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np

from cdva.video.addresses import is_url
from cdva.video.decoding import Decoded
from cdva.video.network import NetworkInput, network_input
from cdva.video.picture import Frame
from cdva.video.reader import Video
from cdva.video.sources import Input, Pipe, label_of, make_input, open_path

StreamSource = str | os.PathLike[str] | BinaryIO

_QUICK_START = {"probesize": "1000000", "analyzeduration": "500000", "fpsprobesize": "3"}
_POLL_SECONDS = 0.05
_MP4_HEAD_BYTES = 1 << 16


def open_stream(
    source: StreamSource,
    follow: bool = False,
    timeout: float = 10.0,
    threads: int | None = None,
    stop: threading.Event | None = None,
    programme: int | None = None,
    sound: bool = False,
) -> "LiveVideo":
    """Open a URL, a pipe or a file for one pass that starts quickly. Raises VideoError.

    With `follow`, a file is read on as it grows. It ends when it has not grown for `timeout` seconds, which
    may be infinite, or once `stop` is set. A network stream that is silent for that long ends too, and is
    marked as damaged. `programme` and `sound` are as for `open_video`.
    """
    stream: Input
    patience, stop = timeout if follow else 0, stop or threading.Event()
    if isinstance(source, str) and is_url(source):
        stream = network_input(source, timeout, stop)
    elif isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        if _is_plain_mp4(path):
            return LiveVideo(make_input(path), threads, programme, sound)
        stream = _Growing(open_path(path), path, True, patience, stop)
    else:
        stream = _Growing(source, label_of(source), False, patience, stop)
    stream.options |= _QUICK_START
    return LiveVideo(stream, threads, programme, sound)


class LiveVideo(Video):
    """A video that may come from an address."""

    @property
    def is_broadcast(self) -> bool:
        """Whether it comes from an address and has no stated end, so that a new connection would go on."""
        return isinstance(self._source, NetworkInput) and not self._source.has_end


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
