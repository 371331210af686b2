"""`cdva serve`."""

import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import progress_bar
from cdva.cli.options import DbArgument, TablesOption
from cdva.extras import needs


def serve(
    db: DbArgument,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None, typer.Option(envvar="CDVA_TOKEN", help="What clients must send: 16 characters or more.")
    ] = None,
    sources: Annotated[
        Path | None, typer.Option(help="A folder to look for the library's videos in.")
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Only search: no adding, removing or browsing.")
    ] = False,
    keep_uploads: Annotated[
        Path | None,
        typer.Option(
            file_okay=False, metavar="FOLDER", help="Keep added videos here, so that they can be played."
        ),
    ] = None,
    max_kept: Annotated[float, typer.Option(min=0, help="The room for kept videos, in GiB.")] = 10,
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
    """Serve a library over HTTP, with a page to search and run it. Prints its address when ready."""
    with needs("serve", "the server"):
        from cdva.web.server import open_server

    from cdva.files import usable_cores
    from cdva.web.server.limits import GIB, MIB, Limits

    limits = Limits(
        max_upload * MIB,
        workers or usable_cores(),
        max_requests,
        max_seconds,
        kept_bytes=round(max_kept * GIB),
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        with progress_bar("Loading") as progress:
            server = stack.enter_context(
                open_server(
                    db,
                    host,
                    port,
                    token=token,
                    limits=limits,
                    sources=sources,
                    tables=tables,
                    read_only=read_only,
                    keep_uploads=keep_uploads,
                    progress=progress,
                )
            )
        print(server.url, flush=True)
        server.run()
