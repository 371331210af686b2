"""Sources with an address: downloads, playlists, cameras and other streams."""

import io
import re
import ssl
import threading
import time
from contextlib import ExitStack
from typing import Any
from urllib.parse import urljoin

import av
from av.container import InputContainer

from cdva.video.addresses import public_address
from cdva.video.sources import Input, describe
from cdva.video.web_files import WEB_ERRORS, WEB_SCHEMES, WebClient, WebFile, trusted_certificates, web_cause

_STREAM_SCHEMES = ("rtmp", "rtmps", "rtsp", "rtsps", "rtp", "srt", "tcp", "udp")
_SECURE_STREAM_SCHEMES = ("rtmps", "rtsps")
# Without "file", so that a remote playlist cannot name a local one.
_PROTOCOLS = ",".join((*_STREAM_SCHEMES, "tls", "httpproxy"))
# FFmpeg reloads a playlist after a segment's time and then after each half, so news may take this many.
_SEGMENTS_BETWEEN_NEWS = 1.5
_RETRY_SECONDS = 0.5
_LARGEST_IN_MEMORY = 1 << 28
_PLAYLIST_START = b"#EXTM3U"
_TARGET_DURATION = re.compile(r"#EXT-X-TARGETDURATION:\s*(\d{1,6})")
_PLAYLIST_ADDRESS = re.compile(r'^[^#\s][^\r\n]*|(?<=URI=")[^"]+', re.MULTILINE)
_ENCRYPTED = "crypto+"


class NetworkInput(Input):
    """A stream that FFmpeg's own protocols read. `has_end` says that it stated a length or a duration."""

    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(public_address(url))
        self.options = {"protocol_whitelist": _PROTOCOLS}
        if url.startswith("rtsp"):
            # UDP does not come back through NAT. It is still used with a camera that refuses TCP.
            self.options["rtsp_flags"] = "prefer_tcp"
        if url.startswith(_SECURE_STREAM_SCHEMES):
            self.options |= {"tls_verify": "1", "ca_file": trusted_certificates()}
        self.has_end = False
        self._url, self._timeout = url, timeout

    def _open_container(self, resources: ExitStack) -> InputContainer:
        try:
            container = self._connect(resources)
        except (av.FFmpegError, *WEB_ERRORS) as error:
            self.raise_deferred()
            # Not chained, as the error itself quotes the whole address.
            raise self.error(self._why_unconnected(error)) from None
        self.has_end |= (container.duration or 0) > 0
        return container

    def _connect(self, resources: ExitStack) -> InputContainer:
        return self._demux(self._url, self._timeout)

    def _why_unconnected(self, error: Exception) -> str:
        if not isinstance(error, av.FFmpegError):
            return web_cause(error, self._timeout)
        if isinstance(error, av.ExitError):
            return f"no answer within {self._timeout:g} s"
        if isinstance(error, av.InvalidDataError):
            return "not a video stream"
        if self._url.startswith(_SECURE_STREAM_SCHEMES) and type(error) is av.error.OSError:
            return "the secure connection failed; is its authority in the file that SSL_CERT_FILE names?"
        return describe(error)


