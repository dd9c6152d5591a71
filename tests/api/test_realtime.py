"""`WS /v1/realtime`. Every event that the server sends here is validated against the `openai` package's own types."""

import asyncio
import base64
import json
from contextlib import asynccontextmanager
from functools import cache

import pytest
from pydantic import TypeAdapter

from testbed.sockets import refused_handshake, socket_client
from testbed.tone import ToneEngine, tone_pcm
from tests.api.doors import said
from tests.support.hearing import decode, pcm_of
from tests.support.live_app import live_app
from tests.support.service import until
from tests.support.tones import assert_says

pytestmark = pytest.mark.slow  # The package takes more than a second to import, so that is done only where it is used.

HELLO, MORE = "Hi there.", "And more."
LONG = "This sentence goes on for a good while, so that there is plenty of time to interrupt it."
ROUTE = "/v1/realtime"


@cache
def event_types():
    from openai.types.realtime import RealtimeServerEvent

    return TypeAdapter(RealtimeServerEvent)


def message(*texts, role="user", part="input_text"):
    return {"type": "message", "role": role, "content": [{"type": part, "text": text} for text in texts]}


def reading(text, **fields):
    return {"conversation": "none", "input": [message(text)], **fields}


def output(**fields):
    return {"audio": {"output": fields}}


def response_pcm(text):
    """The tone, and the quarter of a second that parts two sentences."""
    return tone_pcm(text) + bytes(2 * 6_000)


def audio_of(events):
    return b"".join(base64.b64decode(each.delta) for each in events if each.type == "response.output_audio.delta")


class Session:
    """The real client's connection, which by itself would take any JSON for an event."""

    def __init__(self, connection):
        self.connection = connection
        self.create, self.cancel = connection.response.create, connection.response.cancel

    async def until(self, *kinds):
        events = []
        while not (events and events[-1].type in kinds):
            events.append(event_types().validate_json(await self.connection.recv_bytes(), strict=True))
        return events

    async def read(self, text, **fields):
        await self.create(response=reading(text, **fields))
        return await self.until("response.done", "error")

    async def update(self, **session):
        await self.connection.session.update(session={"type": "realtime", **session})
        (reply,) = await self.until("session.updated", "error")
        return reply


@asynccontextmanager
async def connected(app, key="unused", **query):
    from openai import AsyncOpenAI

    # With the test's own HTTP client, it loads no certificates.
    client = AsyncOpenAI(base_url=f"{app.url}/v1", api_key=key, http_client=app.http)
    options = {"proxy": None, "close_timeout": 0.2, "max_queue": None}
    async with client.realtime.connect(
        model="gpt-realtime", extra_query=query, websocket_connection_options=options
    ) as connection:
        session = Session(connection)
        (session.created,) = await session.until("session.created")
        yield session


@pytest.fixture
async def app():
    async with live_app(max_lead=60, max_text_length=200) as app:
        yield app


@pytest.fixture
async def session(app):
    async with connected(app) as session:
        yield session


async def test_a_response_has_openais_events_in_their_order(session):
    events = await session.read(HELLO, metadata={"context_id": "c1"})
    kinds = [event.type.removeprefix("response.") for event in events]
    assert list(dict.fromkeys(kinds)) == [
        *("created", "output_item.added", "content_part.added", "output_audio_transcript.delta", "output_audio.delta"),
        *("output_audio.done", "output_audio_transcript.done", "content_part.done", "output_item.done", "done"),
    ]
    created, added, *of_the_part, item_done, done = events
    assert (created.response.status, done.response.status) == ("in_progress", "completed")
    assert created.response.metadata == done.response.metadata == {"context_id": "c1"}
    assert {event.response_id for event in events[1:-1]} == {created.response.id} == {done.response.id}
    assert {event.item_id for event in of_the_part} == {added.item.id}
    assert done.response.output == [item_done.item] and item_done.item.content[0].transcript == HELLO
    assert len({event.event_id for event in events}) == len(events)
    assert audio_of(events) == response_pcm(HELLO)


async def test_overlapping_responses_are_all_acknowledged_and_then_spoken_in_order_on_one_slot():
    async with live_app(ToneEngine(cost=0.05), max_lead=60) as app, connected(app) as session:
        texts = [HELLO, MORE, "The end."]
        for text in texts:
            await session.create(response=reading(text))
        replies = [await session.until("response.done") for _ in texts]
    created = [event.response.id for events in replies for event in events if event.type == "response.created"]
    assert [events[-1].response.id for events in replies] == created
    assert [audio_of(events) for events in replies] == [*map(response_pcm, texts)]
    assert app.engine.most_in_flight == 1


