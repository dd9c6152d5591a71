"""The four replies that speech and dialogue both have: whole or streamed, with or without timestamps."""

import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel

from tts_server.alignment.characters import CharacterTimer, TimedCharacters
from tts_server.api.dialects.base import SPEECH_ERRORS, to_base64
from tts_server.api.dialects.elevenlabs.messages import OUTPUT_FORMATS, ElevenLabsErrorBody, EventTimer, rest_alignments
from tts_server.api.errors import documented
from tts_server.api.transport.replies import AUDIO_REPLY, spoken_file, spoken_stream
from tts_server.api.transport.requests import json_body
from tts_server.audio.formats import Encoding
from tts_server.speech.options import Options
from tts_server.speech.text_input import WholeText, joined
from tts_server.speech.utterance import Utterance

JSON_LINES = "application/x-ndjson"

_FormatParameter = Annotated[str, Query(json_schema_extra={"enum": [*OUTPUT_FORMATS]})]


class _ParsedRequest(NamedTuple):
    """What a request asks for."""

    text: WholeText
    options: Options
    encoding: Encoding
    describe: Callable[[TimedCharacters], dict[str, object]] = rest_alignments
    """Gives a reply's fields for each block of characters in turn."""


def wants_timestamps(request: Request) -> bool:
    return request.url.path.endswith("/with-timestamps")


def speech_routes(
    prefix: str, body: type[BaseModel], read_order: Callable[..., Awaitable[_ParsedRequest]]
) -> APIRouter:
    router, given = APIRouter(prefix=prefix), Depends(read_order)

    def described(reply: dict[str, Any]) -> dict[str, Any]:
        errors = documented(*SPEECH_ERRORS, 404, 507, body=ElevenLabsErrorBody)
        return {"response_class": Response, "openapi_extra": json_body(body), "responses": {200: reply, **errors}}

    @router.post("", **described(AUDIO_REPLY))
    async def convert(request: Request, order: Annotated[_ParsedRequest, given]) -> Response:
        """A finished file. X-Finish-Reason says complete or truncated."""
        return await spoken_file(request, order.text, order.options, order.encoding)

    @router.post("/stream", **described(AUDIO_REPLY))
    async def stream(request: Request, order: Annotated[_ParsedRequest, given]) -> Response:
        """Audio as it is made."""
        return spoken_stream(request, order.text, order.options, order.encoding)

    @router.post("/with-timestamps", **described({"content": {"application/json": {}}}))
    async def convert_with_timestamps(request: Request, order: Annotated[_ParsedRequest, given]) -> Response:
        """A finished file in audio_base64, with its alignment and finish_reason."""
        spoken = await spoken_file(request, order.text, order.options, order.encoding)
        return spoken.as_json("audio_base64", partial(_alignments, order, spoken.utterance))

    @router.post("/stream/with-timestamps", **described({"content": {JSON_LINES: {}}}))
    async def stream_with_timestamps(request: Request, order: Annotated[_ParsedRequest, given]) -> Response:
        """A JSON object a line, with audio_base64 or an alignment. The last has finish_reason."""
        lines = partial(_timed_lines, order)
        return spoken_stream(request, order.text, order.options, order.encoding, lines, JSON_LINES)

    return router


def _alignments(order: _ParsedRequest, utterance: Utterance) -> dict[str, object]:
    timer = CharacterTimer(joined(order.text))
    for segment, words in utterance.output.timeline.timed_segments():
        timer.begin(segment)
        timer.end(segment, words)
    timer.finish()
    return {**order.describe(timer.pop_timed()), "finish_reason": utterance.reason}


async def _timed_lines(order: _ParsedRequest, utterance: Utterance) -> AsyncGenerator[bytes, None]:
    timer = EventTimer(joined(order.text))
    async for event in utterance:
        block = timer.timed_by(event)
        if block.text or isinstance(event, bytes):
            yield _line(event if isinstance(event, bytes) else b"", **order.describe(block))
    timer.finish()
    yield _line(b"", **order.describe(timer.pop_timed()), finish_reason=utterance.reason)


def _line(audio: bytes, **more: object) -> bytes:
    return json.dumps({"audio_base64": to_base64(audio), **more}).encode() + b"\n"
