"""The server's routes. Names travel in the query, where a slash, a dot or any byte means nothing special."""

import mimetypes
import os
from concurrent.futures import Executor
from dataclasses import asdict
from http import HTTPStatus
from importlib.metadata import version
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse

from cdva.library.search.selection import Selection
from cdva.web import assets
from cdva.web.server import schemas
from cdva.web.server.access import Access
from cdva.web.server.intake import Intake, JobName, Label, Name, refuse_unknown_parameters
from cdva.web.server.responses import AsciiJson, Guard, explain_errors
from cdva.web.server.service import SearchOptions, Service
from cdva.web.server.uploads import Upload
from cdva.web.server.video_list import VideoList

_PAGE_FILES = {
    "/": (assets.markup, "text/html"),
    "/style.css": (assets.style, "text/css"),
    "/page.js": (assets.script, "text/javascript"),
}

Offset = Annotated[int, Query(ge=0)]


def create_app(service: Service, access: Access, threads: Executor) -> FastAPI:
    """`threads` needs a thread for each request that the service's limits let in."""
    # The interactive documentation is left out, as it loads its scripts from another site.
    app = FastAPI(
        title="cdva",
        version=version("cdva"),
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(refuse_unknown_parameters)],
        responses={"4XX": {"model": schemas.Fault}, "5XX": {"model": schemas.Fault}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Guard, access=access, public_paths=frozenset([*_PAGE_FILES, "/openapi.json"]))
    explain_errors(app, service.served.without_folder)
    intake = Intake(service.limits, threads, service.stopping)
    _add_search_routes(app, service, intake)
    _add_descriptor_routes(app, service, intake)
    _add_video_routes(app, service, intake, access)
    _add_dedup_routes(app, service, intake)

    def page_file(request: Request) -> Response:
        read, kind = _PAGE_FILES[request.scope["path"]]
        return Response(read("page"), media_type=kind)

    for path in _PAGE_FILES:
        app.add_route(path, page_file, include_in_schema=False)
    description = app.openapi()
    description["components"]["securitySchemes"] = schemas.TOKEN_SCHEME
    description["security"] = [{}, {"token": []}]
    return app


def _add_search_routes(app: FastAPI, service: Service, intake: Intake) -> None:
    served = service.served

    @app.post("/api/match", response_model=schemas.Matches, openapi_extra=schemas.RAW_BODY)
    async def match(
        request: Request,
        name: Label,
        top: Annotated[int | None, Query(ge=1, description="At most this many results.")] = None,
        nearest: Annotated[
            bool, Query(alias="all", description="Add the nearest that are no match.")
        ] = False,
        min_score: Annotated[float, Query(ge=0, le=1, description="Leave out what scores less.")] = 0.0,
        min_seconds: Annotated[
            float, Query(ge=0, allow_inf_nan=False, description="Leave out what shares less of the query.")
        ] = 0.0,
        programme: Annotated[int | None, Query(ge=0, description="Which of a transport stream's.")] = None,
        near: Annotated[
            int, Query(ge=0, le=100, description="Fill a shorter list to this length with the nearest.")
        ] = 0,
        evidence: Annotated[bool, Query(description="Add the pictures that the page shows.")] = False,
        job: JobName = "",
    ) -> Response:
        """Find a descriptor, a video or an image in the library. The best match comes first."""
        options = SearchOptions(Selection(top, nearest, min_score, min_seconds), programme, near, evidence)
        return AsciiJson(
            await intake.run(request, lambda job, data: service.match(job, Upload(name, data), options), job)
        )

    @app.get("/api/progress", response_model=schemas.JobProgress)
    async def progress(job: JobName) -> Response:
        """Say what share of an upload has been decoded, or null if no such job is under way."""
        return AsciiJson(asdict(schemas.JobProgress(intake.jobs[job].done if job in intake.jobs else None)))

    @app.get("/api/health", response_model=schemas.Health)
    def health() -> Response:
        """Say how large the library is, how many requests are under way, and what the limits are."""
        served.require_present()
        warnings = served.warnings()
        state = schemas.Health(
            "degraded" if warnings else "ok",
            len(served.library.paths()),
            served.read_only,
            intake.admission.requests,
            service.limits,
            served.browsable,
            bool(served.kept),
            warnings,
        )
        return AsciiJson(asdict(state))


