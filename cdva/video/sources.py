"""Where the bytes come from: a local file, a file object or a pipe.

FFmpeg is handed nameless bytes and no protocol. So no name is ever read as an address or a pattern, and no
playlist can make it open anything else.
"""

import io
import logging
import os
import stat
from contextlib import ExitStack
from functools import cached_property
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer

from cdva.descriptor import MAX_PICTURE_SIDE
from cdva.errors import ArgumentError, CdvaError, VideoError
from cdva.video.digests import fingerprint_file
from cdva.video.photos import Photo, developer_of, may_be_photo
from cdva.video.truncation import is_cut_off

MAX_PIXELS = 1 << 27
DECODER_LIMITS = {"max_pixels": str(MAX_PIXELS)}

_HEAD_BYTES = 64
_LARGEST_PIPED_PHOTO = 1 << 30
_PLAYLIST_STARTS = (b"#EXTM3U", b"ffconcat", b"[playlist]", b"v=0")


class Input:
    """One source of video, which can be opened again and again if it is `seekable`."""

    seekable = False

    def __init__(self, label: str) -> None:
        self.label = label
        self.name = os.path.basename(label)
        self.size = 0
        self.head = b""
        self.photo: Photo | None = None
        self.options = {"protocol_whitelist": "none"}
        self._warned: set[str] = set()

    @property
    def fingerprint(self) -> bytes:
        return b""

    @property
    def cut_off(self) -> bool:
        return False

    def open(self, resources: ExitStack) -> InputContainer:
        """Open the container from its start, to be closed with `resources`."""
        try:
            container = self._open_container(resources)
        except (av.FFmpegError, OSError) as error:
            self.raise_deferred()
            raise self.error(self._why_unopened(error)) from error
        resources.callback(container.close)
        self.raise_deferred()
        return container

    def error(self, cause: str) -> VideoError:
        label = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in self.label)
        return VideoError(f"{label}: {cause}")

    def check_size(self, width: int, height: int) -> None:
        if width * height > MAX_PIXELS:
            raise self.error(f"the picture, {width}x{height}, is over the limit of {MAX_PIXELS:,} pixels")
        if max(width, height) > MAX_PICTURE_SIDE:
            raise self.error(
                f"the picture, {width}x{height}, is over the limit of {MAX_PICTURE_SIDE:,} a side"
            )

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logging.getLogger("cdva").warning("%s", self.error(message))

    def raise_deferred(self) -> None:
        """Raise what went wrong inside a read, from where it could not pass through FFmpeg."""

    def close(self) -> None:
        """Release what this input itself opened."""

    def _open_container(self, resources: ExitStack) -> InputContainer:
        raise NotImplementedError

    def _demux(self, target: Any, timeout: float | None = None, **more: Any) -> InputContainer:
        container = av.open(
            target,
            "r",
            options=dict(DECODER_LIMITS),
            container_options=self.options,
            timeout=timeout,
            **more,
        )
        return cast(InputContainer, container)

    def _demux_seekable(self, file: BinaryIO) -> InputContainer:
        self.photo = self.photo or self._develop(file)
        file.seek(0)
        return self._demux(io.BytesIO(self.photo.tiff) if self.photo else file)

    def _develop(self, file: BinaryIO) -> Photo | None:
        try:
            develop = developer_of(file)
            file.seek(0)
            return develop(file, self.check_size) if develop else None
        except (VideoError, MemoryError):
            raise
        except CdvaError as error:
            raise self.error(str(error)) from error
        except Exception as error:  # Each library has errors of its own, and lets others through.
            cause = "is cut off" if self.cut_off else "is damaged, or of a kind that cannot be read"
            raise self.error(f"the photo {cause}") from error

    def _why_unopened(self, error: av.FFmpegError | OSError) -> str:
        if isinstance(error, MemoryError):
            return "out of memory"
        if not isinstance(error, av.FFmpegError):
            return describe(error)
        if not self.size:
            return "the file is empty"
        if self.head.startswith(_PLAYLIST_STARTS):
            return "a playlist, not a video; the files that it names are not opened"
        if self.cut_off:
            return "the file is cut off, and what is left cannot be read"
        if self.head[4:8] == b"ftyp":
            return "the MP4 index is missing or damaged"
        return "not a video or an image"


