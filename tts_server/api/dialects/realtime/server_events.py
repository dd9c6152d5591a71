"""The events that tell a Realtime client of one response, from `response.created` to `response.done`."""

import secrets
from collections.abc import Mapping
from typing import Any

from tts_server.api.dialects.base import to_base64, warnings_of
from tts_server.api.dialects.openai import NO_USAGE, openai_error_body
from tts_server.speech.events import Reason, SegmentStarted, UtteranceEvent
from tts_server.speech.utterance import Utterance

ServerEvent = dict[str, Any]

# A response's status, and the reason that OpenAI gives with it.
_ENDINGS: dict[Reason | None, tuple[str, str | None]] = {
    Reason.COMPLETE: ("completed", None),
    Reason.TRUNCATED: ("incomplete", "max_output_tokens"),
    Reason.CANCELLED: ("cancelled", "client_cancelled"),
    Reason.ERROR: ("failed", None),
}


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def server_event(kind: str, **fields: object) -> ServerEvent:
    return {"type": kind, "event_id": new_id("event"), **fields}


class ResponseEvents:
    """The maker of one response's events. A response that starts has one item, which has one part of audio."""

    def __init__(self, metadata: Mapping[str, str] | None, audio_output: Mapping[str, Any]) -> None:
        self.response_id = new_id("resp")
        self._about = {"metadata": metadata, "output_modalities": ["audio"], "audio": {"output": audio_output}}
        self._item_id: str | None = None
        self._transcript = ""
        self._text_end = 0

    def created(self) -> ServerEvent:
        return server_event("response.created", response=self._response("in_progress", output=[]))

    def started(self) -> list[ServerEvent]:
        self._item_id = new_id("item")
        return [
            self._of_item("response.output_item.added", item=self._item("in_progress", content=[])),
            self._of_part("response.content_part.added", part={"type": "audio", "transcript": ""}),
        ]

    def to(self, event: UtteranceEvent) -> list[ServerEvent]:
        if isinstance(event, bytes):
            return [self._of_part("response.output_audio.delta", delta=to_base64(event))]
        if isinstance(event, SegmentStarted):
            segment = event.segment
            delta = f" {segment.text}" if 0 < self._text_end < segment.text_start else segment.text
            self._transcript += delta
            self._text_end = segment.text_end
            return [self._of_part("response.output_audio_transcript.delta", delta=delta)]
        return []

    def ended(self, utterance: Utterance) -> list[ServerEvent]:
        status, reason = _ENDINGS[utterance.reason]
        why = openai_error_body(utterance.error) if utterance.error else {"reason": reason}
        details = None if status == "completed" else {"type": status, **why}
        content = [{"type": "output_audio", "transcript": self._transcript}]
        items = [self._item("incomplete" if details else "completed", content)] if self._item_id else []
        response = self._response(status, output=items, status_details=details, usage=NO_USAGE)
        done = server_event("response.done", response=response, **warnings_of(utterance))
        if not items:
            return [done]
        return [
            self._of_part("response.output_audio.done"),
            self._of_part("response.output_audio_transcript.done", transcript=self._transcript),
            self._of_part("response.content_part.done", part={"type": "audio", "transcript": self._transcript}),
            self._of_item("response.output_item.done", item=items[0]),
            done,
        ]

    def _response(self, status: str, **fields: object) -> dict[str, Any]:
        return {"object": "realtime.response", "id": self.response_id, "status": status, **self._about, **fields}

    def _item(self, status: str, content: list[dict[str, str]]) -> dict[str, Any]:
        kind = {"object": "realtime.item", "type": "message", "role": "assistant"}
        return {**kind, "id": self._item_id, "status": status, "content": content}

    def _of_item(self, kind: str, **fields: object) -> ServerEvent:
        return server_event(kind, response_id=self.response_id, output_index=0, **fields)

    def _of_part(self, kind: str, **fields: object) -> ServerEvent:
        return self._of_item(kind, item_id=self._item_id, content_index=0, **fields)
