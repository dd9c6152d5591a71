"""The fields of a request for speech, and the advice for when they are refused."""

import json
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from tts_server.config.settings import Settings
from tts_server.engines.base import SegmentRequest
from tts_server.engines.speech_api.custom_voices import without_nulls
from tts_server.errors import InvalidSettings

# Every sampler takes a seed of this size.
SEED_LIMIT = 2**31
PRIORITY_HEADER, BACKGROUND = "X-Priority", "background"
"""With these, a tts-server speaks a request as it does a job: only while no other speech needs the engine."""

_SET_ELSEWHERE = {"input": "each request gives it", "voice": "use the setting voice", "model": "use the setting model"}
TRANSPORT_FIELDS = ("response_format", "stream", "stream_format")
_NOT_FOR_ONE_VOICE = {
    **dict.fromkeys(TRANSPORT_FIELDS, "it goes in the engine_args for all voices"),
    **dict.fromkeys(("ref_audio", "ref_text"), "it goes in the voice's own table"),
    "voice": "use the voice's speaker",
}
_OUR_FIELDS = ("model", "voice", "instructions", "seed", "response_format", "stream_format", "ref_audio", "ref_text")
_HOW_TO_CLONE = " To clone a voice, upload it there, or give 5 to 30 s of it and their transcript in custom_voices."


@dataclass(frozen=True)
class RequestForm:
    """One way to ask a server for speech: the fields that it has been found to take."""

    model: str
    audio_fields: Mapping[str, object]
    """The fields that choose the format, and how it is streamed."""
    extra_fields: Mapping[str, Any]
    takes_seed: bool

    def body(self, request: SegmentRequest) -> dict[str, object]:
        fields = {**self.audio_fields, **self.extra_fields, "voice": request.voice.name, **request.voice.request_fields}
        own = {
            "model": self.model,
            "input": request.text,
            "instructions": request.instructions or None,
            "seed": self._seed(request, fields.get("seed")),
        }
        return without_nulls(fields | without_nulls(own))

    def _seed(self, request: SegmentRequest, fixed: int | None) -> int | None:
        if not self.takes_seed:
            return None
        if request.sampling.seed is not None:
            return request.sampling.seed % SEED_LIMIT
        if not request.attempt:
            return None
        # With the seed of engine_args, or one that is fixed on the server, a retake would be the same take again.
        return random.randrange(SEED_LIMIT) if fixed is None else (fixed + request.attempt) % SEED_LIMIT


def check_extra_fields(settings: Settings) -> None:
    _check_fields(settings.engine_args, "engine_args", _SET_ELSEWHERE)
    for name, voice in settings.custom_voices.items():
        _check_fields(voice.engine_args, f"the engine_args of the voice {name}", _SET_ELSEWHERE | _NOT_FOR_ONE_VOICE)


def _check_fields(fields: Mapping[str, Any], place: str, refused: Mapping[str, str]) -> None:
    for name in fields.keys() & refused.keys():
        raise InvalidSettings(f"Remove {name} from {place}: {refused[name]}.")
    if fields.get("response_format", "pcm") not in ("pcm", "wav"):
        raise InvalidSettings(
            "response_format in engine_args must be pcm or wav. Each client chooses the format that it gets from here."
        )
    if not isinstance(fields.get("seed"), int | None):
        raise InvalidSettings(f"seed in {place} must be a whole number.")
    try:
        json.dumps(fields, allow_nan=False)
    except (TypeError, ValueError):
        raise InvalidSettings(f"JSON lacks a value in {place}, such as a date. Put it in quotes.") from None


def advice(settings: Settings, status: int, body: bytes) -> str:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return "It has too many requests. Lower max_streams."
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        return "Check that engine_url names a server with /v1/audio/speech, and that it has the model and the voice."
    words = set(re.findall(r"\w+", body.decode(errors="replace").lower()))
    of_voices = (name for voice in settings.custom_voices.values() for name in voice.engine_args)
    sent = dict.fromkeys([*_OUR_FIELDS, *settings.engine_args, *of_voices])
    if named := [name for name in sent if name.lower() in words]:
        cloning = _HOW_TO_CLONE if {"ref_audio", "ref_text"} & words else ""
        return f"Its message mentions {', '.join(named)}. Check what it takes for that, and see its log.{cloning}"
    return "Check the settings model, voice and engine_args against what it takes, and see its log."
