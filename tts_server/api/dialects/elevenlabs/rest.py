"""ElevenLabs's routes: speech, dialogue, and the lists of voices and models.

Speech is one text in one voice. A dialogue is several texts, each in its own voice, as one stretch of audio. Both have
four replies: whole or streamed, with or without timestamps. `GET /v1/voices` is the native route.
"""

import json
from bisect import bisect_right
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi import Path as InPath
from pydantic import BaseModel, Field

from tts_server.alignment.characters import CharacterTimer, TimedCharacters
from tts_server.api.dialects.base import MODEL_ID, SPEECH_ERRORS, ForeignModel, to_base64
from tts_server.api.dialects.elevenlabs.messages import (
    DEFAULT_FORMAT,
    OUTPUT_FORMATS,
    AlignedAudio,
    Alignments,
    ElevenLabsErrorBody,
    EventTimer,
    GenerationFields,
    VoiceFields,
    VoiceSegment,
    encoding_of,
    rest_alignments,
)
from tts_server.api.dialects.native.rest import VoiceEntry, VoiceList, list_voices
from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_REPLY, spoken_file, spoken_stream
from tts_server.api.transport.requests import json_body, read_json, ready_service_of, voices_of
from tts_server.audio.formats import Encoding
from tts_server.engines.voices import Voices
from tts_server.speech.options import Options
from tts_server.speech.text_input import VoicedText, WholeText, joined
from tts_server.speech.utterance import Utterance

JSON_LINES = "application/x-ndjson"
MAX_INPUTS = 1_000
_LINES_REPLY = {"description": "An AlignedAudio on each line", "content": {JSON_LINES: {}}}

_FormatParameter = Annotated[str, Query(json_schema_extra={"enum": [*OUTPUT_FORMATS]})]


class _ParsedRequest(NamedTuple):
    """A request for speech or for a dialogue, in our terms."""

    text: WholeText
    options: Options
    encoding: Encoding
    describe: Callable[[TimedCharacters], Alignments] = rest_alignments
    """Gives a reply's fields for each block of characters in turn."""


def _speech_routes(
    name: str, prefix: str, body: type[BaseModel], read_request: Callable[..., Awaitable[_ParsedRequest]]
) -> APIRouter:
    """The four routes under `prefix`. `read_request` is a FastAPI dependency that reads `body` from a request."""
    router, given = APIRouter(prefix=prefix), Depends(read_request)

    def described(reply: dict[str, Any]) -> dict[str, Any]:
        errors = documented(*SPEECH_ERRORS, 404, 507, body=ElevenLabsErrorBody)
        return {"response_class": Response, "openapi_extra": json_body(body), "responses": {200: reply, **errors}}

    @router.post("", name=f"convert_{name}", **described(AUDIO_REPLY))
    async def convert(request: Request, parsed: Annotated[_ParsedRequest, given]) -> Response:
        """A finished file. X-Finish-Reason says complete or truncated."""
        return await spoken_file(request, parsed.text, parsed.options, parsed.encoding)

    @router.post("/stream", name=f"stream_{name}", **described(AUDIO_REPLY))
    async def stream(request: Request, parsed: Annotated[_ParsedRequest, given]) -> Response:
        """Audio as it is made."""
        return spoken_stream(request, parsed.text, parsed.options, parsed.encoding)

    @router.post("/with-timestamps", name=f"convert_{name}_with_timestamps", **described({"model": AlignedAudio}))
    async def convert_with_timestamps(request: Request, parsed: Annotated[_ParsedRequest, given]) -> Response:
        """A finished file in audio_base64, with its alignment and finish_reason."""
        spoken = await spoken_file(request, parsed.text, parsed.options, parsed.encoding)
        return spoken.as_json("audio_base64", partial(_alignments, parsed, spoken.utterance))

    @router.post("/stream/with-timestamps", name=f"stream_{name}_with_timestamps", **described(_LINES_REPLY))
    async def stream_with_timestamps(request: Request, parsed: Annotated[_ParsedRequest, given]) -> Response:
        """A JSON object a line, with audio_base64 or an alignment. The last has finish_reason."""
        lines = partial(_timed_lines, parsed)
        return spoken_stream(request, parsed.text, parsed.options, parsed.encoding, lines, JSON_LINES)

    return router


def _wants_timestamps(request: Request) -> bool:
    return request.url.path.endswith("/with-timestamps")


def _alignments(parsed: _ParsedRequest, utterance: Utterance) -> dict[str, object]:
    timer = CharacterTimer(joined(parsed.text))
    for segment, words in utterance.output.timeline.timed_segments():
        timer.begin(segment)
        timer.end(segment, words)
    timer.finish()
    return {**parsed.describe(timer.pop_timed()), "finish_reason": utterance.reason}


