"""What a dialect consists of, and the parts that other vendors' dialects share."""

import base64
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from tts_server.api.errors import describe
from tts_server.errors import TTSError
from tts_server.speech.options import Options
from tts_server.speech.request import AGENT_SOCKET
from tts_server.speech.utterance import Utterance

# One name for every engine, since no request can choose a model.
MODEL_ID = "tts-server"
SPEECH_ERRORS = (400, 401, 403, 408, 413, 429, 502, 503)
EVENT_STREAM = "text/event-stream"
# Cartesia's and Deepgram's clients cancel a turn that they do not want, or drop its socket. So an open turn keeps its
# slot. They need not end a turn either, so an idle one expires without an error.
CANCELLING_AGENT = replace(AGENT_SOCKET, gives_way=False, fills_waits=True, expires=True)

Speed = Annotated[float, *Options.model_fields["speed"].metadata]
Seed = Annotated[int, *Options.model_fields["seed"].metadata]
Volume = Annotated[float, *Options.model_fields["volume"].metadata]
SampleRate = Annotated[int, *Options.model_fields["sample_rate"].metadata]
BitRate = Annotated[int, Field(ge=4_000, le=256_000)]


@dataclass(frozen=True)
class Dialect:
    """One vendor's HTTP and WebSocket API. List it in `app.DIALECTS`, and it has keys, origins and limits.

    An HTTP route turns its request into Options, and returns `spoken_file` or `spoken_stream`. A socket route runs a
    `WebSocketConversation`. Either refuses by raising a TTSError.
    """

    router: APIRouter
    prefixes: tuple[str, ...]
    """An error on a path with one of these prefixes takes this dialect's form, even if no route matches."""
    error_body: Callable[[TTSError], Mapping[str, Any]]
    open_paths: tuple[str, ...]
    """Regular expressions for the paths that need no key."""
    request_id_field: str | None = None
    """The field in which its error bodies repeat the request's id, if they do."""


class ForeignModel(BaseModel):
    """The base of other vendors' requests. Vendors keep adding fields, so unknown ones are ignored."""

    model_config = ConfigDict(extra="ignore", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)


class VoiceId(ForeignModel):
    """A voice that is given as an object."""

    id: str


def wanted_voice(given: str | VoiceId | None) -> str | None:
    """The name or alias that a client gave. None leaves the choice to the server."""
    return given.id if isinstance(given, VoiceId) else given


def text_at(message: object, *path: str) -> str | None:
    """The string that these keys lead to in a message that is not validated yet, if there is one."""
    for key in path:
        message = message.get(key) if isinstance(message, dict) else None
    return message if isinstance(message, str) else None


def voice_at(message: object, *path: str) -> str | None:
    """The voice that these keys lead to, as a name or as a `VoiceId`."""
    return text_at(message, *path) or text_at(message, *path, "id")


def warnings_of(utterance: Utterance) -> dict[str, object]:
    """The field of a turn's last message that tells of wrong markup. Clients fail on a message of an unknown type."""
    return {"warnings": [*map(describe, utterance.warnings)]} if utterance.warnings.count else {}


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def server_sent_event(fields: Mapping[str, object]) -> bytes:
    return f"data: {json.dumps(fields)}\n\n".encode()


def takes_text(utterance: Utterance) -> bool:
    """Whether the utterance has not expired. One that has failed takes the rest of its text, and drops it."""
    return utterance.error is not None or not utterance.input_ended
