"""The server's routes. Names travel in the query, where a slash, a dot or any byte means nothing special."""

import asyncio
import mimetypes
import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict
from http import HTTPStatus
from importlib.metadata import version
from typing import Annotated, TypeVar
from urllib.parse import parse_qs, quote

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse

from cdva.web.assets import STATIC_FOLDER
from cdva.web.server import schemas
from cdva.web.server.access import Access
from cdva.web.server.limits import Admission, Limits, Refusal
from cdva.web.server.responses import AsciiJson, Guard, explain_errors
from cdva.web.server.service import Service
from cdva.web.server.uploads import Upload

Result = TypeVar("Result")

_PAGE_FILES = {
    "/": ("page.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    **{f"/{name}": (name, "text/javascript") for name in ("components.js", "player.js", "page.js")},
}


async def _name(
    request: Request, name: Annotated[str, Query(description="Its path within the library, ending in .cdva.")]
) -> str:
    # Parsed again, as the framework turns each byte that is not UTF-8 into the same mark.
    values = parse_qs(request.scope["query_string"].decode("latin-1"), encoding="latin-1").get("name")
    return os.fsdecode(values[-1].encode("latin-1")) if values else name


async def _label(
    request: Request, name: Annotated[str, Query(description="What the results call the query.")] = "upload"
) -> str:
    return await _name(request, name)


Name = Annotated[str, Depends(_name)]


def create_app(service: Service, access: Access, threads: Executor) -> FastAPI:
    """`threads` needs a thread for each request that the service's limits let in."""
    shelf, limits, admission = service.shelf, service.limits, Admission(service.limits)
    # The interactive documentation is left out, as it loads its scripts from another site.
    app = FastAPI(
        title="cdva",
        version=version("cdva"),
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": schemas.Fault}, "5XX": {"model": schemas.Fault}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Guard, access=access, public_paths=frozenset([*_PAGE_FILES, "/openapi.json"]))
    explain_errors(app, shelf.root.absolute())

    async def with_upload(request: Request, name: str, work: Callable[[Upload], Result]) -> Result:
        with admission.place() as hold:
            upload = Upload(name, await _receive(request, limits, hold))
            return await asyncio.wrap_future(threads.submit(work, upload))

    @app.post("/api/match", response_model=schemas.Matches, openapi_extra=schemas.RAW_BODY)
    async def match(
        request: Request,
        name: Annotated[str, Depends(_label)],
        top: Annotated[int | None, Query(ge=1, description="At most this many results.")] = None,
        nearest: Annotated[
            bool, Query(alias="all", description="Add the nearest that are no match.")
        ] = False,
        evidence: Annotated[bool, Query(description="Add the pictures that the page shows.")] = False,
    ) -> Response:
        """Find a descriptor, a video or an image in the library. The best match comes first."""
        records = await with_upload(
            request, name, lambda upload: service.match(upload, top, nearest, evidence)
        )
        for record in records:
            if (shown := record.get("evidence")) and shown["reference"]["pictures_from"] == "source":
                address = f"/api/source?name={quote(os.fsencode(record['reference']))}"
                shown["reference"]["address"] = access.signed(address)
        return AsciiJson({"matches": records})

    @app.get("/api/descriptors", response_model=schemas.Names)
    def list_descriptors(
        offset: Annotated[int, Query(ge=0)] = 0, limit: Annotated[int, Query(ge=1, le=100_000)] = 1000
    ) -> Response:
        """List the library's descriptors by name."""
        paths = shelf.library.paths()
        names = [shelf.name_of(path) for path in paths[offset : offset + limit]]
        return AsciiJson(asdict(schemas.Names(len(paths), names)))

    @app.put(
        "/api/descriptors", status_code=201, response_model=schemas.Stored, openapi_extra=schemas.RAW_BODY
    )
    async def add_descriptor(request: Request, name: Name, replace: bool = False) -> Response:
        """Add a descriptor, which the next search will see. A name that is taken needs `replace`."""
        replaced = await with_upload(request, name, lambda upload: service.add(upload, replace))
        return AsciiJson(asdict(schemas.Stored(name, replaced)), HTTPStatus.CREATED)

    @app.delete("/api/descriptors", status_code=204)
    def remove_descriptor(name: Name) -> None:
        """Delete a descriptor. Its source video stays."""
        shelf.remove(name)

    @app.get("/api/source", response_class=FileResponse)
    def source(name: Name) -> Response:
        """Send the video or image that a descriptor was made from, whole or by ranges."""
        path = service.source(name)
        kind = mimetypes.guess_type(f"file{path.suffix}")[0] or ""
        is_inert = kind.startswith(("video/", "image/")) and "xml" not in kind
        return FileResponse(path, media_type=kind if is_inert else "application/octet-stream")

    @app.get("/api/health", response_model=schemas.Health)
    def health() -> Response:
        """Say how large the library is, how many uploads are under way, and what the limits are."""
        state = schemas.Health("ok", len(shelf.library.paths()), shelf.read_only, admission.requests, limits)
        return AsciiJson(asdict(state))

    async def page_file(request: Request) -> Response:
        name, kind = _PAGE_FILES[request.scope["path"]]
        return FileResponse(STATIC_FOLDER / name, media_type=kind)

    for path in _PAGE_FILES:
        app.add_route(path, page_file, include_in_schema=False)
    description = app.openapi()
    description["components"]["securitySchemes"] = schemas.TOKEN_SCHEME
    description["security"] = [{}, {"token": []}]
    return app


async def _receive(request: Request, limits: Limits, hold: Callable[[int], None]) -> bytes:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise Refusal(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            "send the file as the body itself, not in a form; with curl, use --data-binary @FILE",
        )
    limits.require_upload_fits(int(request.headers.get("content-length", 0)))
    pieces = []
    try:
        async with asyncio.timeout(limits.silence_seconds) as deadline:
            async for piece in request.stream():
                hold(len(piece))
                pieces.append(piece)
                deadline.reschedule(asyncio.get_running_loop().time() + limits.silence_seconds)
    except TimeoutError:
        message = f"nothing of the upload came for {limits.silence_seconds:g} s"
        raise Refusal(HTTPStatus.REQUEST_TIMEOUT, message) from None
    return b"".join(pieces)
