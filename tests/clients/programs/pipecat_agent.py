"""The speaking half of a Pipecat pipeline: the service, an output transport, and the conversation's history."""

import asyncio
import time

from aiohttp import ClientSession
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMAssistantAggregator
from pipecat.services.elevenlabs.tts import PronunciationDictionaryLocator as Locator
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.workers.runner import WorkerRunner

from samples.clients import pipecat_tts

RATE = 24_000


class Loudspeaker(BaseOutputTransport):
    def __init__(self):
        super().__init__(TransportParams(audio_out_enabled=True, audio_out_end_silence_secs=0))
        self.ready, self.sounded = asyncio.Event(), asyncio.Event()
        self.audio = b""
        self._dry_at = 0.0

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)
        self.ready.set()

    async def write_audio_frame(self, frame):
        self.audio += frame.audio
        if any(frame.audio):
            self.sounded.set()
        self._dry_at = max(self._dry_at, time.monotonic() - 0.1) + len(frame.audio) / 2 / RATE
        await asyncio.sleep(self._dry_at - time.monotonic())
        return True


async def converse(dialect, url, *turns, key="unused", dictionary=None):
    """For each (text, seconds after which to interrupt it, or None): the audio played, and the agent's record."""
    async with ClientSession() as session:
        tts = getattr(pipecat_tts, f"{dialect}_tts")(url, *[session] * dialect.endswith("http"), key)
        if dictionary:
            tts._pronunciation_dictionary_locators = [Locator(pronunciation_dictionary_id=dictionary, version_id="1")]
        speaker, history = Loudspeaker(), LLMAssistantAggregator(LLMContext())
        pipeline = Pipeline([tts, speaker, history])
        worker = PipelineWorker(pipeline, params=PipelineParams(audio_out_sample_rate=RATE), enable_rtvi=False)
        errors, results, said = [], [], asyncio.Queue()
        worker.add_event_handler("on_pipeline_error", lambda _, frame: errors.append(frame.error))
        history.add_event_handler("on_assistant_turn_stopped", lambda _, message: said.put_nowait(message.content))
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(worker)
        running = asyncio.create_task(runner.run())
        await speaker.ready.wait()
        for text, interrupt_after in turns:
            words = [frames.LLMTextFrame(f"{word} ") for word in text.split()]
            await worker.queue_frames([frames.LLMFullResponseStartFrame(), *words, frames.LLMFullResponseEndFrame()])
            if interrupt_after is not None:
                await speaker.sounded.wait()
                await asyncio.sleep(interrupt_after)
                await worker.queue_frame(frames.InterruptionFrame())
            record = await said.get()
            await asyncio.sleep(0.4)  # Words are recorded as they begin, so the last is still playing.
            results.append({"audio": speaker.audio, "said": record, "errors": errors.copy()})
            speaker.audio = b""
            speaker.sounded.clear()
        await worker.cancel()
        await running
        return results


async def converse_side_by_side(url, key, dialects, *turns):
    """For turns that mostly wait."""
    conversations = await asyncio.gather(*(converse(dialect, url, *turns, key=key) for dialect in dialects))
    return dict(zip(dialects, conversations, strict=True))
