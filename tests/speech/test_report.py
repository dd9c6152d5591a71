"""The log's JSON lines and the spans, which say much of an utterance and never its text or its key."""

import json
import logging

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from testbed.server import eventually, running_server
from testbed.sockets import socket_client
from testbed.tone import ToneEngine, tone_pcm
from tests.support.live_app import live_app
from tests.support.service import audio_of, running_service, speak
from tts_server.logs import JsonLines
from tts_server.speech.options import Options
from tts_server.speech.request import LOCAL_FILE

KEYS = {"acme": {"secret": "open-sesame"}}
LOGIN = {"Authorization": "Bearer open-sesame"}
TEXT = "Pumpernickel.\n\nRutabaga."
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture
def tracing(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    exporter.tracer = provider.get_tracer("test")
    for module in ("report", "segment_task"):
        monkeypatch.setattr(f"tts_server.speech.{module}.tracer", exporter.tracer)
    return exporter


@pytest.mark.slow
def test_every_line_of_the_log_is_json_and_each_utterance_has_one():
    with running_server(tone={}, log_format="json", keys=KEYS) as server:
        for name, text in (("good", TEXT), ("bad", "Mute.")):
            body = {"text": text, "voice": "leo", "trim_silence": False}
            server.http.post("/v1/synthesize", json=body, headers={**LOGIN, "X-Request-Id": name})
        eventually(lambda: "bad: failed (no_audio)" in server.log)
        log, metrics = server.log, server.http.get("/metrics", headers=LOGIN).text
    lines = [json.loads(line) for line in log.splitlines() if not line.startswith("ready: ")]
    good, bad = (line for line in lines if "reason" in line)
    audio_ms = round(len(tone_pcm("Pumpernickel.", "Rutabaga.")) / 48 + 450)
    expected = {"request_id": "good", "key": "acme", "voice": "leo", "characters": len(TEXT), "segments": 2}
    assert good.items() >= {**expected, "audio_ms": audio_ms, "reason": "complete", "error": None}.items()
    assert good["first_audio_ms"] >= 0
    assert bad.items() >= {"reason": "error", "error": "no_audio", "first_audio_ms": None}.items()
    assert 'tts_key_requests_total{key="acme"} 1.0' in metrics
    assert not any(word in log + metrics for word in ("sesame", "Pumpernickel"))


def test_a_traceback_stays_within_its_line():
    try:
        raise ValueError("first\nsecond")
    except ValueError as error:
        record = logging.makeLogRecord({"msg": "It broke.", "exc_info": (ValueError, error, error.__traceback__)})
    (line,) = JsonLines().format(record).splitlines()
    assert json.loads(line)["traceback"].endswith("ValueError: first\nsecond")


@pytest.mark.parametrize("route", ["http", "socket"])
async def test_spans_join_the_caller_s_trace(tracing, route):
    headers = {**LOGIN, "traceparent": f"00-{TRACE}-{PARENT}-01"}
    async with live_app(keys=KEYS) as app:
        if route == "http":
            await app.http.post("/v1/synthesize", json={"text": TEXT}, headers=headers)
        else:
            async with socket_client(app, additional_headers=headers) as client:
                await client.speak(TEXT)
    *segments, utterance = tracing.get_finished_spans()
    assert (utterance.name, utterance.context.trace_id) == ("tts.utterance", int(TRACE, 16))
    assert utterance.parent.span_id == int(PARENT, 16)
    assert (utterance.attributes["tts.key"], utterance.attributes["tts.reason"]) == ("acme", "complete")
    assert [(span.name, span.parent) for span in segments] == [("tts.segment", utterance.context)] * 2
    assert sorted(span.attributes["tts.text_start"] for span in segments) == [0, 15]
    assert not any(word in span.to_json() for span in (utterance, *segments) for word in ("sesame", "Pumpernickel"))


async def test_a_failure_marks_its_spans_and_a_senseless_traceparent_is_passed_over(tracing):
    async with live_app() as app:
        reply = await app.http.post("/v1/synthesize", json={"text": "Mute."}, headers={"traceparent": "nonsense"})
    segment, utterance = tracing.get_finished_spans()
    assert (reply.status_code, utterance.parent) == (502, None)
    for span in (segment, utterance):
        assert (span.status.status_code, span.status.description) == (StatusCode.ERROR, "no_audio")


async def test_in_python_an_utterance_joins_the_current_span(tracing):
    async with running_service(ToneEngine(), calibrate=False) as service:
        with tracing.tracer.start_as_current_span("turn") as turn:
            await audio_of(speak(service, "Hi.", Options(), LOCAL_FILE))
    assert tracing.get_finished_spans()[1].parent == turn.get_span_context()
