"""A context, which is ElevenLabs's word for a turn: how its text goes in, and the frames that come out."""

from dataclasses import dataclass, field

from tts_server.alignment.characters import TimedCharacters
from tts_server.api.dialects.elevenlabs.alignment import EventTimer, socket_alignments
from tts_server.api.dialects.vendors import to_base64
from tts_server.api.transport.conversation import Turn
from tts_server.api.transport.websocket import Frame, JsonObject
from tts_server.speech.events import Event, Reason

_EMPTY_FRAME = {"audio": None, "isFinal": None, "alignment": None, "normalizedAlignment": None}


@dataclass(eq=False)
class ContextWriter(Turn):
    label: JsonObject
    """Goes into every frame."""
    _timer: EventTimer = field(default_factory=EventTimer)
    _flushed: int = 0
    _aligned_ms: int = 0

    @property
    def closed(self) -> bool:
        return self.utterance.input_ended

    def write(self, text: str, *, whole_phrase: bool) -> None:
        """Even an empty text keeps the context alive."""
        if not self._timer.text:
            text = text.lstrip()
        whole_phrase = whole_phrase and bool(text.strip())
        if whole_phrase and not text[-1].isspace():
            text += " "
        self.utterance.push_text(text)
        self._timer.text += text
        if whole_phrase:
            self.utterance.flush()

    def flush(self) -> None:
        self.utterance.flush()
        self._flushed = len(self._timer.text)

    def close(self) -> None:
        """Finish what was flushed, and drop the rest: that is how Pipecat interrupts."""
        self.utterance.end_input()
        self.utterance.cancel_from(self._flushed)

    def frames_for(self, event: Event) -> list[Frame]:
        audio = [{**_EMPTY_FRAME, "audio": to_base64(event), **self.label}] if isinstance(event, bytes) else []
        return [*audio, *self._alignment_frames(self._timer.timed_by(event))]

    def last_frames(self) -> list[Frame]:
        """If all the text has had its turn, what had no sound is aligned too."""
        if self.utterance.reason in (Reason.COMPLETE, Reason.TRUNCATED):
            self._timer.finish()
        return self._alignment_frames(self._timer.take())

    def _alignment_frames(self, block: TimedCharacters) -> list[Frame]:
        if not block.text:
            return []
        previous_end, self._aligned_ms = self._aligned_ms, block.ends[-1]
        return [{**_EMPTY_FRAME, **socket_alignments(block, previous_end), **self.label}]
