"""Put one of these in a Pipecat pipeline. `url` is as in http://127.0.0.1:8000."""

from aiohttp import ClientSession
from pipecat.services.cartesia.tts import CartesiaHttpTTSService, CartesiaTTSService
from pipecat.services.deepgram.tts import DeepgramHttpTTSService, DeepgramTTSService
from pipecat.services.elevenlabs.tts import ElevenLabsHttpTTSService, ElevenLabsTTSService
from pipecat.services.openai.tts import OpenAITTSService

# The voice of Pipecat's examples, which here means the server's default. Any name from /voices works too.
CARTESIA_VOICE = "71a7ad14-091c-4e8e-a314-022ece01c121"


def cartesia_tts(url: str, key: str = "unused") -> CartesiaTTSService:
    settings = CartesiaTTSService.Settings(voice=CARTESIA_VOICE)
    return CartesiaTTSService(url=f"{url.replace('http', 'ws', 1)}/tts/websocket", api_key=key, settings=settings)


def cartesia_http_tts(url: str, session: ClientSession, key: str = "unused") -> CartesiaHttpTTSService:
    settings = CartesiaHttpTTSService.Settings(voice=CARTESIA_VOICE)
    return CartesiaHttpTTSService(base_url=url, api_key=key, aiohttp_session=session, settings=settings)


def deepgram_tts(url: str, key: str = "unused") -> DeepgramTTSService:
    return DeepgramTTSService(base_url=url.replace("http", "ws", 1), api_key=key)


def deepgram_http_tts(url: str, session: ClientSession, key: str = "unused") -> DeepgramHttpTTSService:
    return DeepgramHttpTTSService(base_url=url, api_key=key, aiohttp_session=session)


def elevenlabs_tts(url: str, key: str = "unused") -> ElevenLabsTTSService:
    settings = ElevenLabsTTSService.Settings(voice="alloy")
    return ElevenLabsTTSService(url=url.replace("http", "ws", 1), api_key=key, settings=settings)


def elevenlabs_http_tts(url: str, session: ClientSession, key: str = "unused") -> ElevenLabsHttpTTSService:
    settings = ElevenLabsHttpTTSService.Settings(voice="alloy")
    return ElevenLabsHttpTTSService(base_url=url, api_key=key, aiohttp_session=session, settings=settings)


def openai_tts(url: str, key: str = "unused") -> OpenAITTSService:
    return OpenAITTSService(base_url=f"{url}/v1", api_key=key)
