"""Finding a server's model and voices, what it is sent, and losing it."""

import asyncio
import datetime

import pytest

from tests.engines.speech_api.servers import (
    Kokoro,
    Omni,
    Omni030,
    Peer,
    Sent,
    Strict,
    delta,
    event,
    events,
    models,
    refusal,
)
from tests.engines.speech_api.speaking import TEXT, say
from tests.support.service import audio_of, running_service, speak, until
from tts_server.config.settings import Settings
from tts_server.engines.registry import create_engine
from tts_server.engines.voices import Sampling
from tts_server.errors import EngineUnavailable, InvalidSettings
from tts_server.speech.options import Options
from tts_server.speech.request import LOCAL_FILE

KOKOROS = {"af_alloy": "en", "af_heart": "en", "bm_george": "en", "ef_dora": "es", "zf_xiaobei": "zh"}
OBJECTS = [{"id": "v1", "name": "Eva", "language": "de-AT"}, {"name": "bo", "language": "Swedish", "tags": ["warm"]}]


@pytest.mark.parametrize(
    ("peer", "settings", "expected"),
    [
        (Omni(), {}, {"aiden": "en", "ryan": "en", "vivian": "en"}),
        (Omni(), {"voices": ["VIVIAN"], "language": "zh"}, {"vivian": "zh"}),
        (Kokoro(), {}, KOKOROS),
        (Kokoro(plain_names=True), {}, KOKOROS),
        (Kokoro(), {"voices": ["ef_dora", "af_heart+bm_george"]}, {"ef_dora": "es", "af_heart+bm_george": "en"}),
        (Peer({"/v1/voices": OBJECTS}), {}, {"v1": "de-AT", "bo": "en"}),
        (Peer({"/v1/audio/voices": {"data": OBJECTS}}), {}, {"v1": "de-AT", "bo": "en"}),
        (Peer({"/v1/audio/voices": {"voices": []}}), {"voice": "alloy"}, {"alloy": "en"}),
        (Peer({"/v1/audio/voices": {"voices": 3}}), {"voices": ["alloy", "ash"]}, {"alloy": "en", "ash": "en"}),
    ],
)
async def test_voices_come_from_the_server_and_the_settings(started, peer, settings, expected):
    engine = await started(peer, **settings)
    assert {voice.name: voice.language for voice in engine.voices} == expected
    assert not any(voice.tags for voice in engine.voices)
    assert engine.voices.default.is_language_known == (isinstance(peer, Kokoro) or "language" in settings)
    await say(engine, (last := [*expected][-1]).upper())
    assert peer.bodies[-1]["voice"] == last


@pytest.mark.parametrize(
    ("peer", "settings", "default"),
    [
        (Kokoro(), {}, "af_heart"),
        (Kokoro(), {"voice": "ef_dora"}, "ef_dora"),
        (Kokoro(), {"voices": ["bm_george", "af_heart"]}, "bm_george"),
        (Omni030(), {}, "default"),
        (Omni030(needs_voice=True), {}, "aiden"),
        (Omni(), {}, "aiden"),
        (Peer({"/v1/audio/voices": {"voices": ["a", "b"], "default_voice": "b"}}), {}, "b"),
    ],
)
async def test_the_default_voice_is_the_server_s_own_unless_the_settings_choose(started, peer, settings, default):
    await say(await started(peer, **settings))
    assert peer.bodies[-1]["voice"] == default


@pytest.mark.parametrize("owner", ["fastkokoro", "anyone"])
async def test_kokoro_is_known_by_its_voices_on_any_server(started, owner):
    pages = {"/v1/models": models(owner, "kokoro"), "/v1/audio/voices": {"voices": [*KOKOROS, "emma"]}}
    engine = await started(peer := Peer(pages))
    assert {voice.name: voice.language for voice in engine.voices} == KOKOROS | {"emma": "en"}
    await say(engine)
    assert (peer.bodies[-1]["voice"], "stream" in peer.bodies[-1]) == ("af_heart", owner == "fastkokoro")


async def test_where_nobody_names_a_voice_none_is_sent(started, caplog):
    engine = await started(peer := Peer(), tags=["<laugh>"])
    await say(engine, "default")
    assert "voice" not in peer.bodies[-1]
    assert engine.voices.default.tags == {"laugh"}
    assert "lists no voices" in caplog.text


@pytest.mark.parametrize(
    ("peer", "setting", "sent"),
    [(Omni(), None, Omni.MODEL), (Kokoro(), None, "tts-1"), (Kokoro(), "kokoro", "kokoro"), (Peer(), None, "tts-1")],
)
async def test_the_model_is_the_one_that_is_set_or_listed(started, peer, setting, sent):
    await say(await started(peer, model=setting))
    assert peer.bodies[-1]["model"] == sent


async def test_instructions_and_extra_fields_are_passed_on(started):
    extra = {"task_type": "VoiceDesign", "instructions": "Calm.", "extra_params": {"top_k": 5}}
    engine = await started(peer := Omni(), engine_args=extra, voice="ryan", engine_api_key="secret")
    await say(engine)
    await say(engine, instructions="Angry.", sampling=Sampling(seed=7))
    usual = {"model": Omni.MODEL, "input": TEXT, "voice": "ryan", "response_format": "pcm", "stream_format": "sse"}
    assert peer.bodies == [usual | extra, usual | extra | {"instructions": "Angry.", "seed": 7}]
    assert peer.keys == {"Bearer secret"}


async def seeds_of_three_takes(engine_for, peer, seed=None, **settings):
    """A stand-in's one second is far too short for this text, so each take is in doubt."""
    text = "This sentence is a good deal too long for anyone to say in one second, however fast they may speak."
    async with running_service(await engine_for(peer, **settings), calibrate=False) as service:
        await audio_of(utterance := speak(service, text, Options(seed=seed), LOCAL_FILE))
    (segment,) = utterance.output.segments
    assert segment.takes == 3 and segment.doubt
    return [body.get("seed") for body in peer.bodies if body["input"] == text]


