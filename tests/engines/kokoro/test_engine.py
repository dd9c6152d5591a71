"""The engine with real espeak and ONNX Runtime, on a tiny network."""

import asyncio
import threading
import time

import numpy as np
import pytest

from tests.engines.fake_hub import fake_hub
from tests.engines.kokoro.fake import LEVELS, SAMPLES_PER_ID, fill, model_files
from tests.support.service import audio_of, running_service, speak
from tts_server import Synthesizer
from tts_server.audio.pcm import from_pcm16
from tts_server.cli import main
from tts_server.config.settings import Settings
from tts_server.engines.base import Feedback, SegmentRequest
from tts_server.engines.kokoro.engine import KokoroEngine
from tts_server.engines.kokoro.synthesis import MAX_PHONEMES, phoneme_edges
from tts_server.engines.registry import choose_engine
from tts_server.errors import InvalidInput, InvalidSettings, ModelUnavailable
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_FILE, SOCKET

TURN = "Thanks for holding on, I have found the order that you asked about."


@pytest.fixture
def folder(tmp_path):
    return fill(tmp_path / "model")


@pytest.fixture
async def service(folder):
    async with running_service(KokoroEngine(Settings(model=folder)), calibrate=False) as service:
        yield service


async def say(service, text, delivery=HTTP_FILE, **options):
    utterance = speak(service, text, Options(**options), delivery)
    return from_pcm16(await audio_of(utterance)), utterance.output


def test_the_hub_has_every_voice_but_the_japanese_and_chinese_ones():
    voices = KokoroEngine(Settings()).voices
    assert (len(list(voices)), voices.default.name) == (54 - 5 - 8, "af_heart")
    assert {voice.language for voice in voices} == {"en-US", "en-GB", "es", "fr", "hi", "it", "pt-BR"}


@pytest.mark.parametrize(
    ("settings", "default"),
    [
        ({"language": "es"}, "ef_dora"),
        ({"language": "en_gb"}, "bf_emma"),
        ({"language": "pt-PT"}, "pf_dora"),
        ({"voices": ["am_puck", "af_heart"]}, "am_puck"),
        ({"voices": ["am_puck"], "voice": "AF_Heart(2) + af_bella"}, "af_heart(2)+af_bella"),
    ],
)
def test_the_settings_choose_the_default_voice(settings, default):
    assert KokoroEngine(Settings(**settings)).voices.default.name == default


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"voice": "tara"}, "Kokoro's voices are: af_alloy"),
        ({"voices": ["zf_xiaobei"]}, "is for Chinese"),
        ({"language": "de"}, "cannot speak the language 'de'"),
    ],
)
def test_wrong_settings_are_explained(settings, message):
    with pytest.raises(InvalidSettings, match=message):
        KokoroEngine(Settings(**settings))


@pytest.mark.parametrize(
    ("settings", "engine"),
    [
        ({"voice": "af_heart"}, "kokoro"),
        ({"voices": ["bf_emma(2)+af_sky"]}, "kokoro"),
        ({"model": "models/Kokoro-82M-v1.0-ONNX/"}, "kokoro"),
        ({"voice": "af_ZA-anna-low"}, "piper"),
        ({"voice": "if_only.onnx"}, "piper"),
        ({"voice": "af_heart", "model": "kokoro-fan/orpheus"}, "vllm"),
        ({"voice": "af_heart", "engine_url": "http://127.0.0.1:1"}, "remote"),
    ],
)
def test_its_own_names_choose_the_engine(settings, engine):
    assert choose_engine(Settings(**settings))[0] == engine