async def test_the_transcript_is_what_was_spoken_of_every_message(app, session):
    items = [
        message("<think>Hm.</think>It costs", "$5"),
        message("Shall I buy it?", role="assistant", part="output_text"),
    ]
    await session.create(response={"input": items})
    events = await session.until("response.done")
    assert said(app) == "It costs five dollars. | Shall I buy it?"
    deltas = [event.delta for event in events if event.type == "response.output_audio_transcript.delta"]
    assert deltas == ["It costs $5", " Shall I buy it?"]
    assert events[-1].response.output[0].content[0].transcript == "".join(deltas)


async def test_a_cancel_ends_the_named_response_or_all_and_nothing_of_them_follows():
    async with live_app(ToneEngine(cost=1)) as app, connected(app) as session:
        events = []
        for _ in range(3):
            await session.create(response=reading(LONG))
            events += await session.until("response.created")
        first, second, third = (event.response.id for event in events if event.type == "response.created")
        await session.until("response.output_audio.delta")
        await session.cancel(response_id=second)
        waiting = (await session.until("response.done"))[-1].response
        assert (waiting.id, waiting.status, waiting.output) == (second, "cancelled", [])
        await session.cancel()
        playing, last = [(await session.until("response.done"))[-1].response for _ in range(2)]
        assert (playing.id, last.id, playing.output[0].status) == (first, third, "incomplete")
        assert playing.status_details.reason == last.status_details.reason == "client_cancelled"
        await until(lambda: not app.engine.in_flight)
        await session.cancel(response_id=first, event_id="mine")
        (late,) = await session.until("error")
        assert (late.error.code, late.error.event_id) == ("response_cancel_not_active", "mine")


@pytest.mark.parametrize(
    ("text", "status", "why"),
    [
        ("It is broken.", "failed", "engine_error"),
        ("word " * 50, "failed", "text_too_long"),
        ("A runaway.", "incomplete", "max_output_tokens"),
    ],
)
async def test_a_response_that_goes_wrong_says_why_and_the_next_is_spoken(session, text, status, why):
    response = (await session.read(text))[-1].response
    details = response.status_details
    assert (response.status, details.type, details.reason or details.error.code) == (status, status, why)
    assert audio_of(await session.read(HELLO)) == response_pcm(HELLO)


async def test_text_with_nothing_to_say_is_no_error(session):
    for text in ("", " ", "👍", "---"):
        events = await session.read(text)
        assert events[-1].response.status == "completed" and not any(audio_of(events))


async def test_a_responses_settings_win_over_the_sessions_which_last(app, session):
    assert session.created.session.audio.output.voice == "tara"
    await session.update(**output(voice="coral", format={"type": "audio/pcmu"}))
    shown = (await session.update(**output(speed=2))).session.audio.output
    assert (shown.voice, shown.format.type, shown.speed) == ("leah", "audio/pcmu", 2)
    own = await session.read(HELLO, **output(voice={"id": "Zoe"}, format={"type": "audio/pcma"}, speed=1))
    usual = await session.read(HELLO)
    assert [request.voice.name for request in app.engine.requests] == ["zoe", "leah"]
    assert_says(decode(audio_of(own), "alaw", 8_000), HELLO)
    assert len(audio_of(usual)) == pytest.approx(len(audio_of(own)) / 2, rel=0.1)


async def test_only_delivery_instructions_describe_the_voice(app, session):
    await session.update(instructions="Read the user's message aloud.")
    await session.read(HELLO)
    await session.read(HELLO, instructions="Read it aloud.\n\nDelivery instructions: A warm voice.")
    assert [request.instructions for request in app.engine.requests] == [None, "A warm voice."]


async def test_markup_and_language_are_read_as_on_the_other_sockets(app):
    async with connected(app, markup="none") as session:
        await session.read("Say <think>this</think>.")
        assert "this" in said(app)
        await session.update(markup="auto", language="de-DE")
        done = (await session.read('<prosody rate="warp">Nur 3.</prosody>'))[-1]
        assert (said(app), done.response.status) == ("Nur drei.", "completed")
        assert [warning["code"] for warning in done.warnings] == ["invalid_markup"]


