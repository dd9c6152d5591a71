"""A LiveKit agent session without a room."""

import asyncio
import time

from livekit.agents import Agent, AgentSession, APIConnectOptions
from livekit.agents.types import USERDATA_TIMED_TRANSCRIPT
from livekit.agents.utils import http_context
from livekit.agents.voice.io import AudioOutput, AudioOutputCapabilities
from livekit.agents.voice.transcription import TranscriptSynchronizer

from samples.clients import livekit_tts

RATE = 24_000


class Loudspeaker(AudioOutput):
    def __init__(self):
        super().__init__(label="test", capabilities=AudioOutputCapabilities(pause=False), sample_rate=RATE)
        self.reset(real_time=False)

    def reset(self, real_time):
        self.audio, self.started = b"", asyncio.Event()
        self._real_time, self._began, self._ending = real_time, None, None

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if not self.started.is_set():
            self._began = time.time()
            self.started.set()
            self.on_playback_started(created_at=self._began)
        self.audio += bytes(frame.data)

    def flush(self):
        super().flush()
        if self._began:
            left = self._began + len(self.audio) / 2 / RATE - time.time()
            self._ending = asyncio.get_running_loop().call_later(left * self._real_time, self._end, False)

    def clear_buffer(self):
        if self._began:
            self.audio = self.audio[: int((time.time() - self._began) * RATE) * 2]
            self._end(True)

    def _end(self, interrupted):
        if self._ending:
            self._ending.cancel()
        self._began = None
        self.on_playback_finished(playback_position=len(self.audio) / 2 / RATE, interrupted=interrupted)


async def as_written(text):
    for word in text.split():
        yield f"{word} "
        await asyncio.sleep(0)


async def converse(dialect, url, *turns, key="unused"):
    """For each (text, seconds after which to interrupt it, or None): the audio played, and the agent's record."""
    async with http_context.open():
        tts = getattr(livekit_tts, f"{dialect}_tts")(url, key)
        session = AgentSession(
            tts=tts, vad=None, turn_handling={"turn_detection": "manual"}, use_tts_aligned_transcript=True
        )
        errors, results = [], []
        session.on("error", lambda event: errors.append(repr(event.error)))
        speaker = Loudspeaker()
        synchronizer = TranscriptSynchronizer(next_in_chain_audio=speaker, next_in_chain_text=None)
        session.output.audio, session.output.transcription = synchronizer.audio_output, synchronizer.text_output
        await session.start(Agent(instructions=""), record=False)
        for text, interrupt_after in turns:
            speaker.reset(real_time=interrupt_after is not None)
            speech = session.say(as_written(text))
            if interrupt_after is not None:
                await speaker.started.wait()
                await asyncio.sleep(interrupt_after)
                speech.interrupt(force=True)
            await speech
            said = " ".join(item.text_content for item in speech.chat_items)
            results.append({"audio": speaker.audio, "said": said, "errors": errors.copy()})
        await session.aclose()
        await synchronizer.aclose()
        await tts.aclose()
        return results


async def synthesize(dialect, url, key, text, *, streamed):
    """The plugin alone, with no retries: over its socket, or else over HTTP."""
    async with http_context.open(), getattr(livekit_tts, f"{dialect}_tts")(url, key) as tts:
        once = APIConnectOptions(max_retry=0)
        async with tts.stream(conn_options=once) if streamed else tts.synthesize(text, conn_options=once) as stream:
            if streamed:
                stream.push_text(text)
                stream.end_input()
            return b"".join([bytes(event.frame.data) async for event in stream])


async def word_starts(url, text, language):
    """Each word with its start, as the ElevenLabs plugin reads them."""
    async with http_context.open(), livekit_tts.elevenlabs_tts(url) as tts:
        tts.update_options(language=language)
        async with tts.stream() as stream:
            stream.push_text(text)
            stream.end_input()
            timed = [event.frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, []) async for event in stream]
        return {word.strip(): word.start_time for words in timed for word in words}
