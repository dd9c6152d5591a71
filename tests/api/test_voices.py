"""Aliases, and the voices of each key, through every door."""

from contextlib import nullcontext

import pytest

from testbed.sockets import refused_handshake, socket_client
from testbed.tone import ToneEngine
from tests.api.doors import PCM
from tests.jobs.support import job_client, refusal
from tests.support.live_app import live_app
from tts_server.config.settings import Settings, load_settings
from tts_server.errors import InvalidInput, InvalidSettings
from tts_server.speech.service import Service

ALIASES = {"EXAVITQu4vr4xnSDxMaL": "Leo", "sage": "dan", "host": "zoe"}
KEYS = {"acme": {"secret": "a", "voices": ["zac", "exavitqu4vr4xnsdxmal"]}, "all": {"secret": "b"}}
ACME, ALL = {"X-Api-Key": "a"}, {"X-Api-Key": "b"}
HIDDEN = ("tara", "leah", "jess", "dan", "mia", "zoe")
LISTS = ("/v1/voices", "/v2/voices", "/v1/audio/voices", "/voices")
HI = "Hi."


def voices_used(engine):
    names = [request.voice.name for request in engine.requests]
    engine.requests.clear()
    return names


def hidden_in(reply):
    return [name for name in HIDDEN if name in str(reply)]


def requests_for(voice):
    """Each way in which an HTTP request names a voice."""
    return [
        ("/v1/synthesize", {"text": HI, "voice": voice}),
        ("/v1/synthesize", {"text": f"Al: {HI}", "cast": {"Al": voice}}),
        ("/v1/synthesize", {"text": f'"{HI}"', "dialogue_voice": voice}),
        ("/v1/synthesize", {"text": f'<voice name="{voice}">{HI}</voice>'}),
        ("/v1/audio/speech", {"input": HI, "voice": voice, "response_format": "pcm"}),
        (f"/v1/text-to-speech/{voice}?output_format=pcm_24000", {"text": HI}),
        ("/v1/text-to-dialogue?output_format=pcm_24000", {"inputs": [{"text": HI, "voice_id": voice}]}),
        ("/tts/bytes", {"transcript": HI, "voice": {"id": voice}, "output_format": PCM}),
        (f"/v1/speak?encoding=linear16&model={voice}", {"text": HI}),
    ]


def conversations_for(voice):
    """The same for sockets: a route, and its messages."""
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": HI}]}
    response = {"input": [message], "audio": {"output": {"voice": voice}}}
    return [
        ("/v1/stream", [{"type": "speak", "text": HI, "voice": voice}]),
        ("/v1/stream", [{"type": "start"}, {"type": "text", "text": HI, "voice": voice}, {"type": "end"}]),
        ("/tts/websocket", [{"context_id": "c", "transcript": HI, "voice": voice, "output_format": PCM}]),
        ("/v1/realtime", [{"type": "response.create", "response": response}]),
    ]


@pytest.mark.parametrize(
    ("allowed", "name", "voice"),
    [
        (None, "sage", "dan"),
        (None, "bIHbv24MWmeRgasZH58o", "tara"),
        (("zac", "leo"), "9BWtsMINqrJLrRacOk9x", "zac"),
        (("leo", "mia", "zac"), "ash", "leo"),
        (("zac", "leo"), "nova", "zac"),
        (("zac", "leo"), "sage", None),
        (("gone", "leo"), "alloy", "leo"),
        (("gone",), "alloy", None),
    ],
)
def test_our_aliases_win_and_the_built_in_ones_stay_within_a_keys_voices(allowed, name, voice):
    with nullcontext() if voice else pytest.raises(InvalidInput):
        assert ToneEngine().voices.offered(ALIASES, allowed, None).find(name).name == voice


@pytest.mark.parametrize(("key", "name", "voice"), [(ALL, "Exavitqu4vr4xnsdxmal", "leo"), (ACME, "alloy", "zac")])
@pytest.mark.slow
async def test_a_name_is_the_same_voice_at_every_door(key, name, voice):
    async with live_app(keys=KEYS, aliases=ALIASES) as app:
        for route, body in requests_for(name):
            (await app.http.post(route, json=body, headers=key)).raise_for_status()
            assert voices_used(app.engine) == [voice], (route, body)
        for route, messages in conversations_for(name):
            async with socket_client(app, route, additional_headers=key) as client:
                await client.send_all(messages)
                await client.until("done", "response.done")
            assert voices_used(app.engine) == [voice], route
        assert (await app.http.get(f"/voices/{name}", headers=key)).json()["id"] == voice
        shown = await app.http.post("/v1/text", json={"text": HI, "voice": name}, headers=key)
        assert shown.json()["segments"][0]["voice"] == voice


