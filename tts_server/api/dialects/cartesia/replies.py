"""An utterance's events as Cartesia's replies, which are the same on the socket and as server-sent events."""

import time
from http import HTTPStatus

from tts_server.api.dialects.cartesia.words import WordPunctuator
from tts_server.api.dialects.vendors import to_base64
from tts_server.api.transport.websocket import JsonObject
from tts_server.speech.events import Event, Flushed, Reason, SegmentStarted, WordsTimed


class Replies:
    """Those of one context."""

    def __init__(self, context_id: str | None) -> None:
        self.context_id = context_id
        self._flush_id = 1
        self._punctuator = WordPunctuator()
        self._last_chunk_at = time.monotonic()

    def to(self, event: Event) -> list[JsonObject]:
        if isinstance(event, bytes):
            return [self._reply("chunk", data=to_base64(event), step_time=self._step_time())]
        if isinstance(event, WordsTimed):
            return [self._reply("timestamps", word_timestamps=self._word_timestamps(event))]
        if isinstance(event, Flushed):
            reply = self._reply("flush_done", flush_done=True)
            self._flush_id += 1
            return [reply]
        if isinstance(event, SegmentStarted):
            self._punctuator.begin(event.segment)
        return []

    def done(self, reason: Reason | None) -> JsonObject:
        about = {"type": "done", "context_id": self.context_id}
        return {**about, "status_code": HTTPStatus.OK, "done": True, "finish_reason": reason}

    def _reply(self, kind: str, **fields: object) -> JsonObject:
        about = {"type": kind, "context_id": self.context_id, "flush_id": self._flush_id}
        return {**about, "status_code": HTTPStatus.PARTIAL_CONTENT, "done": False, **fields}

    def _step_time(self) -> float:
        """Milliseconds since the chunk before, or since the context was opened."""
        before, self._last_chunk_at = self._last_chunk_at, time.monotonic()
        return round(1000 * (self._last_chunk_at - before), 1)

    def _word_timestamps(self, event: WordsTimed) -> JsonObject:
        return {
            "words": [self._punctuator.as_written(word) for word in event.words],
            "start": [round(word.start, 3) for word in event.words],
            "end": [round(word.end, 3) for word in event.words],
        }