async def _timed_lines(parsed: _ParsedRequest, utterance: Utterance) -> AsyncGenerator[bytes, None]:
    timer = EventTimer(joined(parsed.text))
    async for event in utterance:
        block = timer.timed_by(event)
        if block.text or isinstance(event, bytes):
            yield _line(event if isinstance(event, bytes) else b"", **parsed.describe(block))
    timer.finish()
    yield _line(b"", **parsed.describe(timer.pop_timed()), finish_reason=utterance.reason)


def _line(audio: bytes, **more: object) -> bytes:
    return json.dumps({"audio_base64": to_base64(audio), **more}).encode() + b"\n"


class ElevenLabsSpeechRequest(GenerationFields, VoiceFields):
    """The body of a request for speech."""

    text: str
    """What to say."""


async def _read_speech(
    request: Request,
    voice_id: Annotated[str, InPath(examples=["alloy"])],
    output_format: _FormatParameter = DEFAULT_FORMAT,
) -> _ParsedRequest:
    service = ready_service_of(request)
    body = await read_json(request, ElevenLabsSpeechRequest)
    await service.look_for_voices([voice_id])
    options = body.options(service, voice_id, body, timestamps=_wants_timestamps(request))
    return _ParsedRequest(body.text, options, encoding_of(output_format))


speech_router = _speech_routes("speech", "/v1/text-to-speech/{voice_id}", ElevenLabsSpeechRequest, _read_speech)


class _Input(ForeignModel):
    text: str
    voice_id: str


class ElevenLabsDialogueRequest(GenerationFields, VoiceFields):
    """The body of a request for a dialogue."""

    inputs: list[_Input] = Field(min_length=1, max_length=MAX_INPUTS)
    """Who says what, in order."""


class _VoiceSegments:
    """A reader of each block of characters in turn, which tells the input that each part of it is from."""

    def __init__(self, inputs: list[_Input]) -> None:
        self._inputs = inputs
        self._ends = list(accumulate(len(each.text) for each in inputs))
        self._done = 0

    def describe(self, block: TimedCharacters) -> Alignments:
        segments, start = [], 0
        while start < len(block.text):
            index = bisect_right(self._ends, self._done + start)
            end = min(len(block.text), self._ends[index] - self._done)
            segments.append(
                VoiceSegment(
                    voice_id=self._inputs[index].voice_id,
                    dialogue_input_index=index,
                    start_time_seconds=block.starts[start] / 1000,
                    end_time_seconds=block.ends[end - 1] / 1000,
                    character_start_index=start,
                    character_end_index=end,
                )
            )
            start = end
        self._done += len(block.text)
        return {**rest_alignments(block), "voice_segments": segments}


async def _read_dialogue(request: Request, output_format: _FormatParameter = DEFAULT_FORMAT) -> _ParsedRequest:
    service = ready_service_of(request)
    body = await read_json(request, ElevenLabsDialogueRequest)
    await service.look_for_voices(each.voice_id for each in body.inputs)
    voices = voices_of(request)
    turns = [VoicedText(each.text, voices.find(each.voice_id).name) for each in body.inputs]
    options = body.options(service, turns[0].voice, body, timestamps=_wants_timestamps(request))
    return _ParsedRequest(turns, options, encoding_of(output_format), _VoiceSegments(body.inputs).describe)


dialogue_router = _speech_routes("dialogue", "/v1/text-to-dialogue", ElevenLabsDialogueRequest, _read_dialogue)


class VoicePage(VoiceList):
    """A page that holds all the voices."""

    has_more: bool = False
    total_count: int


voices_router = APIRouter()


@voices_router.get("/v2/voices")
async def search_voices(request: Request) -> VoicePage:
    """All the voices on one page. Filters are ignored."""
    listed = await list_voices(request)
    return VoicePage(voices=listed.voices, total_count=len(listed.voices))


@voices_router.get("/v1/voices/{voice_id}", responses=documented(400, 404, 503, body=ElevenLabsErrorBody))
async def get_voice(request: Request, voice_id: str) -> VoiceEntry:
    """One voice, by its name or an alias."""
    listed = await list_voices(request)
    name = voices_of(request).find(voice_id).name
    return next(entry for entry in listed.voices if entry.voice_id == name)


class ModelLanguage(BaseModel):
    """A language that the model speaks."""

    language_id: str
    name: str


class ElevenLabsModel(BaseModel):
    """The server's one model, as ElevenLabs lists it."""

    model_id: str = MODEL_ID
    name: str = MODEL_ID
    can_do_text_to_speech: bool = True
    languages: list[ModelLanguage]


def models_for(voices: Voices) -> list[ElevenLabsModel]:
    codes = dict.fromkeys(voice.language for voice in voices)
    return [ElevenLabsModel(languages=[ModelLanguage(language_id=code, name=code) for code in codes])]
