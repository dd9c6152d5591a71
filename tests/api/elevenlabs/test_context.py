"""How a context holds its stream slot, and how it stops."""

import asyncio
import random
import time
from itertools import pairwise

import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.api.elevenlabs.support import aligned_text, connected, errors, reason, start_times, turn
from tests.support.hearing import decode
from tests.support.live_app import live_app
from tests.support.service import until
from tests.support.tones import assert_says, seconds_of
from tts_server.speech import pacing, slot_lease

pytestmark = pytest.mark.slow

ONE, TWO, THREE = "One is first.", "Two is next.", "Three is last."
LONG = "This sentence goes on for a good while, so that there is time to interrupt it."


@pytest.mark.parametrize(
    "messages",
    [[{"close_context": True}], [{"flush": True}, {"close_context": True}, {"close_context": True}]],
    ids=["while text arrives", "after the turn"],
)
async def test_pipecats_interruptions_stop_the_engine_at_once(messages):
    async with live_app(ToneEngine(cost=0.7)) as app, connected(app, auto_mode="true") as client:
        await client.send(context_id="c", text=LONG)
        await client.until("audio")
        for message in messages:
            await client.send(context_id="c", **message)
        frames = await client.until("isFinal")
        assert reason(frames) == "cancelled"
        assert len(frames.audio) < len(tone_pcm(LONG)) / 2
        await until(lambda: not app.engine.in_flight and not app.service.load.listeners, timeout=1)


async def test_words_are_aligned_before_their_sentence_ends_and_leaving_frees_every_place():
    async with live_app(ToneEngine(cost=0.7), max_streams=1) as app:
        async with connected(app) as client:
            await client.send_all(turn("speaking", LONG))
            frames = await client.until("alignment")
            text = aligned_text(frames)
            assert app.engine.in_flight and LONG.startswith(text) and text.startswith("This ")
            assert start_times(frames)[-1] <= len(frames.audio) / 48
            await client.send_all(turn("queued", ONE))
            await until(lambda: app.service.load.waiting)
        await until(lambda: not (app.engine.in_flight or app.service.load.listeners or app.service.load.waiting), 1)


async def test_an_idle_context_gives_up_its_slot_and_later_goes_on_in_the_same_file(monkeypatch):
    monkeypatch.setattr(slot_lease, "LINGER", 0.01)
    async with live_app(max_streams=1) as app, connected(app, output_format="opus_48000_32") as client:
        await client.send(context_id="c", text=f"{ONE} ", flush=True)
        frames = await client.until("audio")
        await until(lambda: not app.service.load.listeners)
        await client.send_all(turn("c", TWO))
        frames += await client.until("isFinal")
    assert frames.audio.count(b"OpusHead") == 1
    assert_says(decode(frames.audio), ONE, TWO)
    assert start_times(frames)[len(ONE) + 1] == round(1000 * (seconds_of(ONE) + 0.25))


async def test_a_closed_turn_gives_way_to_a_newer_one_and_loses_nothing():
    async with live_app(max_streams=1, max_lead=3.5) as app, connected(app) as client:
        await client.send_all(turn("old", ONE, TWO, THREE))
        frames = await client.until("audio")
        await client.send_all(turn("new", "Yes?"))
        frames += await client.until("isFinal")
        assert frames[-1]["contextId"] == "new"
        frames += await client.until("isFinal")
    assert frames.having(contextId="old").audio == bytes(12_000).join(map(tone_pcm, (ONE, TWO, THREE)))
    assert (aligned_text(frames.having(contextId="old")), reason(frames)) == (f"{ONE} {TWO} {THREE} ", "complete")


async def test_a_long_turn_stays_near_playback_without_a_gap_that_would_make_pipecat_give_up():
    async with live_app(max_lead=2) as app, connected(app) as client:
        await client.send_all(turn("c", LONG, ONE))
        began, arrivals, seconds = time.monotonic(), [], 0.0
        while seconds < seconds_of(LONG) + 0.5:
            seconds += len((await client.until("audio")).audio) / 48_000
            arrivals.append(time.monotonic())
            assert seconds - (arrivals[-1] - began) <= 2
    assert max(later - earlier for earlier, later in pairwise(arrivals)) < 3


