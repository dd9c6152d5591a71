"""ElevenLabs's speech and dialogue routes and sockets."""

from fastapi import APIRouter

from tts_server.api.dialects.base import Dialect
from tts_server.api.dialects.elevenlabs import rest, sockets
from tts_server.api.dialects.elevenlabs.messages import error_body

_router = APIRouter(tags=["ElevenLabs"])
for _part in (rest.voices_router, rest.speech_router, rest.dialogue_router, sockets.router):
    _router.include_router(_part)

DIALECT = Dialect(
    _router,
    prefixes=("/v1/text-to-", "/v1/voices/", "/v2/"),
    error_body=error_body,
    open_paths=("/v2/voices", "/v1/voices/[^/]*"),
)
