"""The shapes of the server's requests and answers, for OpenAPI."""

from dataclasses import dataclass
from typing import Literal

from cdva.matching import Match
from cdva.web.outcomes import Status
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
    """`warnings` say what of the upload, or of the library, was not searched."""

    matches: list[Match]
    warnings: list[str]
    status: Status


@dataclass(frozen=True)
class Names:
    total: int
    names: list[str]


@dataclass(frozen=True)
class ListedVideo:
    """`video` is where the file is or was last seen, and `address` where this server sends it from."""

    name: str
    state: Literal["ready", "partly read", "out of reach", "descriptor only", "unreadable"]
    address: str
    video: str | None = None
    in_reach: bool = False
    duration: float = 0.0
    width: int = 0
    height: int = 0
    size: int = 0


@dataclass(frozen=True)
class VideoPage:
    """Some of the `found` videos that fit the search. `faults` are the library's unreadable files."""

    total: int
    found: int
    videos: list[ListedVideo]
    faults: list[str]


@dataclass(frozen=True)
class Stored:
    """`kept` says whether the server keeps the video as well as its descriptor."""

    name: str
    replaced: bool
    kept: bool
    warnings: list[str]


@dataclass(frozen=True)
class JobProgress:
    done: float | None


@dataclass(frozen=True)
class DedupState:
    """`found` holds the results of run number `run`, which are `outdated` once the library has changed."""

    state: Literal["idle", "running", "done", "failed"]
    run: int = 0
    done: float = 0.0
    error: str | None = None
    found: dict | None = None
    outdated: bool = False


@dataclass(frozen=True)
class Health:
    """A server is `degraded` while it cannot take in changes to the library, and `warnings` say why."""

    status: Literal["ok", "degraded"]
    descriptors: int
    read_only: bool
    requests: int
    limits: Limits
    browsable: bool
    keeps_uploads: bool
    warnings: list[str]


@dataclass(frozen=True)
class Fault:
    error: str
