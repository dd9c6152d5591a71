"""A faulty take is mended from its last good word, also while a listener plays it."""

import asyncio
import time
from typing import NamedTuple

import numpy as np
import pytest

from testbed.virtual_time import virtual
from tests.support.service import audio_of, running_service, speak
from tests.support.word_tones import (
    BABBLE,
    OPENING,
    TONE_FRAMES,
    WORDS,
    ToneAligner,
    WordToneEngine,
    tones_in,
    words_in,
)
from tts_server.audio.playhead import Playhead
from tts_server.errors import EngineError
from tts_server.snac import FRAME_SECONDS
from tts_server.speech.events import WordsTimed
from tts_server.speech.options import Options
from tts_server.speech.pacing import MAX_UNCHECKED_LEAD
from tts_server.speech.request import HTTP_FILE, SOCKET

pytestmark = pytest.mark.slow

FIRST, SECOND = WORDS[:12], WORDS[12:24]
WORD_SECONDS = (TONE_FRAMES + 1) * FRAME_SECONDS
SKIP, REPEAT = SECOND[:6] + SECOND[9:], SECOND[:7] + SECOND[4:]


def text_of(*sentences):
    return "\n\n".join(" ".join(words).capitalize() + "." for words in sentences)


class Call(NamedTuple):
    pcm: bytes
    first_sound: float
    gaps: float
    """Seconds for which a player with no buffer of its own ran dry."""
    leads: list[tuple[float, float]]
    """For each chunk, its time and how far it put the player ahead."""
    utterance: object
    told: list

    @property
    def words(self):
        return words_in(self.pcm)

    @property
    def checks(self):
        return [(segment.takes, segment.doubt) for segment in self.utterance.output.segments]


async def call(service, *sentences, delivery=SOCKET, **options):
    began, player, pcm, gaps, leads, told = time.monotonic(), Playhead(), b"", 0.0, [], []
    async with speak(service, text_of(*sentences), Options(**options), delivery) as utterance:
        async for event in utterance:
            if isinstance(event, bytes):
                gaps += player.add(len(event) / 48_000, time.monotonic())
                pcm += event
                leads.append((time.monotonic() - began, player.lead))
            elif isinstance(event, WordsTimed):
                told += event.words
    return Call(pcm, leads[0][0], gaps, leads, utterance, told)


async def heard(engine, *sentences, aligner=ToneAligner, **options):
    async with running_service(engine, calibrate=False) as service:
        service.aligner = aligner and aligner()
        return await call(service, *sentences, **options)


@virtual
async def test_a_good_take_is_held_until_it_is_checked_and_is_otherwise_as_without_mending():
    plain, held = [await heard(WordToneEngine(), FIRST, takes=takes) for takes in (1, 3)]
    assert (held.pcm, held.first_sound, held.gaps, held.checks) == (plain.pcm, plain.first_sound, 0, [(1, None)])
    made_at = plain.leads[-1][0]
    assert max(lead for at, lead in held.leads if at <= made_at) < MAX_UNCHECKED_LEAD + 0.01 < plain.leads[-1][1]
    assert held.leads[-1][0] == pytest.approx(made_at + 0.05, abs=0.1)  # The rest goes as soon as it is checked.


@pytest.mark.parametrize(("said", "speed"), [(1, 2), (6, 2), (10, 2), (1, 1.25), (6, 1.25), (7, 1.1), (10, 1.1)])
@virtual
async def test_an_early_stop_is_continued(said, speed):
    got = await heard(WordToneEngine(FIRST[:said], speed=speed), FIRST, SECOND)
    assert (got.words, got.gaps, got.checks) == (FIRST + SECOND, 0, [(2, None), (1, None)])


@virtual
async def test_an_early_stop_is_continued_without_an_aligner_when_all_of_it_has_been_sent():
    engine = WordToneEngine(FIRST[:1], speed=1.1)
    got = await heard(engine, FIRST, aligner=None)
    assert (got.words, got.gaps, got.checks) == (FIRST, 0, [(2, None)])
    assert len(engine.requests[1].beginning.frames) >= OPENING + TONE_FRAMES