@pytest.mark.parametrize("name", ["Tara", "host"])
@pytest.mark.slow
async def test_another_voice_is_unknown_to_a_key_and_to_its_token(name):
    async with live_app(keys=KEYS, aliases=ALIASES) as app:
        token = {"X-Api-Key": (await app.http.post("/v1/tokens", headers=ACME)).json()["token"]}
        replies = [await app.http.post(route, json=body, headers=token) for route, body in requests_for(name)]
        replies += [await app.http.post("/v1/text", json={"text": HI, "voice": name}, headers=ACME)]
        replies += [await app.http.get(route + name, headers=ACME) for route in ("/voices/", "/voices?ending_before=")]
        errors = [reply.text for reply in replies]
        for route in (f"/v1/speak?model={name}", f"/v1/text-to-speech/{name}/stream-input"):
            errors.append(await refused_handshake(socket_client(app, route, additional_headers=token)))
        async with socket_client(app, f"/v1/text-to-speech/{name}/stream-input") as client:
            await client.send(text=HI, xi_api_key="a")
            errors.append(await client.receive())
        for route, messages in conversations_for(name):
            async with socket_client(app, route, additional_headers=token) as client:
                await client.send_all(messages)
                while "Unknown voice" not in str(frame := await client.receive()):
                    assert not hidden_in(frame)
                errors.append(frame)
        assert voices_used(app.engine) == []
    for error in errors:
        assert "Choose one of: zac, leo." in str(error) and not hidden_in(error), error


@pytest.mark.parametrize(("default", "expected"), [(None, "zac"), ("Exavitqu4vr4xnsdxmal", "leo"), ("mia", "zac")])
async def test_a_keys_default_is_the_servers_or_else_its_first(default, expected):
    async with live_app(keys=KEYS, aliases=ALIASES, voice=default) as app:
        await app.http.post("/v1/synthesize", json={"text": HI}, headers=ACME)
        assert voices_used(app.engine) == [expected]
        assert (await app.http.get("/v1/voices", headers=ACME)).json()["voices"][0]["name"] == expected


async def test_lists_show_a_key_its_own_voices_and_then_need_a_key(tmp_path):
    async with job_client(tmp_path, keys=KEYS, aliases=ALIASES, start=False) as client:
        for route in LISTS:
            own, every, keyless = [await client.get(route, headers=key) for key in (ACME, ALL, {})]
            assert "zac" in own.text and "leo" in own.text and not hidden_in(own.text), route
            assert hidden_in(every.text) == list(HIDDEN) and "host" not in every.text, route
            assert keyless.status_code == 401, route


def use_keys(client, voices):
    """A reload that drops the aliases."""
    keys = {"acme": {"secret": "a", "voices": voices}}
    client.service.use_settings(Settings(data_dir=client.service.settings.data_dir, keys=keys))


@pytest.mark.slow
async def test_a_job_keeps_the_voices_of_its_aliases_and_a_redo_stays_within_the_keys(tmp_path):
    async with job_client(tmp_path, keys=KEYS, aliases=ALIASES) as client:
        client.headers.update(ACME)
        for options in ({"voice": "tara"}, {"cast": {"Al": "host"}}, {"text": '<voice name="tara">Hi.</voice>'}):
            assert refusal(await client.post("/v1/jobs", json={"text": HI} | options)) == (400, "unknown_voice")
        client.service.engine.requests.clear()
        job = await client.submit("It begins.\n\nAl: Hello.", cast={"Al": "EXAVITQu4vr4xnSDxMaL"})
        await client.audio(job)
        assert sorted(voices_used(client.service.engine)) == ["leo", "zac"]
        redo = {"segments": [0], "text": '<voice name="tara">It starts.</voice>'}
        assert refusal(await client.post(f"{job}/redo", json=redo)) == (400, "unknown_voice")
        use_keys(client, ["leo", "zac"])
        assert (await client.redo(job, segments=[1]))["status"] == "done"
        assert voices_used(client.service.engine) == ["leo"]
        use_keys(client, ["zac"])
        reply = await client.post(f"{job}/redo", json={"segments": [1]})
        assert refusal(reply) == (400, "unknown_voice")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"aliases": {"x": "nobody"}}, "alias 'x' stands for the voice 'nobody'.*tara, leah"),
        ({"aliases": {"x": "y", "y": "leo"}}, "alias 'x' stands for the voice 'y'"),
        ({"aliases": {"Tara": "leo"}}, "a voice's own name"),
        ({"aliases": {"x": "leo", "X": "dan"}}, "stands twice"),
        ({"aliases": {"x": ["leo"]}}, "x does not name one voice"),
        ({"keys": {"acme": {"secret": "a", "voices": ["leo", "alloy"]}}}, "key acme has the voice 'alloy'"),
    ],
)
def test_a_wrong_name_stops_the_start(settings, message):
    with pytest.raises(InvalidSettings, match=message):
        Service(load_settings(**settings), ToneEngine())
