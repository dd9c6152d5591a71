"""The audio in a speech server's reply: from events, WAV or bare PCM to 24 kHz mono within the segment's budget."""

import asyncio
import base64
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from tts_server.audio.pcm import SAMPLE_RATE, Samples, silence
from tts_server.audio.resample import Resampler
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.http.connection import HttpConnection, HttpReply
from tts_server.engines.http.errors import Interrupted
from tts_server.engines.speech_api.formats import OPENAI_PCM, WAV_SIGNATURE, PcmLayout, UnusableAudio, WavReader

SPEECH_PATH = "/v1/audio/speech"

_COMPRESSED_TYPES = {f"audio/{name}" for name in ("mpeg", "mp3", "mp4", "aac", "ogg", "opus", "flac", "webm")}
_COMPRESSED_SIGNATURES = (b"ID3\x03", b"ID3\x04", b"OggS", b"fLaC")
_CUT_SHORT = ("truncated", "length")
# vLLM-Omni's headers, and SGLang-Omni's.
_LAYOUT_HEADERS = {"x-audio-sample-rate": "x-audio-channels", "x-sample-rate": "x-channels"}
_OMNI_LIMIT_ERROR = b"the generated audio is incomplete"
"""vLLM-Omni 0.30 reports a cloned voice that reached its limit of tokens as an error, with no code of its own."""


class PcmBytes(NamedTuple):
    """Some bytes of a reply's samples, cut anywhere, even within a sample."""

    data: bytes
    layout: PcmLayout | None
    """None if the server did not state it."""


class _TokenUsage(BaseModel):
    output_tokens: int | None = None


class _AudioEvent(BaseModel):
    """OpenAI's event, with what vLLM-Omni and tts-server add to it."""

    type: str
    audio: str = ""
    sample_rate: int | None = None
    channels: int = 1
    truncated: bool | None = None
    finish_reason: str | None = None
    usage: _TokenUsage | None = None

    def was_cut(self, max_tokens: object) -> bool:
        """A server that gives no reason for the end may still count the tokens that it made."""
        if self.truncated is not None or self.finish_reason:
            return bool(self.truncated) or self.finish_reason in _CUT_SHORT
        made = self.usage.output_tokens if self.usage else None
        return made is not None and isinstance(max_tokens, int) and made >= max_tokens

    @property
    def piece(self) -> PcmBytes:
        try:
            data = base64.b64decode(self.audio, validate=True)
        except ValueError:
            raise UnusableAudio("an event whose audio is not base64") from None
        return PcmBytes(data, None if self.sample_rate is None else PcmLayout(self.sample_rate, self.channels))


