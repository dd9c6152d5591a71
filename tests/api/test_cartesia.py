import json
import struct

import httpx
import numpy as np
import pytest

from testbed.sockets import Frames, refused_handshake, socket_client
from testbed.tone import ToneEngine, tone, tone_pcm
from tests.support.hearing import decode
from tests.support.live_app import live_app
from tests.support.service import until
from tests.support.tones import assert_says, seconds_of

HELLO, MORE = "Hi there.", "And more."
LONG = "This sentence goes on for a good while, so that there is plenty of time to interrupt it."
PCM = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}
SENTENCE_PAUSE = 0.25
VOICES = ["tara", "leah", "jess", "leo", "dan", "mia", "zac", "zoe"]


def request(transcript=HELLO, **fields):
    voice = {"mode": "id", "id": "f786b574-daa5-4673-aa0c-cbe3e8534c02"}
    return {"model_id": "sonic-3", "transcript": transcript, "voice": voice, "output_format": PCM, **fields}


def timed(replies, field):
    return [each for reply in replies.of_type("timestamps") for each in reply["word_timestamps"][field]]


def events_in(lines):
    return Frames(json.loads(line.removeprefix("data: ")) for line in lines if line)


def connected(app, **options):
    return socket_client(app, "/tts/websocket", **options)


async def write(client, context_id, transcript, *, more=False, **fields):
    await client.send(**request(transcript, context_id=context_id, **{"continue": more}, **fields))


async def assert_only_a_new_context_is_answered(client):
    await write(client, "new", HELLO)
    replies = await client.until("done", context_id="new")
    assert {reply["context_id"] for reply in replies} == {"new"}
    assert replies.audio == tone_pcm(HELLO)


@pytest.fixture
async def app():
    async with live_app(max_lead=60, max_text_length=500, dictionaries={"brands": {"Nginx": "engine x"}}) as app:
        yield app


@pytest.fixture
async def client(app):
    async with connected(app) as client:
        yield client


async def test_bytes_as_floats_are_the_engines_samples(app):
    reply = await app.http.post("/tts/bytes", json=request(output_format={**PCM, "encoding": "pcm_f32le"}))
    np.testing.assert_allclose(np.frombuffer(reply.content, "<f4"), tone(HELLO), atol=1e-4)


@pytest.mark.parametrize(
    ("encoding", "tag", "bits"), [("pcm_s16le", 1, 16), ("pcm_f32le", 3, 32), ("pcm_alaw", 6, 8), ("pcm_mulaw", 7, 8)]
)
async def test_wav_holds_each_encoding_and_raw_is_its_data(app, encoding, tag, bits):
    raw = {"container": "raw", "encoding": encoding, "sample_rate": 16_000}
    wav = (await app.http.post("/tts/bytes", json=request(output_format={**raw, "container": "wav"}))).content
    assert struct.unpack_from("<HHIIHH", wav, 20) == (tag, 1, 16_000, 2_000 * bits, bits // 8, bits)
    assert_says(decode(wav), HELLO)
    assert (await app.http.post("/tts/bytes", json=request(output_format=raw))).content == wav[44:]


async def test_mp3_has_the_bit_rate_asked_for(app):
    mp3 = {"container": "mp3", "sample_rate": 44_100, "bit_rate": 192_000}
    content = (await app.http.post("/tts/bytes", json=request(LONG, output_format=mp3))).content
    assert 8 * len(content) / seconds_of(LONG) == pytest.approx(192_000, rel=0.03)


@pytest.mark.parametrize(("voice", "name"), [("Leo", "leo"), ({"id": "mia"}, "mia"), (None, "tara")])
async def test_a_voice_is_a_name_or_an_object(app, voice, name):
    await app.http.post("/tts/bytes", json=request(voice=voice))
    assert app.engine.requests[0].voice.name == name


@pytest.mark.parametrize(
    ("fields", "spoken"),
    [
        ({"language": None, "normalization": "auto"}, "Nginx has three."),
        ({"language": "de"}, "Nginx has drei."),
        ({"locale": "de-DE"}, "Nginx has drei."),
        ({"language": "en", "normalization": "de-DE"}, "Nginx has drei."),
        ({"normalization": "off"}, "Nginx has 3."),
        ({"pronunciation_dict_id": "brands"}, "engine x has three."),
    ],
)
async def test_settings_decide_how_the_text_is_read(app, fields, spoken):
    await app.http.post("/tts/bytes", json=request("Nginx has 3", **fields))
    assert [each.text.lower() for each in app.engine.requests] == [spoken.lower()]


async def test_speed_and_volume(app):
    async def samples(**fields):
        return decode((await app.http.post("/tts/bytes", json=request(LONG, **fields))).content, "pcm")

    assert_says(await samples(speed="slow"), LONG, speed=0.8)
    assert_says(await samples(speed="slow", generation_config={"speed": 1.5, "emotion": "sad"}), LONG, speed=1.5)
    np.testing.assert_allclose(await samples(generation_config={"volume": 0.5}), tone(LONG) / 2, atol=1e-4)


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"voice": "nobody"}, "unknown_voice", "Choose one of: tara"),
        ({"voice": {"mode": "embedding", "embedding": [0.1]}}, "invalid_request", "Embeddings are not supported"),
        ({"output_format": {**PCM, "encoding": "pcm_u8"}}, "invalid_request", "output_format.encoding"),
        ({"output_format": {"sample_rate": 8_000}}, "invalid_request", "no encoding"),
        ({"output_format": {**PCM, "container": "wav"}}, "invalid_request", "Only /tts/bytes"),
        ({"generation_config": {"volume": 9}}, "invalid_request", "generation_config.volume"),
        ({"pronunciation_dict_id": "none"}, "unknown_dictionary", "'none'"),
    ],
)
async def test_a_wrong_request_is_told_its_fault_and_the_socket_goes_on(app, client, fields, code, cause):
    refusal = await app.http.post("/tts/sse", json=request(**fields))
    assert (refusal.status_code, refusal.json()["request_id"]) == (400, refusal.headers["x-request-id"])
    for transcript, more in (("One. ", True), ("Two. ", True), ("", False)):
        await write(client, "a", transcript, more=more, **(fields if more else {}))
    (error,) = await client.until("error")
    assert (error["context_id"], error["status_code"], error["done"]) == ("a", 400, False)
    for body in (refusal.json(), error):
        assert body["error_code"] == code and body["title"].lower().split() == code.split("_")
        assert cause in body["message"]
    await assert_only_a_new_context_is_answered(client)


