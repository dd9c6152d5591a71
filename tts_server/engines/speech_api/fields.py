"""The fields of a request for speech, and the advice for when they are refused."""

import json
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from tts_server.engines.base import SegmentRequest
from tts_server.engines.speech_api.listing import Listing
from tts_server.errors import InvalidSettings

# Every sampler takes a seed of this size.
SEED_LIMIT = 2**31

_SET_ELSEWHERE = {"input": "each request gives it", "voice": "use the setting voice", "model": "use the setting model"}
_OUR_FIELDS = ("model", "voice", "instructions", "seed", "response_format", "stream_format")


@dataclass(frozen=True)
class RequestForm:
    """One way to ask a server for speech: the fields that it has been found to take."""

    listing: Listing
    audio_fields: Mapping[str, object]
    """The fields that choose the format, and how it is streamed."""
    extra_fields: Mapping[str, Any]
    takes_seed: bool

    def body(self, request: SegmentRequest) -> dict[str, object]:
        own = {
            "model": self.listing.model,
            "input": request.text,
            "voice": request.voice.name if self.listing.names_voices else None,
            "instructions": request.instructions or None,
            "seed": self._seed(request),
        }
        return _without_nulls({**self.audio_fields, **self.extra_fields, **_without_nulls(own)})

    def _seed(self, request: SegmentRequest) -> int | None:
        if not self.takes_seed:
            return None
        if request.sampling.seed is not None:
            return request.sampling.seed % SEED_LIMIT
        if not request.attempt:
            return None
        # With the seed of engine_args, or one that is fixed on the server, a retake would be the same take again.
        fixed: int | None = self.extra_fields.get("seed")
        return random.randrange(SEED_LIMIT) if fixed is None else (fixed + request.attempt) % SEED_LIMIT


def check_extra_fields(fields: Mapping[str, Any]) -> None:
    for name in fields.keys() & _SET_ELSEWHERE.keys():
        raise InvalidSettings(f"Remove {name} from engine_args: {_SET_ELSEWHERE[name]}.")
    if fields.get("response_format", "pcm") not in ("pcm", "wav"):
        raise InvalidSettings(
            "response_format in engine_args must be pcm or wav. Each client chooses the format that it gets from here."
        )
    if not isinstance(fields.get("seed"), int | None):
        raise InvalidSettings("seed in engine_args must be a whole number.")
    try:
        json.dumps(fields, allow_nan=False)
    except (TypeError, ValueError):
        raise InvalidSettings(
            "engine_args holds a value that JSON has not, such as a date. Put it in quotes."
        ) from None


def advice(extra_fields: Mapping[str, Any], status: int, body: bytes) -> str:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return "It has too many requests. Lower max_streams."
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        return "Check that engine_url names a server with /v1/audio/speech, and that it has the model and the voice."
    words = set(re.findall(r"\w+", body.decode(errors="replace").lower()))
    if named := [name for name in dict.fromkeys([*_OUR_FIELDS, *extra_fields]) if name.lower() in words]:
        return f"Its message mentions {', '.join(named)}. Check what it takes for that, and see its log."
    return "Check the settings model, voice and engine_args against what it takes, and see its log."


def _without_nulls(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
