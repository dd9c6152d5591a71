"""The service's own routes and socket."""

from fastapi import APIRouter, Depends

from tts_server.api.dialects.base import Dialect
from tts_server.api.dialects.native import encode, jobs, rest, socket, tokens
from tts_server.api.errors import error_body

_router = APIRouter()
_router.include_router(rest.router)
_router.include_router(encode.router)
_router.include_router(tokens.router)
_router.include_router(socket.router)
_router.include_router(jobs.router, dependencies=[Depends(tokens.refuse_tokens)])

DIALECT = Dialect(_router, prefixes=("",), error_body=error_body, open_paths=("/v1/voices",))
