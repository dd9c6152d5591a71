"""Word times as a caller gets them, checked against the audio itself."""

import asyncio
import time
from dataclasses import replace
from unittest import mock

import pytest

from testbed.virtual_time import virtual
from tests.support.beeps import BeepEngine, beeps_in
from tests.support.service import audio_of, running_service, speak
from tts_server.alignment import word_timer
from tts_server.alignment.aligner import Alignment
from tts_server.alignment.checks import Verdict
from tts_server.speech.events import WordsTimed
from tts_server.speech.options import Options
from tts_server.speech.request import AGENT_SOCKET, HTTP_FILE, SOCKET
from tts_server.text import find_words
from tts_server.timing import WordTime

TIMED = Options(timestamps=True)
LONG = "One two three four five six seven eight nine ten eleven twelve."


class SlowAligner:
    """Knows where the beeps are, after `delay` seconds."""

    def __init__(self, delay, languages=("en",)):
        self.delay, self.knows, self.waiting = delay, languages.__contains__, 0

    async def align(self, spoken, samples, *, urgent):
        self.waiting += 1
        try:
            await asyncio.sleep(self.delay)
        finally:
            self.waiting -= 1
        return Alignment([WordTime(0.4 + 0.35 * n, 0.65 + 0.35 * n) for n in range(len(find_words(spoken)))], Verdict())

    async def close(self):
        pass


async def played(utterance):
    """The audio, each word with the point that a player had reached when it came, and the time that all took."""
    audio, words, dry_at, began = b"", [], 0.0, time.monotonic()
    async with utterance:
        async for event in utterance:
            now = time.monotonic()
            if isinstance(event, bytes):
                audio, dry_at = audio + event, max(dry_at, now) + len(event) / 48_000
            elif isinstance(event, WordsTimed):
                words += [(word, len(audio) / 48_000 - max(0, dry_at - now)) for word in event.words]
    return audio, words, time.monotonic() - began


@pytest.mark.parametrize("trim_silence", [True, False])
@pytest.mark.parametrize("speed", [0.5, 1.0, 1.5])
async def test_times_follow_the_audio_through_trimming_speed_and_pauses(speed, trim_silence):
    text = "**Pay** $4.50 now. [pause 1s] Well <laugh> thanks!\n\nBye"
    async with running_service(BeepEngine(verbatim=True), calibrate=False) as service:
        utterance = speak(service, text, Options(speed=speed, trim_silence=trim_silence), HTTP_FILE)
        beeps, words = beeps_in(await audio_of(utterance)), utterance.output.words()
    # "four dollars and fifty cents" is five beeps, and the laugh is one.
    expected = {"Pay": (0, 0), "$4.50": (1, 5), "now": (6, 6), "Well": (7, 7), "thanks": (9, 9), "Bye": (10, 10)}
    assert [word.text for word in words] == list(expected) == [text[word.text_start : word.text_end] for word in words]
    for word, (first, last) in zip(words, expected.values(), strict=True):
        assert (word.start, word.end) == pytest.approx((beeps[first][0], beeps[last][1]), abs=0.05)
        assert word.source == "engine"


@pytest.mark.parametrize("verbatim", [True, False])
@pytest.mark.parametrize(("cost", "stalls"), [(0, {}), (0.3, {}), (0.9, {}), (1.5, {}), (0, {10: 5})])
@virtual
async def test_each_word_is_sent_once_and_before_the_player_reaches_it(verbatim, cost, stalls):
    async with running_service(BeepEngine(verbatim=verbatim, cost=cost, stalls=stalls), calibrate=False) as service:
        audio, told, _ = await played(speak(service, f"{LONG}\n\n{LONG}", TIMED, SOCKET))
    assert [word.text for word, _ in told] == 2 * LONG[:-1].split()
    assert all(reached <= word.start + 1e-6 for word, reached in told)
    edges = [edge for word, _ in told for edge in (word.start, word.end)]
    assert edges == sorted(edges)
    assert edges[-1] <= len(audio) / 48_000
    if stalls:  # Those that played during the stall were not just put off until after it.
        assert told[7][0].start < beeps_in(audio)[9][0]


@virtual
async def test_silence_that_fills_a_wait_moves_the_later_words():
    async with running_service(BeepEngine(verbatim=True, stalls={2: 4}), calibrate=False) as service:
        utterance = speak(service, "One two three four.", TIMED, replace(AGENT_SOCKET, fills_waits=True))
        audio, told, _ = await played(utterance)
    starts = [start for start, _ in beeps_in(audio)]
    assert starts[2] > 2
    assert [word.start for word, _ in told] == pytest.approx(starts, abs=0.005)