@pytest.mark.parametrize("message", ["{", b"\x00", json.dumps(request()), json.dumps(request(context_id=5))])
async def test_a_message_of_no_context_gets_an_error_with_the_fields_that_pipecat_reads(client, message):
    await client.socket.send(message)
    (error,) = await client.until("error")
    assert (error["context_id"], error["status_code"]) == (None, 400)
    await assert_only_a_new_context_is_answered(client)


async def test_events_carry_audio_and_words_and_end_with_done(app):
    reply = await app.http.post("/tts/sse", json=request(context_id="mine", add_timestamps=True))
    events = events_in(reply.iter_lines())
    assert events.audio == tone_pcm(HELLO)
    assert timed(events, "words") == ["Hi", "there."]
    assert {event["context_id"] for event in events} == {"mine"}
    assert [event["done"] for event in events] == [False] * (len(events) - 1) + [True]


async def test_events_end_with_the_error_of_a_failing_engine(app):
    early = await app.http.post("/tts/sse", json=request("Mute."))
    assert (early.status_code, early.json()["error_code"]) == (502, "no_audio")
    lines = []
    async with app.http.stream("POST", "/tts/sse", json=request("It is broken.")) as reply:
        with pytest.raises(httpx.RemoteProtocolError):
            async for line in reply.aiter_lines():
                lines.append(line)
    *chunks, error = events_in(lines)
    assert Frames(chunks).audio and (error["type"], error["error_code"]) == ("error", "engine_error")


async def test_transcripts_are_joined_as_they_are_and_later_settings_do_not_count(app, client):
    await write(client, "a", "Hi th", more=True, voice="leo")
    await write(client, "a", "ere.", more=True, voice="nobody")
    await write(client, "a", "", output_format=None)
    replies = await client.until("done")
    assert replies.audio == tone_pcm(HELLO) and not timed(replies, "words")
    assert app.engine.requests[0].voice.name == "leo"


async def test_without_a_buffer_each_message_is_a_phrase(client):
    for transcript in (HELLO, MORE):
        await write(client, "a", transcript, more=True, max_buffer_delay_ms=0)
    await write(client, "a", "")
    assert_says(decode((await client.until("done")).audio, "pcm"), HELLO, MORE)


async def test_unfinished_text_is_spoken_after_the_buffers_delay(app, client):
    await write(client, "a", "Let me see ", more=True, max_buffer_delay_ms=20)
    await client.until("chunk")
    assert app.engine.requests[0].text.startswith("Let me see")


