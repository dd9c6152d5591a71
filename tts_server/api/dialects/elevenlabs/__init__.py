"""ElevenLabs's speech and dialogue routes and sockets."""

from fastapi import APIRouter

from tts_server.api.dialects.base import Dialect
from tts_server.api.dialects.elevenlabs import dialogue, lists, rest, sockets
from tts_server.api.dialects.elevenlabs.messages import error_body

_router = APIRouter(tags=["ElevenLabs"])
for _module in (lists, rest, dialogue, sockets):
    _router.include_router(_module.router)

DIALECT = Dialect(_router, prefixes=("/v1/text-to-", "/v2/"), error_body=error_body, open_paths=("/v2/voices",))
