"""`POST /v1/text-to-speech/{voice_id}`: whole or streamed, with or without timestamps."""

import json
from collections.abc import AsyncGenerator
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi import Path as InPath

from tts_server.alignment.characters import CharacterTimer, TimedCharacters
from tts_server.api.dialects.elevenlabs.alignment import EventTimer, rest_alignments
from tts_server.api.dialects.elevenlabs.errors import ElevenLabsErrorBody
from tts_server.api.dialects.elevenlabs.options import (
    DEFAULT_FORMAT,
    OUTPUT_FORMATS,
    Personal,
    Tuning,
    encoding_of,
)
from tts_server.api.dialects.native.rest import AUDIO_REPLY
from tts_server.api.dialects.vendors import SPEECH_ERRORS, to_base64
from tts_server.api.transport.file_reply import spoken_file
from tts_server.api.transport.requests import json_body, read_json, service_of
from tts_server.api.transport.stream_reply import spoken_stream
from tts_server.audio.formats import Encoding
from tts_server.engines.aliases import resolve_voice
from tts_server.speech.options import Options
from tts_server.speech.utterance import Utterance

router = APIRouter(prefix="/v1/text-to-speech/{voice_id}")

JSON_LINES = "application/x-ndjson"


class ElevenLabsSpeechRequest(Tuning, Personal):
    text: str
    """What to say."""


class _Order(NamedTuple):
    text: str
    options: Options
    encoding: Encoding


async def _read_order(
    request: Request,
    voice_id: Annotated[str, InPath(examples=["alloy"])],
    output_format: Annotated[str, Query(json_schema_extra={"enum": [*OUTPUT_FORMATS]})] = DEFAULT_FORMAT,
) -> _Order:
    service = service_of(request)
    service.check_ready()
    body = await read_json(request, ElevenLabsSpeechRequest)
    voice = resolve_voice(service.engine.voices, voice_id)
    options = body.options(service, voice, body, timestamps=request.url.path.endswith("/with-timestamps"))
    return _Order(body.text, options, encoding_of(output_format))


Order = Annotated[_Order, Depends(_read_order)]


def _described(reply: dict[str, Any]) -> dict[str, Any]:
    errors = {status: {"model": ElevenLabsErrorBody} for status in (*SPEECH_ERRORS, 404, 507)}
    body = json_body(ElevenLabsSpeechRequest)
    return {"response_class": Response, "openapi_extra": body, "responses": {200: reply, **errors}}


@router.post("", **_described(AUDIO_REPLY))
async def convert(request: Request, order: Order) -> Response:
    """A finished file. X-Finish-Reason says complete or truncated."""
    return await spoken_file(request, *order)


@router.post("/stream", **_described(AUDIO_REPLY))
async def stream(request: Request, order: Order) -> Response:
    """Audio as it is made."""
    return spoken_stream(request, *order)


@router.post("/with-timestamps", **_described({"content": {"application/json": {}}}))
async def convert_with_timestamps(request: Request, order: Order) -> Response:
    """A finished file in audio_base64, with its alignment and finish_reason."""
    spoken = await spoken_file(request, *order)
    return spoken.as_json("audio_base64", partial(_alignments, order.text, spoken.utterance))


@router.post("/stream/with-timestamps", **_described({"content": {JSON_LINES: {}}}))
async def stream_with_timestamps(request: Request, order: Order) -> Response:
    """A JSON object a line, with audio_base64 or an alignment. The last has finish_reason."""
    return spoken_stream(request, *order, partial(_timed_lines, order.text), JSON_LINES)


def _alignments(text: str, utterance: Utterance) -> dict[str, object]:
    timer = CharacterTimer(text)
    for segment, words in utterance.output.timeline.timed_segments():
        timer.begin(segment)
        timer.end(segment, words)
    timer.finish()
    return {**rest_alignments(timer.take()), "finish_reason": utterance.reason}


async def _timed_lines(text: str, utterance: Utterance) -> AsyncGenerator[bytes, None]:
    timer = EventTimer(text)
    async for event in utterance:
        block = timer.timed_by(event)
        if block.text or isinstance(event, bytes):
            yield _line(event if isinstance(event, bytes) else b"", block)
    timer.finish()
    yield _line(b"", timer.take(), finish_reason=utterance.reason)


def _line(audio: bytes, block: TimedCharacters, **more: object) -> bytes:
    return json.dumps({"audio_base64": to_base64(audio), **rest_alignments(block), **more}).encode() + b"\n"