async def test_each_flush_is_answered_after_its_audio(client):
    for transcript, flush in ((HELLO, False), ("", True), ("", True), (f" {MORE}", False)):
        await write(client, "a", transcript, more=True, flush=flush)
    await write(client, "a", "")
    first, second, last = [await client.until(kind) for kind in ("flush_done", "flush_done", "done")]
    assert first.audio == tone_pcm(HELLO) and not second.audio
    assert_says(decode(last.audio, "pcm"), MORE)
    assert [{reply["flush_id"] for reply in part} for part in (first, second, last[:-1])] == [{1}, {2}, {3}]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('She said, "It is $4.50 (or so)." Fine!', ["She", "said,", '"It', "is", "$4.50", "(or", 'so)."', "Fine!"]),
        ("Well — good day !", ["Well", "good", "day !"]),
        ('Wait <break time="0.1s" /> now.', ["Wait", "now."]),
        ("It is <spell>AB12</spell>, yes.", ["It", "is", "AB12,", "yes."]),
        ("<think>Hm. Be brief.</think>Go on.", ["Hm.", "Be", "brief.", "Go", "on."]),
        ("See [this](http://a.b/c) now.", ["See", "[this](", "http://a.b/c)", "now."]),
        ("Wait [pause 0.1s] now. 👍", ["Wait", "[pause", "0.1s]", "now."]),
    ],
)
async def test_words_are_as_written_and_timed_from_the_start_of_the_context(client, text, words):
    await write(client, "a", f"{HELLO} ", more=True, flush=True, add_timestamps=True)
    await write(client, "a", text)
    replies = await client.until("done")
    assert timed(replies, "words") == ["Hi", "there.", *words]
    edges = [edge for pair in zip(timed(replies, "start"), timed(replies, "end"), strict=True) for edge in pair]
    assert edges == sorted(edges) and edges[-1] <= len(replies.audio) / 48_000 + 0.001
    assert timed(replies, "start")[2] == pytest.approx(seconds_of(HELLO) + SENTENCE_PAUSE, abs=0.05)


async def test_contexts_are_spoken_side_by_side_and_an_id_may_be_used_again(client):
    await write(client, "a", "Hi ", more=True)
    await write(client, "b", MORE)
    assert (await client.until("done", context_id="b")).audio == tone_pcm(MORE)
    await write(client, "a", "there.")
    await write(client, "a", MORE)
    assert [(await client.until("done", context_id="a")).audio for _ in range(2)] == [tone_pcm(HELLO), tone_pcm(MORE)]


async def test_a_context_of_only_its_end_is_done(client):
    await write(client, "a", "")
    assert [reply["finish_reason"] for reply in await client.until("done")] == ["complete"]


@pytest.mark.slow
async def test_a_cancel_stops_the_engine_and_gets_no_reply():
    async with live_app(ToneEngine(cost=0.5)) as app, connected(app) as client:
        await write(client, "a", LONG)
        await client.until("chunk")
        await client.send(context_id="a", cancel=True)
        await client.send(context_id="never opened", cancel=True)
        await write(client, "marker", "")
        *on_their_way, _ = await client.until("done")
        assert {reply["type"] for reply in on_their_way} <= {"chunk"}
        await until(lambda: not app.engine.in_flight, timeout=1)
        await assert_only_a_new_context_is_answered(client)


@pytest.mark.parametrize(("text", "code"), [("It is broken. ", "engine_error"), ("a" * 501, "text_too_long")])
async def test_a_failure_is_its_contexts_last_reply_until_the_id_is_free_again(client, text, code):
    await write(client, "new", text, more=True, max_buffer_delay_ms=0)
    assert (await client.until("error"))[-1]["error_code"] == code
    await write(client, "new", "Dropped. ", more=True)
    await write(client, "new", "")
    await assert_only_a_new_context_is_answered(client)


async def test_a_context_that_is_left_open_expires_with_done():
    async with live_app(client_timeout=0.2) as app, connected(app) as client:
        await write(client, "new", MORE, more=True)
        replies = await client.until("done")
        assert (replies.audio, replies[-1]["finish_reason"]) == (tone_pcm(MORE), "complete")
        await assert_only_a_new_context_is_answered(client)


async def test_a_socket_holds_a_limited_number_of_contexts(client):
    for number in range(129):
        await write(client, str(number), "", more=True)
    (error,) = await client.until("error")
    assert (error["context_id"], error["error_code"], error["status_code"]) == ("128", "too_many_contexts", 429)
    await client.send(context_id="0", cancel=True)
    await assert_only_a_new_context_is_answered(client)


async def test_voices_come_in_pages(app):
    async def page(**query):
        body = (await app.http.get("/voices", params=query)).json()
        return [voice["id"] for voice in body["data"]], body["has_more"]

    assert await page() == (VOICES, False)
    assert await page(limit=2, starting_after="leah") == (VOICES[2:4], True)
    assert await page(limit=2, ending_before="leo") == (VOICES[1:3], True)
    assert await page(starting_after="zoe") == ([], False)
    assert (await app.http.get("/voices/nobody")).json()["error_code"] == "unknown_voice"


async def test_speech_needs_a_key_in_a_header_and_the_list_needs_none():
    async with live_app(api_keys=["secret"]) as app:
        assert (await app.http.get("/voices")).status_code == 200
        refusal = await app.http.post("/tts/bytes?api_key=secret", json=request())
        assert (refusal.status_code, refusal.json()["error_code"]) == (401, "invalid_api_key")
        _, body = await refused_handshake(connected(app, query={"api_key": "secret"}))
        assert body["error_code"] == "invalid_api_key"
        async with connected(app, additional_headers={"X-API-Key": "secret"}) as client:
            await assert_only_a_new_context_is_answered(client)
