"""Cartesia's text-to-speech routes, its socket and its list of voices."""

from fastapi import APIRouter

from tts_server.api.dialects.base import Dialect
from tts_server.api.dialects.cartesia import rest, socket
from tts_server.api.dialects.cartesia.messages import error_body

_router = APIRouter(tags=["Cartesia"])
_router.include_router(rest.speech_router)
_router.include_router(socket.router)
_router.include_router(rest.voices_router)

DIALECT = Dialect(
    _router,
    prefixes=("/tts/", "/voices"),
    error_body=error_body,
    open_paths=("/voices(/[^/]*)?",),
    request_id_field="request_id",
)
