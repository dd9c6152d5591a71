"""Deepgram's `/v1/speak`, as a route and as a socket."""

from fastapi import APIRouter

from tts_server.api.dialects.base import Dialect
from tts_server.api.dialects.deepgram import rest, socket
from tts_server.api.dialects.deepgram.errors import error_body

_router = APIRouter(tags=["Deepgram"])
for _module in (rest, socket):
    _router.include_router(_module.router)

DIALECT = Dialect(
    _router, prefixes=("/v1/speak", "/v2/speak"), error_body=error_body, open_paths=(), request_id_field="request_id"
)
