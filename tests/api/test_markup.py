"""Markup and changes of voice on each route and socket."""

import json
from itertools import pairwise

import pytest

from testbed.sockets import socket_client
from tests.jobs.support import job_client
from tests.support.live_app import live_app

GOOD = 'It is <spell>A1</spell>. <voice name="onyx">Bye.</voice>'
SAID = [("tara", "It is A, one."), ("dan", "Bye.")]
BAD = 'Fine. <prosody rate="warp">Go.</prosody>'
PCM = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}


def asked(app):
    requests = [(request.voice.name, request.text) for request in app.engine.requests]
    app.engine.requests.clear()
    return requests


async def exchange(client, messages, endings=("done",)):
    await client.send_all(messages)
    return (await client.until(*endings)).messages


async def test_every_route_obeys_markup_and_refuses_bad_markup_in_its_own_shape():
    routes = [
        ("/v1/synthesize", "text", {}, lambda body: body["error"]["code"]),
        ("/v1/audio/speech", "input", {"response_format": "pcm"}, lambda body: body["error"]["code"]),
        ("/v1/text-to-speech/tara/stream?output_format=pcm_24000", "text", {}, lambda body: body["detail"]["status"]),
        ("/tts/sse", "transcript", {"output_format": PCM}, lambda body: body["error_code"]),
        ("/v1/speak?encoding=linear16", "text", {}, lambda body: body["err_code"].lower()),
    ]
    async with live_app() as app:
        for route, field, more, code_in in routes:
            refusal = await app.http.post(route, json={field: BAD, **more})
            assert (refusal.status_code, code_in(refusal.json()), asked(app)) == (400, "invalid_markup", [])
            assert (await app.http.post(route, json={field: GOOD, **more})).status_code == 200
            assert asked(app) == SAID


def native_turn(text):
    return [{"type": "start"}, *({"type": "text", "text": each} for each in text), {"type": "end"}]


def cartesia_turn(text):
    context = {"context_id": text, "output_format": PCM}
    return [*({**context, "transcript": each, "continue": True} for each in text), {**context, "transcript": ""}]


def deepgram_turn(text):
    return [*({"type": "Speak", "text": each} for each in text), {"type": "Flush"}]


def elevenlabs_turn(text):
    return [{"context_id": text, "text": text, "flush": True}, {"context_id": text, "close_context": True}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "turn", "endings"),
    [
        ("/v1/stream", native_turn, ["done"]),
        ("/tts/websocket", cartesia_turn, ["done", "error"]),
        ("/v1/speak?encoding=linear16", deepgram_turn, ["Flushed"]),
        ("/v1/text-to-speech/tara/multi-stream-input", elevenlabs_turn, ["isFinal"]),
    ],
    ids=["native", "cartesia", "deepgram", "elevenlabs"],
)
async def test_a_socket_reports_bad_markup_goes_on_and_then_speaks_good_markup(route, turn, endings):
    async with live_app() as app, socket_client(app, route) as client:
        replies = await exchange(client, turn(BAD[6:]), endings)
        assert "The rate of <prosody> cannot be 'warp'" in str(replies).replace("\\", "")
        assert asked(app) == [("tara", "Go.")]
        await exchange(client, turn(GOOD), endings)
        assert asked(app) == SAID


async def test_a_text_message_changes_the_voice_and_the_speed_from_there():
    texts = [
        {"text": "Same words. Same"},
        {"text": " no", "voice": "nobody"},
        {"text": " no", "speed": 9},
        {"text": " words.", "voice": None},
        {"text": "", "voice": "Leo"},
        {"text": "Same words. ", "speed": 2},
        {"text": "Same words.", "speed": 1},
    ]
    messages = [
        {"type": "start", "trim_silence": False},
        *({"type": "text", **each} for each in texts),
        {"type": "end"},
    ]
    async with live_app() as app, socket_client(app) as client:
        replies = await exchange(client, messages)
        assert asked(app) == [(voice, "Same words.") for voice in ("tara", "tara", "leo", "leo")]
    assert [reply["code"] for reply in replies if reply["type"] == "error"] == ["unknown_voice", "invalid_request"]
    starts = [reply["start_ms"] for reply in replies if reply["type"] == "segment"] + [replies[-1]["audio_ms"]]
    shares = [(end - start) / starts[1] for start, end in pairwise(starts)]
    assert shares == pytest.approx([1, 1, 0.5, 1], abs=0.03)


async def test_a_cast_on_the_native_route_and_socket():
    fields = {"text": 'Ann: Hi.\n\n"Go," he said.', "cast": {"ann": "mia"}, "dialogue_voice": "leo"}
    expected = [("mia", "Hi."), ("leo", '"Go,"'), ("tara", "he said.")]
    async with live_app() as app, socket_client(app) as client:
        await app.http.post("/v1/synthesize", json=fields)
        assert asked(app) == expected
        await exchange(client, [{"type": "speak", **fields}])
        assert asked(app) == expected
        (refusal,) = await exchange(client, [{"type": "start", "cast": {"Ann": "nobody"}}])
        assert refusal["error"]["code"] == "unknown_voice"


@pytest.mark.slow
async def test_a_job_keeps_what_the_cast_and_the_markup_ask_for(tmp_path):
    text = 'Ann: <prosody rate="fast" volume="soft">It is <spell>A1</spell>.</prosody>\n\n"Go," he said.'
    options = {"cast": {"Ann": "mia"}, "dialogue_voice": "leo"}
    async with job_client(tmp_path) as client:
        form = {**options, "cast": json.dumps(options["cast"])}
        path = (await client.post("/v1/jobs", files={"file": ("play.md", text)}, data=form)).headers["location"]
        assert await client.audio(path) == await client.synthesize(text, **options)
        segments = (await client.get(f"{path}/segments")).json()["segments"]
        assert [segment["voice"] for segment in segments] == ["mia", "leo", "tara"]
        assert "\nIt is A1.\n" in (await client.get(f"{path}/captions")).text
        for wrong, code in ({"text": BAD}, "invalid_markup"), ({"text": "Hi.", "cast": {"A": "x"}}, "unknown_voice"):
            assert (await client.post("/v1/jobs", json=wrong)).json()["error"]["code"] == code
