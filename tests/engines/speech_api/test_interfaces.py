"""Every way in, on a service whose engine is a second tts-server."""

import asyncio
import json
import subprocess
from contextlib import suppress

import pytest

from testbed.server import ROOT, command, free_port, running_server
from testbed.tone import ToneEngine, tone_pcm
from tests.engines.http.timings import QUICK
from tests.engines.speech_api.servers import Omni
from tests.jobs.support import job_client, refusal
from tests.support.hearing import assert_heard, pcm_of, words_heard
from tests.support.live_app import live_app
from tests.support.service import audio_of, running_service, speak, until
from tts_server import AsyncSynthesizer
from tts_server.cli import main
from tts_server.config.settings import Settings
from tts_server.engines.speech_api.engine import SpeechApiEngine
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import EngineError, InvalidInput
from tts_server.speech.options import Options
from tts_server.speech.request import LOCAL_FILE, LOCAL_STREAM

pytestmark = pytest.mark.slow

FIRST, SECOND = "It costs four dollars.", "Shall I order it?"


def engine_behind(peer, **settings):
    return SpeechApiEngine(Settings(engine_url=f"{peer.http.base_url}/v1", **settings), QUICK)


async def test_a_job_and_a_request_hold_exactly_what_the_peer_said(tmp_path):
    tone = ToneEngine()
    tone.voices = Voices([Voice("jana", "de"), Voice("leo", tags=frozenset({"sigh"}))], default="leo")
    async with (
        live_app(tone, api_keys=["sesame"]) as peer,
        job_client(tmp_path, engine_behind(peer, engine_api_key="sesame")) as client,
    ):
        listed = (await client.get("/v1/voices")).json()["voices"]
        assert [(it["name"], it["language"], it["tags"]) for it in listed] == [
            ("leo", "en", ["sigh"]),
            ("jana", "de", []),
        ]

        job = await client.submit("It costs $4. [pause 100ms] Shall I order it?", trim_silence=False, takes=1)
        assert pcm_of(await client.audio(job)) == tone_pcm(FIRST) + bytes(4_800) + tone_pcm(SECOND)

        asked = {"text": "Es sind 4.", "voice": "Jana", "instructions": "Leise.", "timestamps": True}
        words = (await client.post("/v1/synthesize", json=asked)).json()["words"]
        assert [(word["text_start"], word["source"]) for word in words] == [(at, "estimate") for at in (0, 3, 8)]
        last = tone.requests[-1]
        assert (last.text, last.voice.name, last.instructions) == ("Es sind vier.", "jana", "Leise.")


async def test_the_peers_faults_reach_the_caller_and_a_caller_who_leaves_frees_it():
    async with live_app() as peer, running_service(engine_behind(peer), calibrate=False) as service:
        await audio_of(runaway := speak(service, "A runaway.", Options(takes=1), LOCAL_FILE))
        assert runaway.reason == "truncated"
        with pytest.raises(EngineError, match="broke off"):
            await audio_of(speak(service, "It is broken.", Options(), LOCAL_STREAM))

        peer.engine.cost = 0.5
        async with speak(service, "Nobody will hear the end of this. " * 5, Options(), LOCAL_STREAM) as utterance:
            async for event in utterance:
                if isinstance(event, bytes):
                    break
            assert peer.engine.in_flight
        await until(lambda: not peer.engine.in_flight)
        assert peer.service.metrics.registry.get_sample_value("tts_utterances_total", {"reason": "cancelled"})


async def test_it_is_unready_while_the_peer_is():
    async with (
        live_app(ToneEngine(remote=True)) as peer,
        running_service(engine_behind(peer), calibrate=False) as service,
    ):
        peer.service.reconnect_interval = service.reconnect_interval = 0.01
        peer.engine._load_fails = True
        with suppress(EngineError):
            await audio_of(speak(peer.service, "Now die at last.", Options(), LOCAL_FILE))
        await until(lambda: service.state == "reconnecting")
        peer.engine._load_fails = False
        await service.wait_until_ready()
        assert await audio_of(speak(service, FIRST, Options(trim_silence=False), LOCAL_FILE)) == tone_pcm(FIRST)


