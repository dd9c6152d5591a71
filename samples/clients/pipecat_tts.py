"""Put one of these in a Pipecat pipeline. `url` is as in http://127.0.0.1:8000."""

import json
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import ClientSession
from pipecat.frames.frames import InterruptionWorkerFrame
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.cartesia.tts import CartesiaHttpTTSService, CartesiaTTSService
from pipecat.services.deepgram.tts import DeepgramHttpTTSService, DeepgramTTSService
from pipecat.services.elevenlabs.tts import ElevenLabsHttpTTSService, ElevenLabsTTSService
from pipecat.services.openai.tts import OpenAITTSService
from pipecat.services.tts_service import WebsocketTTSService

# The voice of Pipecat's examples, which here means the server's default. Any name from /voices works too.
CARTESIA_VOICE = "71a7ad14-091c-4e8e-a314-022ece01c121"


class StopsOnFailure(WebsocketTTSService):
    """A mixin for the services with a socket, which makes a failed turn raise an error and end where it failed.

    Pipecat reads no error on ElevenLabs' or Deepgram's socket. And unless a turn is interrupted, it writes all the
    turn's text into the history, spoken or not.
    """

    def _get_websocket(self) -> "_WatchedSocket":
        return _WatchedSocket(super()._get_websocket(), self)


class _WatchedSocket:
    def __init__(self, socket: Any, service: WebsocketTTSService) -> None:
        self.send = socket.send
        self._socket = socket
        self._service = service

    async def __aiter__(self) -> AsyncIterator[str | bytes]:
        async for message in self._socket:
            fields = json.loads(message) if isinstance(message, str) else {}
            if "error" in fields or fields.get("type") in ("error", "Error"):
                await self._fail(fields)
            elif "error" not in (fields.get("finishReason"), fields.get("finish_reason")):
                yield message  # Pipecat would take a failed turn's last message for a normal end.

    async def _fail(self, error: dict[str, Any]) -> None:
        turn = error.get("contextId") or error.get("context_id")
        if turn is None or self._service.audio_context_available(turn):
            await self._service.push_frame(InterruptionWorkerFrame(), FrameDirection.UPSTREAM)
            await self._service.push_error(f"Speech failed: {error.get('message') or error['description']}")


class CartesiaTTS(StopsOnFailure, CartesiaTTSService): ...


class DeepgramTTS(StopsOnFailure, DeepgramTTSService): ...


class ElevenLabsTTS(StopsOnFailure, ElevenLabsTTSService): ...


def cartesia_tts(url: str, key: str = "unused") -> CartesiaTTSService:
    settings = CartesiaTTSService.Settings(voice=CARTESIA_VOICE)
    return CartesiaTTS(url=f"{url.replace('http', 'ws', 1)}/tts/websocket", api_key=key, settings=settings)


def cartesia_http_tts(url: str, session: ClientSession, key: str = "unused") -> CartesiaHttpTTSService:
    settings = CartesiaHttpTTSService.Settings(voice=CARTESIA_VOICE)
    return CartesiaHttpTTSService(base_url=url, api_key=key, aiohttp_session=session, settings=settings)


def deepgram_tts(url: str, key: str = "unused") -> DeepgramTTSService:
    return DeepgramTTS(base_url=url.replace("http", "ws", 1), api_key=key)


def deepgram_http_tts(url: str, session: ClientSession, key: str = "unused") -> DeepgramHttpTTSService:
    return DeepgramHttpTTSService(base_url=url, api_key=key, aiohttp_session=session)


def elevenlabs_tts(url: str, key: str = "unused") -> ElevenLabsTTSService:
    settings = ElevenLabsTTSService.Settings(voice="alloy")
    return ElevenLabsTTS(url=url.replace("http", "ws", 1), api_key=key, settings=settings)


def elevenlabs_http_tts(url: str, session: ClientSession, key: str = "unused") -> ElevenLabsHttpTTSService:
    settings = ElevenLabsHttpTTSService.Settings(voice="alloy")
    return ElevenLabsHttpTTSService(base_url=url, api_key=key, aiohttp_session=session, settings=settings)


def openai_tts(url: str, key: str = "unused") -> OpenAITTSService:
    return OpenAITTSService(base_url=f"{url}/v1", api_key=key)
