"""Voices that are uploaded to the other server while ours runs, and voices that our settings describe."""

import asyncio
import base64
import json
import subprocess
import time
from dataclasses import replace

import pytest

from testbed.server import command
from testbed.sockets import socket_client
from tests.engines.http.timings import QUICK
from tests.engines.speech_api.servers import Kokoro, Omni, Omni030, Peer, refusal, wav
from tests.engines.speech_api.speaking import TEXT, say
from tests.jobs.support import job_client
from tests.support.live_app import live_app
from tests.support.service import audio_of, running_service, speak, until
from tts_server import Synthesizer
from tts_server.config.settings import load_settings
from tts_server.engines.registry import create_engine
from tts_server.errors import InvalidSettings
from tts_server.speech.options import Options
from tts_server.speech.reload import reload_settings
from tts_server.speech.request import LOCAL_FILE

LIST = "/v1/audio/voices"
ONLY_ON_DEMAND = replace(QUICK, list_interval=3_600, check_interval=3_600)
POLLING = replace(QUICK, list_interval=0.01)
PCM = {"output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}}
TRANSCRIPT, SIGNED_URL = "What Anna said in private.", "https://files.example/anna.wav?signature=0123456789"


def names_of(engine):
    return [voice.name for voice in engine.voices]


def naming(name, template):
    return json.loads(json.dumps(template).replace("CLONE", name))


@pytest.fixture
def recording(tmp_path):
    (path := tmp_path / "anna.wav").write_bytes(wav())
    return path


POSTS = [
    ("/v1/synthesize", {"text": "Hi.", "voice": "CLONE"}),
    ("/v1/synthesize", {"text": "Ann: Hi.", "cast": {"Ann": "CLONE"}}),
    ("/v1/synthesize", {"text": '"Hi there."', "dialogue_voice": "CLONE"}),
    ("/v1/audio/speech", {"input": "Hi.", "voice": {"id": "CLONE"}, "response_format": "pcm"}),
    ("/v1/audio/speech", {"input": "Hi.", "model": "CLONE", "response_format": "pcm"}),
    ("/v1/text-to-speech/CLONE?output_format=pcm_24000", {"text": "Hi."}),
    ("/v1/text-to-dialogue?output_format=pcm_24000", {"inputs": [{"text": "Hi.", "voice_id": "CLONE"}]}),
    ("/tts/bytes", {"transcript": "Hi.", "voice": {"mode": "id", "id": "CLONE"}, **PCM}),
    ("/tts/sse", {"transcript": "Hi.", "voice": "CLONE", **PCM}),
    ("/v1/speak?model=CLONE&encoding=linear16", {"text": "Hi."}),
]
READING = {"input": [{"role": "user", "content": [{"type": "input_text", "text": "Hi."}]}]}
IN_VOICE = {"audio": {"output": {"voice": "CLONE"}}}
SOCKETS = [
    ("/v1/stream", [{"type": "speak", "text": "Hi.", "voice": "CLONE"}]),
    ("/v1/stream", [{"type": "speak", "text": "Ann: Hi.", "cast": {"Ann": "CLONE"}}]),
    ("/v1/stream", [{"type": "start"}, {"type": "text", "text": "Hi.", "voice": "CLONE"}, {"type": "end"}]),
    ("/v1/text-to-speech/CLONE/stream-input?output_format=pcm_24000", [{"text": "Hi. ", "flush": True}]),
    ("/v1/text-to-speech/CLONE/multi-stream-input?output_format=pcm_24000", [{"text": "Hi. ", "flush": True}]),
    ("/tts/websocket", [{"context_id": "a", "transcript": "Hi.", "voice": {"id": "CLONE"}, **PCM}]),
    ("/v1/speak?model=CLONE", [{"type": "Speak", "text": "Hi."}, {"type": "Flush"}]),
    ("/v1/realtime", [{"type": "response.create", "response": READING | IN_VOICE}]),
    (
        "/v1/realtime",
        [{"type": "session.update", "session": IN_VOICE}, {"type": "response.create", "response": READING}],
    ),
]
PAGES = ["/v1/voices", "/v2/voices", "/v1/audio/voices", "/voices", "/voices/CLONE", "/v1/voices/CLONE"]


@pytest.mark.slow
async def test_a_voice_that_was_just_uploaded_is_used_at_every_door(engine_for):
    def upload(template):
        peer.upload(name := f"clone{len(peer.pages[LIST]['voices'])}")
        return name, naming(name, template)

    async with live_app(await engine_for(peer := Omni(), ONLY_ON_DEMAND)) as app:
        for name, (path, body) in map(upload, POSTS):
            (await app.http.post(path, json=body)).raise_for_status()
            assert peer.bodies[-1]["voice"] == name, path
        for name, (path, messages) in map(upload, SOCKETS):
            async with socket_client(app, path) as client:
                await client.send_all(messages)
                frames = await client.until("audio", "chunk", "response.output_audio.delta", "error", "done")
                assert peer.bodies[-1]["voice"] == name, frames
        for name, path in map(upload, PAGES):
            assert name in (await app.http.get(path)).raise_for_status().text, path
        name, body = upload({"text": "Hi.", "voice": "CLONE"})
        assert (await app.http.post("/v1/text", json=body)).json()["segments"][0]["voice"] == name


@pytest.mark.slow
async def test_it_is_used_in_a_job_and_in_python(engine_for, tmp_path):
    async with job_client(tmp_path, await engine_for(peer := Omni(), ONLY_ON_DEMAND)) as client:
        peer.upload("Anna")
        await client.audio(await client.submit("Ann: Hi.", cast={"Ann": "Anna"}))
        assert peer.bodies[-1]["voice"] == "anna"

    def in_python():
        with Synthesizer(engine="speech-api", engine_url=peer.url) as synthesizer:
            peer.upload("bert")
            synthesizer.save("Hi.", tmp_path / "hi.wav", voice="bert")
            peer.upload("carl")
            return synthesizer.voices

    assert "carl" in await asyncio.to_thread(in_python)
    assert peer.bodies[-1]["voice"] == "bert"


async def test_a_reload_may_give_it_an_alias(engine_for):
    async with running_service(await engine_for(peer := Omni(), ONLY_ON_DEMAND), calibrate=False) as service:
        peer.upload("anna")
        await reload_settings(service, lambda: load_settings(aliases={"host": "anna"}))
        assert service.voices_for().find("host").name == "anna"


async def test_a_crowd_of_wrong_names_shares_one_request_and_right_ones_need_none(engine_for):
    timings = replace(ONLY_ON_DEMAND, lookup_interval=0.05)
    async with running_service(await engine_for(peer := Omni(), timings), calibrate=False) as service:
        peer.asked.clear()
        await service.look_for_voices(["RYAN", "alloy", None])
        assert not peer.asked
        began = time.monotonic()
        await asyncio.gather(*(service.look_for_voices([f"nobody {number}"]) for number in range(300)))
        assert peer.asked[LIST] <= 2
        for number in range(3):
            await service.look_for_voices([f"somebody {number}"])
        assert peer.asked[LIST] <= 1 + (time.monotonic() - began) / timings.lookup_interval


async def test_a_name_that_keeps_missing_stops_waiting(started):
    engine = await started(Omni(), timings=replace(QUICK, lookup_interval=3_600, lookup_timeout=0.01))
    for _ in range(3):
        await engine.look_for_voices(["tts-1"])
    with pytest.raises(StopIteration):  # It ends without having waited for anything.
        engine.look_for_voices(["tts-1"]).send(None)


async def test_uploads_move_neither_the_default_nor_an_alias_and_a_removed_one_goes(started):
    engine = await started(peer := Omni030(needs_voice=True))
    peer.upload("Aaron")
    await engine.look_for_voices(["aaron"])
    assert names_of(engine) == ["aiden", "ryan", "aaron"]
    for page in (500, 404, 401, {"voices": "none"}):
        peer.pages[LIST] = page
        await engine.look_for_voices(())
        assert names_of(engine) == ["aiden", "ryan", "aaron"]
    peer.pages[LIST] = {"voices": ["ryan"]}
    await engine.look_for_voices(())
    assert (names_of(engine), engine.voices.default.name) == (["aiden", "ryan"], "aiden")


async def test_the_setting_voices_keeps_uploads_out(started):
    engine = await started(peer := Omni(), voices=["ryan"])
    peer.upload("anna")
    await engine.look_for_voices(["anna"])
    assert names_of(engine) == ["ryan"]


@pytest.mark.parametrize("voice", ["anna", "bert"])
async def test_a_new_recording_changes_the_cache_and_the_fingerprint_of_that_voice_alone(engine_for, recording, voice):
    def fingerprints():
        return {each.name: engine.fingerprint(each) for each in engine.voices}

    async def is_spoken():
        peer.bodies.clear()
        await audio_of(speak(service, "Hello there.", Options(voice=voice), LOCAL_FILE))
        return bool(peer.bodies)

    (peer := Omni()).upload("Bert")
    engine = await engine_for(peer, POLLING, custom_voices={"anna": {"ref_audio": recording}})
    async with running_service(engine, calibrate=False, cache_mb=1) as service:
        before = fingerprints()
        recording.touch()
        await service.refresh_voices()
        assert (await is_spoken(), await is_spoken(), fingerprints()) == (True, False, before)
        if voice == "anna":
            recording.with_name("new.wav").write_bytes(wav(16_000))
            recording.with_name("new.wav").replace(recording)
        else:
            peer.upload("Bert", created_at=2)
        await until(lambda: fingerprints() != before)
        assert [name for name, found in fingerprints().items() if found != before[name]] == [voice]
        assert await is_spoken()


async def test_a_recording_beside_the_config_is_sent_with_its_transcript(started, recording, caplog):
    config = recording.with_name("tts.toml")
    table = f'[custom_voices.Anna]\nref_audio = "anna.wav"\nref_text = "{TRANSCRIPT}"\nlanguage = "de"'
    config.write_text(f'engine = "speech-api"\n{table}')
    custom = load_settings(config).custom_voices["Anna"].model_dump(exclude_unset=True)
    engine = await started(peer := Omni(), custom_voices={"Anna": custom})
    recording.unlink()
    for _ in range(2):
        await engine.look_for_voices(())
    assert caplog.text.count("keeps the recording") == 1
    await say(engine, "anna")
    url = f"data:audio/wav;base64,{base64.b64encode(wav()).decode()}"
    usual = {"model": Omni.MODEL, "input": TEXT, "response_format": "pcm", "stream_format": "sse"}
    assert peer.bodies == [usual | {"ref_audio": url, "ref_text": TRANSCRIPT}]
    assert engine.voices.find("anna").language == "de"


@pytest.mark.parametrize(
    ("peer", "name", "table", "sent"),
    [
        (Omni(), "anna", {"ref_audio": SIGNED_URL}, {"ref_audio": SIGNED_URL}),
        (Omni(), "ryan", {"ref_audio": "file:///srv/a.wav"}, {"ref_audio": "file:///srv/a.wav"}),
        (Omni(), "anna", {"ref_audio": SIGNED_URL, "speaker": "a"}, {"ref_audio": SIGNED_URL, "voice": "a"}),
        (Omni(), "ryan", {"description": "Slow."}, {"voice": "ryan", "instructions": "Slow."}),
        (Omni(), "sad", {"speaker": "ryan", "description": "Sad."}, {"voice": "ryan", "instructions": "Sad."}),
        (Omni(), "old", {"engine_args": {"task_type": "VoiceDesign"}}, {"task_type": "VoiceDesign"}),
        (Kokoro(), "af_heart+ef_dora", {"language": "es"}, {"voice": "af_heart+ef_dora"}),
        (Peer(), "ash", {"description": "Slow."}, {"voice": "ash", "instructions": "Slow."}),
    ],
)
async def test_a_custom_voice_is_named_only_to_a_server_that_may_know_the_name(started, peer, name, table, sent):
    await say(await started(peer, custom_voices={name: table}), name)
    usual = ("model", "input", "response_format", "stream_format")
    assert {field: value for field, value in peer.bodies[-1].items() if field not in usual} == sent


async def test_a_model_that_can_only_clone_starts_with_a_custom_voice(started, recording):
    class Base(Omni):
        def speech(self, body):
            return super().speech(body) if "ref_audio" in body else refusal(400, "Base task requires 'ref_audio'")

    (peer := Base()).pages[LIST]["voices"] = ["default"]
    assert names_of(await started(peer, custom_voices={"anna": {"ref_audio": recording}})) == ["anna"]


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"engine": "piper", "custom_voices": {"a": {}}}, "Set engine to speech-api"),
        ({"voices": {"a": {"ref_audio": "a.wav"}}}, r"goes in \[custom_voices.NAME\]"),
        ({"custom_voices": {"a": {"ref_audoi": "a.wav"}}}, "Write ref_audio"),
        ({"custom_voices": {"a": {"ref_audio": ["a.wav"]}}}, "one recording"),
        ({"custom_voices": {"a": {"engine_args": {"voice": "b"}}}}, "use the voice's speaker"),
        ({"custom_voices": {"a": {"engine_args": {"ref_audio": "a.wav"}}}}, "the voice's own table"),
        ({"custom_voices": {"a": {"ref_audio": "missing.wav"}}}, "missing.wav for the voice a: No such file"),
        ({"custom_voices": {"a": {"ref_audio": "empty.wav"}}}, "it is empty"),
        ({"custom_voices": {"a": {"ref_audio": "notes.txt"}}}, "must end in one of .wav"),
    ],
)
async def test_a_wrong_custom_voice_is_refused_before_the_server_is_asked(settings, fix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.wav").touch()
    with pytest.raises(InvalidSettings, match=fix):
        loaded = load_settings(**{"engine": "speech-api", "engine_url": "http://speech.invalid", **settings})
        await create_engine(loaded).start(lambda state: None)


@pytest.mark.slow
async def test_no_recording_or_transcript_is_shown(engine_for, recording, caplog):
    caplog.set_level("DEBUG", "tts_server")
    custom = {"anna": {"ref_audio": str(recording), "ref_text": TRANSCRIPT}, "bert": {"ref_audio": SIGNED_URL}}
    (peer := Omni()).upload("carl")
    async with live_app(engine := await engine_for(peer, custom_voices=custom)) as app:
        shown = [(await app.http.get(naming("anna", path))).text for path in PAGES]
        flags = ["--engine=speech-api", f"--engine-url={peer.url}", f"--custom-voices={json.dumps(custom)}"]
        for arguments in (["voices"], ["doctor", "--json", "--voice=anna"]):
            ran = await asyncio.to_thread(subprocess.run, **command(*arguments, *flags), capture_output=True, text=True)
            assert ran.returncode == 0, ran
            shown += [ran.stdout, ran.stderr]
        peer.reply = refusal(400, json.dumps(peer.bodies[-1]))
        shown.append((await app.http.post("/v1/synthesize", json={"text": "Hi.", "voice": "anna"})).text)
    everything = "".join([*shown, caplog.text, repr([*engine.voices])])
    assert "mentions" in shown[-1] and '"recordings"' in everything
    for private in (base64.b64encode(wav()).decode()[:40], TRANSCRIPT, "private transcript", "files.example"):
        assert private not in everything
