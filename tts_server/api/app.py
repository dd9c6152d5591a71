"""The ASGI application: every dialect's routes behind the middleware. Its maker starts and stops the service."""

import importlib.metadata
import re
from functools import partial
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import Scope

from tts_server.api import health, openapi, web
from tts_server.api.dialects import cartesia, deepgram, elevenlabs, native, openai, realtime, vendor_tokens
from tts_server.api.errors import error_response
from tts_server.api.middleware import (
    REPLACED_HEADER,
    Authentication,
    ErrorReplies,
    OriginCheck,
    RequestIds,
    RequestLimits,
    SendDeadline,
    UrlTokens,
    allowed_origins,
    bytes_for_audio,
    route_path,
)
from tts_server.api.refusals import report_error
from tts_server.api.transport.websocket import SocketShares
from tts_server.errors import NotFound, TTSError
from tts_server.jobs.uploads import UploadLimiter
from tts_server.jobs.workers import OwnerLock
from tts_server.speech.options import explain
from tts_server.speech.service import Service

DIALECTS = (
    native.DIALECT,
    openai.DIALECT,
    elevenlabs.DIALECT,
    cartesia.DIALECT,
    deepgram.DIALECT,
    realtime.DIALECT,
    *vendor_tokens.DIALECTS,
)
"""An error takes the form of the last dialect that claims its path."""
_OWN_OPEN_PATHS = r"/(health|ready|metrics|openapi\.json|web/.*)?"
OPEN_PATHS = re.compile("|".join([_OWN_OPEN_PATHS, *(path for dialect in DIALECTS for path in dialect.open_paths)]))
EXPOSED_HEADERS = (
    "Content-Range",
    "Location",
    "Retry-After",
    "X-Doubtful-Segments",
    "X-Finish-Reason",
    "X-Request-Id",
    REPLACED_HEADER,
)


class _DescribedApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return self.openapi_schema or openapi.completed(super().openapi(), OPEN_PATHS)


def create_app(service: Service) -> FastAPI:
    # FastAPI's documentation pages load scripts from other hosts, so only the schema is served.
    version = importlib.metadata.version("tts-server")
    app = _DescribedApp(
        title="tts-server",
        version=version,
        docs_url=None,
        redoc_url=None,
        middleware=_middleware(service),
        generate_unique_id_function=openapi.operation_name,
    )
    app.state.service = service
    app.state.sockets = SocketShares(service.settings.max_sockets)
    app.state.text_previews = OwnerLock(service, "text")
    # These wait on the disk, where there is room for two of the longest.
    app.state.audio_uploads = UploadLimiter(
        lambda: service.settings.queue_timeout, 2 * bytes_for_audio(service.settings.max_audio_hours)
    )
    for router in (health.router, *(dialect.router for dialect in DIALECTS), web.router):
        app.include_router(router)
    app.exception_handler(HTTPException)(_no_such_route)
    app.exception_handler(RequestValidationError)(_invalid_parameter)
    service.on_reload.append(partial(_follow_settings, app))
    return app


def _follow_settings(app: FastAPI) -> None:
    """Build the middleware again for the next request. Open sockets keep theirs."""
    app.user_middleware, app.middleware_stack = _middleware(app.state.service), None
    app.state.sockets.limit = app.state.service.settings.max_sockets


def _middleware(service: Service) -> list[Middleware]:
    """The middleware, from the outermost in."""
    settings = service.settings
    layers = [
        Middleware(SendDeadline, settings.client_timeout),
        Middleware(RequestIds),
        Middleware(UrlTokens),
        Middleware(ErrorReplies, dialect_error_response),
        Middleware(OriginCheck, settings, service.keys),
        Middleware(Authentication, service.keys, OPEN_PATHS),
        Middleware(RequestLimits, service),
    ]
    if origins := allowed_origins(settings):
        layers.insert(0, Middleware(CORSMiddleware, origins, ["*"], ["*"], expose_headers=EXPOSED_HEADERS))
    return layers


def dialect_error_response(scope: Scope, error: TTSError) -> Response:
    """The reply for `error`, in the dialect of the request's path."""
    dialect = next(dialect for dialect in reversed(DIALECTS) if route_path(scope).startswith(dialect.prefixes))
    named = {dialect.request_id_field: scope["state"]["request_id"]} if dialect.request_id_field else {}
    return error_response(error, {**dialect.error_body(error), **named})


async def _no_such_route(request: Request, problem: HTTPException) -> Response:
    code = problem.detail.lower().replace(" ", "_")
    response = _refusal(request, NotFound(f"{problem.detail}. /openapi.json lists the routes.", code=code))
    response.status_code = problem.status_code
    response.headers.update(problem.headers or {})
    return response


async def _invalid_parameter(request: Request, problem: RequestValidationError) -> Response:
    return _refusal(request, explain(problem.errors()))


def _refusal(request: Request, error: TTSError) -> Response:
    report_error(request.scope, error)
    return dialect_error_response(request.scope, error)
