"""wav2vec2 and the estimate on Piper's speech. Piper's own durations are the third opinion."""

import asyncio
from typing import NamedTuple

import numpy as np
import pytest
import pytest_asyncio

from tests.alignment.made_speech import envelope_of, hiss
from tts_server.alignment.aligner import Aligner
from tts_server.alignment.aligner.align import UNALIGNED
from tts_server.alignment.checks import check_heuristics
from tts_server.alignment.estimate import estimate_times
from tts_server.audio.pcm import SAMPLE_RATE, silence
from tts_server.engines.piper import loading
from tts_server.engines.piper.synthesis import NoisySession, synthesize
from tts_server.errors import InvalidSettings
from tts_server.text import find_words

pytestmark = [pytest.mark.slow, pytest.mark.model, pytest.mark.asyncio(loop_scope="module")]

MODEL = "facebook/wav2vec2-base-960h"
TEXTS = (
    "Please call four one five, five five five, if you have any more questions about the delivery.",
    "The children waited by the window. Nobody came, so they started without him.",
    "Every morning the doors open early, and people come in to read the news.",
    "We sold 250 tickets in 1998, which was more than anyone expected.",
)


class Clip(NamedTuple):
    spoken: str
    samples: np.ndarray
    starts: np.ndarray

    def cut(self, first, after=None):
        """From the start of one word to that of another."""
        edges = [*np.round(self.starts * SAMPLE_RATE).astype(int), None]
        return self.samples[edges[first] : edges[-1 if after is None else after]]


@pytest.fixture(scope="module")
def clips():
    voice = loading.load(loading.fetch(loading.DEFAULT_VOICE))
    voice.config.noise_scale = voice.config.noise_w_scale = 0  # The same speech every time.
    made = []
    for text in TEXTS:
        parts = list(synthesize(voice, NoisySession(voice.session), text, find_words(text)))
        starts = [time.start for part in parts for time in part.word_times]
        made.append(Clip(text, np.concatenate([part.samples for part in parts]), np.array(starts)))
    return made


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def aligner():
    aligner = Aligner(MODEL, "cpu")
    await aligner.start()
    yield aligner
    await aligner.close()


def assert_near(clips, all_times, mean, high):
    errors = np.abs(np.concatenate([np.array(t)[:, 0] - clip.starts for clip, t in zip(clips, all_times, strict=True)]))
    assert errors.mean() < mean
    assert np.percentile(errors, 95) < high


async def test_good_speech_is_timed_and_not_doubted(aligner, clips):
    assert (aligner.knows("en"), aligner.knows("de")) == (True, False)
    alignments = [await aligner.align(clip.spoken, clip.samples, urgent=False) for clip in clips]
    assert [alignment.verdict.doubt for alignment in alignments] == [None] * len(clips)
    assert_near(clips, [alignment.word_times for alignment in alignments], 0.05, 0.12)


async def test_good_speech_is_timed_and_not_doubted_without_a_model(clips):
    assert_near(clips, [estimate_times(clip.spoken, envelope_of(clip.samples)) for clip in clips], 0.15, 0.4)
    for clip in clips:
        assert check_heuristics(clip.spoken, len(clip.spoken) / 14, envelope_of(clip.samples)).doubt is None


async def test_spliced_faults_are_named(aligner, clips):
    clip = clips[2]
    takes = [
        ("missing_words", [clip.cut(0, 3), clip.cut(5)]),
        ("missing_words", [clip.cut(0, 9)]),
        ("missing_words", [silence(3)]),
        ("repeated_words", [clip.cut(0, 9), clip.cut(7)]),
        ("other_words", [clips[1].samples]),
    ]
    for doubt, pieces in takes:
        assert (await aligner.align(clip.spoken, np.concatenate(pieces), urgent=True)).verdict.doubt == doubt


async def test_a_tags_sound_is_neither_doubted_nor_given_to_a_word(aligner, clips):
    clip = clips[1]
    samples = np.concatenate([clip.cut(0, 6), hiss(0.8), silence(0.2), clip.cut(6)])
    alignment = await aligner.align(clip.spoken.replace("Nobody", "<sigh> Nobody"), samples, urgent=True)
    assert alignment.verdict.doubt is None
    assert [time.start for time in alignment.word_times[6:8]] == pytest.approx(
        clip.starts[6] + np.array([0, 1]), abs=0.12
    )


async def test_what_cannot_be_heard_is_not_doubted(aligner, clips):
    for spoken, samples in [("Hello.", silence(0)), ("Hello.", silence(61)), ("你好", clips[0].samples)]:
        assert await aligner.align(spoken, samples, urgent=True) is UNALIGNED


async def test_a_cancelled_call_leaves_the_aligner_working(aligner, clips):
    calls = [asyncio.create_task(aligner.align(clip.spoken, clip.samples, urgent=True)) for clip in clips]
    await asyncio.sleep(0)
    for call in calls[:-1]:
        call.cancel()
    assert (await calls[-1]).word_times
    assert all(call.cancelled() for call in calls[:-1])


async def test_a_batch_changes_nothing(clips, monkeypatch):
    from tts_server.alignment.aligner.network import CtcNetwork

    batches, logits = [], CtcNetwork.logits

    def record(network, clips):
        batches.append(logits(network, clips))
        return batches[-1]

    aligner = Aligner(MODEL, "cpu", batch_seconds=6)
    await aligner.start()
    monkeypatch.setattr(CtcNetwork, "logits", record)
    takes = [(clip.spoken, clip.samples[: 30_000 + 4_000 * turn]) for turn, clip in enumerate(clips)]
    try:
        alone = [await aligner.align(*take, urgent=False) for take in takes]
        together = await asyncio.gather(*(aligner.align(*take, urgent=False) for take in takes))
    finally:
        await aligner.close()
    assert together == alone
    assert max(map(len, batches)) > 1
    rows = [row for batch in batches for row in batch]
    assert all(map(np.array_equal, rows[: len(takes)], rows[len(takes) :]))


async def test_a_missing_card_is_explained():
    with pytest.raises(InvalidSettings, match="cuda:63"):
        await Aligner(MODEL, "cuda:63").start()
