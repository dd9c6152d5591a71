import io
from contextlib import asynccontextmanager

import av
import pytest

from testbed.sockets import refused_handshake, socket_client
from testbed.tone import ToneEngine, tone_pcm
from tests.support.hearing import decode
from tests.support.live_app import live_app
from tests.support.service import until
from tests.support.tones import assert_says, seconds_of

HELLO, MORE = "Hi there.", "And more."
LONG = "This sentence goes on for a good while, so that there is plenty of time to interrupt it."
PCM = {"encoding": "linear16", "container": "none"}


def flushed(sequence_id, reason="complete"):
    return {"type": "Flushed", "sequence_id": sequence_id, "finish_reason": reason}


@asynccontextmanager
async def connected(app, query=None, **options):
    async with socket_client(app, "/v1/speak", query, **options) as client:
        metadata, request_id = await client.receive(), client.socket.response.headers["x-request-id"]
        assert (metadata["type"], metadata["request_id"]) == ("Metadata", request_id)
        yield client


async def refusal_of(app, query=None, **options):
    status, body = await refused_handshake(connected(app, query, **options))
    return status, body["err_code"]


def turn(text):
    """The messages of a whole turn, as LiveKit sends it."""
    return [*({"type": "Speak", "text": f"{word} "} for word in text.split()), {"type": "Flush"}]


async def audio_and_message(client):
    frames = await client.until()
    return frames.audio, frames[-1]


async def assert_speaks(client, sequence_id=0):
    await client.send_all(turn(HELLO))
    assert await audio_and_message(client) == (tone_pcm(HELLO), flushed(sequence_id))


@pytest.fixture
async def app():
    async with live_app(max_lead=60, max_text_length=100) as app:
        yield app


@pytest.fixture
async def client(app):
    async with connected(app) as client:
        yield client


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "container", "codec", "rate"),
    [
        ({}, "mp3", "mp3float", 22_050),
        ({"encoding": "linear16"}, "wav", "pcm_s16le", 24_000),
        ({"encoding": "linear16", "sample_rate": "16000.0"}, "wav", "pcm_s16le", 16_000),
        ({"encoding": "mulaw"}, "wav", "pcm_mulaw", 8_000),
        ({"encoding": "alaw", "container": "wav"}, "wav", "pcm_alaw", 8_000),
        ({"encoding": "opus", "bit_rate": 32_000}, "ogg", "opus", 48_000),
        ({"encoding": "flac"}, "flac", "flac", 48_000),
        ({"encoding": "aac", "tag": "any", "mip_opt_out": "false"}, "aac", "aac", 22_050),
    ],
)
async def test_each_encoding_has_deepgrams_container_and_rate(app, query, container, codec, rate):
    content = (await app.http.post("/v1/speak", params=query, json={"text": HELLO})).content
    with av.open(io.BytesIO(content)) as file:
        stream = file.streams.audio[0]
        assert (file.format.name, stream.codec_context.name, stream.rate) == (container, codec, rate)
    assert_says(decode(content), HELLO)


@pytest.mark.parametrize("encoding", ["mp3", "aac", "opus", "flac"])
async def test_the_ends_of_the_ranges_can_be_encoded(app, encoding):
    for rate, bit_rate in ((8_000, 4_000), (8_000, 256_000), (48_000, 4_000), (48_000, 256_000)):
        query = {"encoding": encoding, "sample_rate": rate, **({} if encoding == "flac" else {"bit_rate": bit_rate})}
        reply = await app.http.post("/v1/speak", params=query, json={"text": HELLO})
        assert len(decode(reply.raise_for_status().content)) / 24_000 == pytest.approx(seconds_of(HELLO), abs=0.3)


async def test_plain_text_is_spoken_in_the_voice_of_the_model(app):
    query, headers = {**PCM, "model": "leo"}, {"Content-Type": "text/plain"}
    reply = await app.http.post("/v1/speak", params=query, content=HELLO, headers=headers)
    assert (reply.content, app.engine.requests[0].voice.name) == (tone_pcm(HELLO), "leo")
    assert (reply.headers["dg-char-count"], reply.headers["dg-request-id"]) == ("9", reply.headers["x-request-id"])
    assert "UTF-8" in (await app.http.post("/v1/speak", content=b"\xff", headers=headers)).json()["err_msg"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"model": "nobody"}, "Choose one of: tara"),
        ({"encoding": "vorbis"}, "encoding"),
        ({"container": "wav"}, "mp3 has no container wav"),
        ({"sample_rate": 12_345}, "mp3 has no sample_rate"),
        ({"speed": "nan"}, "speed"),
        ({"callback": "http://127.0.0.1/"}, "no callbacks"),
    ],
)
async def test_a_wrong_query_is_told_its_fault(app, query, cause):
    reply = await app.http.post("/v1/speak", params=query, json={"text": HELLO})
    assert (reply.status_code, reply.json()["request_id"]) == (400, reply.headers["x-request-id"])
    assert cause in reply.json()["err_msg"]


