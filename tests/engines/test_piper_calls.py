"""Real espeak, and a stand-in for the network that counts what each call is given."""

import asyncio
import threading
import time

import numpy as np
import pytest

from tests.engines.fake_piper import HOP, Network
from tests.support.service import audio_of, running_service, speak, until
from tts_server.config.settings import Settings
from tts_server.engines.base import ServiceState
from tts_server.engines.piper import loading
from tts_server.engines.piper.engine import PiperEngine
from tts_server.engines.piper.synthesis import MAX_PHONEMES
from tts_server.errors import EngineError
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, SOCKET

PHONEMES_PER_SECOND = 16
RATE = 2 * HOP * PHONEMES_PER_SECOND
SPELLED = "wwwwwwwwww " * 17


@pytest.fixture
def network(monkeypatch):
    network = Network(RATE, has_durations=False)
    monkeypatch.setattr(loading, "load", lambda _: network.voice)
    monkeypatch.setattr(loading, "fingerprint", str)
    return network


def piper_service(**settings):
    return running_service(PiperEngine(Settings(model="any.onnx", **settings)), calibrate=False, **settings)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (SPELLED, "complete"),
        (("สวัสดีครับ" * 20)[:196], "complete"),
        (("សួស្តីពិភពលោក" * 20)[:196], "complete"),
        ("Привет, как твои дела сегодня " * 6, "complete"),
        ("He said สวัสดี ครับ. Then he left.", "complete"),
        ("W " * 90, "complete"),
        ("See https://www.wwf.example/wxw/qwwz?w=ww for more. It helps.", "complete"),
        ("สวัสดี, " * 24, "truncated"),
    ],
    ids=["letters", "Thai", "Khmer", "Russian", "quote", "spelled", "address", "minutes of letters"],
)
async def test_no_call_is_long_and_only_minutes_of_one_segment_are_cut(network, text, reason):
    async with piper_service() as service:
        network.calls.clear()
        await audio_of(utterance := speak(service, text, Options(normalize_text=False), HTTP_FILE))
    assert (utterance.reason, max(network.calls) <= MAX_PHONEMES) == (reason, True)
    if reason == "truncated":
        assert 0 <= sum(network.calls) - 120 * PHONEMES_PER_SECOND <= MAX_PHONEMES


async def test_the_noise_is_standard_normal_and_new_for_each_call(network):
    async with piper_service() as service:
        network.noises.clear()
        await audio_of(speak(service, "The same again. The same again.", Options(seed=1), HTTP_FILE))
    first, second = network.noises
    assert (first.mean(), first.std(), np.corrcoef(first, second)[0, 1]) == pytest.approx((0, 1, 0), abs=0.05)


@pytest.mark.parametrize("dialect", ["en", "en-us"])
@pytest.mark.parametrize(
    ("text", "letters"),
    [
        ("It is <spell>ABACA</spell> for now.", 3),
        ('Is <spell>A1A</spell> or "<spell>A</spell>" it?', 3),
        ("Press <spell>A</spell> or <spell>1A</spell> to go on.", 2),
        ("The booking is AB12AC for now.", 2),
        ("A dog bit a boy in Once Upon A Time.", 0),
    ],
)
async def test_the_letter_a_is_not_said_as_the_article(network, dialect, text, letters):
    """Whisper would write both sounds as "a"."""
    network.voice.config.espeak_voice = dialect
    async with piper_service() as service:
        await audio_of(speak(service, text, Options(), HTTP_FILE))
    assert network.phonemes.count("eɪ") == letters


@pytest.mark.parametrize(
    "sentence", ["Type <spell>AB</spell> now.", "<spell>X9A</spell>?", '"<spell>FBI</spell>", I said.']
)
async def test_only_a_sentence_that_spells_has_less_noise(network, sentence):
    async with piper_service() as service:
        network.scales.clear()
        await audio_of(speak(service, f"Red, green, blue. {sentence} Thank you.", Options(), HTTP_FILE))
    own = network.voice.config
    before, spelling, after = np.array(network.scales) / (own.noise_scale, own.length_scale, own.noise_w_scale)
    assert [*before, spelling[1], *after] == pytest.approx([1] * 7)
    assert 0 < spelling[0] < 0.5 and 0 < spelling[2] < 0.5


async def test_an_ordinary_sentence_is_one_call(network):
    text = "Every morning the doors of the old library open early, " * 3 + "and people come in."
    async with piper_service() as service:
        network.calls.clear()
        await audio_of(speak(service, text, Options(), HTTP_FILE))
    assert network.calls == [len(sentence) for sentence in network.voice.phonemize(text)] == network.calls[:1]


async def test_a_listener_gets_in_between_the_calls_of_one_sentence(network):
    async with piper_service() as service:
        network.calls.clear()
        network.on_long_call = lambda _: time.sleep(0.1 * (service.load.in_flight == 1 and min(network.calls) > 100))
        long = asyncio.create_task(audio_of(speak(service, SPELLED, Options(), HTTP_FILE)))
        await until(lambda: network.calls)
        await audio_of(speak(service, "Hello.", Options(), SOCKET))
        await long
    assert 0 < network.calls.index(min(network.calls)) < len(network.calls) - 1


async def test_a_listener_does_not_wait_for_the_call_that_a_file_has_begun(network):
    async with piper_service(stall_timeout=600) as service:
        network.calls.clear()
        answered = threading.Event()
        network.on_long_call = lambda _: answered.wait(30)
        long = asyncio.create_task(audio_of(speak(service, SPELLED, Options(), HTTP_FILE)))
        await until(lambda: network.calls)
        await asyncio.wait_for(audio_of(speak(service, "Hello.", Options(), SOCKET)), 20)
        answered.set()
        await long


@pytest.mark.parametrize("error", [RuntimeError, MemoryError, StopIteration])
@pytest.mark.parametrize("place", ["espeak", "network"])
async def test_whatever_is_raised_fails_one_segment(network, monkeypatch, place, error):
    def fail(*_):
        raise error

    async with piper_service() as service:
        with monkeypatch.context() as patch:
            patch.setattr(*((network, "run") if place == "network" else (network.voice, "phonemize")), fail)
            with pytest.raises(EngineError) as caught:
                await audio_of(speak(service, "Bad.", Options(), SOCKET))
        assert caught.value.code == "engine_error"
        assert await audio_of(speak(service, "Good.", Options(), SOCKET))


@pytest.mark.slow
async def test_an_endless_call_is_stopped_and_fails_alone(network):
    def hang(options):
        while not options.terminate:
            time.sleep(0.01)
        stopped.append(options)

    stopped, network.on_long_call = [], hang
    async with piper_service(stall_timeout=1) as service:
        network.calls.clear()
        endless = asyncio.create_task(audio_of(speak(service, SPELLED, Options(), SOCKET)))
        await until(lambda: network.calls)
        assert await audio_of(speak(service, "Hello.", Options(), SOCKET))
        assert not stopped
        with pytest.raises(EngineError, match="gave this segment no audio"):
            await endless
        await until(lambda: len(stopped) == 2)  # It was tried again.
        assert service.state is ServiceState.READY
