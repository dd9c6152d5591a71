"""`POST /v1/text`."""

import pytest

from tests.support.live_app import live_app


def test_it_shows_the_segments_that_would_be_spoken(server):
    body = {"text": 'Dr. Ng paid $4.\n\n"Thanks."', "pronunciations": {"Ng": "Ing"}, "dialogue_voice": "LEO"}
    first, second = shown = server.http.post("/v1/text", json=body).json()["segments"]
    assert first == {"text": "Dr. Ng paid $4.", "spoken": "Doctor Ing paid four dollars.", "voice": "tara"}
    assert second["voice"] == "leo"
    spoken = server.http.post("/v1/synthesize", json=body | {"timestamps": True}).json()["segments"]
    assert [segment["text"] for segment in shown] == [segment["text"] for segment in spoken]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"text": "😀"}, "empty_text"),
        ({"text": "word " * 1_001}, "text_too_long"),
        ({"text": "Hi.", "voice": "nobody"}, "unknown_voice"),
        ({}, "invalid_request"),
    ],
)
def test_it_refuses_what_speech_would(server, body, code):
    assert server.http.post("/v1/text", json=body).json()["error"]["code"] == code


def test_half_a_surrogate_pair_does_not_break_the_reply(server):
    reply = server.http.post("/v1/text", content=rb'{"text": "One \ud83d two."}')
    assert [segment["text"] for segment in reply.json()["segments"]] == ["One \ufffd two."]


async def test_it_needs_a_key_and_uses_its_pronunciations_but_not_its_allowance():
    keys = {"acme": {"secret": "sesame", "characters_per_minute": 10, "pronunciations": {"Ng": "Ing"}}}
    async with live_app(keys=keys) as app:
        body = {"text": "Good night, Ng."}
        assert (await app.http.post("/v1/text", json=body)).status_code == 401
        for _ in range(2):
            reply = await app.http.post("/v1/text", json=body, headers={"X-Api-Key": "sesame"})
            assert reply.json()["segments"][0]["spoken"] == "Good night, Ing."
