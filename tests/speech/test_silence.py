"""The silence that Orpheus opens and closes a segment with, and what a caller gets of it."""

import asyncio
import time

import numpy as np
import pytest

from testbed.tone import ToneEngine
from testbed.virtual_time import virtual
from tests.alignment.made_speech import audio, breath, hiss, room_tone, rumble, vowel
from tests.support.beeps import beeps_in
from tests.support.service import audio_of, running_service, speak
from tts_server.audio.pcm import SAMPLE_RATE, to_pcm16
from tts_server.engines.base import BudgetExhausted
from tts_server.snac import FRAME_SAMPLES, FRAME_SECONDS
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, SOCKET

# A paragraph's pause, with 30 ms kept on each side.
JOIN = 0.7 + 0.06
SENTENCE = "So that is all that there was to say."
TWICE = f"{SENTENCE}\n\n{SENTENCE}"
SPEECH = vowel(2.5)


class Replayer(ToneEngine):
    """Says these samples for any text, a frame at a time."""

    verbatim = False

    def __init__(self, *pieces, cost=0.0):
        super().__init__(cost=cost)
        self.samples = audio(*pieces)

    async def speak(self, request, feedback):
        for start in range(0, len(self.samples), FRAME_SAMPLES):
            if start >= request.max_seconds * SAMPLE_RATE:
                raise BudgetExhausted
            await asyncio.sleep(self.cost * FRAME_SECONDS)
            yield self.samples[start : start + FRAME_SAMPLES]


async def spoken(engine, text=TWICE, delivery=HTTP_FILE, **options):
    async with running_service(engine, calibrate=False) as service:
        return await audio_of(utterance := speak(service, text, Options(**options), delivery)), utterance


def join_in(pcm):
    (_, end), (start, _) = beeps_in(pcm)
    return start - end


@pytest.mark.parametrize("closing", [0.03, 0.3, 0.69, 3.4])
@pytest.mark.parametrize(("delivery", "cost"), [(HTTP_FILE, 0), (SOCKET, 0.1), (SOCKET, 0.4)])
@virtual
async def test_joins_are_even_and_nothing_is_in_doubt(closing, delivery, cost):
    pcm, utterance = await spoken(Replayer(rumble(0.5), SPEECH, room_tone(closing), cost=cost), delivery=delivery)
    assert join_in(pcm) == pytest.approx(JOIN, abs=0.022)
    assert [(each.takes, each.doubt) for each in utterance.output.segments] == [(1, None)] * 2
    assert utterance.reason == "complete"


@pytest.mark.parametrize("speed", [0.25, 0.5, 2, 4])
async def test_a_join_follows_the_speed_and_loses_no_speech(speed):
    pcm, _ = await spoken(Replayer(rumble(0.5), SPEECH, room_tone(2)), speed=speed, volume=0.5)
    assert join_in(pcm) == pytest.approx(JOIN / speed, abs=0.05 / min(speed, 1))
    assert [end - start for start, end in beeps_in(pcm)] == pytest.approx([2.5 / speed] * 2, abs=0.04 / min(speed, 1))


@pytest.mark.parametrize(
    "faint", [audio(0.08, hiss(0.06, level=0.002)), audio(room_tone(0.8), breath(0.5))], ids=["a soft t", "a breath"]
)
@pytest.mark.parametrize("delivery", [HTTP_FILE, SOCKET])
@virtual
async def test_a_faint_last_sound_is_kept(faint, delivery):
    pcm, _ = await spoken(Replayer(SPEECH, faint, room_tone(1), cost=0.2), SENTENCE, delivery)
    kept = to_pcm16(audio(SPEECH, faint))
    assert pcm.startswith(kept)
    assert len(pcm) - len(kept) < 0.045 * 48_000