class WebInput(NetworkInput):
    """A download, an endless response, or a playlist with all that it names."""

    def __init__(self, url: str, timeout: float, stop: threading.Event) -> None:
        super().__init__(url, timeout)
        self._client, self._stop = WebClient(timeout), stop
        self._main: WebFile | None = None
        self._playlists: dict[str, tuple[bytes, float]] = {}
        self._refusal: str | None = None
        self._last_failure: str | None = None
        self._is_open = False

    @property
    def cut_off(self) -> bool:
        return bool(self._last_failure or (self._main and self._main.failure))

    def raise_deferred(self) -> None:
        if self._refusal:
            raise self.error(self._refusal) from None

    def _connect(self, resources: ExitStack) -> InputContainer:
        self._main = file = resources.enter_context(WebFile(self._client, self._url))
        if file.peek().startswith(_PLAYLIST_START):
            container = self._demux(self._playlist(file), format="hls", io_open=self._open_part)
        else:
            container = self._demux(file, io_open=self._open_part)
        # The size of a playlist says nothing of its stream.
        self.has_end = file.size > 0 and container.format.name not in ("hls", "dash")
        self._is_open = True
        return container

    def _why_unconnected(self, error: Exception) -> str:
        failure = self._main and self._main.failure
        return self._last_failure or super()._why_unconnected(failure or error)

    def _open_part(self, url: str, flags: int, options: dict[str, str]) -> Any:
        """Open what a playlist names. One that fails is empty, as no exception can pass FFmpeg."""
        address = url.removeprefix(_ENCRYPTED)
        start, end = int(options.get("offset", 0)), int(options.get("end_offset", 0)) or None
        deadline = time.monotonic() + self._timeout * self._is_open
        while not self._stop.is_set():
            try:
                file = WebFile(self._client, address, start, end)
                if address != url:
                    return _decrypted(_whole(file), options)
                return self._playlist(file) if file.peek().startswith(_PLAYLIST_START) else file
            except WEB_ERRORS as error:
                cause = f"{public_address(address)}: {web_cause(error, self._timeout)}"
                if isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
                    self._refusal = cause
            # A segment is often listed a moment before it can be fetched.
            if self._refusal or time.monotonic() >= deadline:
                self._last_failure = cause
                if self._is_open and not self._refusal:
                    self.warn_once(f"left out {cause}")
                break
            self._stop.wait(_RETRY_SECONDS)
        return io.BytesIO()

    def _playlist(self, file: WebFile) -> io.BytesIO:
        """Return a playlist with its addresses in full, or nothing once it has had no news for too long."""
        data, now = _whole(file), time.monotonic()
        text, key = data.decode(errors="surrogateescape"), file.name.partition("?")[0]
        before, since = self._playlists.get(key, (b"", now))
        self._playlists[key] = data, since if data == before else now
        target = _TARGET_DURATION.search(text)
        if (
            target
            and data == before
            and now - since > self._timeout + _SEGMENTS_BETWEEN_NEWS * int(target[1])
        ):
            self._last_failure, text = "the playlist has stopped growing", ""
        # FFmpeg does not learn where a redirect led.
        text = _PLAYLIST_ADDRESS.sub(lambda found: urljoin(file.name, found[0]), text)
        playlist = io.BytesIO(text.encode(errors="surrogateescape"))
        playlist.name = self._url if file is self._main else file.name
        return playlist


def network_input(url: str, timeout: float, stop: threading.Event) -> NetworkInput:
    scheme = url.partition(":")[0]
    if scheme in WEB_SCHEMES:
        return WebInput(url, timeout, stop)
    source = NetworkInput(url, timeout)
    if scheme not in _STREAM_SCHEMES:
        raise source.error(f"an address must start with one of {', '.join((*WEB_SCHEMES, *_STREAM_SCHEMES))}")
    return source


def _whole(file: WebFile) -> bytes:
    data = bytearray()
    with file:
        while more := file.read(1 << 20):
            data += more
            if len(data) > _LARGEST_IN_MEMORY:
                raise OSError(f"a playlist or an encrypted segment is over {_LARGEST_IN_MEMORY:,} bytes")
    if file.failure:
        raise file.failure
    return bytes(data)


def _decrypted(data: bytes, options: dict[str, str]) -> io.BytesIO:
    """Undo HLS's AES-128, whose key FFmpeg has fetched."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
    from cryptography.hazmat.primitives.padding import PKCS7

    key, vector = (bytes.fromhex(options[name]) for name in ("key", "iv"))
    padded, unpadder = (
        Cipher(algorithms.AES(key), modes.CBC(vector)).decryptor().update(data),
        PKCS7(128).unpadder(),
    )
    return io.BytesIO(unpadder.update(padded) + unpadder.finalize())
