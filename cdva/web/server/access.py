"""Who may use the server: whoever holds its token, or without one, this machine and no other site's page."""

import hmac
import ipaddress
import re
import secrets
from collections.abc import Mapping
from http import HTTPStatus

from cdva.errors import CdvaError
from cdva.web.server.limits import Refusal

MIN_TOKEN_LENGTH = 16
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:]+)\]|(?P<name>[a-z0-9.]+))(?::\d+)?")
KEY_PARAMETER = "key"
_KEY = f"&{KEY_PARAMETER}="


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Access:
    def __init__(self, token: str | None = None) -> None:
        if token is not None and not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
            raise CdvaError(f"the token must be {MIN_TOKEN_LENGTH} or more ASCII characters, with no spaces")
        self._token = token
        self._signing_key = secrets.token_bytes(32)

    def require_safe_on(self, address: str) -> None:
        if not self._token and not is_loopback(address):
            raise CdvaError(
                f"{address} is not a loopback address, so it needs a token; set CDVA_TOKEN or --token"
            )

    def signed(self, target: str) -> str:
        """Let one address be read without the token, which a <video> element has no way to send."""
        if not self._token:
            return target
        return target + _KEY + hmac.new(self._signing_key, target.encode(), "sha256").hexdigest()

    def check(self, method: str, target: str, headers: Mapping[str, str], holds_data: bool) -> None:
        """Raise `Refusal` unless the request may go on. `target` is the path with its query."""
        if not self._token:
            _check_local(headers, holds_data)
        elif (
            holds_data and not self._has_token(headers) and not (method == "GET" and self._is_signed(target))
        ):
            raise Refusal(HTTPStatus.UNAUTHORIZED, "send the server's token as 'Authorization: Bearer TOKEN'")

    def _has_token(self, headers: Mapping[str, str]) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and _same(token.strip(), self._token or "")

    def _is_signed(self, target: str) -> bool:
        return _same(target, self.signed(target.rpartition(_KEY)[0]))


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())


def _check_local(headers: Mapping[str, str], holds_data: bool) -> None:
    # Another site's name can be made to resolve to this machine, but it still shows in Host.
    host = headers.get("host", "").lower()
    parts = _HOST.fullmatch(host)
    if not parts or not is_loopback(parts["six"] or parts["name"]):
        raise Refusal(
            HTTPStatus.FORBIDDEN, "without a token, the Host must be localhost or a loopback address"
        )
    # An <img> or a <video> on another site sends no Origin. A mere link to the page is harmless.
    embedded = holds_data and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if embedded or headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        raise Refusal(HTTPStatus.FORBIDDEN, "another site's page may not use this server")
