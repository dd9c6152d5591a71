"""The unmodified `wyoming` client against the server, in the orders that Home Assistant sends events."""

import asyncio
import importlib.util
import json
import socket
import subprocess
import sys
import warnings
from contextlib import aclosing, contextmanager
from types import SimpleNamespace

import pytest
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event, read_event
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from testbed.server import eventually, free_port, running_server
from testbed.tone import ToneEngine, tone_pcm
from tests.support.hearing import assert_heard, words_heard
from tests.support.service import running_service, until
from tts_server.api.server import wyoming_listener
from tts_server.audio.pcm import silence, to_pcm16
from tts_server.config.settings import Settings
from tts_server.engines.base import ServiceState
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidSettings, MissingExtra
from tts_server.speech.service import Service

pytestmark = pytest.mark.slow

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "'audioop' is deprecated")
    from wyoming.audio import AudioChunk, AudioStart
    from wyoming.info import Describe, Info, SelectProgram

    from tts_server.api.dialects.wyoming import WantedVoice

FIRST, SECOND = "The lights are on.", "Anything else?"
BROKEN = "This one is broken halfway."
LONG_TEXT = "This sentence is one of very many that go on and on. " * 90


@contextmanager
def wyoming_server(**settings):
    port = free_port()
    with running_server(wyoming_port=port, **settings) as server:
        server.wyoming_port = port
        yield server


def connect(server):
    return AsyncTcpClient("127.0.0.1", server.wyoming_port, read_timeout=30)


async def send(client, *messages):
    for message in messages:
        await client.write_event(message if isinstance(message, Event) else message.event())


async def read(client, last=None):
    """The events up to one of type `last`, or up to the server's hanging up."""
    events = []
    while (not events or events[-1].type != last) and (event := await client.read_event()):
        events.append(event)
    return events


async def ask(server, *messages, last=None):
    async with connect(server) as client:
        await send(client, *messages)
        return await read(client, last)


def one_line(message):
    return json.dumps(message.event().to_dict()).encode() + b"\n"


def send_bytes(server, data):
    with socket.create_connection(("127.0.0.1", server.wyoming_port), timeout=10) as connection:
        connection.sendall(data)
        with connection.makefile("rb") as reply:
            return list(iter(lambda: read_event(reply), None))


def audio_of(events):
    return b"".join(AudioChunk.from_event(event).audio for event in events if event.type == "audio-chunk")


def outline(events):
    """The types, and the codes of errors, without the audio."""
    kept = [event for event in events if event.type != "audio-chunk"]
    return [Error.from_event(event).code if event.type == "error" else event.type for event in kept]


def ended(server, reason):
    return server.metric("tts_utterances_total", reason=reason)


async def test_describe_lists_the_voices_and_offers_streaming(server):
    (event,) = await ask(server, SelectProgram("tts-server"), Describe(), last="info")
    (program,) = Info.from_event(event).tts
    assert program.installed and program.supports_synthesize_streaming
    listed = server.http.get("/v1/voices").json()["voices"]
    assert [(voice.name, voice.languages, voice.installed) for voice in program.voices] == [
        (voice["name"], [voice["language"]], True) for voice in listed
    ]


async def test_a_whole_text_is_one_group_of_audio(server):
    events = await ask(server, Synthesize(FIRST, SynthesizeVoice(name="Leo")), last="audio-stop")
    assert outline(events) == ["audio-start", "audio-stop"]
    formats = [AudioStart.from_event(event) for event in events[:-1]]
    assert {(format.rate, format.width, format.channels) for format in formats} == {(24_000, 2, 1)}
    assert audio_of(events) == tone_pcm(FIRST)


async def test_a_stream_sounds_before_its_text_ends_and_is_spoken_once(server):
    async with connect(server) as client:
        await send(client, SynthesizeStart(SynthesizeVoice(name="tara")))
        await send(client, *map(SynthesizeChunk, ["The lig", "hts are on", ". Anything el"]))
        events = await read(client, "audio-chunk")
        await send(client, SynthesizeChunk("se?"), Synthesize(f"{FIRST} {SECOND}"), SynthesizeStop())
        events += await read(client, "synthesize-stopped")
        assert outline(events) == ["audio-start", "audio-stop", "synthesize-stopped"]
        assert audio_of(events) == tone_pcm(FIRST) + to_pcm16(silence(0.25)) + tone_pcm(SECOND)

        await send(client, Synthesize(SECOND), Synthesize(FIRST))
        assert audio_of(await read(client, "audio-stop")) == tone_pcm(SECOND)
        assert audio_of(await read(client, "audio-stop")) == tone_pcm(FIRST)


