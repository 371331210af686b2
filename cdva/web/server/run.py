"""Serving a library over HTTP."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from cdva.errors import CdvaError
from cdva.library import Library
from cdva.progress import Progress
from cdva.web.server.access import Access
from cdva.web.server.api import create_app
from cdva.web.server.limits import Limits
from cdva.web.server.service import open_service

# Longer than clients keep an idle connection, so that none is closed just as it is used again.
_KEEP_ALIVE_SECONDS = 75
_GRACE_SECONDS = 1


class Server:
    """Made by `open_server`. Connections to `url` wait until `run` is called."""

    def __init__(self, config: uvicorn.Config, listener: socket.socket) -> None:
        self._server, self._listener = uvicorn.Server(config), listener
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"

    def run(self) -> None:
        """Answer requests until `stop`, or in the main thread until a signal, which is then raised again."""
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True


@contextmanager
def open_server(
    db: Path,
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    token: str | None = None,
    limits: Limits | None = None,
    sources: Path | None = None,
    tables: Path | None = None,
    read_only: bool = False,
    keep_uploads: Path | None = None,
    progress: Progress | None = None,
) -> Iterator[Server]:
    """Take the port (any free one for 0) and load the library. Any `host` but loopback needs a `token`.

    Videos that are added to the library are kept only if `keep_uploads` names a folder for them.
    """
    access, limits = Access(token), limits or Limits()
    if not db.exists():
        raise CdvaError(f"{db}: no such folder; to start with an empty library, make it first")
    # The service closes first, which frees the threads that wait for its workers.
    with (
        _listen(host, port, access) as listener,
        ThreadPoolExecutor(limits.requests) as threads,
        open_service(
            Library(db.absolute(), tables, workers=limits.workers, sources=sources, progress=progress),
            limits,
            read_only,
            keep_uploads,
        ) as service,
    ):
        config = uvicorn.Config(
            create_app(service, access, threads),
            lifespan="off",
            ws="none",
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        yield Server(config, listener)


def _listen(host: str, port: int, access: Access) -> socket.socket:
    try:
        choices = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
        access.require_safe_on(str(address[0]))
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or "not a host name").partition(" (")[0].lower()
        raise CdvaError(f"cannot listen on {host} port {port}: {cause}") from None
    # Accepted connections inherit this. Without it, each answer's body waits some 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
