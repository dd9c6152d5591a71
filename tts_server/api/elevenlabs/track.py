"""What one context sends: a continuous stream of audio, and its alignment."""

import asyncio
import time
from collections.abc import Mapping

from tts_server.api.dialect import SILENCE_FOR_NOTHING
from tts_server.api.elevenlabs.alignment import Aligner
from tts_server.api.sockets import Socket
from tts_server.api.streamed import to_base64
from tts_server.audio.encode import StreamEncoder
from tts_server.audio.formats import PLAIN_PCM, Encoding
from tts_server.audio.pace import Playhead
from tts_server.pcm import SAMPLE_RATE, silence, to_pcm16
from tts_server.speech.events import Event, SegmentEnded, SegmentStarted

RAW_FORMATS = ("pcm", "mulaw", "alaw")
# Pipecat gives a turn up after 3 s without audio.
LONGEST_QUIET = 1.5
FILL_LEAD = 0.1
SIGN_OF_LIFE = 0.01


class Track:
    def __init__(self, socket: Socket, encoding: Encoding, label: Mapping[str, object], *, fills: bool) -> None:
        """`label` goes into every frame. With `fills`, a long wait for raw audio is filled with silence."""
        self._socket = socket
        self._encoding = encoding
        self._label = label
        self._fills = fills and encoding.name in RAW_FORMATS
        self._encoder = StreamEncoder(PLAIN_PCM)
        self._opened = False
        self._seconds = 0.0
        self._aligned_ms = 0
        self._quiet_since = 0.0
        self.aligner = Aligner()
        self.playhead = Playhead()

    async def open(self) -> None:
        """Call before any audio. An idle context has no need of an encoder."""
        if not self._opened and self._encoding != PLAIN_PCM:
            self._encoder = await asyncio.to_thread(StreamEncoder, self._encoding)
        self._opened = True

    async def play(self, event: Event) -> None:
        if isinstance(event, SegmentStarted):
            self.aligner.begin(event.segment, self._seconds)
        elif isinstance(event, SegmentEnded):
            self.aligner.end(self._seconds)
        else:
            self._quiet_since = time.monotonic()
            await self._send(event)
            self.aligner.reach(self._seconds, self.playhead.lead)
        self._post_alignment()

    async def fill_waits(self) -> None:
        """Run while speech is owed."""
        self._quiet_since = time.monotonic()
        while self._fills:
            await asyncio.sleep(FILL_LEAD / 2)
            if time.monotonic() - self._quiet_since < LONGEST_QUIET:
                continue
            if (shortfall := FILL_LEAD - self.playhead.lead) > 0:
                # Pipecat times words by the clock from the first audio, so the silence must last as the wait does.
                await self._send_silence(shortfall)
            elif not self.aligner.segment:
                self._quiet_since = time.monotonic()
                await self._send_silence(SIGN_OF_LIFE)

    async def complete(self) -> None:
        """All the text has had its turn, though some or all of it may have had no sound."""
        if self.aligner.text and not self._seconds:
            await self.open()
            await self._send_silence(SILENCE_FOR_NOTHING)
        self.aligner.finish()
        self._post_alignment()

    async def close(self) -> None:
        if self._seconds and self._encoding != PLAIN_PCM:
            self._post_audio(await asyncio.to_thread(self._encoder.finish))

    async def _send_silence(self, seconds: float) -> None:
        await self._send(to_pcm16(silence(max(seconds, SIGN_OF_LIFE))))

    async def _send(self, pcm: bytes) -> None:
        seconds = len(pcm) / 2 / SAMPLE_RATE
        self._seconds += seconds
        self.playhead.add(seconds)
        # Raw formats only resample. Doing that here keeps silence and speech from meeting in the encoder.
        raw = self._encoding.name in RAW_FORMATS
        self._post_audio(self._encoder.encode(pcm) if raw else await asyncio.to_thread(self._encoder.encode, pcm))
        await self._socket.drained()

    def _post_audio(self, audio: bytes) -> None:
        if audio:
            self._post(to_base64(audio))

    def _post_alignment(self) -> None:
        block = self.aligner.take()
        if not block.text:
            return
        # Pipecat ends a word only at a plain space.
        if not block.text[-1].isspace():
            block.add(" ", block.ends[-1] / 1000, block.ends[-1] / 1000)
        characters = [" " if character.isspace() else character for character in block.text]
        durations = [end - start for start, end in zip(block.starts, block.ends, strict=True)]

        def timed_from(origin: int) -> dict[str, object]:
            starts = [start - origin for start in block.starts]
            return {"chars": characters, "charStartTimesMs": starts, "charDurationsMs": durations}

        # Pipecat reads the first and counts from the previous block; LiveKit reads the second and counts from zero.
        self._post(None, timed_from(self._aligned_ms), timed_from(0))
        self._aligned_ms = block.ends[-1]

    def _post(self, audio: str | None, alignment: object = None, normalized: object = None) -> None:
        frame = {"audio": audio, "isFinal": None, "alignment": alignment, "normalizedAlignment": normalized}
        self._socket.post({**frame, **self._label})