@pytest.mark.parametrize(("text", "is_kept"), [(f"<sigh> {SENTENCE}", True), (SENTENCE, False)])
async def test_an_opening_breath_is_kept_if_the_text_asks_for_it(text, is_kept):
    pcm, _ = await spoken(Replayer(rumble(0.5), breath(0.8), room_tone(0.3), SPEECH), text)
    assert len(pcm) / 48_000 == pytest.approx(0.03 + 1.1 * is_kept + 2.5, abs=0.011)


@virtual
async def test_a_whisper_is_neither_held_nor_cut():
    whisper = breath(2.5, db=-46)
    pcm, utterance = await spoken(Replayer(whisper, 1.0, cost=0.1), SENTENCE, SOCKET)
    assert pcm.startswith(to_pcm16(whisper))
    assert utterance.output.duration < 2.55


async def test_without_trimming_every_sample_is_sent():
    engine = Replayer(rumble(0.5), SPEECH, room_tone(3.4))
    assert (await spoken(engine, SENTENCE, trim_silence=False))[0] == to_pcm16(engine.samples)


@pytest.mark.parametrize("takes", [1, 3])
@pytest.mark.parametrize("cost", [0.1, 0.5, 0.95])
@virtual
async def test_a_stream_is_fed_through_a_pause_and_with_one_take_gets_each_sound_when_it_is_made(cost, takes):
    engine = Replayer(vowel(1), room_tone(2), vowel(1), room_tone(0.6), cost=cost)
    async with running_service(engine, calibrate=False) as service:
        began, pcm, arrivals = time.monotonic(), b"", []
        async with speak(service, SENTENCE, Options(takes=takes), SOCKET) as utterance:
            async for event in utterance:
                if isinstance(event, bytes):
                    pcm += event
                    arrivals.append((len(pcm) / 48_000, time.monotonic() - began))
        assert service.metrics.late_chunks._value.get() == 0
    assert pcm.startswith(to_pcm16(engine.samples[: 4 * SAMPLE_RATE]))
    for moment in (0.99, 3.01, 3.99) if takes == 1 else (0.01,):
        made_at = np.ceil(moment / FRAME_SECONDS) * FRAME_SECONDS * cost
        assert next(at for sent, at in arrivals if sent >= moment) == pytest.approx(made_at, abs=0.005)


@virtual
async def test_a_stream_that_is_far_ahead_still_hears_from_the_server_during_a_long_silence():
    engine = Replayer(vowel(12), room_tone(8), cost=0.5)
    async with (
        running_service(engine, calibrate=False) as service,
        speak(service, " ".join([SENTENCE] * 4), Options(), SOCKET) as utterance,
    ):
        arrivals = [time.monotonic() async for event in utterance if isinstance(event, bytes)]
    assert np.diff([*arrivals, time.monotonic()]).max() < 2  # Pipecat gives up after 3 s.


@virtual
async def test_silence_that_a_slow_stream_had_to_play_counts_into_the_pause_and_stays_out_of_the_cache():
    async with running_service(Replayer(rumble(0.03), SPEECH, room_tone(0.6), cost=0.95), cache_mb=9) as service:
        pcm = await audio_of(utterance := speak(service, TWICE, Options(), SOCKET))
        again = await audio_of(speak(service, SENTENCE, Options(), SOCKET))
    assert utterance.output.segments[0].end > 2.8
    assert join_in(pcm) == pytest.approx(JOIN, abs=0.022)
    assert len(again) / 48_000 == pytest.approx(2.56, abs=0.011)


@pytest.mark.parametrize(
    ("text", "pieces", "reason"),
    [
        ("Hi.", [rumble(1.35), vowel(0.4), room_tone(3.4)], "complete"),
        (SENTENCE, [SPEECH, room_tone(60)], "complete"),
        (SENTENCE, [vowel(1), room_tone(60)], "truncated"),
        (SENTENCE, [*[vowel(1), room_tone(0.5)] * 20], "truncated"),
    ],
    ids=["a short text", "all said", "half said", "a runaway"],
)
async def test_the_budget_truncates_speech_but_not_a_closing_silence(text, pieces, reason):
    assert (await spoken(Replayer(*pieces), text))[1].reason == reason
