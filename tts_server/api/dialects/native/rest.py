"""The native REST routes."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from tts_server.api.errors import documented
from tts_server.api.transport.file_reply import spoken_file
from tts_server.api.transport.requests import json_body, read_json, service_of
from tts_server.audio.formats import FORMATS
from tts_server.speech.options import Options

router = APIRouter()

AUDIO_REPLY = {"description": "Audio", "content": {format.media_type: {} for format in FORMATS.values()}}


class SpeechRequest(Options):
    text: str
    """What to say."""


class VoiceEntry(BaseModel):
    voice_id: str
    name: str
    category: str = "premade"
    language: str
    tags: list[str]


class VoiceList(BaseModel):
    voices: list[VoiceEntry]


@router.post(
    "/v1/synthesize",
    response_class=Response,
    openapi_extra=json_body(SpeechRequest),
    responses={200: AUDIO_REPLY, **documented(400, 401, 403, 408, 413, 429, 502, 503, 507)},
)
async def synthesize(request: Request) -> Response:
    """A finished file, WAV by default. X-Finish-Reason says complete or truncated."""
    service_of(request).check_ready()
    body = await read_json(request, SpeechRequest)
    return await spoken_file(request, body.text, body, body.encoding("wav"))


@router.get("/v1/voices")
async def list_voices(request: Request) -> VoiceList:
    """The voices on offer, the default one first."""
    voices = service_of(request).engine.voices
    return VoiceList(
        voices=[
            VoiceEntry(voice_id=voice.name, name=voice.name, language=voice.language, tags=sorted(voice.tags))
            for voice in sorted(voices, key=lambda voice: voice != voices.default)
        ]
    )