@pytest.mark.parametrize(
    ("name", "found", "language", "shares"),
    [
        ("af_heart+bf_emma", "af_heart+bf_emma", "en-US", [0.5, 0.5]),
        (" AF_heart ( 0.5 ) + bf_emma(1.50)", "af_heart(0.5)+bf_emma(1.5)", "en-GB", [0.25, 0.75]),
        ("af_sky+am_puck+af_sky(2)", "af_sky(3)+am_puck", "en-US", [0.75, 0.25]),
        ("ef_dora(2)", "ef_dora", "es", []),
        ("nova", "af_nova", "en-US", []),
        ("Fable", "bm_fable", "en-GB", []),
        ("alloy", "af_heart", "en-US", []),
    ],
)
def test_a_name_finds_its_voice_and_that_voice_s_name_finds_it_again(name, found, language, shares):
    voices = KokoroEngine(Settings()).voices
    voice = voices.find(name)
    assert (voice.name, voice.language, [share for _, share in voice.blend]) == (found, language, shares)
    assert voices.find(found) == voice


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("jf_alpha", "is for Japanese"),
        ("af_heart+zm_yunxi", "is for Chinese"),
        ("af_heart+", "A blend has"),
        ("af_heart(-1)+af_sky", "A blend has"),
        ("af_heart(nan)+af_sky", "A blend has"),
        ("+".join(["af_sky"] * 9), "up to 8"),
        ("af_heart(0)+af_sky", "more than 0"),
        ("af_heart+nobody", "Unknown voice"),
        ("../voices/af_heart", "Unknown voice"),
        ("af_heart" + " " * 200 + "x", "Unknown voice"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(InvalidInput, match=message) as caught:
        KokoroEngine(Settings()).voices.find(name, field="cast")
    assert (caught.value.code, caught.value.field) == ("unknown_voice", "cast")


def test_a_server_blends_only_what_its_settings_and_the_key_allow():
    engine = KokoroEngine(Settings(voices=["af_heart", "af_sky", "am_puck"]))
    of_key = engine.voices.offered({}, ["af_heart", "af_sky"], None)
    names = ["af_heart+af_sky", "af_heart+am_puck", "af_heart+af_bella", "af_bella"]
    assert [name in of_key for name in names] == [True, False, False, False]
    assert [name in engine.voices for name in names] == [True, True, False, False]
    engine.trust_callers()
    assert all(name in engine.voices for name in names)


@pytest.mark.parametrize(("voice", "level"), [("ann", 0.1), ("af_heart(3)+ef_dora", 0.75 * 0.2 + 0.25 * 0.6)])
async def test_a_voice_is_a_file_in_the_folder_or_a_weighted_mean(service, voice, level):
    samples, _ = await say(service, "Hello.", voice=voice)
    assert samples.max() == pytest.approx(level, abs=0.005)


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", np.full(256, np.nan, "f").tobytes()])
async def test_a_damaged_voice_fails_alone_until_it_is_mended(service, folder, content):
    (file := folder / "voices/am_onyx.bin").write_bytes(content)
    with pytest.raises(ModelUnavailable, match=r"am_onyx\.bin is not a Kokoro voice"):
        await say(service, "Hello.", voice="am_onyx")
    file.write_bytes(model_files()["voices/am_onyx.bin"])
    assert (await say(service, "Hello.", voice="am_onyx"))[0].max() == pytest.approx(LEVELS["am_onyx"], abs=0.005)


async def test_a_damaged_model_is_explained(folder):
    (folder / "onnx/model.onnx").write_bytes(b"nothing")
    with pytest.raises(ModelUnavailable, match="Cannot load Kokoro from"):
        await KokoroEngine(Settings(model=folder)).start(lambda _: None)


async def test_the_text_s_language_decides_the_phonemes(service):
    async def length(text, **options):
        return len((await say(service, text, **options))[0])

    spanish = await length("Hay agua.", voice="ef_dora")
    assert spanish == await length("Hay agua.", language="es") == await length('<lang xml:lang="es">Hay agua.</lang>')
    assert spanish != await length("Hay agua.") == await length('<lang xml:lang="de">Hay agua.</lang>')


@pytest.mark.parametrize(
    ("text", "language", "message"),
    [
        ("Guten Morgen.", "de", "cannot speak the language de"),
        ("今日はいい天気ですね。", "ja", "cannot speak the language ja"),
        ("今天的天气很好，我们去公园散步吧。", None, "cannot read"),
    ],
)
async def test_another_language_is_refused(service, text, language, message):
    with pytest.raises(InvalidInput, match=message):
        await say(service, text, language=language)


async def test_only_a_live_turn_starts_with_a_short_segment(service):
    (_, live), (_, file) = await say(service, TURN, SOCKET), await say(service, TURN)
    assert [len(live.segments), len(file.segments)] == [2, 1]
    assert [word.text for word in live.words()] == [word.text for word in file.words()]


@pytest.mark.slow
def test_a_call_s_next_reply_starts_short_again(folder):
    def replies():
        yield f"{TURN}\n\n"
        assert has_sounded.wait(30)
        time.sleep(2)  # At this speed, the first reply takes little more than a second.
        yield f"{TURN}\n\n"

    has_sounded = threading.Event()
    with Synthesizer(engine="kokoro", model=folder) as tts:
        for _ in (stream := tts.stream(replies(), speed=4)):
            has_sounded.set()
    assert len(stream.segments) == 4


async def test_no_call_is_long(service):
    request = SegmentRequest("wwwwwwwwww " * 5, service.engine.voices.default, 100)
    lengths = [len(chunk) / SAMPLES_PER_ID - 2 async for chunk in service.engine.speak(request, Feedback())]
    assert len(lengths) > 1 and max(lengths) <= MAX_PHONEMES


def test_a_pause_starts_and_ends_with_its_silence():
    """The ids are a start, "a, b." and an end, of 0.2 s each. There is sound from 0.1 to 0.3 s and 0.7 to 0.9 s."""
    times = np.arange(33_600) / 24_000
    audio = np.sin(9000 * times) * ((abs(times - 0.2) < 0.1) | (abs(times - 0.8) < 0.1))
    edges = phoneme_edges("a, b.", np.full(7, 8), audio)
    assert edges == pytest.approx([0.1, 0.3, 0.3, 0.7, 0.9, 0.9], abs=0.011)


async def test_a_fingerprint_follows_the_files_the_shares_and_the_language(folder):
    async def fingerprints():
        engine = KokoroEngine(Settings(model=folder))
        await engine.start(lambda _: None)
        voices = [*map(engine.voices.find, ["af_heart", "af_nova", "af_heart+af_nova", "af_heart(2)+af_nova"])]
        found = [await asyncio.to_thread(engine.fingerprint, voice) for voice in [*voices, voices[0].reading("fr")]]
        await engine.close()
        return np.array(found)

    first = await fingerprints()
    assert len(set(first)) == 5
    (folder / "voices/af_nova.bin").write_bytes(model_files()["voices/Ann.bin"])
    assert (await fingerprints() == first).tolist() == [True, False, False, False, True]
    (folder / "tokenizer.json").write_bytes(model_files()["tokenizer.json"] + b" ")
    assert not (await fingerprints() == first).any()


def test_the_commands_list_and_check_a_folder(folder, capsys):
    assert main(["voices", "--engine", "kokoro", "--model", str(folder)]) == 0
    listed, advice = capsys.readouterr()
    assert [line.split()[0] for line in listed.splitlines()] == sorted(LEVELS.keys() - {"jf_alpha"})
    assert "af_heart+af_bella" in advice
    assert main(["doctor", "--engine", "kokoro", "--model", str(folder)]) == 0


@pytest.mark.slow
def test_the_hub_is_asked_for_a_voice_when_it_is_first_needed_and_torch_is_not(tmp_path):
    script = """
import json, sys
import numpy as np
from tts_server import Synthesizer
with Synthesizer(engine="kokoro") as tts:
    peaks = [np.frombuffer(b"".join(tts.stream(text, voice="onyx")), "<i2").max() / 32768 for text in ("One.", "Two.")]
print(json.dumps([peaks, "torch" in sys.modules]))
"""
    with fake_hub(tmp_path, {name.rpartition("/")[2]: data for name, data in model_files().items()}) as hub:
        assert hub.run(script) == [pytest.approx([LEVELS["am_onyx"]] * 2, abs=0.005), False]
    assert [path.partition("/resolve/main/")[2] for path in hub.fetched if "/resolve/" in path] == [
        "onnx/model.onnx",
        "tokenizer.json",
        "voices/af_heart.bin",
        "voices/am_onyx.bin",
    ]
