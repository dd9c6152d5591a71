import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st

from tests.alignment.made_speech import rumble
from tests.support.hearing import loudest_pitch
from tts_server.audio.pcm import SAMPLE_RATE, to_pcm16
from tts_server.audio.playhead import Playhead
from tts_server.audio.stages import OpeningHold, StageChain
from tts_server.audio.tempo import Tempo
from tts_server.audio.trim import SilenceTrimmer


def noise(seconds, level):
    return np.random.default_rng(0).normal(0, level, round(seconds * SAMPLE_RATE)).astype(np.float32)


def through(stage, samples, size=2048):
    pieces = [stage.process(samples[start : start + size]) for start in range(0, len(samples), size)]
    return np.concatenate([*pieces, stage.flush()])


@given(size=st.integers(100, 30_000))
@limits(max_examples=20)
def test_opening_noise_goes_and_a_soft_consonant_stays(size):
    speech = np.concatenate([noise(0.12, 0.007), noise(0.5, 0.06)])
    trimmed = through(SilenceTrimmer(), np.concatenate([noise(0.6, 0.003), speech]), size)
    assert len(trimmed) == len(speech) + 0.03 * SAMPLE_RATE
    assert np.array_equal(trimmed[-len(speech) :], speech)


def test_the_loudest_rumble_is_not_taken_for_a_consonant():
    assert len(through(SilenceTrimmer(), np.concatenate([rumble(1.3), noise(0.5, 0.06)]))) == 0.53 * SAMPLE_RATE


@pytest.mark.parametrize(
    "samples",
    [
        noise(0.5, 0.06),
        noise(0.3, 0.003),
        noise(0.001, 0.06),
        np.concatenate([noise(3, 0.008), noise(1, 0.06)]),
        np.concatenate([noise(0.2, 0.06), noise(1, 0), noise(0.2, 0.06)]),
    ],
    ids=["speech at once", "quiet throughout", "tiny", "a long whisper", "a pause within"],
)
def test_nothing_else_is_trimmed(samples):
    assert np.array_equal(through(SilenceTrimmer(), samples), samples)


@pytest.mark.parametrize("speed", [0.25, 0.5, 0.8, 1.5, 2, 4])
def test_tempo_changes_the_length_and_keeps_the_pitch(speed):
    tone = np.sin(2 * np.pi * 440 * np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE).astype(np.float32) / 2
    changed = through(Tempo(speed), tone)
    assert len(changed) == pytest.approx(len(tone) / speed, rel=0.04)
    assert loudest_pitch(changed) == pytest.approx(440, abs=4)


def test_a_hold_releases_once_it_covers_the_wait_and_never_holds_again():
    hold = OpeningHold(lambda: 0.1)
    assert [len(hold.process(noise(seconds, 1))) for seconds in (0.06, 0.06, 0.01)] == [0, 2880, 240]


def test_a_chain_flushes_each_stage_through_the_next():
    quiet = noise(0.2, 0.001)
    assert np.array_equal(through(StageChain([SilenceTrimmer(), OpeningHold(lambda: 5)]), quiet), quiet)


def test_a_chunk_is_late_once_the_player_is_dry(monkeypatch):
    now = 10.0
    monkeypatch.setattr("time.monotonic", lambda: now)
    playhead = Playhead()
    assert not playhead.add(1, now)
    now = 10.75
    assert playhead.lead == 0.25
    assert not playhead.add(1, now)
    now = 12.5
    assert playhead.add(1, now)
    now = 20
    playhead.excuse_gap()
    assert not playhead.add(1, now)


def test_samples_beyond_full_scale_clip():
    assert np.frombuffer(to_pcm16(np.array([-2, 0, 2], np.float32)), "<i2").tolist() == [-32767, 0, 32767]