async def test_a_disconnect_in_mid_sentence_cancels(server):
    before = ended(server, "cancelled")
    events = await ask(server, Synthesize(LONG_TEXT), last="audio-chunk")
    assert audio_of(events)
    eventually(lambda: ended(server, "cancelled") == before + 1)
    assert server.metric("tts_active_streams") == 0


def test_a_client_that_vanishes_is_no_error_of_the_server_s(server):
    before = ended(server, "cancelled") + ended(server, "complete")
    for _ in range(20):
        with socket.create_connection(("127.0.0.1", server.wyoming_port), timeout=10) as connection:
            connection.sendall(one_line(Synthesize("Hello. [pause 10s] " * 20)))
            connection.recv(1)
    eventually(lambda: ended(server, "cancelled") + ended(server, "complete") == before + 20)
    assert "Traceback" not in server.log


async def test_a_stream_without_text_ends_quietly(server):
    events = await ask(server, SynthesizeStart(), SynthesizeStop(), last="synthesize-stopped")
    assert (outline(events), audio_of(events)) == (["audio-start", "audio-stop", "synthesize-stopped"], b"")


async def test_a_truncated_reply_ends_as_any_other_and_is_counted(server):
    before = ended(server, "truncated")
    stream = SynthesizeStart(), SynthesizeChunk(f"A runaway. {SECOND}"), SynthesizeStop()
    events = await ask(server, *stream, last="synthesize-stopped")
    assert outline(events) == ["audio-start", "audio-stop", "synthesize-stopped"]
    assert audio_of(events).endswith(tone_pcm(SECOND))
    assert ended(server, "truncated") == before + 1


@pytest.mark.parametrize(
    ("messages", "ending"),
    [
        ([Synthesize(BROKEN)], ["audio-stop"]),
        ([SynthesizeStart(), SynthesizeChunk(BROKEN), SynthesizeStop()], ["audio-stop", "synthesize-stopped"]),
        ([Synthesize(BROKEN), Synthesize(FIRST)], ["audio-stop", "engine_error"]),
    ],
    ids=["whole", "streamed", "another request waits"],
)
async def test_a_failure_in_mid_audio_leaves_that_audio_playable(server, messages, ending):
    before = ended(server, "error")
    events = send_bytes(server, b"".join(map(one_line, messages)))
    assert audio_of(events)
    assert outline(events) == ["audio-start", *ending]
    assert ended(server, "error") > before


