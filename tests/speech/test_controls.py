"""The controls that a call needs."""

import asyncio
import time
from dataclasses import replace

import numpy as np
import pytest

from testbed.tone import ToneEngine, tone_pcm
from testbed.virtual_time import virtual
from tests.support.service import audio_of, running_service, speak
from tts_server.audio.formats import Encoding
from tts_server.errors import InvalidInput, TooLarge
from tts_server.speech.events import Flushed, SegmentStarted
from tts_server.speech.options import Options, parse
from tts_server.speech.request import HTTP_FILE, SOCKET

FLUSH = object()


async def spoken_when(script, **options):
    """`script` has pieces of text, and seconds to wait. Gives each segment with the time at which it began."""
    async with (
        running_service(ToneEngine(), calibrate=False) as service,
        speak(service, None, Options(**options), SOCKET) as utterance,
    ):

        async def write():
            for step in script:
                utterance.push_text(step) if isinstance(step, str) else await asyncio.sleep(step)
            utterance.end_input()

        began, writing = time.monotonic(), asyncio.create_task(write())
        events = [(event, round(time.monotonic() - began, 2)) async for event in utterance]
        await writing
    return [(event.segment.text, when) for event, when in events if isinstance(event, SegmentStarted)]


@pytest.mark.parametrize(
    ("script", "max_buffer_ms", "expected"),
    [
        (["Let me check that.", 5, " Found it."], None, [("Let me check that.", 0.3), ("Found it.", 5)]),
        (['He said "no!" ', 5], None, [('He said "no!"', 0.3)]),
        (["It costs $4.", 0.2, "50 now."], None, [("It costs $4.50 now.", 0.2)]),
        (["Take 2.", 1.9, "5 mg."], None, [("Take 2.5 mg.", 1.9)]),
        (["Take 2.", 5], None, [("Take 2.", 2)]),
        (["Take 2.", "<tool_call>{", 5, "}</tool_call>"], None, [("Take 2.", 0)]),
        (["Take 2. ", 5], None, [("Take 2.", 0)]),
        (["Take 2.", 3.9, "5 mg."], 4000, [("Take 2.5 mg.", 3.9)]),
        (["Take 2.", 5], 100, [("Take 2.", 0.1)]),
        (["Pay ", 2.9, "$1,", 0.4, "500 now", 5], 3000, [("Pay $1,500 now", 3.45)]),
        (["Take ", 0.9, "2.", 0.4, "5 mg a day.", 5], 1000, [("Take 2.5 mg", 1.3), ("a day.", 1.6)]),
        (["Let me check", 900, " Found it."], None, [("Let me check", 30), ("Found it.", 900)]),
        (["Let me check", 5, " that."], None, [("Let me check that.", 5)]),
        (["Let me check ", 5, "that."], 800, [("Let me check", 0.8), ("that.", 5)]),
        (["Let me check.", 5], 3000, [("Let me check.", 0.3)]),
        (["Let me check", 5], 0, [("Let me check", 0)]),
        (["One", 0.1, " tw", 0.1, "o thr", 0.1, "ee four", 5], 250, [("One two three", 0.3), ("four", 0.55)]),
        (["One.", 0.2, " Two ", 5], 1000, [("One.", 0.2), ("Two", 1.2)]),
        (["Ask Dr.", 5, " Lee."], None, [("Ask Dr. Lee.", 5)]),
        (["Wait.<think>", 0.2, "Hm.", 0.2, " So.", 5, "</think>Yes."], None, [("Wait.", 0), ("Yes.", 5.4)]),
        (["<think>Hm. ", 5, "</think>Yes", 5], 500, [("Yes", 5.5)]),
        (["Wait <break ti", 5, 'me="0s"/>', 1], 0, [("Wait", 0)]),
    ],
)
@virtual
async def test_waiting_text_is_spoken_in_time(script, max_buffer_ms, expected):
    assert await spoken_when(script, max_buffer_ms=max_buffer_ms) == expected


@pytest.mark.parametrize("pieces", [[], [""], [" ", "\n"], ["👍"], ["<tool_call>{}</tool_call>"]])
async def test_a_turn_with_nothing_to_say_completes_quietly(pieces):
    async with running_service(ToneEngine(), calibrate=False) as service:
        utterance = speak(service, None, Options(), SOCKET, encoding=Encoding("mp3"))
        for piece in pieces:
            utterance.push_text(piece)
        utterance.end_input()
        assert (await audio_of(utterance), utterance.reason) == (b"", "complete")


@virtual
async def test_a_client_with_a_timer_gets_silence_while_its_text_is_held():
    delivery = replace(SOCKET, fills_waits=True)
    async with (
        running_service(ToneEngine(first_chunk_delay=4), calibrate=False) as service,
        speak(service, None, Options(max_buffer_ms=5000), delivery) as utterance,
    ):
        utterance.push_text("Take 2.")
        times = [time.monotonic()]
        async for event in utterance:
            times.append(time.monotonic())
            if isinstance(event, SegmentStarted):
                break
    assert times[-1] - times[0] > 8.9 and max(np.diff(times)) < 3
    assert utterance.output.duration > 9 - 2 * 1.6  # Pipecat times words by the clock, so the silence is in real time.


