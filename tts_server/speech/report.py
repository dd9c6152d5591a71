"""The reports on an utterance: warnings for its caller, and for operators a count, a span and a log line."""

import logging
from collections.abc import Iterator

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tts_server.errors import TTSError
from tts_server.speech.events import Reason
from tts_server.speech.metrics import Metrics
from tts_server.speech.output import Output
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.segment_task import tracer
from tts_server.timing import to_ms

logger = logging.getLogger(__name__)

MAX_WARNINGS = 8


class TextWarnings:
    """The faults in a streamed text that the speech went on after. The first few that differ are kept."""

    def __init__(self) -> None:
        self._codes: dict[str, str] = {}  # By message. An error itself would keep its frames, and so the utterance.
        self.count = 0

    def add(self, error: TTSError) -> None:
        self.count += 1
        if len(self._codes) < MAX_WARNINGS:
            self._codes[error.message] = error.code

    def __iter__(self) -> Iterator[TTSError]:
        return iter([TTSError(message, code=code) for message, code in self._codes.copy().items()])


class UtteranceReport:
    """The tracing span of one utterance, which `finish` ends, counts and logs. None of that holds its text."""

    def __init__(self, request: UtteranceRequest, voice: str, metrics: Metrics) -> None:
        self._request = request
        self._voice = voice
        self._metrics = metrics
        # Without the headers, as from Python, it joins whatever span the caller is in.
        parent = TraceContextTextMapPropagator().extract(request.trace_headers, context.get_current())
        self.span = tracer.start_span("tts.utterance", parent)

    def finish(self, reason: Reason, error: TTSError | None, characters: int, warnings: int, output: Output) -> None:
        request = self._request
        self._metrics.count_ending(reason, error)
        fields = {
            "request_id": request.id,
            "key": request.caller.name,
            "voice": self._voice,
            "characters": characters,
            "segments": len(output.segments),
            "doubtful_segments": output.timeline.doubtful,
            "warnings": warnings,
            "audio_ms": to_ms(output.duration),
            "first_audio_ms": None if output.first_audio is None else to_ms(output.first_audio),
            "reason": reason.value,
            "error": error and error.code,
        }
        self.span.set_attributes(
            {f"tts.{name}": value for name, value in fields.items() if isinstance(value, str | int)}
        )
        if error:
            self.span.set_status(trace.StatusCode.ERROR, error.code)
        self.span.end()
        outcome = f"{reason} ({error.code})" if error else reason
        if warnings:
            outcome = f"{outcome}, with {warnings} faults in its text passed over"
        sizes = output.duration, len(output.segments)
        logger.info("%s: %s, %.2f s of audio in %d segments", request.id, outcome, *sizes, extra={"fields": fields})
