"""Keys that compete, and keys with limits of their own, in virtual time."""

import asyncio
import contextlib
import random
import time

import pytest

from testbed.tone import ToneEngine, tone_pcm
from testbed.virtual_time import virtual
from tests.support.service import audio_of, running_service, speak
from tts_server.errors import EngineError, Overloaded
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, SOCKET

OPTIONS = Options(trim_silence=False)
SENTENCE = "This sentence takes about four seconds to say out loud."
BOOK = " [pause 0s] ".join([SENTENCE] * 40)


@contextlib.asynccontextmanager
async def shared_service(engine=None, greedy=None, **settings):
    """Yields the service, and a function that speaks a text with the key of that name and returns its audio."""
    keys = {"greedy": {"secret": "greedy-secret", **(greedy or {})}, "modest": {"secret": "modest-secret"}}
    tasks = []
    async with running_service(engine or ToneEngine(cost=0.5), keys=keys, **settings) as service:

        def say(key, text=SENTENCE, delivery=SOCKET):
            utterance = speak(service, text, OPTIONS, delivery, caller=service.keys.authenticate(f"{key}-secret"))
            tasks.append(task := asyncio.create_task(audio_of(utterance)))
            task.utterance = utterance
            return task

        yield service, say
    await asyncio.gather(*tasks, return_exceptions=True)


async def outcomes(*tasks):
    results = await asyncio.gather(*tasks, return_exceptions=True)
    return [result.code if isinstance(result, Exception) else "spoken" for result in results]


@pytest.mark.slow
@virtual
async def test_a_modest_key_is_served_at_once_beside_one_that_asks_for_four_times_the_capacity():
    chance, waits = random.Random(0), []
    engine = ToneEngine(cost=0.4, cost_per_stream=0.05, streams=64)
    async with shared_service(engine, queue_timeout=1) as (service, say):

        async def flood():
            while True:
                say("greedy", " ".join([SENTENCE] * chance.randint(1, 3)))
                await asyncio.sleep(chance.expovariate(4))

        flooding = asyncio.create_task(flood())
        await asyncio.sleep(10)
        for _ in range(30):
            call = say("modest", "Yes, that is right.")
            assert await call == tone_pcm("Yes, that is right.")
            waits.append(call.utterance.output.first_audio)
            await asyncio.sleep(chance.uniform(0, 2))
        flooding.cancel()
        assert service.load.listeners >= service.load.real_time_limit - 2
        assert service.metrics.registry.get_sample_value("tts_refused_total") > 100
    # Only its first call finds no slot kept free.
    assert max(waits[1:]) < 0.2


@virtual
async def test_a_key_alone_has_every_slot_and_again_when_the_other_has_gone():
    async with shared_service(max_streams=4) as (service, say):
        for quiet, expected in ((0, 3), (11, 4)):
            await say("modest")
            await asyncio.sleep(quiet)
            calls = [say("greedy") for _ in range(6)]
            await asyncio.sleep(0.1)
            assert service.load.listeners == expected
            assert await outcomes(*calls) == ["spoken"] * 6


@virtual
async def test_a_slot_that_was_kept_free_goes_to_one_who_waits_when_the_other_key_stays_away():
    async with shared_service(max_streams=2, queue_timeout=20) as (_, say):
        await say("modest")
        book, call = say("greedy", BOOK), say("greedy")
        assert await call == tone_pcm(SENTENCE)
        assert not book.done()


@pytest.mark.slow
@pytest.mark.parametrize("delivery", [SOCKET, HTTP_FILE], ids=["live", "file"])
@virtual
async def test_long_streams_beyond_their_share_give_way_between_segments_and_lose_nothing(delivery):
    async with shared_service(max_streams=2, queue_timeout=3) as (_, say):
        books = [say("greedy", BOOK) for _ in range(2)]
        await asyncio.sleep(5)
        assert await say("modest", "Hi.", delivery) == tone_pcm("Hi.")
        assert await asyncio.gather(*books) == [tone_pcm(SENTENCE) * 40] * 2


@virtual
async def test_streams_that_are_not_read_give_up_their_slots_and_can_go_on_later():
    async with shared_service(max_streams=2, queue_timeout=1) as (service, say), contextlib.AsyncExitStack() as stack:
        greedy, text = service.keys.authenticate("greedy-secret"), " [pause 0s] ".join([SENTENCE] * 3)
        unread = [await stack.enter_async_context(speak(service, text, OPTIONS, SOCKET, caller=greedy)) for _ in "ab"]
        await asyncio.sleep(10)
        assert await say("modest", "Hi.") == tone_pcm("Hi.")
        for utterance in unread:
            audio = b"".join([event async for event in utterance if isinstance(event, bytes)])
            assert audio == tone_pcm(SENTENCE) * 3


@pytest.mark.slow
@virtual
async def test_a_stream_within_its_share_never_gives_way():
    async with shared_service(max_streams=4, queue_timeout=60) as (service, say):
        books = [say(key, BOOK) for key in ("greedy", "modest") for _ in range(2)]
        files = [say("modest", BOOK, HTTP_FILE) for _ in range(3)]
        more = [say(key) for key in ("greedy", "modest") for _ in range(3)]
        assert await outcomes(*more, *files) == ["overloaded"] * 9
        assert await outcomes(*books) == ["spoken"] * 4
        assert service.metrics.registry.get_sample_value("tts_late_chunks_total") == 0


