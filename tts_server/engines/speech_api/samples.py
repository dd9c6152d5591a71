"""Turn a reply's bytes into the service's own form of audio, and hold it to its budget."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE, Samples, silence
from tts_server.audio.resample import Resampler
from tts_server.engines.base import BudgetExhausted
from tts_server.engines.speech_api.layout import OPENAI_PCM, Layout, UnusableAudio
from tts_server.engines.speech_api.pieces import Piece


class _Converter:
    def __init__(self, layout: Layout) -> None:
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
    pieces: AsyncGenerator[Piece, None], unstated: Layout | None, max_seconds: float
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


async def _converted(pieces: AsyncGenerator[Piece, None], unstated: Layout) -> AsyncGenerator[Samples, None]:
    converter, cut = None, None
    try:
        async for data, layout in pieces:
            converter = converter or _Converter(layout or unstated)
            if layout and layout != converter.layout:
                raise UnusableAudio("audio whose rate or channels change in mid-reply")
            yield await converter.feed(data)
    except BudgetExhausted as exhausted:
        cut = exhausted
    if converter:
        yield converter.flush()
    if cut:
        raise cut
