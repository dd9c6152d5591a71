"""`POST /v1/text-to-speech/{voice_id}`: one text in one voice."""

from typing import Annotated

from fastapi import Path as InPath
from fastapi import Request

from tts_server.api.dialects.elevenlabs.messages import DEFAULT_FORMAT, GenerationFields, VoiceFields, encoding_of
from tts_server.api.dialects.elevenlabs.replies import _FormatParameter, _ParsedRequest, speech_routes, wants_timestamps
from tts_server.api.transport.requests import read_json, ready_service_of
from tts_server.engines.voices import resolve_voice


class ElevenLabsSpeechRequest(GenerationFields, VoiceFields):
    text: str
    """What to say."""


async def _read_order(
    request: Request,
    voice_id: Annotated[str, InPath(examples=["alloy"])],
    output_format: _FormatParameter = DEFAULT_FORMAT,
) -> _ParsedRequest:
    service = ready_service_of(request)
    body = await read_json(request, ElevenLabsSpeechRequest)
    voice = resolve_voice(service.engine.voices, voice_id)
    options = body.options(service, voice, body, timestamps=wants_timestamps(request))
    return _ParsedRequest(body.text, options, encoding_of(output_format))


router = speech_routes("/v1/text-to-speech/{voice_id}", ElevenLabsSpeechRequest, _read_order)
