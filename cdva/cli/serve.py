"""`cdva serve`."""

import signal
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.options import TablesOption


def serve(
    db: Annotated[Path, typer.Argument(help="A folder of descriptors, or one descriptor.")],
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None, typer.Option(envvar="CDVA_TOKEN", help="What clients must send: 16 characters or more.")
    ] = None,
    sources: Annotated[
        Path | None, typer.Option(help="A folder to look for the library's videos in.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse to add or remove.")] = False,
    max_upload: Annotated[int, typer.Option(min=1, help="The largest upload, in MiB.")] = 256,
    max_requests: Annotated[
        int, typer.Option(min=1, help="Uploads let in at once, working or waiting.")
    ] = 64,
    max_seconds: Annotated[int, typer.Option(min=1, help="The time allowed for decoding an upload.")] = 300,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Searches, and decodings, at once. By default one a core.")
    ] = None,
    tables: TablesOption = None,
) -> None:
    """Serve a library over HTTP, with a page to drop clips on. Prints its address when ready."""
    from cdva.errors import CdvaError

    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise CdvaError("the server needs FastAPI and Uvicorn: pip install 'cdva[serve]'")

    from cdva.files import usable_cores
    from cdva.web.server import open_server
    from cdva.web.server.limits import MIB, Limits

    limits = Limits(max_upload * MIB, workers or usable_cores(), max_requests, max_seconds)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        open_server(
            db, host, port, token=token, limits=limits, sources=sources, tables=tables, read_only=read_only
        ) as server,
    ):
        print(server.url, flush=True)
        server.run()
