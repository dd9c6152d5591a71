"""The samples' bytes in a reply, be it server-sent events, a WAV file or bare PCM."""

import base64
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import NamedTuple

from pydantic import BaseModel

from tts_server.engines.base import BudgetExhausted
from tts_server.engines.peer.connection import Connection
from tts_server.engines.peer.errors import Interrupted
from tts_server.engines.peer.reply import Reply
from tts_server.engines.speech_api import wav
from tts_server.engines.speech_api.layout import Layout, UnusableAudio

SPEECH_PATH = "/v1/audio/speech"

_COMPRESSED_TYPES = {f"audio/{name}" for name in ("mpeg", "mp3", "mp4", "aac", "ogg", "opus", "flac", "webm")}
_COMPRESSED_SIGNATURES = (b"ID3\x03", b"ID3\x04", b"OggS", b"fLaC")
_OMNI_LIMIT_ERROR = b"the generated audio is incomplete"
"""vLLM-Omni 0.30 reports a cloned voice that reached its limit of tokens as an error, with no code of its own."""


class Piece(NamedTuple):
    """Bytes that are cut anywhere, even within a sample."""

    data: bytes
    layout: Layout | None
    """None if the server did not state it."""


class _Usage(BaseModel):
    output_tokens: int | None = None


class _Event(BaseModel):
    """OpenAI's event, with what vLLM-Omni and tts-server add to it."""

    type: str
    audio: str = ""
    sample_rate: int | None = None
    channels: int = 1
    truncated: bool | None = None
    finish_reason: str | None = None
    usage: _Usage | None = None

    def was_cut(self, max_tokens: object) -> bool:
        """A server that gives no reason for the end may still count the tokens that it made."""
        if self.truncated is not None or self.finish_reason:
            return bool(self.truncated) or self.finish_reason in {"truncated", "length"}
        made = self.usage.output_tokens if self.usage else None
        return made is not None and isinstance(max_tokens, int) and made >= max_tokens

    @property
    def piece(self) -> Piece:
        try:
            data = base64.b64decode(self.audio, validate=True)
        except ValueError:
            raise UnusableAudio("an event whose audio is not base64") from None
        return Piece(data, None if self.sample_rate is None else Layout(self.sample_rate, self.channels))


async def pieces_for(connection: Connection, body: Mapping[str, object]) -> AsyncGenerator[Piece, None]:
    """No piece is empty. Raises BudgetExhausted after the last if the server says that it cut the speech short."""
    async with connection.request(SPEECH_PATH, body) as reply:
        stated = _layout_in(reply.headers)
        is_events = reply.content_type == "text/event-stream"
        sent = _events_of(reply, body.get("max_new_tokens")) if is_events else _body_of(reply)
        async with aclosing(sent), aclosing(_without_container(sent)) as pieces:
            async for data, layout in pieces:
                if data:
                    yield Piece(data, layout or stated)


async def _events_of(reply: Reply, max_tokens: object) -> AsyncGenerator[Piece, None]:
    while True:
        for data in await reply.read_events():
            if _OMNI_LIMIT_ERROR in data:
                raise BudgetExhausted
            event = reply.parse(data, _Event)
            if event.type == "speech.audio.delta":
                yield event.piece
            elif event.type == "speech.audio.error":
                raise Interrupted
            elif event.type == "speech.audio.done":
                if event.was_cut(max_tokens):
                    raise BudgetExhausted
                return


async def _body_of(reply: Reply) -> AsyncGenerator[Piece, None]:
    if reply.content_type in _COMPRESSED_TYPES:
        raise UnusableAudio(reply.content_type)
    if reply.content_type.startswith("text/"):
        raise UnusableAudio("text in place of audio")
    while data := await reply.read():
        yield Piece(data, None)
    if reply.headers.get("x-audio-truncated") == "true":
        raise BudgetExhausted


async def _without_container(sent: AsyncGenerator[Piece, None]) -> AsyncGenerator[Piece, None]:
    """The first bytes decide, since some servers send one format whatever they are asked for, or call it by another."""
    opening = Piece(b"", None)
    async for data, layout in sent:
        opening = Piece(opening.data + data, layout)
        if len(opening.data) >= len(wav.SIGNATURE):
            break
    if opening.data.startswith(_COMPRESSED_SIGNATURES):
        raise UnusableAudio("compressed audio")
    reader = wav.WavReader() if opening.data.startswith(wav.SIGNATURE) else None
    piece: Piece | None = opening
    while piece:
        yield Piece(reader.feed(piece.data), reader.layout) if reader else piece
        piece = await anext(sent, None)


def _layout_in(headers: Mapping[str, str]) -> Layout | None:
    if "x-audio-sample-rate" not in headers:
        return None
    try:
        return Layout(int(headers["x-audio-sample-rate"]), int(headers.get("x-audio-channels", 1)))
    except ValueError:
        raise UnusableAudio("a sample rate or a count of channels that is not a number") from None