@virtual
async def test_one_key_s_long_files_do_not_hold_up_another_s_short_one():
    async with shared_service(max_streams=4, max_queue=4, queue_timeout=1) as (_, say):
        for _ in range(12):
            say("greedy", BOOK, HTTP_FILE)
        await asyncio.sleep(0.5)
        asked_at = time.monotonic()
        assert await say("modest", "Hi.", HTTP_FILE) == tone_pcm("Hi.")
        assert time.monotonic() - asked_at < 0.5


@virtual
async def test_a_full_queue_turns_away_the_key_that_asks_for_the_most():
    async with shared_service(max_streams=1, max_queue=2) as (_, say):
        calls = [say("greedy") for _ in range(3)] + [say("modest"), say("greedy")]
        assert await outcomes(*calls) == ["spoken", "spoken", "overloaded", "spoken", "overloaded"]


@virtual
async def test_a_key_s_own_streams_are_limited_and_no_other_s():
    async with shared_service(greedy={"max_streams": 2}) as (_, say):
        calls = [say("greedy"), say("greedy", delivery=HTTP_FILE), say("greedy"), say("modest")]
        assert await outcomes(*calls) == ["spoken", "spoken", "too_many_streams", "spoken"]
        assert calls[2].exception().retry_after == 1
        assert await say("greedy")


@virtual
async def test_a_stream_that_resumes_waits_for_its_key_s_limit():
    async with shared_service(greedy={"max_streams": 1}) as (service, say):
        turn = say("greedy", None)
        turn.utterance.push_text("One. T")
        await asyncio.sleep(2)
        other = say("greedy")
        await asyncio.sleep(0.1)
        turn.utterance.push_text("wo.")
        turn.utterance.end_input()
        await asyncio.sleep(0.1)
        assert (service.load.listeners, service.load.waiting) == (1, 1)
        assert await outcomes(turn, other) == ["spoken"] * 2


@virtual
async def test_characters_are_limited_by_the_minute_and_the_wait_is_told():
    async with shared_service(ToneEngine(), greedy={"characters_per_minute": 120}) as (_, say):
        await say("greedy", "a" * 100)
        with pytest.raises(Overloaded, match="120 characters a minute") as refused:
            say("greedy", "a" * 50)
        # 30 more are needed, and they come at 2 a second.
        assert (refused.value.code, refused.value.retry_after) == ("rate_limited", pytest.approx(15))
        assert await say("modest", "a" * 150)
        await asyncio.sleep(15.01)
        assert await say("greedy", "a" * 50)


@virtual
async def test_a_text_longer_than_the_allowance_needs_it_full_and_is_paid_off():
    async with shared_service(ToneEngine(), greedy={"characters_per_minute": 60}) as (_, say):
        await say("greedy", "a" * 180)
        with pytest.raises(Overloaded) as refused:
            say("greedy", "a" * 10)
        assert refused.value.retry_after == pytest.approx(130)


@virtual
async def test_a_turn_that_has_begun_finishes_past_the_limit_and_the_next_waits_for_that():
    async with shared_service(ToneEngine(), greedy={"characters_per_minute": 60}) as (_, say):
        turn, silent = say("greedy", None), say("greedy", None)
        silent.utterance.push_text(" ")
        for _ in range(3):
            turn.utterance.push_text(f"{'a' * 48}. ")
        silent.utterance.push_text("a" * 10)
        # 151 characters were taken from 60, and 10 more are wanted, at one a second.
        assert (silent.utterance.error.code, silent.utterance.error.retry_after) == ("rate_limited", pytest.approx(101))
        turn.utterance.end_input()
        assert await outcomes(silent) == ["rate_limited"]
        assert await turn


@virtual
async def test_turns_that_never_end_share_one_overdraft():
    async with shared_service(ToneEngine(), greedy={"characters_per_minute": 100}) as (_, say):
        turns, accepted = [say("greedy", None) for _ in range(4)], 0
        for turn in turns:
            turn.utterance.push_text("Hello.")
            turn.utterance.flush()
        await asyncio.sleep(20)  # The key has its 100 characters again.
        for turn in turns * 20:
            turn.utterance.push_text("a" * 99)
            accepted += 0 if turn.utterance.error else 99
        assert accepted == 51 * 99  # The most that fits into 100 and the overdraft of 5,000.
        assert await outcomes(*turns) == ["rate_limited"] * 4


@virtual
async def test_usage_is_counted_by_name_and_a_request_that_gave_nothing_costs_nothing():
    async with shared_service(ToneEngine(), greedy={"characters_per_minute": 2 * len(SENTENCE)}) as (service, say):
        with pytest.raises(EngineError):
            await say("greedy", f"Mute {SENTENCE}")
        audio = await say("greedy") + await say("greedy", delivery=HTTP_FILE)
        used = [
            service.metrics.registry.get_sample_value(f"tts_key_{name}_total", {"key": "greedy"})
            for name in ("requests", "characters", "audio_seconds")
        ]
        assert used == [2, 2 * len(SENTENCE), pytest.approx(len(audio) / 48_000)]