async def test_the_rest_of_the_api_is_refused_and_changes_nothing(app, session):
    sessions = [
        ({"type": "transcription"}, "type"),
        ({"output_modalities": ["text"]}, "output_modalities"),
        ({"tools": [{"type": "function", "name": "look"}], **output(speed=2)}, "tools"),
        ({"output_audio_format": "g711_ulaw"}, "output_audio_format"),
        (output(format={"type": "audio/pcm", "rate": 16_000}), "audio"),
        (output(format={"type": "audio/opus"}), "audio"),
        (output(sample_rate=8_000), "sample_rate"),
        (output(speed=9), "audio"),
        (output(voice="nobody", speed=2), "voice"),
    ]
    responses = [
        (None, "input"),
        ({"instructions": "Say hello.", "input": []}, "input"),
        ({"input": [message("Be brief.", role="system")]}, "input"),
        ({"input": [message("", part="input_audio")]}, "input"),
        ({"input": [{"type": "item_reference", "id": "item_1"}]}, "input"),
        ({"input": HELLO}, "input"),
        (reading(HELLO, metadata={"number": 1}), "metadata"),
        *((reading(HELLO, **fields), param) for fields, param in sessions),
    ]
    refused = [
        ({"type": "conversation.item.create", "item": message(HELLO)}, "type"),
        ({"type": "input_audio_buffer.append", "audio": "AAAA"}, "type"),
        ({"type": ["response.create"]}, "type"),
        ({"type": "response.cancel", "response_id": 7}, "response_id"),
        *(({"type": "session.update", "session": fields}, param) for fields, param in sessions),
        *(({"type": "response.create", "response": fields}, param) for fields, param in responses),
    ]
    for number, (event, param) in enumerate(refused):
        await session.connection.send_raw(json.dumps({**event, "event_id": str(number)}))
        (reply,) = await session.until("error", "session.updated", "response.done")
        error = reply.error
        assert (error.type, error.param, error.event_id) == ("invalid_request_error", param, str(number)), event
    await session.connection.send_raw("{")
    assert (await session.until("error"))[0].error.code == "invalid_json"
    assert audio_of(await session.read(HELLO)) == response_pcm(HELLO)
    assert said(app) == HELLO


async def test_a_handshake_needs_a_key_or_token_and_is_refused_in_openais_form():
    key = {"Authorization": "Bearer sesame"}
    async with live_app(api_keys=["sesame"], max_lead=60) as app:
        for query, headers, expected in [
            ({}, {}, (401, "authentication_error")),
            ({}, {"Authorization": "Bearer wrong"}, (401, "authentication_error")),
            ({}, {**key, "OpenAI-Beta": "realtime=v1"}, (400, "invalid_request_error")),
            ({"sample_rate": 16_000}, key, (400, "invalid_request_error")),
        ]:
            status, body = await refused_handshake(socket_client(app, ROUTE, query, additional_headers=headers))
            assert (status, body["error"]["type"]) == expected
        token = (await app.http.post("/v1/tokens", json={}, headers=key)).json()["token"]
        for secret in ("sesame", token):
            async with connected(app, secret) as session:
                assert audio_of(await session.read(HELLO)) == response_pcm(HELLO)


async def test_aliases_a_keys_voices_and_a_tokens_budget_apply():
    keys = {"acme": {"secret": "sesame", "voices": ["leo", "zoe"]}}
    async with live_app(keys=keys, aliases={"voice_1234": "zoe"}, max_lead=60) as app:
        grant = await app.http.post("/v1/tokens", json={"max_characters": 12}, headers={"X-Api-Key": "sesame"})
        async with connected(app, grant.json()["token"]) as session:
            assert session.created.session.audio.output.voice == "leo"
            assert (await session.update(**output(voice="tara"))).error.code == "unknown_voice"
            await session.update(**output(voice={"id": "voice_1234"}))
            within, beyond = [(await session.read(HELLO))[-1].response for _ in range(2)]
    assert (within.status, beyond.status_details.error.code) == ("completed", "token_budget_exceeded")
    assert [request.voice.name for request in app.engine.requests] == ["zoe"]


async def test_a_session_outlives_a_lost_engine(session):
    assert (await session.read("Now die."))[-1].response.status_details.error.code == "engine_unavailable"
    assert audio_of(await session.read(HELLO)) == response_pcm(HELLO)


async def test_a_drain_serves_an_open_session_and_refuses_a_new_one(app):
    async with connected(app) as session:
        draining = asyncio.create_task(app.service.drain())
        await until(lambda: app.service.state == "draining")
        assert audio_of(await session.read(HELLO)) == response_pcm(HELLO)
        status, body = await refused_handshake(socket_client(app, ROUTE))
        assert (status, body["error"]["code"]) == (503, "shutting_down")
    await draining


async def test_what_pipecat_sends_is_taken(session):
    """The events of OpenAIRealtimeTTSService in Pipecat 1.19, which is newer than the release that the tests run."""
    audio = {
        "input": {"turn_detection": None},
        "output": {"format": {"type": "audio/pcm", "rate": 24_000}, "speed": 1.0},
    }
    common = {"output_modalities": ["audio"], "instructions": "You are a text-to-speech engine."}
    assert (await session.update(**common, audio=audio)).type == "session.updated"
    own = {"metadata": {"context_id": "c1"}, "reasoning": {"effort": "minimal"}}
    assert audio_of(await session.read(HELLO, **common, **own, **output(voice="marin"))) == response_pcm(HELLO)


async def test_the_sample_saves_a_greeting(app, tmp_path):
    from samples.clients.openai_realtime import save_greeting

    await asyncio.to_thread(save_greeting, app.url, str(tmp_path / "hello.wav"))
    assert pcm_of(tmp_path / "hello.wav") == response_pcm("Good morning to you.")
