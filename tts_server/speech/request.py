"""The request for an utterance: who asks, with which options, and how the audio reaches them."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from tts_server.audio.formats import PLAIN_PCM, Encoding
from tts_server.auth import ANONYMOUS, Caller
from tts_server.scheduling.policy import Priority
from tts_server.speech.options import Options


@dataclass(frozen=True)
class Delivery:
    """The way in which an utterance's audio reaches its caller, which decides how it is scheduled and paced."""

    priority: Priority
    limited: bool = True
    """Admission and the server's limits apply, so it may be refused. Otherwise it waits as long as it must."""
    paced: bool = False
    """A segment starts only within max_lead of playback, since the client may read on and then throw audio away."""
    steady: bool = False
    """Audio is sent at most half of max_lead ahead. The rest is buffered, so the flow never stops between segments."""
    gives_way: bool = False
    """Once its text has ended, a newer turn of the same connection may have its slot.

    LiveKit never says that it has dropped such a turn, which must not keep the next one waiting.
    """
    fills_waits: bool = False
    """A long wait for speech is filled with silence, in the formats that can carry a moment of it."""
    silence_for_nothing: bool = False
    """Text with nothing to say, such as an emoji, gives a moment of silence in place of an error."""
    ends_with_pause: bool = False
    """Its speech ends with the pause between two sentences, since the client plays utterances end to end."""
    expires: bool = False
    """When no more text comes for client_timeout, the input ends there, and that is no error."""

    @property
    def live(self) -> bool:
        """Whether someone listens while it is made. The others are files and jobs."""
        return self.priority is Priority.PLAYING


SOCKET = Delivery(Priority.PLAYING, paced=True)
AGENT_SOCKET = Delivery(Priority.PLAYING, paced=True, steady=True, gives_way=True, silence_for_nothing=True)
HTTP_STREAM = Delivery(Priority.PLAYING, silence_for_nothing=True)
HTTP_FILE = Delivery(Priority.FILE)
HTTP_BACKGROUND = Delivery(Priority.JOB, silence_for_nothing=True)
"""For a segment of a book that another server makes."""
LOCAL_STREAM = Delivery(Priority.PLAYING, limited=False)
LOCAL_FILE = Delivery(Priority.FILE, limited=False)
JOB = Delivery(Priority.JOB, limited=False)
"""For the segments of any book, which a job, `say` or Python makes."""


def new_request_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class UtteranceRequest:
    """Everything about an utterance except its text."""

    options: Options
    delivery: Delivery
    encoding: Encoding = PLAIN_PCM
    caller: Caller = ANONYMOUS
    id: str = field(default_factory=new_request_id)
    connection: int = 0
    """A number that all the utterances of one socket share, and no others."""
    text_timeout: float | None = None
    """The longest wait for more text, if the protocol has one of its own."""
    trace_headers: Mapping[str, str] = field(default_factory=dict)
    """The caller's `traceparent` and `tracestate`."""
    manuscript: bool = False
    """Whether its text comes from a file, and not from a chat model."""