@virtual
async def test_a_stream_takes_the_aligner_s_times_for_the_words_that_can_wait_for_them():
    async with running_service(BeepEngine(cost=0.1), calibrate=False) as service:
        service.aligner = SlowAligner(0.2)
        audio, told, _ = await played(speak(service, LONG, TIMED, SOCKET))
    assert (told[0][0].source, told[-1][0].source) == ("estimate", "aligner")
    assert told[-1][0].start == pytest.approx(beeps_in(audio)[-1][0], abs=0.005)
    assert all(reached <= word.start + 1e-6 for word, reached in told)


@pytest.mark.parametrize("cost", [0, 0.5, 0.95])
@virtual
async def test_a_late_aligner_costs_a_listener_nothing(cost):
    async with running_service(BeepEngine(cost=cost), calibrate=False) as service:
        text = f"{LONG}\n\n{LONG}"
        plain_audio, _, plain_seconds = await played(speak(service, text, Options(takes=1), SOCKET))
        service.aligner = SlowAligner(3600)
        assert (await played(speak(service, text, Options(takes=1), SOCKET)))[2] == pytest.approx(plain_seconds)
        late_chunks = service.metrics.late_chunks._value.get()
        audio, told, _ = await played(speak(service, text, TIMED, SOCKET))
        assert service.metrics.late_chunks._value.get() == late_chunks
    assert audio == plain_audio
    assert {word.source for word, _ in told} == {"estimate"}
    assert all(reached <= word.start + 1e-6 for word, reached in told)


@pytest.mark.parametrize(
    ("delay", "language", "source"), [(5, "en-GB", "aligner"), (5, "de", "estimate"), (10**6, None, "estimate")]
)
@virtual
async def test_a_file_waits_for_an_aligner_of_its_language_but_not_for_ever(delay, language, source):
    async with running_service(BeepEngine(), calibrate=False) as service:
        service.aligner = SlowAligner(delay)
        await audio_of(utterance := speak(service, LONG, Options(language=language), HTTP_FILE))
    assert {word.source for word in utterance.output.words()} == {source}


@virtual
async def test_the_aligner_hears_only_the_segments_in_its_language():
    async with running_service(BeepEngine(), calibrate=False) as service:
        service.aligner = SlowAligner(1)
        text = 'Eins. <lang xml:lang="en-GB">Two.</lang> Drei.'
        await audio_of(utterance := speak(service, text, Options(language="de"), HTTP_FILE))
    assert [word.source for word in utterance.output.words()] == ["estimate", "aligner", "estimate"]


@virtual
async def test_a_cancel_withdraws_the_aligner_s_work():
    async with running_service(BeepEngine(cost=0.1), calibrate=False) as service:
        service.aligner = SlowAligner(3600)
        async with speak(service, f"One two.\n\n{LONG}", Options(), SOCKET) as utterance:
            async for _ in utterance:
                if service.aligner.waiting and utterance.output.segments:
                    utterance.cancel()
        await asyncio.sleep(0.01)
        assert (utterance.reason, service.aligner.waiting) == ("cancelled", 0)


@pytest.mark.parametrize(
    ("seconds", "heard"),
    [
        (0, ""),
        (0.5, ""),
        (0.7, "Call"),
        (2.0, "Call"),
        (2.5, "Call $4.50,"),
        (3.0, "Call $4.50, now."),
        (4.8, "Call $4.50, now. 你好"),
        (99, "Call $4.50, now. 你好世界"),
    ],
)
async def test_the_text_heard_ends_at_a_whole_word(seconds, heard):
    """The words end at 0.65, 2.4 and 2.75 s. The second segment starts at 3.5 s, so its second word ends at 4.5 s."""
    async with running_service(BeepEngine(verbatim=True), calibrate=False) as service:
        text = "Call $4.50, now. [pause 650ms] 你好世界"
        await audio_of(utterance := speak(service, text, Options(trim_silence=False), SOCKET))
    assert utterance.output.text_heard(seconds) == heard


@virtual
async def test_audio_far_ahead_of_the_listener_brings_no_new_estimates():
    # In the 2.7 s that its 27 s take to make, a quarter of a second of new audio comes a hundred times.
    with mock.patch.object(word_timer, "estimate_times", wraps=word_timer.estimate_times) as estimate:
        async with running_service(BeepEngine(cost=0.1), calibrate=False) as service:
            _, told, _ = await played(speak(service, f"{LONG}\n\n" * 6, TIMED, SOCKET))
    assert len(told) == 6 * 12
    assert estimate.call_count <= 20