@pytest.mark.parametrize("bad", [SynthesizeChunk("a " * 2_500), SynthesizeStart()], ids=["too long", "out of order"])
async def test_a_bad_event_in_mid_audio_leaves_that_audio_playable(server, bad):
    async with connect(server) as client:
        await send(client, SynthesizeStart(), SynthesizeChunk(f"{FIRST} Anything"))
        events = await read(client, "audio-chunk")
        await send(client, bad)
        assert outline(events + await read(client)) == ["audio-start", "audio-stop", "synthesize-stopped"]


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        ([Synthesize(" ")], "empty_text"),
        ([Synthesize("Привет, как у тебя дела?")], "unreadable_script"),
        ([Event("synthesize", {"text": FIRST, "rate": 16_000})], "invalid_request"),
        ([Synthesize("a" * 5_001)], "text_too_long"),
        ([SynthesizeStart(), *[SynthesizeChunk(" " * 1_000)] * 6], "text_too_long"),
        ([Synthesize("a" * 2_000_000)], "too_large"),
        ([Synthesize(FIRST, SynthesizeVoice(name="nobody"))], "unknown_voice"),
        ([Synthesize(FIRST, SynthesizeVoice(language="fi"))], "unknown_voice"),
        ([Event("synthesize", {"text": 5})], "invalid_request"),
        ([Event("synthesize", {"text": FIRST, "voice": "tara"})], "invalid_request"),
        ([SynthesizeChunk(FIRST)], "out_of_order"),
        ([SynthesizeStart(), SynthesizeStart()], "out_of_order"),
        # Pauses longer than max_lead keep the first request from sounding while the others arrive.
        ([Synthesize("[pause 10s] " * 6 + FIRST)] * 17, "overloaded"),
    ],
)
async def test_a_bad_request_gets_an_error_and_is_hung_up_on(server, messages, code):
    assert [kind for kind in outline(await ask(server, *messages)) if kind != "audio-start"] == [code]
    assert "Traceback" not in server.log


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b'{"type": "synthesize", "data_length": 1000000000}\n', "too_large"),
        (b'{"type": "audio-chunk", "payload_length": 1000000000}\n', "too_large"),
        (b"a" * 200_000, "too_large"),
        (b'{"type": "synthesize", "data_length": -1}\n', "invalid_request"),
        (b'{"type": "synthesize", "data_length": "2"}\n', "invalid_request"),
        (b'{"type": "synthesize", "data": [1]}\n', "invalid_request"),
        (b'{"data": {}}\n', "invalid_request"),
        (b'{"type": "synthesize", "data_length": 2}\n[]', "invalid_json"),
        (b'{"type": "synthesize", "data": {"text": "Hi.", "voice": {"language": "\\ud800"}}}\n', "unknown_voice"),
        (b"\xff\xfe\x00\n", "invalid_json"),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_a_malformed_or_oversized_event_is_refused_without_waiting_for_the_rest(server, data, code):
    assert outline(send_bytes(server, data)) == [code]


def test_a_web_pages_request_cannot_make_it_speak(server):
    event = one_line(Synthesize(FIRST))
    head = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: text/plain\r\nContent-Length: 999\r\n\r\n"
    assert outline(send_bytes(server, head + event)) == ["invalid_json"]


def test_a_language_picks_a_voice_only_without_a_name():
    voices = Voices([Voice("anna", "de"), Voice("joe", "en_US"), Voice("tara", "en")], default="tara")
    assert WantedVoice(language="de-AT").among(voices) == "anna"
    assert WantedVoice(language="en_GB").among(voices) == "tara"
    assert WantedVoice(name="joe", language="de").among(voices) == "joe"
    assert WantedVoice().among(voices) is None


async def test_the_engine_gets_the_voice_and_is_freed_by_a_disconnect():
    engine, port = ToneEngine(), free_port()
    settings = {"wyoming_port": port, "aliases": {"host": "zoe"}}
    async with running_service(engine, **settings) as service, wyoming_listener(service, 100):
        engine.cost = 1.0
        async with AsyncTcpClient("127.0.0.1", port) as client:
            await send(client, Synthesize(LONG_TEXT, SynthesizeVoice(name="host")))
            await read(client, "audio-chunk")
            assert [request.voice.name for request in engine.in_flight] == ["zoe"]
        await until(lambda: not engine.in_flight, timeout=1)


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({}, None),
        ({"wyoming_host": "0.0.0.0"}, "has no keys: anyone"),
        ({"wyoming_host": "0.0.0.0", "api_keys": ["secret"]}, "api_keys do not cover it"),
    ],
)
async def test_listening_beyond_loopback_warns(caplog, settings, warning):
    async with wyoming_listener(Service(Settings(wyoming_port=0, **settings), ToneEngine()), 100):
        warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [warning in message for message in warnings] == ([True] if warning else [])


async def test_a_port_in_use_names_the_setting():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InvalidSettings, match=r"in use.*wyoming_port"):
        async with wyoming_listener(Service(Settings(wyoming_port=taken.getsockname()[1]), ToneEngine()), 100):
            pass


async def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(MissingExtra, match=r"\[wyoming\]"):
        wyoming_listener(Service(Settings(wyoming_port=0), ToneEngine()), 100)


def test_the_server_does_not_import_the_package():
    check = "import sys, tts_server.api.server; sys.exit('wyoming' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


async def test_while_loading_it_describes_itself_and_refuses_to_speak():
    settings = Settings(wyoming_port=free_port())
    async with aclosing(Service(settings, ToneEngine(load_seconds=600))) as service, wyoming_listener(service, 100):
        service.start()
        await service.wait_for(ServiceState.DOWNLOADING)
        events = await ask(settings, Describe(), Synthesize(FIRST))
        assert outline(events) == ["info", "not_ready"]
        assert "downloading" in events[-1].data["text"]


