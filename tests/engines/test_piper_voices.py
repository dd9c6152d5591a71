"""Piper voices that no setting names: `say` and Python load them, and a server does not."""

import asyncio
import threading
from pathlib import Path

import pytest

from tests.engines.fake_piper import Network
from tests.support.service import audio_of, running_service, speak, until
from tts_server import Synthesizer
from tts_server.cli import main
from tts_server.config.settings import Settings
from tts_server.engines.piper import loading
from tts_server.engines.piper.engine import PiperEngine
from tts_server.errors import InvalidInput, ModelUnavailable
from tts_server.speech.options import Options
from tts_server.speech.request import LOCAL_STREAM, SOCKET

JOHN = "en_US-john-medium"
TEXT = 'She said, "Come in."\nBob: Thank you.'


@pytest.fixture
def networks(monkeypatch):
    """The stand-in for each voice that has been loaded, by its source."""
    networks = {}
    monkeypatch.setattr(loading, "fetch", Path)
    monkeypatch.setattr(loading, "load", lambda path: networks.setdefault(str(path), Network(24_000)).voice)
    monkeypatch.setattr(loading, "fingerprint", str)
    return networks


@pytest.mark.parametrize(
    ("text", "options", "source"),
    [
        (TEXT, {"cast": {"Bob": JOHN}}, JOHN),
        (TEXT, {"cast": {"Bob": "own/Bass.onnx"}}, "own/Bass.onnx"),
        (TEXT, {"dialogue_voice": "EN_us-John-medium"}, JOHN),
        (TEXT, {"voice": JOHN}, JOHN),
        (f'Well. <voice name="{JOHN}">Thank you.</voice>', {}, JOHN),
    ],
)
def test_a_running_synthesizer_loads_a_voice_wherever_it_is_named(networks, tmp_path, text, options, source):
    with Synthesizer(engine="piper") as tts:
        assert list(networks) == [loading.DEFAULT_VOICE]
        tts.save(text, tmp_path / "speech.wav", **options)
    assert list(networks) == [loading.DEFAULT_VOICE, source] and networks[source].calls


def test_a_text_cannot_name_a_file(networks, tmp_path):
    with Synthesizer(engine="piper") as tts, pytest.raises(InvalidInput, match="cannot name a voice's file"):
        tts.save('<voice name="/any/file.onnx">Hello.</voice>', tmp_path / "speech.wav")
    assert list(networks) == [loading.DEFAULT_VOICE]


def test_an_unknown_name_is_answered_with_the_ways_to_name_a_voice(networks):
    with Synthesizer(engine="piper") as tts, pytest.raises(InvalidInput, match="Or name any Piper voice") as caught:
        tts.stream(TEXT, cast={"Bob": "john"})
    assert (caught.value.code, caught.value.field) == ("unknown_voice", "cast")


def test_a_book_keeps_its_recordings_when_its_cast_is_put_in_the_setting(networks, tmp_path, capsys):
    (book := tmp_path / "play.md").write_text(f"# A play\n\n{TEXT}")
    say = ["say", "--engine=piper", f"--file={book}", f"--output={tmp_path}/play.wav", f'--cast={{"Bob": "{JOHN}"}}']
    assert main(say) == 0
    assert len(networks.pop(JOHN).calls) == 1
    assert main([*say, f"--voices={loading.DEFAULT_VOICE},{JOHN}"]) == 0
    assert networks[JOHN].calls == []


def test_the_setting_voice_need_not_be_among_the_voices():
    voices = PiperEngine(Settings(voices=["own/alto.onnx"], voice=JOHN)).voices
    assert ([voice.name for voice in voices], voices.default.name) == (["alto", JOHN], JOHN)


@pytest.mark.parametrize("name", [JOHN, "own/bass.onnx"])
async def test_a_server_loads_nothing_that_a_request_names(networks, name):
    async with running_service(PiperEngine(Settings()), calibrate=False) as service:
        for text, options in [
            (TEXT, Options(voice=name)),
            (TEXT, Options(dialogue_voice=name)),
            (TEXT, Options(cast={"Bob": name})),
            (f'<voice name="{name}">Hello.</voice>', Options()),
        ]:
            with pytest.raises(InvalidInput, match="Unknown voice"):
                await audio_of(speak(service, text, options, SOCKET))
    assert list(networks) == [loading.DEFAULT_VOICE]


async def test_a_download_is_made_once_and_holds_up_no_other_voice(networks, monkeypatch):
    def fetch(source):
        fetched.append(source)
        arrived.wait(30)
        return Path(source)

    fetched, arrived, engine = [], threading.Event(), PiperEngine(Settings())
    engine.trust_callers()
    async with running_service(engine, calibrate=False) as service:
        monkeypatch.setattr(loading, "fetch", fetch)
        waiting = asyncio.gather(*(audio_of(speak(service, text, Options(voice=JOHN), LOCAL_STREAM)) for text in "AB"))
        await until(lambda: fetched)
        assert await audio_of(speak(service, "Hello.", Options(), LOCAL_STREAM))
        arrived.set()
        assert all(await waiting) and fetched == [JOHN]


@pytest.mark.slow
@pytest.mark.model
def test_a_real_voice_comes_from_the_hub_and_a_missing_file_is_named(tmp_path):
    with Synthesizer(engine="piper") as tts:
        assert b"".join(tts.stream("Hello.", seed=1, voice=JOHN)) != b"".join(tts.stream("Hello.", seed=1))
        with pytest.raises(ModelUnavailable, match=r"bass\.onnx"):
            tts.save(TEXT, tmp_path / "speech.wav", dialogue_voice=str(tmp_path / "bass.onnx"))
