"""How much the server takes on at once, and how it says no."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus

from cdva.files import usable_cores

MIB, GIB = 2**20, 2**30
# All uploads in memory together may be this many times as large as one.
UPLOADS_HELD = 4
STOPPING = "the server is stopping"


class Refusal(Exception):
    """A request that is turned down or ended, with a status of its own. No file is at fault."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Limits:
    """`workers` searches and as many decodings run at once, out of `requests` that are let in.

    An upload may pause for `silence_seconds`, and fall that far behind `least_bytes_a_second`.
    `kept_bytes` is for all the videos in the folder where uploads are kept.
    """

    upload_bytes: int = 256 * MIB
    workers: int = field(default_factory=usable_cores)
    requests: int = 64
    decoding_seconds: float = 300.0
    silence_seconds: float = 30.0
    descriptor_memory_bytes: int = 1024 * MIB
    least_bytes_a_second: int = 16 * 1024
    kept_bytes: int = 10 * GIB

    def require_upload_fits(self, size: int) -> None:
        if size > self.upload_bytes:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"the upload is over the limit of {self.upload_bytes / MIB:g} MiB; "
                "send its descriptor instead, or raise --max-upload",
            )


class Admission:
    """Counts the requests under way and the bytes that they hold. For the event loop's thread alone."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.requests = 0
        self._bytes = 0

    @contextmanager
    def place(self) -> Iterator[Callable[[int], None]]:
        """Hold a place for one request, and yield the function that accounts for each piece of its upload."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            self._limits.require_upload_fits(held + size)
            _require_room(self._bytes + size <= UPLOADS_HELD * self._limits.upload_bytes)
            held += size
            self._bytes += size

        _require_room(self.requests < self._limits.requests)
        self.requests += 1
        try:
            yield hold
        finally:
            self.requests -= 1
            self._bytes -= held


def _require_room(has_room: bool) -> None:
    if not has_room:
        raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the server is busy; try again shortly")
