"""What a request may hold, and what a reply gives away."""

import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.sockets import socket_client
from tests.support.live_app import live_app
from tts_server.api.errors import describe
from tts_server.api.transport.requests import parse_json_object
from tts_server.errors import EngineUnavailable, InvalidInput
from tts_server.speech.options import Options, parse

MANY_VALUES = {
    "fields": {"text": "Hi.", **{f"f{number}": 1 for number in range(70_000)}},
    "strings": {"text": "Hi.", "voice": [""] * 70_000},
    "lists": {"text": "Hi.", "voice": [[]] * 70_000},
    "after-escapes": {"text": 'a\\"\\', "voice": [0] * 70_000},
}


@pytest.mark.parametrize("body", MANY_VALUES.values(), ids=MANY_VALUES)
def test_very_many_values_are_refused_without_being_parsed(body):
    source = json.dumps(body)
    with mock.patch("json.loads") as loads, pytest.raises(InvalidInput, match="much more than a text"):
        parse_json_object(source)
    loads.assert_not_called()


@given(st.text('"\\,{}[]:é😀 \n', min_size=1, max_size=12), st.booleans(), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_a_long_text_is_never_taken_for_many_values(piece, ensure_ascii, encoding):
    body = {"text": piece * 5_000, "voice": piece}
    assert parse_json_object(json.dumps(body, ensure_ascii=ensure_ascii).encode(encoding)) == body


async def test_every_route_and_the_socket_refuse_very_many_values():
    async with live_app() as app, socket_client(app) as client:
        for route in ("/v1/synthesize", "/v1/audio/speech", "/v1/text-to-speech/tara"):
            reply = await app.http.post(route, json=MANY_VALUES["fields"])
            assert (reply.status_code, "much more than a text" in reply.text) == (400, True)
        await client.socket.send(json.dumps(MANY_VALUES["fields"]))
        assert "much more than a text" in (await client.receive())["message"]
        assert "Send only the options" in (await app.http.get("/v1/voices?" + "a=1&" * 1_000)).text


@pytest.mark.parametrize(("length", "code"), [(20_000, "empty_text"), (20_001, "text_too_long")])
async def test_the_limit_counts_characters_however_they_are_escaped(length, code):
    async with live_app(max_text_length=20_000) as app:
        reply = await app.http.post("/v1/synthesize", content=json.dumps({"text": "😀" * length}))
        assert reply.json()["error"]["code"] == code


def test_a_wrong_option_is_explained_in_our_own_words_alone():
    with pytest.raises(InvalidInput) as refusal:
        parse(Options, {"language": "German"})
    assert refusal.value.message == "language is wrong: give a code, such as de or pt-BR."


async def test_a_request_id_is_kept_or_its_replacement_is_announced():
    async with live_app() as app:
        for sent in ("Root=1-67891233-abcdef;Parent=5/3", "urn:uuid:f81d4fae", "YWJj+/=="):
            headers = (await app.http.get("/health", headers={"X-Request-Id": sent})).headers
            assert (headers["x-request-id"], "x-request-id-replaced" in headers) == (sent, False)
        for sent in (b"a" * 257, "café".encode(), b"a\tb"):
            headers = (await app.http.get("/health", headers={"X-Request-Id": sent})).headers
            assert headers["x-request-id"].isalnum() and "256 printable" in headers["x-request-id-replaced"]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("No space left on '/var/tmp/x1/speech.part'.", "No space left on '<path>'."),
        ("See ~/logs/vllm.log.", "See <path>."),
        (r"Cannot read C:\Users\ann\model: denied", "Cannot read <path>: denied"),
        ("Use /v1/jobs/ID, http://host:1/a/b or canopylabs/orpheus.",) * 2,
    ],
)
def test_the_servers_own_failures_name_none_of_its_paths(message, shown):
    assert describe(EngineUnavailable(message))["message"] == shown
    assert describe(InvalidInput(message))["message"] == message
