"""`POST /v1/encode`."""

import pytest

from testbed.tone import pitch_of, tone_pcm
from tests.support.hearing import decode, loudest_pitch, pcm_of
from tests.support.live_app import live_app
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.utils.scratch import own_folder

PCM = tone_pcm("Good night.")


@pytest.mark.parametrize("format", ["wav", "flac"])
def test_a_lossless_file_has_the_very_samples(server, format):
    longer_than_a_piece = 15 * PCM
    reply = server.http.post(f"/v1/encode?format={format}", content=longer_than_a_piece)
    assert (reply.headers["content-type"], pcm_of(reply.content)) == (f"audio/{format}", longer_than_a_piece)


@pytest.mark.parametrize("query", ["format=mp3&bitrate=128&sample_rate=44100", "format=opus", "format=m4a"])
def test_a_lossy_file_has_the_same_sound(server, query):
    samples = decode(server.http.post(f"/v1/encode?{query}", content=PCM).content)
    assert len(samples) == pytest.approx(len(PCM) / 2, abs=0.05 * SAMPLE_RATE)
    assert loudest_pitch(samples) == pytest.approx(pitch_of("Good night."), abs=5)


@pytest.mark.parametrize(
    ("query", "body", "words"),
    [
        ("", b"", "not plain samples"),
        ("", b"odd", "not plain samples"),
        ("", b"RIFF" + bytes(40), "without a header"),
        ("format=epub", PCM[:2], "whole book"),
        ("format=mp9", PCM[:2], "format is wrong"),
        ("format=flac&bitrate=64", PCM[:2], "no choice of bitrate"),
        ("sample_rate=1", PCM[:2], "sample_rate is wrong"),
    ],
)
def test_what_cannot_be_encoded_is_refused(server, query, body, words):
    reply = server.http.post(f"/v1/encode?{query}", content=body)
    assert reply.status_code == 400 and words in reply.json()["error"]["message"]


async def test_it_is_limited_by_audio_and_not_by_text_and_leaves_no_file():
    keys = {"acme": {"secret": "sesame", "characters_per_minute": 1}}
    nine_seconds, before = bytes(9 * 2 * SAMPLE_RATE), set(own_folder().iterdir())

    async def in_chunks():
        yield nine_seconds
        yield b"\0\0"

    async with live_app(keys=keys, max_text_length=10, max_audio_hours=9 / 3600) as app:
        assert (await app.http.post("/v1/encode", content=PCM[:2])).status_code == 401
        app.http.headers["X-Api-Key"] = "sesame"
        assert (await app.http.post("/v1/encode", content=nine_seconds)).status_code == 200
        assert (await app.http.post("/v1/encode", content=in_chunks())).json()["error"]["code"] == "too_large"
        assert app.engine.requests == []
    assert set(own_folder().iterdir()) == before