async def test_each_retake_has_another_seed(engine_for):
    assert await seeds_of_three_takes(engine_for, Omni(), seed=7) == [7, 8, 9]
    assert await seeds_of_three_takes(engine_for, Omni(), engine_args={"seed": 42}) == [42, 43, 44]
    first, *retakes = await seeds_of_three_takes(engine_for, Omni())
    assert first is None and len({*retakes} - {None}) == 2


@pytest.mark.parametrize("peer", [Kokoro(), Strict()])
async def test_a_server_without_seeds_is_sent_none(engine_for, peer):
    assert await seeds_of_three_takes(engine_for, peer, seed=7) == [None, None, None]


@pytest.mark.parametrize(
    ("fields", "fix"),
    [
        ({"input": "Hi"}, "Remove input"),
        ({"voice": "ryan"}, "use the setting voice"),
        ({"response_format": "mp3"}, "pcm or wav"),
        ({"seed": "7"}, "whole number"),
        ({"since": datetime.date(2025, 1, 1)}, "in quotes"),
    ],
)
def test_extra_fields_that_cannot_work_are_refused(fields, fix):
    with pytest.raises(InvalidSettings, match=fix):
        create_engine(Settings(engine="speech-api", engine_url="http://127.0.0.1:8001", engine_args=fields))


@pytest.mark.parametrize(
    ("peer", "reply", "settings", "fix"),
    [
        (Peer({"/v1/models": 401}), None, {}, "engine_api_key"),
        (Peer(), refusal(401, "No."), {}, "engine_api_key"),
        (Peer(), refusal(404, "No."), {}, "a server with /v1/audio/speech"),
        (Peer(), Sent("text/html", [b"Welcome"]), {}, "text in place of audio"),
        (Peer(), events(delta(b""), event("done")), {}, "without any audio"),
        (Peer({"/v1/models": models("me", "one", "two")}), None, {}, "one, two. Set model"),
        (Omni(), None, {"model": "another"}, "has the model"),
        (Omni(), None, {"voice": "tara"}, "aiden, ryan, vivian"),
        (Omni030(needs_voice=True), None, {"voice": "default"}, "mentions voice"),
        (Kokoro(), None, {"voices": ["tara"]}, "mentions voice"),
    ],
)
async def test_a_wrong_server_key_model_or_voice_fails_the_first_start_at_once(started, peer, reply, settings, fix):
    peer.reply = reply
    with pytest.raises(InvalidSettings, match=fix):
        await started(peer, **settings)


async def test_it_waits_for_a_server_that_is_absent_loading_or_busy(engine_for, caplog):
    engine = await engine_for(peer := Omni())
    await peer.stop()
    starting = asyncio.create_task(engine.start(lambda state: None))
    await until(lambda: "Waiting for up to 15 minutes" in caplog.text)
    peer.reply = refusal(503, "Loading.")
    await peer.listen()
    for reply in (refusal(429, "Busy."), None):
        peer.bodies.clear()
        await until(lambda: len(peer.bodies) > 1)
        assert not starting.done()
        assert {body.get("stream_format") for body in peer.bodies} == {"sse"}
        peer.reply = reply
    assert (await starting).streams == 16


@pytest.mark.parametrize("page", [503, models("vllm", "another")])
async def test_the_watch_notices_a_server_that_is_no_longer_of_use(started, page):
    engine = await started(peer := Omni())
    peer.pages["/v1/models"] = page
    with pytest.raises(EngineUnavailable):
        await engine.watch()


async def test_a_server_without_lists_is_lost_only_when_it_is_gone(started):
    engine = await started(peer := Peer())
    watching = asyncio.create_task(engine.watch())
    for _ in range(2):
        peer.keys.clear()
        await until(lambda: peer.keys)
    assert not watching.done()
    await peer.stop()
    for waiting in (watching, say(engine)):
        with pytest.raises(EngineUnavailable):
            await waiting


async def test_a_server_that_comes_back_changed_is_learnt_anew(engine_for):
    async with running_service(await engine_for(old := Omni()), calibrate=False) as service:
        service.reconnect_interval = 0.01
        await old.stop()
        await until(lambda: service.state == "reconnecting")
        assert "ryan" in service.engine.voices
        (new := Strict()).port = old.port
        await engine_for(new)
        await service.wait_until_ready()
        assert [voice.name for voice in service.engine.voices] == ["medium", "low"]
        assert len(await audio_of(speak(service, "Hello there.", Options(voice="low"), LOCAL_FILE))) > 40_000


async def test_the_fingerprint_follows_the_servers_model_and_the_fields_that_change_the_sound(started):
    async def fingerprint(**settings):
        engine = create_engine(Settings(engine="speech-api", engine_url=peer.url, **settings))
        await engine.start(lambda state: None)
        await engine.close()
        return engine.fingerprint(engine.voices.default)

    await started(peer := Peer({"/v1/models": {"data": [{"id": "speaker"}]}}))
    found = [await fingerprint(engine_args=fields) for fields in ({}, {"pitch": 1}, {"pitch": 2}, {"max_tokens": 9})]
    inaudible = {"api_key": "secret", "response_format": "pcm"}
    assert await fingerprint(max_streams=2, engine_api_key="secret", engine_args=inaudible) == found[0]
    for model in ({"id": "other"}, {"id": "speaker", "root": "/srv/tuned"}):
        peer.pages["/v1/models"] = {"data": [model]}
        found.append(await fingerprint())
    assert len(set(found)) == len(found)
