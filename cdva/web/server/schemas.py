"""The shapes of the server's requests and answers, for OpenAPI."""

from dataclasses import dataclass

from cdva.matching import Match
from cdva.web.server.limits import Limits

RAW_BODY = {
    "requestBody": {
        "required": True,
        "description": "The file's own bytes, not a form.",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
TOKEN_SCHEME = {"token": {"type": "http", "scheme": "bearer"}}


@dataclass(frozen=True)
class Matches:
    matches: list[Match]


@dataclass(frozen=True)
class Names:
    total: int
    names: list[str]


@dataclass(frozen=True)
class Stored:
    name: str
    replaced: bool


@dataclass(frozen=True)
class Health:
    status: str
    descriptors: int
    read_only: bool
    requests: int
    limits: Limits


@dataclass(frozen=True)
class Fault:
    error: str
