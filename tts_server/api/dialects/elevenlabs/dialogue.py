"""`POST /v1/text-to-dialogue`: several texts, each in its own voice, as one stretch of audio."""

from bisect import bisect_right
from itertools import accumulate

from fastapi import Request
from pydantic import Field

from tts_server.alignment.characters import TimedCharacters
from tts_server.api.dialects.base import ForeignModel
from tts_server.api.dialects.elevenlabs.messages import (
    DEFAULT_FORMAT,
    GenerationFields,
    VoiceFields,
    encoding_of,
    rest_alignments,
)
from tts_server.api.dialects.elevenlabs.replies import _FormatParameter, _ParsedRequest, speech_routes, wants_timestamps
from tts_server.api.transport.requests import read_json, ready_service_of
from tts_server.engines.voices import resolve_voice
from tts_server.speech.text_input import VoicedText

MAX_INPUTS = 1_000


class _Input(ForeignModel):
    text: str
    voice_id: str


class ElevenLabsDialogueRequest(GenerationFields, VoiceFields):
    inputs: list[_Input] = Field(min_length=1, max_length=MAX_INPUTS)
    """Who says what, in order."""
    language_code: str | None = None
    """How numbers and abbreviations are read."""


class _VoiceSegments:
    """Takes each block of characters in turn, and tells which input each part of it is from."""

    def __init__(self, inputs: list[_Input]) -> None:
        self._inputs = inputs
        self._ends = list(accumulate(len(each.text) for each in inputs))
        self._done = 0

    def describe(self, block: TimedCharacters) -> dict[str, object]:
        segments, start = [], 0
        while start < len(block.text):
            index = bisect_right(self._ends, self._done + start)
            end = min(len(block.text), self._ends[index] - self._done)
            who = {"voice_id": self._inputs[index].voice_id, "dialogue_input_index": index}
            times = {"start_time_seconds": block.starts[start] / 1000, "end_time_seconds": block.ends[end - 1] / 1000}
            segments.append({**who, **times, "character_start_index": start, "character_end_index": end})
            start = end
        self._done += len(block.text)
        return {**rest_alignments(block), "voice_segments": segments}


async def _read_order(request: Request, output_format: _FormatParameter = DEFAULT_FORMAT) -> _ParsedRequest:
    service = ready_service_of(request)
    body = await read_json(request, ElevenLabsDialogueRequest)
    turns = [VoicedText(each.text, resolve_voice(service.engine.voices, each.voice_id)) for each in body.inputs]
    options = body.options(
        service, turns[0].voice, body, timestamps=wants_timestamps(request), language=body.language_code
    )
    return _ParsedRequest(turns, options, encoding_of(output_format), _VoiceSegments(body.inputs).describe)


router = speech_routes("/v1/text-to-dialogue", ElevenLabsDialogueRequest, _read_order)
