"""What every request passes through, and what every answer and error looks like."""

import asyncio
import json
import logging
from collections.abc import Callable
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cdva.errors import ArgumentError, CdvaError, describe
from cdva.web.server.access import Access
from cdva.web.server.limits import STOPPING, Refusal

_EVERY_ANSWER = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "media-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
}
_ERROR_HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"www-authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"retry-after": "1"},
}


class AsciiJson(JSONResponse):
    """JSON as the commands print it, in which a file name that is not UTF-8 survives."""

    def render(self, content: object) -> bytes:
        return json.dumps(content).encode()


class Guard:
    """Checks access before anything is read, and marks every answer as for this site's own page alone."""

    def __init__(self, app: ASGIApp, access: Access, public_paths: frozenset[str]) -> None:
        self._app, self._access, self._public_paths = app, access, public_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        started, is_public = False, scope["path"] in self._public_paths

        async def send_marked(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                # A page that may not be stored is also dropped when the reader leaves it, with its results.
                caching = {"cache-control": "no-cache" if is_public else "no-store"}
                MutableHeaders(scope=message).update(_EVERY_ANSWER | caching)
            await send(message)

        target, answer = f"{scope['path']}?{scope['query_string'].decode('latin-1')}", self._app
        try:
            self._access.check(scope["method"], target, Headers(scope=scope), not is_public)
        except Refusal as refusal:
            answer = _error(refusal.status, str(refusal))
        try:
            await answer(scope, receive, send_marked)
        except asyncio.CancelledError:
            # Only a shutdown cancels a request, and Uvicorn would print a traceback for each.
            if not started:
                await _error(HTTPStatus.SERVICE_UNAVAILABLE, STOPPING)(scope, receive, send_marked)
        except Exception as error:
            logging.getLogger("cdva").warning("%s", describe(error))
            if not started:
                cause = (
                    f"the server's files: {error.strerror}" if isinstance(error, OSError) else describe(error)
                )
                await _error(HTTPStatus.INTERNAL_SERVER_ERROR, cause)(scope, receive, send_marked)


def explain_errors(app: FastAPI, without_folder: Callable[[str], str]) -> None:
    """Answer each fault with {"error": one line}, in which the library's place on disk does not show."""

    async def explain(request: Request, error: Exception) -> AsciiJson:
        match error:
            case Refusal():
                return _error(error.status, str(error))
            case ArgumentError():
                return _error(HTTPStatus.BAD_REQUEST, str(error))
            case CdvaError():
                return _error(HTTPStatus.UNPROCESSABLE_ENTITY, without_folder(str(error)))
            case RequestValidationError():
                fault = error.errors()[0]
                return _error(HTTPStatus.BAD_REQUEST, f"{fault['loc'][-1]}: {fault['msg'].lower()}")
            case HTTPException():
                answer = _error(
                    error.status_code, f"{error.detail.lower()}; /openapi.json lists what there is"
                )
                if methods := app.openapi()["paths"].get(request.scope["path"]):
                    answer.headers["allow"] = ", ".join(methods).upper()
                return answer
        return _error(HTTPStatus.BAD_REQUEST, "the upload broke off")

    for kind in (Refusal, CdvaError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, explain)


def _error(status: int, message: str) -> AsciiJson:
    return AsciiJson({"error": " ".join(message.splitlines())}, status, _ERROR_HEADERS.get(status))
