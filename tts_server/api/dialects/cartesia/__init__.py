"""Cartesia's text-to-speech routes, its socket and its list of voices."""

from fastapi import APIRouter

from tts_server.api.dialects.base import Dialect
from tts_server.api.dialects.cartesia import rest, socket, voices
from tts_server.api.dialects.cartesia.messages import error_body

_router = APIRouter(tags=["Cartesia"])
for _module in (rest, socket, voices):
    _router.include_router(_module.router)

DIALECT = Dialect(
    _router,
    prefixes=("/tts/", "/voices"),
    error_body=error_body,
    open_paths=("/voices(/[^/]*)?",),
    request_id_field="request_id",
)
