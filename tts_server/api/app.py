"""The ASGI application. Whoever makes it starts and stops the service."""

import importlib.metadata

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import Scope

from tts_server.api import elevenlabs, health, jobs, native, openai, stream, web
from tts_server.api.access import allowed_origins
from tts_server.api.errors import error_response
from tts_server.api.guard import Guard, route_path
from tts_server.errors import TTSError
from tts_server.speech.options import explain
from tts_server.speech.service import Service


def create_app(service: Service) -> FastAPI:
    # FastAPI's documentation pages load scripts from other hosts, so only the schema is served.
    app = FastAPI(title="tts-server", version=importlib.metadata.version("tts-server"), docs_url=None, redoc_url=None)
    app.state.service = service
    for module in (health, native, stream, jobs, openai, elevenlabs, web):
        app.include_router(module.router)
    app.exception_handler(HTTPException)(_no_such_route)
    app.exception_handler(RequestValidationError)(_invalid_parameter)
    app.add_middleware(Guard, service=service, refuse=_refuse)
    if origins := allowed_origins(service.settings):
        exposed = ["Content-Range", "Location", "Retry-After", "X-Finish-Reason", "X-Request-Id"]
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=exposed
        )
    return app


def _refuse(scope: Scope, error: TTSError) -> Response:
    path = route_path(scope)
    return error_response(error, openai.error_body(path, error) or elevenlabs.error_body(path, error))


async def _no_such_route(request: Request, problem: HTTPException) -> Response:
    code = problem.detail.lower().replace(" ", "_")
    response = _refuse(request.scope, TTSError(f"{problem.detail}. /openapi.json lists the routes.", code=code))
    response.status_code = problem.status_code
    response.headers.update(problem.headers or {})
    return response


async def _invalid_parameter(request: Request, problem: RequestValidationError) -> Response:
    return _refuse(request.scope, explain(problem.errors()))
