"""ElevenLabs's text-to-speech routes and sockets."""

from fastapi import APIRouter

from tts_server.api.elevenlabs import lists, rest, sockets
from tts_server.api.elevenlabs.errors import error_body

__all__ = ["error_body", "router"]

router = APIRouter(tags=["ElevenLabs"])
for module in (lists, rest, sockets):
    router.include_router(module.router)
