"""The record that operators get of an utterance: a count, a span and a log line. None of them holds its text."""

import logging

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


class UtteranceReport:
    """The tracing span of one utterance, which `finish` ends, counts and logs."""

    def __init__(self, request: UtteranceRequest, voice: str, metrics: Metrics) -> None:
        self._request = request
        self._voice = voice
        self._metrics = metrics
        # Without the headers, as from Python, it joins whatever span the caller is in.
        parent = TraceContextTextMapPropagator().extract(request.trace_headers, context.get_current())
        self.span = tracer.start_span("tts.utterance", parent)

    def finish(self, reason: Reason, error: TTSError | None, characters: int, output: Output) -> None:
        request = self._request
        self._metrics.count_ending(reason, error)
        fields = {
            "request_id": request.id,
            "key": request.caller.name,
            "voice": self._voice,
            "characters": characters,
            "segments": len(output.segments),
            "doubtful_segments": output.timeline.doubtful,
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
        sizes = output.duration, len(output.segments)
        logger.info("%s: %s, %.2f s of audio in %d segments", request.id, outcome, *sizes, extra={"fields": fields})