async def test_a_stream_passes_over_the_pauses_beyond_its_limit():
    async with running_service(ToneEngine(), calibrate=False) as service:
        errors = []
        rules = replace(service.rules_for(Options()), on_bad_markup=errors.append)
        splitter = service.splitter(Options(), rules, max_pause=3, streamed=True)
        items = splitter.feed("[pause 2s] [pause 2s] Hi.") + splitter.finish()
    assert (items[0].seconds, items[1].spoken, [error.code for error in errors]) == (2, "Hi.", ["too_large"])


async def test_a_flush_is_acknowledged_after_its_audio():
    async with running_service(ToneEngine(), calibrate=False) as service:
        utterance, between = speak(service, None, Options(trim_silence=False), SOCKET), [b""]
        for piece in (FLUSH, "One", FLUSH, FLUSH, " two."):
            utterance.flush(acknowledge=True) if piece is FLUSH else utterance.push_text(piece)
        utterance.end_input()
        async with utterance:
            async for event in utterance:
                if isinstance(event, Flushed):
                    between.append(b"")
                elif isinstance(event, bytes):
                    between[-1] += event
    assert between == [b"", tone_pcm("One."), b"", tone_pcm("two.")]


async def test_flushes_cannot_pile_up():
    async with running_service(ToneEngine(), calibrate=False) as service:
        utterance = speak(service, None, Options(), SOCKET)
        for _ in range(1001):
            utterance.flush(acknowledge=True)
        assert isinstance(utterance.error, TooLarge)


@pytest.mark.parametrize(("volume", "peak"), [(0, 0), (0.5, 0.15), (4, 1)])
async def test_volume_is_a_factor_that_clips(volume, peak):
    async with running_service(ToneEngine(), calibrate=False) as service:
        samples = np.frombuffer(await audio_of(speak(service, "Hello.", Options(volume=volume), SOCKET)), "<i2")
    assert (samples.max() / 32767, len(samples)) == (pytest.approx(peak, abs=0.001), len(tone_pcm("Hello.")) / 2)


@pytest.mark.parametrize(
    ("encoding", "size", "silence"),
    [(Encoding(), 960, 0), (Encoding("pcm", 16_000), 640, 0), (Encoding("mulaw", 8_000), 160, 0xFF)],
)
async def test_frames_have_one_length_and_only_the_last_is_padded(encoding, size, silence):
    text = "Hello there. [pause 1234ms] Bye."
    async with running_service(ToneEngine(), calibrate=False) as service:
        plain = await audio_of(speak(service, text, Options(), SOCKET, encoding=encoding))
        async with speak(service, text, Options(frame_ms=20), SOCKET, encoding=encoding) as utterance:
            frames = [event async for event in utterance if isinstance(event, bytes)]
    assert {len(frame) for frame in frames} == {size}
    assert b"".join(frames) == plain + bytes([silence]) * (-len(plain) % size)
    assert utterance.output.sent == pytest.approx(0.02 * len(frames), abs=0.001)


@virtual
async def test_the_end_of_a_sentence_does_not_wait_for_the_next_to_fill_its_frame():
    async with (
        running_service(ToneEngine(), calibrate=False) as service,
        speak(service, None, Options(frame_ms=500), SOCKET) as utterance,
    ):
        utterance.push_text("Hi.")
        async with asyncio.timeout(1):
            frame = await anext(event async for event in utterance if isinstance(event, bytes))
    assert frame == tone_pcm("Hi.").ljust(24_000, b"\0")


@pytest.mark.parametrize(("encoding", "cause"), [(Encoding("mp3"), "mp3"), (Encoding("pcm", 11_025), "11025 Hz")])
async def test_frames_that_cannot_be_cut_are_refused(encoding, cause):
    async with running_service(ToneEngine(), calibrate=False) as service:
        with pytest.raises(InvalidInput, match=cause):
            speak(service, "Hi.", Options(frame_ms=20), SOCKET, encoding=encoding)


async def test_a_request_s_pronunciations_lie_over_its_key_s_and_the_server_s():
    settings = {
        "pronunciations": {"Ada": "server", "Bo": "server", "Cy": "server"},
        "keys": {"acme": {"secret": "s", "pronunciations": {"bo": "key", "Cy": "key"}}, "other": {"secret": "t"}},
    }
    async with running_service(ToneEngine(), calibrate=False, **settings) as service:
        for secret, options, expected in (
            ("s", Options(pronunciations={"cy": "own"}), "Say server key own."),
            ("t", Options(), "Say server server server."),
        ):
            caller = service.keys.authenticate(secret)
            await audio_of(speak(service, "Say Ada Bo Cy.", options, HTTP_FILE, caller=caller))
            assert service.engine.requests[-1].text == expected


@pytest.mark.parametrize(
    "table", ["{", ["a"], {"a": 1}, {"": "a"}, {"a": "b" * 201}, dict.fromkeys(map(str, range(1001)), "a")]
)
def test_a_bad_table_of_pronunciations_is_named(table):
    with pytest.raises(InvalidInput, match="pronunciations"):
        parse(Options, {"pronunciations": table})


@virtual
async def test_a_turn_that_may_expire_ends_when_its_text_stops():
    async with running_service(ToneEngine(), calibrate=False) as service:
        utterance = speak(service, None, Options(), replace(SOCKET, expires=True), text_timeout=5)
        utterance.push_text("Left open")
        assert (await audio_of(utterance), utterance.reason) == (tone_pcm("Left open."), "complete")
