"""Put one of these in a Pipecat pipeline. `url` is as in http://127.0.0.1:8000."""

from aiohttp import ClientSession
from pipecat.services.elevenlabs.tts import ElevenLabsHttpTTSService, ElevenLabsTTSService
from pipecat.services.openai.tts import OpenAITTSService


def elevenlabs_tts(url: str, key: str = "unused") -> ElevenLabsTTSService:
    settings = ElevenLabsTTSService.Settings(voice="alloy")
    return ElevenLabsTTSService(url=url.replace("http", "ws", 1), api_key=key, settings=settings)


def elevenlabs_http_tts(url: str, session: ClientSession, key: str = "unused") -> ElevenLabsHttpTTSService:
    settings = ElevenLabsHttpTTSService.Settings(voice="alloy")
    return ElevenLabsHttpTTSService(base_url=url, api_key=key, aiohttp_session=session, settings=settings)


def openai_tts(url: str, key: str = "unused") -> OpenAITTSService:
    return OpenAITTSService(base_url=f"{url}/v1", api_key=key)
