import asyncio
import base64
import json

import httpx
import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.support.hearing import decode
from tests.support.live_app import live_app
from tests.support.service import until
from tests.support.tones import assert_says
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidInput

SPEECH = "/v1/audio/speech"
HELLO = "Hello there."
LONG = "This sentence goes on for a good while, so that there is time to leave in the middle of it."
OPENAI_VOICES = "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse"


def speak(server, text=HELLO, **fields):
    return server.http.post(SPEECH, json={"model": "tts-1", "voice": "alloy", "input": text, **fields})


def events_of(reply):
    assert reply.headers["content-type"].startswith("text/event-stream")
    *events, rest = reply.text.split("\n\n")
    assert rest == "" and all(event.startswith("data: ") for event in events)
    return [json.loads(event.removeprefix("data: ")) for event in events]


@pytest.mark.parametrize(
    ("format", "media_type"),
    [(None, "audio/mpeg"), ("opus", "audio/ogg"), ("aac", "audio/aac"), ("flac", "audio/flac"), ("wav", "audio/wav")],
)
def test_each_format_holds_the_speech(server, format, media_type):
    reply = speak(server, response_format=format)
    assert reply.headers["content-type"] == media_type
    assert reply.headers["x-request-id"]
    assert_says(decode(reply.content), HELLO)


@pytest.mark.parametrize(
    ("fields", "voice"),
    [
        ({"model": "Leo"}, "leo"),
        ({"model": "sage"}, "zoe"),
        ({"model": "tts-1"}, "tara"),
        ({"model": "leo", "voice": "dan"}, "dan"),
    ],
)
async def test_a_model_that_names_a_voice_stands_in_for_a_missing_voice(fields, voice):
    async with live_app() as app:
        await app.http.post(SPEECH, json={"input": HELLO, "response_format": "pcm", "backend": "piper", **fields})
    assert app.engine.requests[0].voice.name == voice


def test_unknown_fields_and_nulls_are_ignored(server):
    extras = {"instructions": "Whisper.", "speed": None, "stream_format": None, "new": [1], "voice": {"id": "Leo"}}
    assert speak(server, response_format="pcm", **extras).content == tone_pcm(HELLO)


def test_without_streaming_a_wav_has_exact_sizes(server):
    reply = speak(server, response_format="wav", stream=False)
    size, pcm = len(reply.content), tone_pcm(HELLO)
    assert (reply.headers["content-length"], reply.headers["x-finish-reason"]) == (str(size), "complete")
    assert reply.content[:8] == b"RIFF" + (size - 8).to_bytes(4, "little")
    assert reply.content.endswith(b"data" + len(pcm).to_bytes(4, "little") + pcm)


def test_without_streaming_a_late_failure_is_an_ordinary_error(server):
    reply = speak(server, "It is broken.", stream=False)
    assert (reply.status_code, reply.json()["error"]["type"]) == (502, "server_error")


def test_speed_shortens_the_speech(server):
    assert_says(decode(speak(server, speed=2, response_format="wav").content), HELLO, speed=2)


def test_events_join_into_one_file(server):
    *deltas, done = events_of(speak(server, stream_format="sse"))
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert_says(decode(b"".join(base64.b64decode(delta["audio"]) for delta in deltas)), HELLO)
    assert (done["type"], done["finish_reason"], done["usage"]["total_tokens"]) == ("speech.audio.done", "complete", 0)


@pytest.mark.slow
def test_a_runaway_is_reported_in_the_last_event_or_in_the_log(server):
    done = events_of(speak(server, "Runaway.", stream_format="sse", response_format="pcm"))[-1]
    assert done["finish_reason"] == "truncated"
    reply = speak(server, "Runaway.", response_format="pcm")
    assert f"{reply.headers['x-request-id']}: truncated" in server.log


def test_text_with_nothing_to_say_gets_a_moment_of_silence(server):
    assert speak(server, "😀", response_format="pcm").content == bytes(4800)


