"""Word times and doubts on the native route and socket, and what a cancel says was heard."""

import asyncio
import base64
from contextlib import asynccontextmanager

import pytest

from testbed.sockets import socket_client
from tests.jobs.support import job_client, refusal
from tests.support.beeps import BeepEngine, beeps_in
from tests.support.hearing import pcm_of
from tests.support.live_app import live_app

LONG = "One two three four five six seven eight nine ten eleven twelve."


def assert_on_the_beeps(words, text, pcm):
    assert [word["text"] for word in words] == text.replace(".", "").split()
    assert all(text[word["text_start"] : word["text_end"]] == word["text"] for word in words)
    for word, (start, end) in zip(words, beeps_in(pcm), strict=True):
        assert (word["start_ms"], word["end_ms"]) == pytest.approx((1000 * start, 1000 * end), abs=3)
        assert word["source"] == "engine"


@asynccontextmanager
async def beeping_socket(engine=None):
    async with live_app(engine or BeepEngine(verbatim=True)) as app, socket_client(app) as client:
        yield client


async def cancel(client, **fields):
    await client.send("cancel", **fields)
    answer = (await client.until("cancelled")).done
    return answer["id"], answer["heard_text"]


async def test_a_file_with_timestamps_is_json():
    text = f"Hi there.\n\n{LONG}"
    async with live_app(BeepEngine(verbatim=True)) as app:
        plain = await app.http.post("/v1/synthesize", json={"text": text})
        reply = (await app.http.post("/v1/synthesize", json={"text": text, "timestamps": True})).json()
    assert base64.b64decode(reply["audio"]) == plain.content
    assert (reply["format"], reply["sample_rate"], reply["reason"]) == ("wav", 24_000, "complete")
    assert_on_the_beeps(reply["words"], text, pcm_of(plain.content))
    assert plain.headers["x-doubtful-segments"] == "0"


async def test_a_file_names_its_doubtful_segments():
    async with live_app(BeepEngine(faults=[1, 1])) as app:
        reply = await app.http.post("/v1/synthesize", json={"text": LONG, "timestamps": True, "takes": 2})
    (segment,) = reply.json()["segments"]
    assert (reply.headers["x-doubtful-segments"], segment["takes"], segment["doubt"]) == ("1", 2, "too_short")


async def test_a_socket_sends_words_only_when_asked():
    async with beeping_socket() as client:
        timed = await client.speak(LONG, id="a", timestamps=True)
        untimed = await client.speak(LONG, id="b")
    told = timed.of_type("words") + untimed.of_type("words")
    assert {message["id"] for message in told} == {"a"}
    assert_on_the_beeps([word for message in told for word in message["words"]], LONG, timed.audio)


async def test_a_socket_counts_the_doubtful_segments_that_it_has_sent():
    async with beeping_socket(BeepEngine(faults=[2], cost=0.1)) as client:
        assert (await client.speak(LONG)).done["doubtful_segments"] == 1


@pytest.mark.parametrize(
    ("played_ms", "expected"), [(1_200, ("a", "One two three")), (4_160 + 700, ("b", "Another one"))]
)
async def test_a_cancel_without_an_id_is_about_the_utterance_that_is_playing(played_ms, expected):
    async with beeping_socket() as client:
        # Twelve beeps, eleven gaps and 30 ms on each side, to within a window of the envelope.
        assert 4_160 <= (await client.speak(LONG, id="a")).done["audio_ms"] <= 4_171
        await client.speak("Another one follows it.", id="b")
        assert await cancel(client, played_ms=played_ms) == expected


async def test_nothing_was_heard_of_an_utterance_that_waits_behind_another():
    async with beeping_socket() as client:
        await client.speak(LONG, id="a", speed=0.25)
        await client.speak("Hi there.", id="b", speed=4)
        await asyncio.sleep(0.3)
        assert await cancel(client, id="b") == ("b", "")


@pytest.mark.slow
async def test_time_in_which_nothing_played_is_not_heard():
    async with beeping_socket(BeepEngine(verbatim=True, stalls={1: 1.2})) as client:
        await client.speak(LONG, id="a")
        # By the clock, four words are over. One was played before the stall, and the rest have only just come.
        assert (await cancel(client))[1] in ("One", "One two")


async def test_what_a_cancel_threw_away_does_not_hold_up_the_next_utterance():
    async with beeping_socket() as client:
        await client.speak(LONG, id="a", speed=0.25)
        await cancel(client)
        await client.speak("Hi there.", id="b", speed=4)
        await asyncio.sleep(0.3)
        assert await cancel(client) == ("b", "Hi there.")


async def test_a_job_has_words_and_captions_on_its_audio(tmp_path):
    text = f"Hi there.\n\n{LONG} {LONG}"
    async with job_client(tmp_path, BeepEngine(verbatim=True)) as client:
        path, untimed = await client.submit(text, timestamps=True), await client.submit("Hi.")
        pcm = pcm_of(await client.audio(path))
        words = (await client.get(f"{path}/words")).json()["words"]
        assert_on_the_beeps(words, text, pcm)
        last_cue = (await client.get(f"{path}/captions")).text.split("\n\n")[-2]
        assert f"\n00:00:{words[14]['start_ms'] / 1000:06.3f} -->".replace(".", ",") in last_cue
        await client.job(untimed)
        assert refusal(await client.get(f"{untimed}/words")) == (404, "not_found")


async def test_a_job_lists_its_doubtful_segments(tmp_path):
    async with job_client(tmp_path, BeepEngine(faults=[1, 2, 1])) as client:
        job = await client.job(path := await client.submit(LONG))
        assert (await client.get(f"{path}/audio")).headers["x-doubtful-segments"] == "1"
    assert (job["status"], job["doubtful_count"], job["truncated"]) == ("done", 1, [])
    place = {"text_start": 0, "text_end": 63, "start_ms": 0, "end_ms": pytest.approx(660 + 5.5, abs=5.5)}
    assert job["doubtful"] == [{"text": LONG, **place, "takes": 3, "doubt": "too_short"}]
