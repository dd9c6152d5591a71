"""The native REST routes."""

from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_TYPES, spoken_file
from tts_server.api.transport.requests import json_body, read_json, service_of
from tts_server.audio.formats import Encoding
from tts_server.speech.options import Options
from tts_server.speech.utterance import Utterance
from tts_server.timing import segment_in_json, word_in_json

router = APIRouter()
_AUDIO_OR_JSON = {"description": "Audio, or JSON with timestamps", "content": {**AUDIO_TYPES, "application/json": {}}}


class SpeechRequest(Options):
    text: str
    """What to say."""


class VoiceEntry(BaseModel):
    voice_id: str
    name: str
    category: str = "premade"
    language: str
    tags: list[str]
    max_instructions: int | None = Field(description="In characters, if the model is known to take a free description.")


class VoiceList(BaseModel):
    voices: list[VoiceEntry]


@router.post(
    "/v1/synthesize",
    response_class=Response,
    openapi_extra=json_body(SpeechRequest),
    responses={200: _AUDIO_OR_JSON, **documented(400, 401, 403, 408, 413, 429, 502, 503, 507)},
)
async def synthesize(request: Request) -> Response:
    """A finished file, WAV by default. X-Finish-Reason says complete or truncated. With timestamps, JSON."""
    service_of(request).check_ready()
    body = await read_json(request, SpeechRequest)
    spoken = await spoken_file(request, body.text, body, encoding := body.encoding("wav"))
    return spoken.as_json("audio", partial(_timed, spoken.utterance, encoding)) if body.timestamps else spoken


@router.get("/v1/voices", responses=documented(503))
async def list_voices(request: Request) -> VoiceList:
    """The voices on offer, the default one first."""
    voices = service_of(request).engine.voices
    return VoiceList(
        voices=[
            VoiceEntry(
                voice_id=voice.name,
                name=voice.name,
                language=voice.language,
                tags=sorted(voice.tags),
                max_instructions=voice.max_instructions,
            )
            for voice in voices.default_first()
        ]
    )


def _timed(utterance: Utterance, encoding: Encoding) -> dict[str, object]:
    return {
        "format": encoding.name,
        "sample_rate": encoding.sample_rate,
        "reason": utterance.reason,
        "words": [*map(word_in_json, utterance.output.words())],
        "segments": [*map(segment_in_json, utterance.output.segments)],
    }
