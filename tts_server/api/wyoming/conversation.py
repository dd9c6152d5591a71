"""One Wyoming connection: its requests are spoken in order, and any error ends it."""

import asyncio
import logging
from collections import deque

from pydantic import BaseModel
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import Describe
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped

from tts_server.api.errors import ClientGone, RequestTimeout
from tts_server.api.wyoming.voices import WantedVoice, info
from tts_server.api.wyoming.wire import Wire
from tts_server.errors import InvalidInput, Overloaded, TTSError
from tts_server.pcm import SAMPLE_RATE
from tts_server.speech.delivery import SOCKET
from tts_server.speech.events import Reason
from tts_server.speech.options import Options, parse
from tts_server.speech.script import Script
from tts_server.speech.service import Service
from tts_server.speech.signal import Signal
from tts_server.speech.utterance import Utterance

logger = logging.getLogger(__name__)

MOST_UNFINISHED_REQUESTS = 16
AUDIO_FORMAT = {"rate": SAMPLE_RATE, "width": 2, "channels": 1}
TRUNCATED = Error("The model did not finish a part of the text, so that part was cut short.", Reason.TRUNCATED)


class _Text(BaseModel):
    text: str


class _Request(BaseModel):
    voice: WantedVoice | None = None


class Conversation:
    def __init__(self, service: Service, wire: Wire) -> None:
        self._service = service
        self._wire = wire
        self._unfinished: deque[tuple[Utterance, Script | None]] = deque()
        self._open: Script | None = None
        self._changed = Signal()

    async def run(self) -> None:
        """It keeps reading while it speaks, because a disconnect is the protocol's only way to cancel."""
        failure = None
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._listen())
                group.create_task(self._speak_in_order())
        except* (TTSError, ClientGone) as endings:
            failure = endings.exceptions[0]
        finally:
            for utterance, _ in self._unfinished:
                utterance.cancel()
        if isinstance(failure, TTSError):
            logger.info("A Wyoming connection ended with %s.", failure.code)
            await self._wire.end_with(failure)

    async def _listen(self) -> None:
        try:
            while True:
                event = await self._wire.receive()
                if Describe.is_type(event.type):
                    await self._wire.send(info(self._service.engine.voices))
                else:
                    self._handle(event)
        except TTSError as error:
            for utterance, _ in self._unfinished:
                utterance.fail(error)
            raise

    def _handle(self, event: Event) -> None:
        """Unknown events are dropped, as the protocol asks."""
        if Synthesize.is_type(event.type):
            if not self._open:  # Inside a stream it repeats the chunks, for servers that cannot stream.
                self._enqueue(self._service.speak(parse(_Text, event.data).text, self._options(event), SOCKET), None)
        elif SynthesizeStart.is_type(event.type):
            if self._open:
                raise InvalidInput("A stream is already open. Send synthesize-stop first.", code="out_of_order")
            self._enqueue(*self._service.speak_as_written(self._options(event), SOCKET))
        elif SynthesizeChunk.is_type(event.type):
            self._open_script().add(parse(_Text, event.data).text)
        elif SynthesizeStop.is_type(event.type):
            self._open_script().end()
            self._open = None

    def _options(self, event: Event) -> Options:
        wanted = parse(_Request, event.data).voice
        return parse(Options, {"voice": wanted and wanted.among(self._service.engine.voices)})

    def _open_script(self) -> Script:
        if not self._open:
            raise InvalidInput("No stream is open. Send synthesize-start first.", code="out_of_order")
        return self._open

    def _enqueue(self, utterance: Utterance, script: Script | None) -> None:
        self._unfinished.append((utterance, script))
        self._open = script
        self._changed.notify()
        if len(self._unfinished) > MOST_UNFINISHED_REQUESTS:
            raise Overloaded(
                f"{MOST_UNFINISHED_REQUESTS} requests already wait on this connection. Send fewer at once."
            )

    async def _speak_in_order(self) -> None:
        timeout = self._service.settings.client_timeout
        while await self._changed.until(lambda: self._unfinished, timeout):
            utterance, script = self._unfinished[0]
            await self._relay(utterance)
            if script:
                await self._wire.send(SynthesizeStopped())
            self._unfinished.popleft()
        raise RequestTimeout(f"No request came for {timeout:g} s. Connect again when there is something to say.")

    async def _relay(self, utterance: Utterance) -> None:
        async with utterance:
            await self._wire.send(AudioStart(**AUDIO_FORMAT))
            async for event in utterance:
                if isinstance(event, bytes):
                    await self._wire.send(AudioChunk(**AUDIO_FORMAT, audio=event))
        if utterance.reason is Reason.TRUNCATED:
            await self._wire.send(TRUNCATED)
        await self._wire.send(AudioStop())