@pytest.mark.parametrize("delivery", [SOCKET, HTTP_FILE])
@pytest.mark.parametrize(
    "run_on",
    [["", *BABBLE * 20], ["", *BABBLE], BABBLE * 20, FIRST[-2:] * 20],
    ids=["endless", "brief", "no pause", "loop"],
)
@virtual
async def test_a_run_on_is_cut_after_the_last_word_and_is_no_truncation(run_on, delivery):
    got = await heard(WordToneEngine(FIRST + run_on), FIRST, SECOND, delivery=delivery)
    assert (got.words, got.utterance.reason) == (FIRST + SECOND, "complete")
    assert [doubt for _, doubt in got.checks] == [None, None]
    assert run_on[0] or got.checks[0][0] == 1  # After a pause it is certain, and takes no retake.
    assert delivery is HTTP_FILE or got.gaps == 0


@virtual
async def test_a_live_take_that_never_ends_its_silence_is_ended():
    engine = WordToneEngine(closing=500)
    got = await heard(engine, FIRST)
    assert (got.words, got.checks, got.utterance.reason) == (FIRST, [(1, None)], "complete")
    assert engine.frames_drawn * FRAME_SECONDS < 12 * WORD_SECONDS + 3


@virtual
async def test_a_take_that_is_stuck_in_mid_sentence_is_stopped_and_goes_on():
    got = await heard(WordToneEngine(None, SECOND[:8] + BABBLE * 30), FIRST, SECOND)
    assert (got.words, got.gaps, got.checks) == (FIRST + SECOND, 0, [(1, None), (2, None)])


@pytest.mark.parametrize("options", [{}, {"speed": 1.3}, {"speed": 0.7, "volume": 0.8}, {"trim_silence": False}])
@pytest.mark.parametrize("fault", [SKIP, REPEAT], ids=["skip", "repeat"])
@virtual
async def test_a_later_sentence_is_mended_to_the_very_audio_of_a_good_take(fault, options):
    engine = WordToneEngine(None, list(fault), speed=2 * options.get("speed", 1))
    got, good = (
        await heard(engine, FIRST, SECOND, **options),
        await heard(WordToneEngine(speed=9), FIRST, SECOND, **options),
    )
    assert (got.words, got.gaps, got.checks) == (FIRST + SECOND, 0, [(1, None), (2, None)])
    assert got.pcm == good.pcm
    assert len(engine.requests[2].beginning.frames) > OPENING + 3 * (TONE_FRAMES + 1)


@virtual
async def test_a_fault_that_has_been_heard_is_only_reported():
    engine = WordToneEngine(FIRST[:1] + FIRST[4:])
    got = await heard(engine, FIRST)
    assert (got.words, got.gaps, got.checks) == (FIRST[:1] + FIRST[4:], 0, [(1, "missing_words")])


@virtual
async def test_a_retake_that_comes_too_late_leaves_the_take_as_it_is():
    engine = WordToneEngine(None, list(SKIP))

    async def slow_down():
        while len(engine.requests) < 3:
            await asyncio.sleep(0.01)
        engine.speed = 0.02

    slowing = asyncio.create_task(slow_down())
    got = await heard(engine, FIRST, SECOND)
    await slowing
    assert (got.words, got.gaps, got.checks) == (FIRST + SKIP, 0, [(1, None), (2, "missing_words")])


@virtual
async def test_a_slow_aligner_makes_no_gap_even_if_the_engine_has_one_place():
    got = await heard(WordToneEngine(speed=1.25, streams=1), FIRST, SECOND, aligner=lambda: ToneAligner(seconds=15))
    assert (got.words, got.gaps) == (FIRST + SECOND, 0)


@pytest.mark.parametrize("speed", [2, 1.25])
@pytest.mark.parametrize("unheard", [SECOND[3], SECOND[9], SECOND[-1]])
@virtual
async def test_a_false_doubt_never_makes_speech_worse(unheard, speed):
    """Every retake is bad, and the good take is doubted since the aligner misses a word."""
    bad = SECOND[: SECOND.index(unheard)] + BABBLE * 3
    engine = WordToneEngine(None, None, list(bad), list(bad), speed=speed)
    got = await heard(engine, FIRST, SECOND, aligner=lambda: ToneAligner(deaf_to=[unheard]))
    assert (got.words, got.gaps) == (FIRST + SECOND, 0)
    assert got.checks[1][1] == "missing_words"