@pytest.mark.parametrize(
    ("fields", "status", "param", "code"),
    [
        ({"voice": "nobody"}, 400, "voice", "unknown_voice"),
        ({"voice": {"name": "tara"}}, 400, "voice", "invalid_request"),
        ({"input": " "}, 400, "input", "empty_text"),
        ({"input": None}, 400, "input", "invalid_request"),
        ({"input": "word " * 1001}, 413, "input", "text_too_long"),
        ({"speed": 0}, 400, "speed", "invalid_request"),
        ({"speed": 4.1}, 400, "speed", "invalid_request"),
        ({"response_format": "wma"}, 400, "response_format", "invalid_request"),
        ({"input": "Mute."}, 502, None, "no_audio"),
    ],
)
def test_a_failure_before_any_audio_is_an_error_in_openais_shape(server, fields, status, param, code):
    reply = speak(server, **fields)
    error = reply.json()["error"]
    assert (reply.status_code, error["param"], error["code"]) == (status, param, code)
    assert error["type"] == ("server_error" if status == 502 else "invalid_request_error")


@pytest.mark.parametrize("stream_format", ["audio", "sse"])
def test_a_failure_after_some_audio_leaves_the_body_unfinished(server, stream_format):
    with pytest.raises(httpx.RemoteProtocolError, match="incomplete chunked read"):
        speak(server, "This is broken.", response_format="pcm", stream_format=stream_format)


@pytest.mark.slow
async def test_a_client_that_leaves_frees_its_place_whether_queued_or_speaking():
    async with live_app(ToneEngine(cost=1), max_streams=1, max_queue=1) as app:
        body = {"input": LONG, "response_format": "pcm"}
        async with app.http.stream("POST", SPEECH, json=body):
            queued = asyncio.create_task(app.http.post(SPEECH, json=body))
            await until(lambda: app.service.load.waiting)
            refused = await app.http.post(SPEECH, json=body)
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert refused.json()["error"]["type"] == "rate_limit_error"
            queued.cancel()
            await until(lambda: not app.service.load.waiting, timeout=1)
            assert app.engine.in_flight
        await until(lambda: not app.engine.in_flight and not app.service.load.listeners, timeout=1)
        assert len(app.engine.requests) == 1


async def test_lists_need_no_key_but_speech_does():
    async with live_app(api_keys=["secret"]) as app:
        assert (await app.http.get("/v1/audio/voices")).json()["voices"][0] == {"id": "tara", "name": "tara"}
        assert (await app.http.get("/v1/audio/models")).json()["models"][0]["id"] == "tts-server"
        assert (await app.http.get("/v1/models")).json()["data"][0]["id"] == "tts-server"
        body = {"input": HELLO, "voice": "onyx", "response_format": "pcm"}
        refused = await app.http.post(SPEECH, json=body)
        assert (refused.status_code, refused.json()["error"]["type"]) == (401, "authentication_error")
        await app.http.post(SPEECH, json=body, headers={"Authorization": "Bearer secret"})
        assert [request.voice.name for request in app.engine.requests] == ["dan"]


@pytest.mark.parametrize("count", [1, 3, 8])
def test_aliases_reach_every_voice_whichever_is_the_default(count):
    names = [f"voice{number}" for number in range(count)]
    voices = Voices([Voice(name) for name in names], default=names[-1])
    assert {voices.find(alias).name for alias in OPENAI_VOICES.split()} == set(names)
    assert voices.find("Alloy").name == voices.find("hpp4J3VqNfWAUOO0d1Us").name == names[-1]


def test_a_real_voice_wins_over_an_alias_and_other_names_are_errors():
    voices = Voices([Voice("nova"), Voice("vega"), Voice("rigel")])
    assert voices.find("nova").name == "nova"
    with pytest.raises(InvalidInput, match="nova, vega, rigel"):
        voices.find("tara")