async def test_a_stream_outlasts_a_tool_and_a_wrong_tag_and_obeys_its_language_and_the_server_s_markup():
    engine, server = ToneEngine(), SimpleNamespace(wyoming_port=free_port())
    settings = {"client_timeout": 0.5, "markup": "none", "wyoming_port": server.wyoming_port}
    async with running_service(engine, calibrate=False, **settings) as service, wyoming_listener(service, 8):
        engine.requests.clear()
        start = Event("synthesize-start", {"voice": {"name": "tara", "language": "de"}, "text_format": "ssml"})
        async with connect(server) as client:
            await send(client, start, SynthesizeChunk("Moment"))
            await until(lambda: engine.requests and not service.load.listeners)
            await send(client, SynthesizeChunk(' <prosody rate="warp">Es sind 3</prosody>!'), SynthesizeStop())
            assert outline(await read(client, "synthesize-stopped"))[-1] == "synthesize-stopped"
        await ask(server, Synthesize("<think>Aloud</think>"), last="audio-stop")
    first, second, third = (request.text for request in engine.requests)
    assert (first, second, "Aloud" in third) == ("Moment.", "Es sind drei!", True)


async def test_limits_on_connections_streams_and_time():
    with wyoming_server(tone={}, max_sockets=2, max_streams=1, max_queue=0, client_timeout=1, max_lead=900) as server:
        async with connect(server) as idle, connect(server) as silent:
            await send(idle, Describe())
            await read(idle, "info")
            await send(silent, SynthesizeStart())
            await read(silent, "audio-start")
            assert outline(await ask(server, Describe())) == ["too_many_sockets"]
            assert outline(await read(idle)) == ["request_timeout"]
            assert outline(await read(silent)) == ["text_timeout"]

        with socket.create_connection(("127.0.0.1", server.wyoming_port)) as deaf:
            deaf.sendall(one_line(Synthesize(LONG_TEXT)))
            eventually(lambda: server.metric("tts_active_streams") == 1)
            assert outline(await ask(server, Synthesize(FIRST))) == ["overloaded"]
            eventually(lambda: ended(server, "cancelled") == 1)
            assert server.metric("tts_audio_seconds_total") < 30
        assert audio_of(await ask(server, Synthesize(FIRST), last="audio-stop")) == tone_pcm(FIRST)


async def test_sigterm_serves_an_open_connection_until_it_closes_and_refuses_a_new_one():
    with wyoming_server(tone={"cost": 0.3}, drain_timeout=600) as server:
        async with connect(server) as client:
            await send(client, Synthesize(f"{FIRST} {SECOND}"))
            events = await read(client, "audio-chunk")
            server.process.terminate()
            eventually(lambda: server.status("/ready") == 503)
            assert outline(await ask(server, Synthesize(FIRST))) == ["shutting_down"]
            assert server.metric("tts_key_refusals_total", key="anonymous", route="wyoming", code="shutting_down") == 1
            events += await read(client, "audio-stop")
            assert audio_of(events) == tone_pcm(f"{FIRST} {SECOND}")
            await send(client, Synthesize(SECOND))
            assert audio_of(await read(client, "audio-stop")) == tone_pcm(SECOND)
        assert await asyncio.to_thread(server.process.wait, 10) == 0
        assert "Traceback" not in server.log


@pytest.mark.model
async def test_piper_is_understood_after_an_interruption(piper_server):
    text = "The kitchen lights are off, and all the windows are closed. It will be a warm day tomorrow."
    server, cancelled_before = piper_server, ended(piper_server, "cancelled")
    await ask(server, Synthesize(LONG_TEXT), last="audio-chunk")
    chunks = [SynthesizeChunk(text[start : start + 7]) for start in range(0, len(text), 7)]
    events = await ask(
        server, SynthesizeStart(), *chunks, Synthesize(text), SynthesizeStop(), last="synthesize-stopped"
    )
    assert ended(server, "cancelled") == cancelled_before + 1
    assert_heard(words_heard(audio_of(events), "pcm"), text)