async def test_a_queued_turn_hears_silence_that_its_alignment_counts(monkeypatch):
    monkeypatch.setattr(pacing, "MAX_QUIET", 0.1)
    async with live_app(ToneEngine(cost=0.2), max_streams=1) as app, connected(app) as client:
        async with connected(app) as other:
            await other.send_all(turn("c", *[LONG] * 9))
            await other.until("audio")
            await client.send_all(turn("c", ONE))
            frames = await client.until("audio")
            await asyncio.sleep(0.2)
            assert app.service.load.waiting == 1
        frames += await client.until("isFinal")
    silence = frames.audio.removesuffix(tone_pcm(ONE))
    assert silence == bytes(len(silence)) and len(silence) >= 4800
    assert start_times(frames)[0] == pytest.approx(len(silence) / 48, abs=1)


async def test_a_turn_that_finds_no_room_is_told_so():
    async with live_app(ToneEngine(cost=0.7), max_streams=1, max_queue=0) as app, connected(app) as client:
        await client.send_all(turn("first", LONG))
        await client.until("audio")
        await client.send_all(turn("second", ONE))
        error, final = (await client.until("isFinal")).having(contextId="second")
        assert (error["error"], error["retry_after_ms"], final["finishReason"]) == ("overloaded", 1000, "error")


@pytest.mark.parametrize("word", ["die", "drain"])
async def test_speaking_and_queued_turns_both_hear_that_the_service_has_gone(word):
    async with live_app(ToneEngine(cost=0.5), max_streams=1, drain_timeout=0) as app, connected(app) as client:
        app.engine._load_fails, app.service.reconnect_interval = True, 0.01
        await client.send(context_id="speaking", text=f"{ONE} Now {word} in this sentence.", flush=True)
        frames = await client.until("audio")
        await client.send(context_id="queued", text=TWO, flush=True)
        await until(lambda: app.service.load.waiting)
        if word == "drain":
            await app.service.drain()
        frames += await client.until("isFinal") + await client.until("isFinal")
    codes = ["shutting_down"] * 2 if word == "drain" else ["engine_unavailable", "model_unavailable"]
    assert errors(frames.having(contextId="speaking")) + errors(frames.having(contextId="queued")) == codes


@pytest.mark.parametrize("output_format", ["pcm_16000", "mp3_22050_32"])
async def test_any_order_of_messages_ends_every_context_and_leaves_nothing_running(output_format, caplog):
    texts = [" ", "", ONE, f"{TWO} ", "half a", "😀", "[pause 0.1s]", "It is broken. ", "Mute. ", "\ud800", 5]
    messages = [*({"text": text} for text in texts), *[{"flush": True}, {"close_context": True}] * 3]
    chance = random.Random(1)
    async with live_app(ToneEngine(cost=0.01), max_streams=2, max_queue=2, max_lead=1000) as app:
        tasks = len(asyncio.all_tasks())
        for auto_mode in ("true", "false"):
            async with connected(app, output_format=output_format, auto_mode=auto_mode) as client:
                for _ in range(200):
                    await client.send(context_id=chance.choice("abcdef"), **chance.choice(messages))
                    await asyncio.sleep(chance.choice([0, 0, 0, 0.01]))
                await client.send(close_socket=True)
                frames, close_code = await client.until_closed()
            assert close_code == 1000
            assert frames.audio and all(frames.having(contextId=context_id)[-1]["isFinal"] for context_id in "abcdef")
            assert "internal_error" not in errors(frames)
        await until(lambda: len(asyncio.all_tasks()) == tasks and not app.engine.in_flight)
        assert app.service.load.listeners == app.service.load.waiting == 0
    assert not [record for record in caplog.records if record.exc_info]