@virtual
async def test_word_times_heard_text_the_cache_and_the_metrics_follow_what_was_sent():
    engine = WordToneEngine([*FIRST, "", *BABBLE * 20], list(REPEAT))
    async with running_service(engine, calibrate=False, cache_mb=10) as service:
        service.aligner = ToneAligner()
        got = await call(service, FIRST, SECOND, timestamps=True)
        again = await call(service, FIRST, SECOND)
        value_of = service.metrics.registry.get_sample_value
        assert (value_of("tts_retakes_total"), value_of("tts_doubtful_segments_total")) == (1, 0)
    assert (got.words, again.pcm, len(engine.requests)) == (FIRST + SECOND, got.pcm, 3)
    starts = [start * 0.02 for _, start, _ in tones_in(np.frombuffer(got.pcm, "<i2") / 32767)]
    assert [word.text.lower() for word in got.told] == FIRST + SECOND
    assert [word.start for word in got.utterance.output.words()] == pytest.approx(starts, abs=0.05)
    assert got.utterance.output.text_heard(starts[-2]).lower().split()[-1] == SECOND[-3]


@virtual
async def test_heard_text_lacks_the_words_that_no_take_reached():
    got = await heard(WordToneEngine(FIRST[:7], reports_frames=False), FIRST, SECOND)
    assert (got.words, got.checks) == (FIRST[:7] + SECOND, [(1, "missing_words"), (1, None)])
    assert got.utterance.output.text_heard(99).lower().rstrip(".").split() == got.words


@virtual
async def test_an_engine_without_frames_makes_a_whole_retake_of_what_is_unsent():
    engine = WordToneEngine(None, list(SKIP), speed=6, reports_frames=False)
    got = await heard(engine, FIRST, SECOND)
    assert (got.words, got.gaps, got.checks) == (FIRST + SECOND, 0, [(1, None), (2, None)])
    assert engine.requests[2].beginning is None


@virtual
async def test_a_file_s_retake_keeps_its_good_beginning_and_goes_further_back_if_it_fails_again():
    engine = WordToneEngine(list(SKIP), list(SKIP))
    got = await heard(engine, SECOND, delivery=HTTP_FILE, seed=7)
    assert (got.words, got.checks) == (SECOND, [(3, None)])
    _, second, third = engine.requests
    kept = [len(request.beginning.frames) * FRAME_SECONDS - OPENING * FRAME_SECONDS for request in (second, third)]
    assert 5 * WORD_SECONDS < kept[0] < 6 * WORD_SECONDS and WORD_SECONDS < kept[1] < 3 * WORD_SECONDS
    assert [(each.sampling.seed, each.beginning.seed) for each in (second, third)] == [(8, 7), (9, 7)]


@pytest.mark.parametrize("takes", [1, 3])
@virtual
async def test_a_request_that_breaks_in_the_middle_goes_on(takes):
    broken = EngineError("The connection was lost.")
    got = await heard(WordToneEngine([*FIRST[:4], broken], [*FIRST[:9], broken]), FIRST, takes=takes)
    assert (got.pcm, got.gaps, got.checks) == ((await heard(WordToneEngine(), FIRST)).pcm, 0, [(1, None)])


@virtual
async def test_a_request_that_breaks_twice_in_one_place_ends_the_turn():
    with pytest.raises(EngineError, match="second"):
        await heard(WordToneEngine([*FIRST[:4], EngineError("first")], [*FIRST[:5], EngineError("second")]), FIRST)


@virtual
async def test_a_file_that_gave_way_to_a_listener_goes_on_where_it_stopped():
    engine = WordToneEngine(streams=1)
    async with running_service(engine, calibrate=False) as service:
        alone = await audio_of(speak(service, text_of(FIRST), Options(seed=7), HTTP_FILE))
        whole, engine.frames_drawn = engine.frames_drawn, 0
        file = asyncio.create_task(audio_of(speak(service, text_of(FIRST), Options(seed=7), HTTP_FILE)))
        await asyncio.sleep(1.5)
        await call(service, SECOND)
        assert await file == alone
    assert engine.frames_drawn == 2 * whole
    assert [request.sampling.seed for request in engine.requests] == [7, 7, None, 7]
