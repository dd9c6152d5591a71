"""OpenAI's speech route, and the lists that its clients ask for."""

from collections.abc import AsyncGenerator, Mapping
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from tts_server.api.dialects.base import (
    EVENT_STREAM,
    MODEL_ID,
    SPEECH_ERRORS,
    Dialect,
    ForeignModel,
    SampleRate,
    Speed,
    VoiceId,
    server_sent_event,
    to_base64,
    wanted_voice,
)
from tts_server.api.dialects.elevenlabs.rest import ElevenLabsModel, models_for
from tts_server.api.dialects.native.rest import list_voices
from tts_server.api.errors import describe, documented, status_of
from tts_server.api.transport.replies import AUDIO_REPLY, audio_bytes, spoken_file, spoken_stream
from tts_server.api.transport.requests import json_body, read_json, ready_service_of, service_of, voices_of
from tts_server.audio.formats import FormatName
from tts_server.config.tables import Markup
from tts_server.engines.speech_api.fields import BACKGROUND, PRIORITY_HEADER
from tts_server.errors import InvalidInput, TTSError
from tts_server.speech.options import MAX_INSTRUCTIONS, Options, parse
from tts_server.speech.request import HTTP_BACKGROUND
from tts_server.speech.utterance import Utterance
from tts_server.utils.language_codes import language_named

router = APIRouter(tags=["OpenAI"])

# Nothing here is billed by the token, but LiveKit fails without these keys.
NO_USAGE = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    429: "rate_limit_error",
    502: "server_error",
    503: "server_error",
    507: "server_error",
}


class OpenAISpeechRequest(ForeignModel):
    """The body of a request for speech."""

    input: str
    """What to say."""
    voice: str | VoiceId | None = None
    """One of our voices, or one of OpenAI's names."""
    model: str | None = None
    """Ignored, unless `voice` is left out and this names one."""
    instructions: str | None = None
    """A description of the voice, for models that take one."""
    response_format: FormatName | None = None
    """mp3 by default."""
    speed: Speed | None = None
    stream_format: Literal["audio", "sse"] | None = None
    stream: bool | None = None
    """false gives a finished file, with exact sizes in its header."""
    sample_rate: SampleRate | None = None
    """This and the fields after it are our own options, which OpenAI lacks."""
    bitrate: int | None = None
    language: str | None = None
    markup: Markup | None = None


class OpenAIError(BaseModel):
    """An error in OpenAI's form."""

    message: str
    type: str
    param: str | None
    code: str


class OpenAIErrorBody(BaseModel):
    """The body of an error reply."""

    error: OpenAIError


class OpenAIVoice(BaseModel):
    """A voice, as Open WebUI reads it."""

    id: str
    name: str


class OpenAIModel(BaseModel):
    """The server's one model."""

    id: str = MODEL_ID
    object: str = "model"
    created: int = 0
    owned_by: str = MODEL_ID
    max_streams: int | None = Field(default=None, description="Requests spoken at once, on all of a cluster's cards.")


class OpenAIModelList(BaseModel):
    """The list of models."""

    object: str = "list"
    data: list[OpenAIModel]


def openai_error_body(error: TTSError) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(status_of(error), "invalid_request_error")
    field = error.field.partition(".")[0] if isinstance(error, InvalidInput) and error.field else None
    param = "input" if field == "text" else field
    return {"error": {**describe(error), "type": kind, "param": param}}


# Open WebUI asks for voices and models without its key.
DIALECT = Dialect(router, ("/v1/audio/", "/v1/models"), openai_error_body, ("/v1/models", "/v1/audio/(voices|models)"))


@router.post(
    "/v1/audio/speech",
    response_class=Response,
    openapi_extra=json_body(OpenAISpeechRequest),
    responses={
        200: {**AUDIO_REPLY, "content": {media_type: {} for media_type in (*AUDIO_REPLY["content"], EVENT_STREAM)}},
        **documented(*SPEECH_ERRORS, 507, body=OpenAIErrorBody),
    },
)
async def create_speech(request: Request) -> Response:
    """Audio as it is made, as bytes or server-sent events, or a finished file.

    With the header `X-Priority: background`, a finished file that gives way to all other speech.
    """
    service = ready_service_of(request)
    body = await read_json(request, OpenAISpeechRequest)
    await service.look_for_voices([body.model if body.voice is None else wanted_voice(body.voice)])
    voice = wanted_voice(body.voice) if body.voice is not None else _voice_named(request, body.model)
    # Most models ignore instructions, so their length alone is no reason to refuse a request.
    instructions = (body.instructions or "")[:MAX_INSTRUCTIONS] or None
    given = {"voice": voice, "instructions": instructions, "speed": body.speed or 1.0, "format": body.response_format}
    own = body.model_dump(include={"sample_rate", "bitrate", "markup"})
    options = parse(Options, given | own | {"language": language_named(body.language)})
    encoding = options.encoding("mp3")
    if body.stream_format == "sse":
        return spoken_stream(request, body.input, options, encoding, _events, EVENT_STREAM)
    if is_background(request.headers):
        return await spoken_file(request, body.input, options, encoding, HTTP_BACKGROUND)
    if body.stream is False:
        return await spoken_file(request, body.input, options, encoding)
    return spoken_stream(request, body.input, options, encoding)


def is_background(headers: Mapping[str, str]) -> bool:
    return headers.get(PRIORITY_HEADER) == BACKGROUND


def _voice_named(request: Request, model: str | None) -> str | None:
    """LocalAI's clients, such as LibreChat, send the voice as the model."""
    try:
        return voices_of(request).find(model).name
    except InvalidInput:
        return None


@router.get("/v1/audio/voices")
async def list_audio_voices(request: Request) -> dict[str, list[OpenAIVoice]]:
    """The voices, as Open WebUI reads them."""
    listed = await list_voices(request)
    return {"voices": [OpenAIVoice(id=voice.voice_id, name=voice.name) for voice in listed.voices]}


@router.get("/v1/audio/models")
async def list_audio_models() -> dict[str, list[OpenAIModel]]:
    """The one model, as Open WebUI reads it."""
    return {"models": [OpenAIModel()]}


@router.get("/v1/models")
async def list_models(request: Request) -> OpenAIModelList | list[ElevenLabsModel]:
    """The one model. Both vendors have this route, and a request with an xi-api-key header gets ElevenLabs's form."""
    if "xi-api-key" in request.headers:
        return models_for(voices_of(request))
    service = service_of(request)
    streams = service.load.max_streams * await service.count_replicas() if service.capacity else 0
    return OpenAIModelList(data=[OpenAIModel(max_streams=streams or None)])


async def _events(utterance: Utterance) -> AsyncGenerator[bytes, None]:
    async for audio in audio_bytes(utterance):
        yield server_sent_event({"type": "speech.audio.delta", "audio": to_base64(audio)})
    yield server_sent_event({"type": "speech.audio.done", "usage": NO_USAGE, "finish_reason": utterance.reason})