class _SeekableInput(Input):
    seekable = True

    @cached_property
    def fingerprint(self) -> bytes:
        with self._view() as file:
            return fingerprint_file(file)

    @cached_property
    def cut_off(self) -> bool:
        with self._view() as file:
            return is_cut_off(file)

    def _view(self) -> BinaryIO:
        """Return the bytes as a file with a position of its own."""
        raise NotImplementedError

    def _open_container(self, resources: ExitStack) -> InputContainer:
        file = resources.enter_context(self._view())
        self.head = file.read(_HEAD_BYTES)
        self.size = file.seek(0, os.SEEK_END)
        if not self.size:
            raise self.error("the file is empty")
        container = self._demux_seekable(file)
        # Taken now, since the file may be gone by the time that the trailer is wanted.
        _ = self.fingerprint, self.cut_off
        return container


class _LocalFile(_SeekableInput):
    def _view(self) -> BinaryIO:
        # Unwrapped, because a Ctrl-C that lands in Python code called by FFmpeg is lost.
        file = io.FileIO(self.label)
        file.name = ""
        return file


class _FileObject(_SeekableInput):
    def __init__(self, file: BinaryIO, label: str) -> None:
        super().__init__(label)
        self._file = file
        self._start = file.tell()

    def _view(self) -> BinaryIO:
        return cast(BinaryIO, _Window(self._file, self._start))


class _Window(io.RawIOBase):
    """A seekable file from `start` onwards."""

    def __init__(self, file: BinaryIO, start: int) -> None:
        self._file = file
        self._start = start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self._file.seek(self._start + self._position)
        data = self._file.read(size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            self._file.seek(0, os.SEEK_END)
            offset += self._file.tell() - self._start
        elif whence == os.SEEK_CUR:
            offset += self._position
        self._position = max(offset, 0)
        return self._position


class Pipe(Input):
    """Bytes that can be read once. The file is closed with the input only if it is `owned`."""

    def __init__(self, file: BinaryIO, label: str, owned: bool = False) -> None:
        super().__init__(label)
        self._file = file
        self._owned = owned
        self._deferred: BaseException | None = None

    def read(self, size: int) -> bytes:
        try:
            data = b"" if self._deferred else self._read_some(size)
        except BaseException as error:
            self._deferred = error
            return b""
        if self.size < _HEAD_BYTES:
            self.head += data[: _HEAD_BYTES - self.size]
        self.size += len(data)
        return data

    def raise_deferred(self) -> None:
        if isinstance(self._deferred, OSError):
            raise self.error(describe(self._deferred)) from self._deferred
        if self._deferred:
            raise self._deferred

    def close(self) -> None:
        if self._owned:
            self._file.close()

    def _read_some(self, size: int) -> bytes:
        # read1 returns what has arrived, where read would wait for a full buffer.
        return getattr(self._file, "read1", self._file.read)(size)

    def _open_container(self, resources: ExitStack) -> InputContainer:
        while len(self.head) < _HEAD_BYTES and self.read(_HEAD_BYTES - len(self.head)):
            pass
        if not may_be_photo(self.head):
            return self._demux(_Nameless(self))
        whole = io.BytesIO()
        whole.write(self.head)
        while data := self.read(1 << 20):
            if self.size > _LARGEST_PIPED_PHOTO:
                raise self.error("a photo of over 1 GiB cannot be read from a pipe")
            whole.write(data)
        return self._demux_seekable(whole)


class _Nameless:
    """A pipe from its start, though its head has been read."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe, self._head = pipe, io.BytesIO(pipe.head)

    def read(self, size: int) -> bytes:
        return self._head.read(size) or self._pipe.read(size)


def describe(error: av.FFmpegError | OSError) -> str:
    """Word a system error as the cause in a message."""
    if isinstance(error, FileNotFoundError):
        return "no such file"
    if isinstance(error, IsADirectoryError):
        return "a folder, not a video"
    cause = error.strerror or str(error)
    return cause[:1].lower() + cause[1:]


def label_of(file: BinaryIO) -> str:
    name = getattr(file, "name", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else "<stream>"


def open_path(path: str) -> BinaryIO:
    """Open a local file for reading, or raise VideoError."""
    try:
        return io.FileIO(path)
    except OSError as error:
        raise Input(path).error(describe(error)) from error


def make_input(source: str | os.PathLike[str] | BinaryIO) -> Input:
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        file = open_path(path)
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return Pipe(file, path, owned=True)
        file.close()
        return _LocalFile(path)
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise ArgumentError("source", f"must be a path or a binary file, not {type(source).__name__}")
    if hasattr(source, "seekable") and source.seekable():
        return _FileObject(source, label_of(source))
    return Pipe(source, label_of(source))