async def test_a_wrong_query_refuses_the_handshake(app):
    assert await refusal_of(app, {"model": "nobody"}) == (400, "unknown_voice")
    assert await refusal_of(app, {"encoding": "mp3"}) == (400, "invalid_request")


async def test_the_socket_speaks_as_its_query_says(app):
    async with connected(app, {"model": "mia", "encoding": "mulaw", "speed": 1.5}) as client:
        await client.send_all(turn(LONG))
        audio, _ = await audio_and_message(client)
    assert_says(decode(audio, "mulaw", 8_000), LONG, speed=1.5)
    assert app.engine.requests[0].voice.name == "mia"


async def test_each_flush_is_answered_in_order_after_its_audio(client):
    for text in (LONG, "", LONG):  # Together they pass the limit on one turn's text.
        await client.send_all(turn(text))
    answers = [await audio_and_message(client) for _ in range(3)]
    assert answers == [(tone_pcm(LONG), flushed(0)), (b"", flushed(1)), (tone_pcm(LONG), flushed(2))]


async def test_a_finished_sentence_is_spoken_before_any_flush(client):
    await client.send("Speak", text=f"{HELLO} ")
    assert tone_pcm(HELLO).startswith(await client.receive())


@pytest.mark.slow
async def test_after_a_clear_nothing_stale_comes():
    async with live_app(ToneEngine(cost=0.5)) as app, connected(app) as client:
        await client.send_all(turn(LONG))
        await client.send_all(turn(MORE))
        await client.send("Speak", text="Never said ")
        await client.receive()
        await client.send("Clear")
        await client.send("Clear")
        assert (await audio_and_message(client))[1] == {"type": "Cleared", "sequence_id": 0}
        assert await audio_and_message(client) == (b"", {"type": "Cleared", "sequence_id": 1})
        await assert_speaks(client)
        assert [request.text for request in app.engine.requests] == [LONG, HELLO]


async def test_close_finishes_the_text_first(client):
    await client.send("Speak", text=HELLO)
    await client.send("Close")
    frames, close_code = await client.until_closed()
    assert (frames.audio, frames.messages, close_code) == (tone_pcm(HELLO), [], 1000)


@pytest.mark.slow
async def test_a_client_that_leaves_after_close_stops_the_engine():
    async with live_app(ToneEngine(cost=1)) as app:
        async with connected(app) as client:
            await client.send_all(turn(LONG))
            await client.send("Flush")
            await client.send("Close")
            await client.receive()
            assert app.engine.in_flight
        await until(lambda: not app.engine.in_flight, timeout=2)


@pytest.mark.parametrize(
    ("message", "code"),
    [("{", "invalid_json"), ('{"type": []}', "unknown_type"), ('{"type": "Speak", "text": 5}', "invalid_request")],
)
async def test_a_wrong_message_gets_a_warning_and_spoils_nothing(client, message, code):
    await client.send("Speak", text="Hi ")
    await client.socket.send(message)
    _, warning = await audio_and_message(client)
    assert (warning["type"], warning["code"], warning["warn_msg"]) == ("Warning", code, warning["description"])
    await client.send_all(turn("there."))
    assert await audio_and_message(client) == (tone_pcm(HELLO), flushed(0))


@pytest.mark.parametrize(("text", "code"), [("It is broken. So ", "engine_error"), ("a" * 101, "text_too_long")])
async def test_a_failed_turn_drops_its_text_up_to_the_flush(client, text, code):
    await client.send("Speak", text=text)
    problems = [(await audio_and_message(client))[1] for _ in range(2)]
    assert [(problem["type"], problem["code"]) for problem in problems] == [("Warning", code), ("Error", code)]
    await client.send_all(turn("Never said."))
    assert await audio_and_message(client) == (b"", flushed(0, "error"))
    await assert_speaks(client, 1)


async def test_text_that_is_never_flushed_is_no_error():
    async with live_app(client_timeout=0.2) as app, connected(app) as client:
        await client.send("Speak", text=MORE)
        await until(lambda: app.engine.requests and not app.service.load.listeners)
        await client.send_all(turn(HELLO))
        assert await audio_and_message(client) == (tone_pcm(MORE, HELLO), flushed(0))


async def test_the_key_comes_in_a_header_or_as_a_subprotocol():
    async with live_app(api_keys=["secret"]) as app:
        for options in ({}, {"additional_headers": {"Authorization": "Token no"}}, {"subprotocols": ["token", "no"]}):
            assert await refusal_of(app, **options) == (401, "invalid_api_key")
        async with connected(app, additional_headers={"Authorization": "Token secret"}) as client:
            await assert_speaks(client)
        async with connected(app, subprotocols=["token", "secret"]) as client:
            assert client.socket.subprotocol == "token"
            await assert_speaks(client)
