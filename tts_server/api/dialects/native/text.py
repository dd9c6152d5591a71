"""`POST /v1/text`: what would be said for a text."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from tts_server.api.dialects.native.rest import SpeechRequest
from tts_server.api.errors import documented
from tts_server.api.transport.requests import json_body, read_json, ready_service_of, while_connected
from tts_server.auth import Caller
from tts_server.documents.upload import storable
from tts_server.jobs.workers import OwnerLock
from tts_server.speech.request import HTTP_FILE
from tts_server.speech.service import MAX_TOTAL_PAUSE, Service
from tts_server.speech.text_input import TextInput
from tts_server.text import Segment

router = APIRouter()


class SegmentToSay(BaseModel):
    text: str
    spoken: str = Field(description="What the model is given.")
    voice: str


class TextToSay(BaseModel):
    segments: list[SegmentToSay]


@router.post(
    "/v1/text", openapi_extra=json_body(SpeechRequest), responses=documented(400, 401, 403, 408, 413, 429, 503)
)
async def show_text(request: Request) -> TextToSay:
    """The segments that /v1/synthesize would speak for this request, cleaned and spelled out. Makes no audio."""
    service = ready_service_of(request)
    body = await read_json(request, SpeechRequest)
    previews: OwnerLock = request.app.state.text_previews
    # No admission bounds this work, so each key has one text split at a time.
    async with previews.hold(request.state.caller.identity):
        return await while_connected(request, _split(service, body, request.state.caller))


async def _split(service: Service, body: SpeechRequest, caller: Caller) -> TextToSay:
    settings, voices, rules = service.settings, service.engine.voices, service.rules_for(body, caller)
    text_input = TextInput(
        service.splitter(body, rules, max_pause=MAX_TOTAL_PAUSE, max_hours=settings.max_audio_hours),
        max_length=settings.max_text_length,
        timeout=None,
        max_buffer=None,
        delivery=HTTP_FILE,
        charge=lambda _: None,
    )
    text_input.push_whole(body.text)
    own_voice = body.voice_among(voices).name
    return TextToSay(
        segments=[
            SegmentToSay(text=storable(item.text), spoken=storable(item.spoken), voice=item.style.voice or own_voice)
            async for item in text_input.items()
            if isinstance(item, Segment)
        ]
    )
