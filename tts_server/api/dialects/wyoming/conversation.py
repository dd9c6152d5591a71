"""One Wyoming connection: its requests are spoken in order, and any error ends it.

Home Assistant throws a reply away if an error event comes with it. So a reply that has sounded always ends as if whole.
"""

import logging
from dataclasses import dataclass

from pydantic import BaseModel
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event as Message
from wyoming.event import Eventable
from wyoming.info import Describe
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped

from tts_server.api.dialects.wyoming.voices import WantedVoice, info
from tts_server.api.dialects.wyoming.wire import _WyomingConnection
from tts_server.api.errors import OutOfOrder, RequestTimeout, public_message
from tts_server.api.transport.conversation import Conversation, Turn
from tts_server.audio.formats import PLAIN_PCM
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.auth import ANONYMOUS
from tts_server.errors import TTSError
from tts_server.speech.events import SpeechEvent
from tts_server.speech.options import Options, parse
from tts_server.speech.request import SOCKET, new_request_id
from tts_server.speech.service import Service
from tts_server.speech.utterance import Utterance

logger = logging.getLogger(__name__)

AUDIO_FORMAT = {"rate": SAMPLE_RATE, "width": BYTES_PER_SAMPLE, "channels": 1}


class _TextData(BaseModel):
    text: str


class _VoiceData(BaseModel):
    voice: WantedVoice | None = None


@dataclass(eq=False)
class _WyomingTurn(Turn):
    streamed: bool


class WyomingConversation(Conversation[Message, Eventable, _WyomingTurn]):
    max_turns = 16

    def __init__(self, service: Service, wire: _WyomingConnection) -> None:
        super().__init__(wire, service, ANONYMOUS, new_request_id())
        self._wire = wire
        self._stream: Utterance | None = None
        self._sounding: _WyomingTurn | None = None
        """The unfinished turn that has sent more than silence."""
        self._expect_request()

    def on_message(self, message: Message) -> None:
        """Unknown events are dropped, as the protocol asks."""
        if Describe.is_type(message.type):
            self.connection.post(info(self.service.engine.voices))
        elif Synthesize.is_type(message.type):
            if not self._stream:  # Inside a stream it repeats the chunks, for servers that cannot stream.
                self._open(message, parse(_TextData, message.data).text)
        elif SynthesizeStart.is_type(message.type):
            if self._stream:
                raise OutOfOrder("A stream is already open. Send synthesize-stop first.")
            self._stream = self._open(message, None)
        elif SynthesizeChunk.is_type(message.type):
            self._open_stream().push_text(parse(_TextData, message.data).text)
        elif SynthesizeStop.is_type(message.type):
            self._open_stream().end_input()
            self._stream = None

    def on_start(self, turn: _WyomingTurn) -> None:
        self.connection.post(AudioStart(**AUDIO_FORMAT))

    def on_event(self, turn: _WyomingTurn, event: SpeechEvent) -> None:
        if isinstance(event, bytes):
            self.connection.post(AudioChunk(**AUDIO_FORMAT, audio=event))
            if not self._sounding and event.strip(b"\0"):
                self._sounding = turn

    def on_end(self, turn: _WyomingTurn) -> None:
        if turn.utterance.error:
            self.hang_up(turn.utterance.error)  # A client that ignores errors would wait on.
            return
        self._end_audio(turn)
        if not self.turns:
            self._expect_request()

    def hang_up(self, error: TTSError) -> None:
        if self.connection.close_code is None:
            if not self._wire.is_silent:  # Silent ones may come in floods.
                logger.info("A Wyoming connection ended with %s.", error.code)
            if sounding := self._sounding:
                self._end_audio(sounding)
                # A request that was sent ahead still gets the error as its answer.
                if all(turn is sounding for turn in self.turns):
                    self.connection.close()
        super().hang_up(error)

    def error_message(self, error: TTSError) -> Eventable:
        return Error(public_message(error), error.code)

    def _end_audio(self, turn: _WyomingTurn) -> None:
        self._sounding = None
        self.connection.post(AudioStop())
        if turn.streamed:
            self.connection.post(SynthesizeStopped())

    def _open(self, message: Message, text: str | None) -> Utterance:
        wanted = parse(_VoiceData, message.data).voice
        options = parse(Options, {"voice": wanted and wanted.among(self.service.engine.voices)})
        self.begin(turn := _WyomingTurn(self.speak(options, SOCKET, PLAIN_PCM, text), streamed=text is None))
        return turn.utterance

    def _open_stream(self) -> Utterance:
        if not self._stream:
            raise OutOfOrder("No stream is open. Send synthesize-start first.")
        return self._stream

    def _expect_request(self) -> None:
        timeout = self.service.settings.client_timeout
        advice = "Connect again when there is something to say."
        self.expect_turn(timeout, RequestTimeout(f"No request came for {timeout:g} s. {advice}"))
