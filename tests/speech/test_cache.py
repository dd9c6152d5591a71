"""Segments that were spoken before."""

import asyncio

import pytest

from testbed.tone import ToneEngine, tone_pcm
from testbed.virtual_time import virtual
from tests.speech.test_word_times import SlowAligner
from tests.support.beeps import BeepEngine
from tests.support.service import audio_of, running_service, speak, until
from tts_server.errors import Overloaded
from tts_server.speech.options import Options
from tts_server.speech.request import JOB, SOCKET

GREETING = "Thank you for calling us at the front desk today."
KEYS = {"a": {"secret": "key-a"}, "b": {"secret": "key-b"}}


async def is_made_anew(service, text, key=None, delivery=SOCKET, **options):
    before, caller = len(service.engine.requests), service.keys.authenticate(key)
    await audio_of(speak(service, text, Options(**options), delivery, caller=caller))
    return len(service.engine.requests) > before


async def test_a_repeat_has_the_same_audio_and_its_own_offsets():
    async with running_service(BeepEngine(verbatim=True), calibrate=False, cache_mb=10) as service:
        first, again = (speak(service, text, Options(speed=1.2), SOCKET) for text in ("Press two.", " Press **2**."))
        assert await audio_of(first) == await audio_of(again)
        assert (len(service.engine.requests), service.metrics.registry.get_sample_value("tts_cache_hits_total")) == (
            1,
            1,
        )
    assert [(word.text, word.text_start) for word in again.output.words()] == [("Press", 1), ("2", 9)]
    assert [(word.start, word.end, word.source) for word in again.output.words()] == [
        (word.start, word.end, "engine") for word in first.output.words()
    ]


async def test_only_the_same_spec_of_the_same_key_is_a_hit():
    async with running_service(ToneEngine(), calibrate=False, cache_mb=10, keys=KEYS) as service:
        assert await is_made_anew(service, "Hello.", "key-a")
        assert not await is_made_anew(service, "Hello.", "key-a", timestamps=True)
        assert await is_made_anew(service, "Hello.", "key-b")
        assert await is_made_anew(service, "Hello.", "key-a", JOB)
        for options in ({"voice": "leo"}, {"seed": 1}, {"speed": 2.0}, {"volume": 0.5}, {"temperature": 0.1}):
            assert await is_made_anew(service, "Hello.", "key-a", **options)


async def test_there_is_none_by_default():
    async with running_service(ToneEngine(), calibrate=False) as service:
        assert [await is_made_anew(service, "Hello.") for _ in range(2)] == [True, True]


@pytest.mark.parametrize(
    ("engine", "text"), [(ToneEngine, "A runaway."), (lambda: BeepEngine(faults=[1], cost=0.01), GREETING)]
)
async def test_a_cut_or_doubtful_segment_is_not_kept(engine, text):
    async with running_service(engine(), calibrate=False, cache_mb=10) as service:
        assert [await is_made_anew(service, text, takes=1) for _ in range(2)] == [True, True]


@virtual
async def test_a_segment_is_kept_only_when_the_aligner_has_checked_it():
    async with running_service(BeepEngine(cost=0.1), calibrate=False, cache_mb=10) as service:
        service.aligner = SlowAligner(10)
        assert [await is_made_anew(service, GREETING) for _ in range(2)] == [True, True]
        await asyncio.sleep(11)
        await audio_of(repeat := speak(service, GREETING, Options(), SOCKET))
    assert (len(service.engine.requests), repeat.output.words()[0].source) == (2, "aligner")


async def test_it_is_bounded_and_a_busy_key_pushes_out_only_its_own():
    async with running_service(ToneEngine(), calibrate=False, cache_mb=0.5, keys=KEYS) as service:
        await is_made_anew(service, "Hello.", "key-a")
        for letter in "bcdefghijk":  # Each has 13 frames of 8 kB.
            await is_made_anew(service, f"Caller {letter} is here.", "key-b")
            assert 0 < service.metrics.registry.get_sample_value("tts_cache_bytes") <= 500_000
        assert not await is_made_anew(service, "Hello.", "key-a")
        assert not await is_made_anew(service, "Caller k is here.", "key-b")
        assert await is_made_anew(service, "Caller b is here.", "key-b")


@pytest.mark.parametrize("streamed", [False, True])
@virtual
async def test_a_hit_needs_no_slot(streamed):
    text, options = "Hello.\n\nWelcome.", Options()
    async with running_service(
        ToneEngine(cost=0.5), calibrate=False, cache_mb=10, max_streams=1, max_queue=0
    ) as service:
        await is_made_anew(service, text)
        other = asyncio.create_task(is_made_anew(service, GREETING))
        await until(lambda: service.engine.in_flight)
        utterance = speak(service, None if streamed else text, options, SOCKET)
        utterance.push_text(text)
        utterance.end_input()
        assert await audio_of(utterance) == tone_pcm("Hello.") + bytes(33_600) + tone_pcm("Welcome.")
        for needs_one in ("Hello.\n\nNew.", "Hello. [pause 5s]"):
            with pytest.raises(Overloaded):
                await is_made_anew(service, needs_one)
        await other
