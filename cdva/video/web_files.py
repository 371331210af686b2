"""HTTP and HTTPS resources as files for FFmpeg.

FFmpeg's own client hands no TLS option on from a playlist to its segments. They would be fetched unverified,
or not at all where its GnuTLS finds no certificates. So every request is made here.
"""

import io
import os
import ssl
import urllib.request
from http.client import HTTPException, HTTPResponse
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

import certifi

WEB_SCHEMES = ("http", "https")
WEB_ERRORS = (OSError, HTTPException, ValueError)
_URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;="


def trusted_certificates() -> str:
    """Return the file of trusted authorities: `SSL_CERT_FILE`, the system's, or else Mozilla's."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def web_cause(error: Exception, timeout: float) -> str:
    """Word a failed request without quoting its address, which may hold a token."""
    if isinstance(error, HTTPError):
        return f"the server answers {error.code} {error.reason}"
    reason = error.reason if isinstance(error, URLError) else error
    if isinstance(reason, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not accepted: {reason.verify_message.rstrip('.')} "
            "(SSL_CERT_FILE may name a file of authorities to trust)"
        )
    if isinstance(reason, TimeoutError):
        return f"no answer within {timeout:g} s"
    if isinstance(reason, OSError):
        return (reason.strerror or str(reason)).lower()
    return "not a valid HTTP address or answer"


class WebClient:
    """Keeps cookies, uses the environment's proxies, and gives an address's password to its host alone."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        context = ssl.create_default_context()
        context.load_verify_locations(trusted_certificates())
        proxies = urllib.request.getproxies()
        if "http" in proxies:
            proxies.setdefault("https", proxies["http"])  # As FFmpeg has it.
        # Listed one by one, since the usual opener also reads file: and ftp: addresses.
        self._opener = urllib.request.OpenerDirector()
        for handler in (
            urllib.request.ProxyHandler(proxies),
            urllib.request.UnknownHandler(),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(context=context),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPDigestAuthHandler(self._passwords),
            urllib.request.HTTPBasicAuthHandler(self._passwords),
            urllib.request.HTTPRedirectHandler(),
            urllib.request.HTTPDefaultErrorHandler(),
            urllib.request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)

    def get(self, url: str, start: int, end: int | None) -> HTTPResponse:
        """Ask for the bytes from `start` up to `end`. Raises one of `WEB_ERRORS`."""
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        if parts.username is not None:
            login = unquote(parts.username), unquote(parts.password or "")
            self._passwords.add_password(None, f"{parts.scheme}://{host}/", *login)
        path, query = (quote(os.fsencode(part), _URL_PUNCTUATION) for part in (parts.path, parts.query))
        headers = {"User-Agent": "cdva", "Accept": "*/*", "Range": f"bytes={start}-{end - 1 if end else ''}"}
        plain = parts._replace(netloc=host, path=path, query=query).geturl()
        return self._opener.open(urllib.request.Request(plain, headers=headers), timeout=self._timeout)


class WebFile(io.RawIOBase):
    """One resource, or a range of it. `name` is its address after redirects, and `size` is 0 if unstated.

    An exception cannot pass through FFmpeg, so a read that fails ends the file and sets `failure`.
    """

    def __init__(self, client: WebClient, url: str, start: int = 0, end: int | None = None) -> None:
        self._client, self._end = client, end
        self._response = response = client.get(url, start, end)
        self._position = self._response_position = start
        self.name = response.url
        self.failure: Exception | None = None
        whole = response.headers.get("Content-Range", "").rpartition("/")[2]
        self._has_ranges = whole.isdecimal()
        self.size = int(whole) if self._has_ranges else response.length or 0

    def peek(self) -> bytes:
        return self._response.peek()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._has_ranges

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        """Return what has arrived, up to `size` bytes."""
        if self.failure or 0 < self.size <= self._position:
            return b""
        try:
            if self._position != self._response_position:
                self._response.close()
                self._response = self._client.get(self.name, self._position, self._end)
            data = self._response.read1(size)
            if not data and self._response.length:
                raise ConnectionError("the connection closed early")
        except WEB_ERRORS as error:
            self.failure = error
            return b""
        self._position = self._response_position = self._position + len(data)
        return data

    def close(self) -> None:
        if hasattr(self, "_response"):
            self._response.close()
