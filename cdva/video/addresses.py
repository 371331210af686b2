"""Telling an address from a path, and showing one safely."""

import re

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)(.*)", re.DOTALL)


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def public_address(url: str) -> str:
    """Return an address without the parts that can hold a password, a token or a stream key."""
    if not (parts := _URL.match(url)):
        return "..."
    scheme, authority, rest = parts.groups()
    if "@" in rest:
        # A password with an unescaped slash cannot be told from the host and the path.
        return f"{scheme}://..."
    host, *options = re.split(r"[\s;&]", authority.rpartition("@")[2])
    *folders, name = re.split(r"[\s;&?#]", rest)[0].removeprefix("/").split("/")
    if options or scheme.lower().startswith("rtmp") or not name:
        return f"{scheme}://{host}"
    return f"{scheme}://{host}/{'.../' * bool(folders)}{name}"