async def pieces_for(
    connection: HttpConnection,
    body: Mapping[str, object],
    headers: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> AsyncGenerator[PcmBytes, None]:
    """Request speech, and yield its bytes, never empty. Raises BudgetExhausted if the server cut the speech short."""
    async with connection.request(SPEECH_PATH, body, headers, timeout) as reply:
        stated = _layout_in(reply.headers)
        is_events = reply.content_type == "text/event-stream"
        sent = _events_of(reply, body.get("max_new_tokens")) if is_events else _body_of(reply)
        async with aclosing(sent), aclosing(_without_container(sent)) as pieces:
            async for data, layout in pieces:
                if data:
                    yield PcmBytes(data, layout or stated)


async def _events_of(reply: HttpReply, max_tokens: object) -> AsyncGenerator[PcmBytes, None]:
    while True:
        for data in await reply.read_events():
            if _OMNI_LIMIT_ERROR in data:
                raise BudgetExhausted
            event = reply.parse(data, _AudioEvent)
            if event.type == "speech.audio.delta":
                yield event.piece
            elif event.type == "speech.audio.error":
                raise Interrupted
            elif event.type == "speech.audio.done":
                if event.was_cut(max_tokens):
                    raise BudgetExhausted
                return


async def _body_of(reply: HttpReply) -> AsyncGenerator[PcmBytes, None]:
    if reply.content_type in _COMPRESSED_TYPES:
        raise UnusableAudio(reply.content_type)
    if reply.content_type.startswith("text/"):
        raise UnusableAudio("text in place of audio")
    while data := await reply.read():
        yield PcmBytes(data, None)
    if reply.headers.get("x-audio-truncated") == "true" or reply.headers.get("x-finish-reason") in _CUT_SHORT:
        raise BudgetExhausted


async def _without_container(sent: AsyncGenerator[PcmBytes, None]) -> AsyncGenerator[PcmBytes, None]:
    """The first bytes decide, since some servers send one format whatever they are asked for, or call it by another."""
    opening = PcmBytes(b"", None)
    async for data, layout in sent:
        opening = PcmBytes(opening.data + data, layout)
        if len(opening.data) >= len(WAV_SIGNATURE):
            break
    if opening.data.startswith(_COMPRESSED_SIGNATURES):
        raise UnusableAudio("compressed audio")
    reader = WavReader() if opening.data.startswith(WAV_SIGNATURE) else None
    piece: PcmBytes | None = opening
    while piece:
        yield PcmBytes(reader.feed(piece.data), reader.layout) if reader else piece
        piece = await anext(sent, None)


def _layout_in(headers: Mapping[str, str]) -> PcmLayout | None:
    if not (rate := next((name for name in _LAYOUT_HEADERS if name in headers), None)):
        return None
    try:
        return PcmLayout(int(headers[rate]), int(headers.get(_LAYOUT_HEADERS[rate], 1)))
    except ValueError:
        raise UnusableAudio("a sample rate or a count of channels that is not a number") from None


class _PcmConverter:
    def __init__(self, layout: PcmLayout) -> None:
        self.layout = layout
        self._resampler = None if layout.rate == SAMPLE_RATE else Resampler(layout.rate, SAMPLE_RATE)
        self._part_of_frame = b""

    async def feed(self, data: bytes) -> Samples:
        mono = self._mono(data)
        return await asyncio.to_thread(self._resampler.feed, mono) if self._resampler else mono

    def flush(self) -> Samples:
        return self._resampler.flush() if self._resampler else silence(0)

    def _mono(self, data: bytes) -> Samples:
        data = self._part_of_frame + data
        whole = len(data) - len(data) % self.layout.frame_bytes
        self._part_of_frame = data[whole:]
        numbers = np.frombuffer(data[:whole], self.layout.sample_type)
        scaled = numbers / np.float32(32767) if numbers.dtype.kind == "i" else np.nan_to_num(numbers).clip(-1, 1)
        mono: Samples = scaled.reshape(-1, self.layout.channels).mean(axis=1, dtype=np.float32)
        return mono


async def samples_of(
    pieces: AsyncGenerator[PcmBytes, None], unstated: PcmLayout | None, max_seconds: float
) -> AsyncGenerator[Samples, None]:
    """Chunks of 24 kHz mono, none of them empty. `unstated` is the layout of a reply that does not give its own."""
    room = round(max_seconds * SAMPLE_RATE)
    async with aclosing(pieces), aclosing(_converted(pieces, unstated or OPENAI_PCM)) as chunks:
        async for chunk in chunks:
            if len(allowed := chunk[:room]):
                yield allowed
            if len(chunk) > room:
                raise BudgetExhausted
            room -= len(chunk)


async def _converted(pieces: AsyncGenerator[PcmBytes, None], unstated: PcmLayout) -> AsyncGenerator[Samples, None]:
    converter, cut = None, None
    try:
        async for data, layout in pieces:
            converter = converter or _PcmConverter(layout or unstated)
            if layout and layout != converter.layout:
                raise UnusableAudio("audio whose rate or channels change in mid-reply")
            yield await converter.feed(data)
    except BudgetExhausted as exhausted:
        cut = exhausted
    if converter:
        yield converter.flush()
    if cut:
        raise cut
