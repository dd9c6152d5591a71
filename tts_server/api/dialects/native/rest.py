"""The native REST routes for speech, voices, and the text that would be said."""

from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_REPLY, spoken_file
from tts_server.api.transport.requests import (
    json_body,
    read_json,
    ready_service_of,
    service_of,
    voices_of,
    while_connected,
)
from tts_server.audio.formats import Encoding, FormatName
from tts_server.auth import Caller
from tts_server.documents.upload import storable
from tts_server.jobs.workers import OwnerLock
from tts_server.speech.events import Reason
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE
from tts_server.speech.service import MAX_TOTAL_PAUSE, Service
from tts_server.speech.text_input import TextInput
from tts_server.speech.utterance import Utterance
from tts_server.text import Segment
from tts_server.timing import SegmentTiming, WordTimings, segment_in_json, word_in_json

router = APIRouter()


class _SpeechTimings(WordTimings):
    format: FormatName
    sample_rate: int
    reason: Reason
    segments: list[SegmentTiming]


class TimedSpeech(_SpeechTimings):
    """A file of audio in base64, with the times of its words and segments."""

    audio: str


_AUDIO_OR_JSON = {**AUDIO_REPLY, "description": "Audio, or JSON with timestamps", "model": TimedSpeech}


class SpeechRequest(Options):
    """A text, and the options for speaking it."""

    text: str
    """What to say."""


@router.post(
    "/v1/synthesize",
    response_class=Response,
    openapi_extra=json_body(SpeechRequest),
    responses={200: _AUDIO_OR_JSON, **documented(400, 401, 403, 408, 413, 429, 502, 503, 507)},
)
async def synthesize(request: Request) -> Response:
    """A finished file, WAV by default. X-Finish-Reason says complete or truncated. With timestamps, JSON."""
    service = ready_service_of(request)
    body = await read_json(request, SpeechRequest)
    await service.look_for_voices(body.voices_named)
    spoken = await spoken_file(request, body.text, body, encoding := body.encoding("wav"), HTTP_FILE)
    return spoken.as_json("audio", partial(_timing_fields, spoken.utterance, encoding)) if body.timestamps else spoken


def _timing_fields(utterance: Utterance, encoding: Encoding) -> _SpeechTimings:
    assert utterance.reason
    return {
        "format": encoding.name,
        "sample_rate": encoding.sample_rate,
        "reason": utterance.reason,
        "words": [*map(word_in_json, utterance.output.words())],
        "segments": [*map(segment_in_json, utterance.output.segments)],
    }


class VoiceEntry(BaseModel):
    """A voice on offer."""

    voice_id: str
    name: str
    category: str = "premade"
    language: str
    tags: list[str]
    max_instructions: int | None = Field(description="In characters, if the model is known to take a free description.")


class VoiceList(BaseModel):
    """The voices on offer."""

    voices: list[VoiceEntry]


@router.get("/v1/voices", responses=documented(401, 503))
async def list_voices(request: Request) -> VoiceList:
    """The voices that the caller may use, the default one first."""
    await service_of(request).refresh_voices()
    return VoiceList(
        voices=[
            VoiceEntry(
                voice_id=voice.name,
                name=voice.name,
                language=voice.language,
                tags=sorted(voice.tags),
                max_instructions=voice.max_instructions,
            )
            for voice in voices_of(request).default_first()
        ]
    )


class SegmentToSay(BaseModel):
    """A segment as it was written, and as it would be spoken."""

    text: str
    spoken: str = Field(description="What the model is given.")
    voice: str


class TextToSay(BaseModel):
    """The segments of a text, in order."""

    segments: list[SegmentToSay]


@router.post(
    "/v1/text", openapi_extra=json_body(SpeechRequest), responses=documented(400, 401, 403, 408, 413, 429, 503)
)
async def show_text(request: Request) -> TextToSay:
    """The segments that /v1/synthesize would speak for this request, cleaned and spelled out. Makes no audio."""
    service = ready_service_of(request)
    body = await read_json(request, SpeechRequest)
    await service.look_for_voices(body.voices_named)
    previews: OwnerLock = request.app.state.text_previews
    # No admission bounds this work, so each key has one text split at a time.
    async with previews.hold(request.state.caller.identity):
        return await while_connected(request, _split(service, body, request.state.caller))


async def _split(service: Service, body: SpeechRequest, caller: Caller) -> TextToSay:
    body = body.with_voices_of(service.voices_for(caller))
    settings, rules = service.settings, service.rules_for(body, caller)
    text_input = TextInput(
        service.splitter(body, rules, max_pause=MAX_TOTAL_PAUSE, max_hours=settings.max_audio_hours),
        max_length=settings.max_text_length,
        timeout=None,
        max_buffer=None,
        delivery=HTTP_FILE,
        charge=lambda *_: None,
    )
    text_input.push_whole(body.text)
    own_voice = str(body.voice)
    return TextToSay(
        segments=[
            SegmentToSay(text=storable(item.text), spoken=storable(item.spoken), voice=item.style.voice or own_voice)
            async for item in text_input.items()
            if isinstance(item, Segment)
        ]
    )
