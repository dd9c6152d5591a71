import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import soundfile

from testbed.server import eventually
from testbed.tone import pitch_of, tone_pcm
from tests.support.hearing import decode, loudest_pitch
from tts_server.audio.formats import FORMATS


def synthesize(server, **body):
    return server.http.post("/v1/synthesize", json=body)


def test_the_default_is_a_finished_wav(server):
    reply = synthesize(server, text="Hello there.", voice="LEO")
    assert (reply.status_code, reply.headers["content-type"]) == (200, "audio/wav")
    assert reply.headers["x-finish-reason"] == "complete"
    assert int(reply.headers["content-length"]) == len(reply.content)
    samples, rate = soundfile.read(io.BytesIO(reply.content), dtype="int16")
    assert (samples.tobytes(), rate) == (tone_pcm("Hello there."), 24_000)


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "epub"])
def test_every_format_at_another_rate_and_speed(server, format):
    text = "The last word is marmalade."
    reply = synthesize(server, text=text, format=format, sample_rate=16_000, speed=0.5)
    samples = decode(reply.content, format, 16_000)
    assert len(samples) == pytest.approx(len(tone_pcm(text)), rel=0.05)
    assert loudest_pitch(samples) == pytest.approx(pitch_of(text), abs=10)


def test_requests_in_the_same_second_get_their_own_audio(server):
    texts = [f"Caller {letter} speaks." for letter in "abcdefgh"]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda text: synthesize(server, text=text, format="pcm"), texts))
    assert [reply.content for reply in replies] == [tone_pcm(text) for text in texts]
    assert len({reply.headers["x-request-id"] for reply in replies}) == 8


def test_a_runaway_is_reported(server):
    assert synthesize(server, text="Runaway.").headers["x-finish-reason"] == "truncated"


@pytest.mark.parametrize(
    ("body", "status", "code", "named"),
    [
        ("{", 400, "invalid_json", "character 1"),
        (b"\xff\xfe\xfd", 400, "invalid_json", "JSON"),
        ({}, 400, "invalid_request", "text"),
        ({"text": ""}, 400, "empty_text", "empty"),
        ({"text": "🎉"}, 400, "empty_text", "nothing to say"),
        ({"text": 5}, 400, "invalid_request", "text"),
        ({"text": "Hi.", "voice": "../../etc"}, 400, "unknown_voice", "tara"),
        ({"text": "Hi.", "model": "/models/other"}, 400, "invalid_request", "Unknown field 'model'"),
        ({"text": "Hi.", "\ud800": 1}, 400, "invalid_request", ""),
        ({"text": "Hi.", "temperature": -1}, 400, "invalid_request", "temperature"),
        ({"text": "Hi.", "top_p": float("nan")}, 400, "invalid_request", "top_p"),
        ({"text": "Hi.", "format": "midi"}, 400, "invalid_request", "'wav'"),
        ({"text": "a" * 5001}, 413, "text_too_long", "5000"),
        ({"text": "Mute."}, 502, "no_audio", "without any audio"),
    ],
)
def test_bad_input_names_the_cause_and_the_next_request_works(server, body, status, code, named):
    reply = server.http.post("/v1/synthesize", content=json.dumps(body) if isinstance(body, dict) else body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, code)
    assert named in reply.json()["error"]["message"]
    assert synthesize(server, text="Next.").status_code == 200


def test_half_a_surrogate_pair_does_not_stop_the_rest(server):
    reply = server.http.post("/v1/synthesize", content='{"text": "Hello \\ud83c there.", "format": "pcm"}')
    assert reply.content == tone_pcm("Hello there.")


def test_an_unknown_route_has_the_native_error_shape(server):
    assert server.http.get("/v1/nothing").json()["error"]["code"] == "not_found"
    reply = server.http.get("/v1/synthesize")
    assert (reply.status_code, reply.headers["allow"]) == (405, "POST")


def test_voices_are_listed(server):
    first = server.http.get("/v1/voices").json()["voices"][0]
    assert first.items() >= {"voice_id": "tara", "name": "tara", "category": "premade", "language": "en"}.items()
    assert "laugh" in first["tags"]


def test_a_client_that_leaves_during_a_file_cancels_it(server):
    before = server.metric("tts_utterances_total", reason="cancelled")
    body = json.dumps({"text": "A long text that nobody waits for. " * 140})
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(
            f"POST /v1/synthesize HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        eventually(lambda: server.metric("tts_engine_requests"))
    eventually(lambda: server.metric("tts_engine_requests") == 0, timeout=1)
    assert server.metric("tts_utterances_total", reason="cancelled") == before + 1


def test_the_log_has_the_request_id_and_not_the_text(server):
    for text in ("Confidential words.", "Confidential and broken."):
        reply = server.http.post("/v1/synthesize", json={"text": text}, headers={"X-Request-Id": "trace-1"})
        assert reply.headers["x-request-id"] == "trace-1"
    assert "trace-1: complete" in server.log
    assert "trace-1: error (engine_error)" in server.log
    assert "onfidential" not in server.log


def test_metrics_count_what_was_spoken(server):
    names = ["tts_real_time_factor_count", "tts_audio_seconds_total"]
    before = [server.metric(name) for name in names]
    synthesize(server, text="Hello there.")
    gained = [server.metric(name) - value for name, value in zip(names, before, strict=True)]
    assert gained == pytest.approx([1, len(tone_pcm("Hello there.")) / 48_000])
