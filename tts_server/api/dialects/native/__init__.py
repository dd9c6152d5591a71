"""The service's own routes and socket."""

from fastapi import APIRouter, Depends

from tts_server.api.dialects.base import Dialect
from tts_server.api.dialects.native import jobs, rest, socket, text, tokens
from tts_server.api.errors import error_body

_router = APIRouter()
for _module in (rest, socket, text):
    _router.include_router(_module.router)
for _module in (jobs, tokens):
    _router.include_router(_module.router, dependencies=[Depends(tokens.refuse_tokens)])

DIALECT = Dialect(_router, prefixes=("",), error_body=error_body, open_paths=("/v1/voices",))