def _add_descriptor_routes(app: FastAPI, service: Service, intake: Intake) -> None:
    served = service.served

    @app.get("/api/descriptors", response_model=schemas.Names)
    def list_descriptors(
        offset: Offset = 0, limit: Annotated[int, Query(ge=1, le=100_000)] = 1000
    ) -> Response:
        """List the library's descriptors by name."""
        served.require_present()
        paths = served.library.paths()
        names = [served.name_of(path) for path in paths[offset : offset + limit]]
        return AsciiJson(asdict(schemas.Names(len(paths), names)))

    @app.put(
        "/api/descriptors", status_code=201, response_model=schemas.Stored, openapi_extra=schemas.RAW_BODY
    )
    async def add_descriptor(
        request: Request, name: Name, replace: bool = False, job: JobName = ""
    ) -> Response:
        """Add a descriptor, a video or an image, which the next search will see.

        A video's or an image's name gets .cdva added, if it lacks that. A name that is taken needs `replace`.
        """
        served.require_changeable()
        stored = await intake.run(
            request, lambda job, data: service.add(job, Upload(name, data), replace), job
        )
        return AsciiJson(asdict(stored), HTTPStatus.CREATED)

    @app.delete("/api/descriptors", status_code=204)
    def remove_descriptor(name: Name) -> None:
        """Delete a descriptor. Its source video stays."""
        served.remove(name)


def _add_video_routes(app: FastAPI, service: Service, intake: Intake, access: Access) -> None:
    served = service.served
    videos = VideoList(served, lambda name: access.signed(f"/api/source?name={quote(os.fsencode(name))}"))

    @app.get("/api/videos", response_model=schemas.VideoPage)
    def list_videos(
        search: Annotated[str, Query(description="Words that each name must hold.")] = "",
        offset: Offset = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Response:
        """List the library's videos with their lengths, sizes and states."""
        return AsciiJson(asdict(videos.page(search, offset, limit)))

    @app.get("/api/video", response_model=schemas.ListedVideo)
    def describe_video(name: Name) -> Response:
        """Describe one of the library's videos."""
        return AsciiJson(asdict(videos.video(served.path_of(name))))

    @app.get("/api/picture")
    async def picture(request: Request, name: Name) -> Response:
        """Give a frame of one of the library's videos, as the page shows it."""
        return AsciiJson(
            await intake.run(
                request, lambda job, _: videos.picture(served.path_of(name), service.previewer(job, name))
            )
        )

    @app.get("/api/source", response_class=FileResponse)
    def source(name: Name) -> Response:
        """Send the video or image that a descriptor was made from, whole or by ranges."""
        path = service.source(name)
        kind = mimetypes.guess_type(f"file{path.suffix}")[0] or ""
        is_inert = kind.startswith(("video/", "image/")) and "xml" not in kind
        return FileResponse(path, media_type=kind if is_inert else "application/octet-stream")


def _add_dedup_routes(app: FastAPI, service: Service, intake: Intake) -> None:
    @app.get("/api/duplicates", response_model=schemas.DedupState)
    def duplicates() -> Response:
        """Say how far the search for the library's duplicates is, or what it found."""
        return AsciiJson(vars(service.dedup.state()))

    @app.post("/api/duplicates", response_model=schemas.DedupState)
    def find_duplicates() -> Response:
        """Start looking for the library's duplicates, unless that is under way. No file is moved."""
        service.dedup.start()
        return duplicates()

    @app.delete("/api/duplicates", response_model=schemas.DedupState)
    def forget_duplicates() -> Response:
        """Stop looking for duplicates, and forget the results. No file is deleted."""
        service.dedup.cancel()
        return duplicates()

    @app.get("/api/duplicates/evidence")
    async def duplicates_evidence(request: Request, run: int, item: Offset) -> Response:
        """Give the pictures that the page shows of one group or match."""
        return AsciiJson(
            {"evidence": await intake.run(request, lambda job, _: service.dedup_evidence(job, run, item))}
        )