async def test_until_the_peer_answers_lists_are_not_ready_and_jobs_wait(tmp_path, engine_for):
    async with job_client(tmp_path) as client:
        client.service.engine.cost = 100
        job = await client.submit(FIRST, voice="leo")
    (peer := Omni()).pages["/v1/audio/voices"] = {"voices": ["leo"]}
    async with job_client(tmp_path, await engine_for(peer), start=False) as client:
        assert refusal(await client.get("/v1/voices")) == (503, "not_ready")
        for path in ("/v1/audio/voices", "/v2/voices", "/voices", "/voices/leo"):
            assert (await client.get(path)).status_code == 503, path
        waiting = (await client.get(job)).json()
        assert (waiting["status"], waiting["error"]) == ("queued", None)
        client.service.start()
        assert len(pcm_of(await client.audio(job))) > 40_000


async def test_voices_in_the_settings_are_listed_before_the_peer_answers(tmp_path, engine_for):
    async with job_client(tmp_path, await engine_for(Omni(), voices=["ryan"]), start=False) as client:
        assert (await client.get("/v1/audio/voices")).json() == {"voices": [{"id": "ryan", "name": "ryan"}]}


async def test_python_may_ask_for_a_stream_before_the_voices_are_known():
    async with live_app() as peer:
        synthesizer = AsyncSynthesizer(engine="speech-api", engine_url=str(peer.http.base_url))
        # The peer is on this loop, so it cannot have answered yet.
        known, unknown = (synthesizer.stream(FIRST, voice=voice, trim_silence=False) for voice in ("leo", "nobody"))
        async with synthesizer:
            assert b"".join([chunk async for chunk in known]) == tone_pcm(FIRST)
            with pytest.raises(InvalidInput, match="Unknown voice"):
                await anext(aiter(unknown))


def test_the_commands(tone_server, tmp_path, capsys):
    flags = ["--engine", "speech-api", "--engine-url", tone_server.url]
    assert main(["voices", *flags]) == 0
    listed = [voice["name"] for voice in tone_server.http.get("/v1/voices").json()["voices"]]
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == listed

    assert main(["text", "It costs $4.", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["spoken"] == FIRST

    audio, captions = tmp_path / "a.wav", tmp_path / "a.srt"
    assert main(["say", FIRST, "-o", str(audio), "--captions", str(captions), "--no-trim-silence", *flags]) == 0
    assert pcm_of(audio) == tone_pcm(FIRST)
    assert FIRST in captions.read_text()

    assert main(["doctor", "--json", *flags]) == 0
    checks = [check["name"] for check in json.loads(capsys.readouterr().out)["checks"]]
    assert checks == ["settings", "packages", "server", "engine", "speech", "speech", "speech"]


def test_the_commands_do_not_wait_for_a_peer_that_is_not_there(capsys):
    flags = ["--engine", "speech-api", "--engine-url", f"http://127.0.0.1:{free_port()}"]
    assert main(["voices", *flags]) != 0
    assert "name the voices in the setting voices" in capsys.readouterr().err
    assert main(["voices", "--voices", "ryan", *flags]) == 0
    assert capsys.readouterr().out.split() == ["ryan", "en", "default"]
    assert main(["doctor", *flags]) == 1
    assert "Nothing answers at" in capsys.readouterr().out


async def test_wyoming_says_not_ready_until_the_peer_answers():
    from tests.api.test_wyoming import Describe, Info, ask, outline, wyoming_server

    port = free_port()
    with wyoming_server(engine="speech-api", engine_url=f"http://127.0.0.1:{port}", ready=False) as server:
        await until(lambda: server.status("/health") == 200, timeout=60)
        assert outline(await ask(server, Describe())) == ["not_ready"]
        (peer := Omni()).port = port
        await peer.listen()
        try:
            await asyncio.to_thread(server.wait_until_ready)
            peer.upload("anna")
            (event,) = await ask(server, Describe(), last="info")
        finally:
            await peer.stop()
    assert [voice.name for voice in Info.from_event(event).tts[0].voices] == ["aiden", "ryan", "vivian", "anna"]


@pytest.mark.model
def test_pipers_speech_is_understood_through_a_server_without_torch(piper_server, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('There is no torch here.')")
    text = "The train leaves soon. Please close the window."
    settings = {"engine": "speech-api", "engine_url": piper_server.url, "python_path": (tmp_path, ROOT)}
    subprocess.run(**command("doctor", **settings), check=True)
    with running_server(**settings) as server:
        reply = server.http.post("/v1/audio/speech", json={"input": text, "voice": "alloy"}).raise_for_status()
    assert_heard(words_heard(reply.content), text)
