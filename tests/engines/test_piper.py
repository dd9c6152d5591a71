import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from testbed.sockets import stream_client
from tests.support.hearing import SEED, assert_heard, words_heard
from tests.support.service import audio_of, running_service, speak, until
from tts_server import Synthesizer
from tts_server.config.settings import Settings
from tts_server.engines.piper.engine import PiperEngine
from tts_server.engines.piper.loading import NOISE_INPUT, take_noise_as_input
from tts_server.engines.piper.synthesis import NoisySession, synthesize
from tts_server.errors import InvalidSettings, ModelUnavailable
from tts_server.speech.options import MAX_SEED, Options
from tts_server.speech.request import HTTP_FILE, SOCKET

PARAGRAPH = (
    "The old library stands at the end of the street, behind a row of tall trees. Every morning the doors open "
    "early, and people come in to read the news. <laugh> Some of them stay all day! When the rain is heavy, the "
    "children sit by the window and wait for a story."
)


@pytest.fixture(scope="module")
def tts():
    with Synthesizer(engine="piper", cache_mb=0) as tts:
        yield tts


@pytest.mark.slow
@pytest.mark.model
def test_whisper_hears_a_paragraph(tts, tmp_path):
    result = tts.save(PARAGRAPH, tmp_path / "paragraph.wav", seed=SEED)
    assert (result.reason, len(result.segments)) == ("complete", 2)
    heard = words_heard((tmp_path / "paragraph.wav").read_bytes())
    assert "laugh" not in heard
    assert_heard(heard, PARAGRAPH.replace("<laugh>", ""))


@pytest.mark.slow
@pytest.mark.model
def test_dictated_phonemes_are_heard_in_place_of_the_spelling(tts, tmp_path):
    text = (
        'I like <phoneme ph="ˈhʌni">stone</phoneme> bread, <<t|ə|ˈ|m|eɪ|t|oʊ>> soup, and '
        r'\{"word": "glass", "pronounce": "ˈlɛmən"\} cake.'
    )
    result = tts.save(text, tmp_path / "food.wav", seed=SEED)
    heard = words_heard((tmp_path / "food.wav").read_bytes())
    assert heard == ["i", "like", "honey", "bread", "tomato", "soup", "and", "lemon", "cake"]
    seconds = {word.text: word.end - word.start for word in result.words}
    assert min(seconds["stone"], seconds["glass"]) > 0.2


@pytest.mark.slow
@pytest.mark.model
@pytest.mark.parametrize("mark", ["... ", "…", "—"])
def test_an_ellipsis_or_a_dash_is_heard_as_a_pause(tts, tmp_path, mark):
    before, after = tts.save(f"I was going{mark}never mind.", tmp_path / "pause.wav", seed=SEED).words[2:4]
    assert after.start - before.end > 0.1


@pytest.mark.slow
@pytest.mark.model
def test_a_seed_gives_the_same_samples_whatever_else_is_spoken_and_in_another_process(tts, piper_server):
    def say(seed):
        return b"".join(tts.stream(text, seed=seed))

    text = "Yes. Go on."
    first = say(7)
    with ThreadPoolExecutor(5) as pool:
        again, *others = pool.map(say, [7, 0, MAX_SEED, None, None])
    with stream_client(piper_server) as client:
        assert first == again == client.speak(text, seed=7).audio
    assert len({first, *others}) == 5


def test_a_network_reads_its_noise_in_order_and_starts_again_at_the_end():
    import onnx.parser
    import onnxruntime

    network = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 15]>
        voice (float[2, N] short, float[M] long) => (float[2, N] first, float[M] second) {
            first = RandomNormalLike<dtype = 1>(short)
            second = RandomNormalLike(long)
        }"""
    )
    take_noise_as_input(network.graph)
    inputs = {"short": np.zeros((2, 2), "f"), "long": np.zeros(5, "f"), NOISE_INPUT: np.arange(10, 17, dtype="f")}
    first, second = onnxruntime.InferenceSession(network.SerializeToString()).run(None, inputs)
    assert (first.tolist(), second.tolist()) == ([[10, 11], [12, 13]], [14, 15, 16, 10, 11])


@pytest.mark.slow
@pytest.mark.model
async def test_a_listener_does_not_queue_behind_a_file():
    async with running_service(PiperEngine(Settings()), calibrate=False) as service:
        book = speak(service, f"{PARAGRAPH}\n\n" * 10, Options(), HTTP_FILE)
        saving = asyncio.create_task(audio_of(book))
        await until(lambda: service.load.in_flight == 8)
        assert await audio_of(speak(service, "Hello.", Options(), SOCKET))
        assert len(book.output.segments) < 3
        book.cancel()
        await saving


@pytest.mark.slow
@pytest.mark.model
def test_a_script_may_end_in_mid_stream():
    script = "import tts_server; audio = tts_server.Synthesizer(engine='piper').stream('Hi there. ' * 40); next(audio)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, "Traceback" in run.stderr) == (0, False), run.stderr


@pytest.mark.slow
@pytest.mark.model
async def test_a_start_sweeps_and_onnx_runtime_obeys_a_stop(tmp_path, monkeypatch):
    (abandoned := tmp_path / "tts-scratch-deaddead").mkdir(0o700)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    engine = PiperEngine(Settings())
    await engine.start(lambda _: None)
    assert not abandoned.exists()
    model = engine._loaded[engine.voices.default.name]
    session = NoisySession(model.session)
    parts = synthesize(model, session, "One. Two.")
    assert not next(parts).is_last
    session.stop()
    with pytest.raises(Exception, match="terminate flag"):
        next(parts)
    await engine.close()


def test_voices_are_named_by_the_settings():
    voices = PiperEngine(Settings(voices=["de_DE-thorsten-low", "own/alto.onnx"], voice="ALTO")).voices
    assert [(voice.name, voice.language) for voice in voices] == [("de_DE-thorsten-low", "de"), ("alto", "en")]
    assert voices.default.name == "alto"


def test_an_orpheus_voice_is_explained():
    with pytest.raises(InvalidSettings, match="need the vllm or the remote engine"):
        PiperEngine(Settings(voice="tara"))


def test_a_missing_voice_file_is_named(tmp_path):
    with pytest.raises(ModelUnavailable, match=r"alto\.onnx"):
        Synthesizer(engine="piper", model=tmp_path / "alto.onnx")
