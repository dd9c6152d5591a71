"""The options for delivery, as a user of Python or of the server gives them."""

import asyncio
import base64
import io
import threading

import mutagen.mp3
import mutagen.mp4
import pyloudnorm
import pytest
import soundfile

from tests.support.books import silence_at_the_ends
from tests.support.hearing import decode
from tts_server import AsyncSynthesizer, Synthesizer
from tts_server.errors import InvalidInput, StorageError
from tts_server.export.parts import FrameEncoder
from tts_server.speech.options import Options, parse
from tts_server.speech.utterance import Utterance

pytestmark = pytest.mark.usefixtures("tones")

TEXT = "A first paragraph.\n\nAnd then a second."


def test_python_saves_at_a_loudness(tmp_path):
    with Synthesizer() as tts:
        plain, levelled = tts.save(TEXT, tmp_path / "a.wav"), tts.save(TEXT, tmp_path / "b.wav", loudness=-23)
        tts.save(TEXT, tmp_path / "c.m4b")
        with pytest.raises(StorageError, match="Cannot write"):
            tts.save(TEXT, tmp_path / "missing/a.m4b")
    samples, rate = soundfile.read(tmp_path / "b.wav")
    assert pyloudnorm.Meter(rate).integrated_loudness(samples) == pytest.approx(-23, abs=0.2)
    assert (len(samples), levelled.words) == (soundfile.info(tmp_path / "a.wav").frames, plain.words)
    assert mutagen.mp4.MP4(tmp_path / "c.m4b").info.length == pytest.approx(plain.duration, abs=0.05)
    assert len([*tmp_path.iterdir()]) == 3


def test_acx_moves_the_words_with_the_speech(tone_server):
    body = {"text": f"[pause 3s] {TEXT} [pause 9s]", "loudness": "ACX", "timestamps": True}
    reply = tone_server.http.post("/v1/synthesize", json=body).raise_for_status().json()
    assert (reply["format"], reply["sample_rate"]) == ("mp3", 44_100)
    samples = decode(base64.b64decode(reply["audio"]))
    before, after = silence_at_the_ends(samples, 24_000)
    assert 0.5 <= before <= 1 and 1 <= after <= 5
    assert reply["words"][0]["text"] == "A"
    for spoken in (reply["words"], reply["segments"]):
        assert spoken[0]["start_ms"] / 1000 == pytest.approx(before, abs=0.03)
        assert spoken[-1]["end_ms"] / 1000 == pytest.approx(len(samples) / 24_000 - after, abs=0.03)


@pytest.mark.parametrize(("bitrate", "sample_rate"), [(32, 24_000), (160, 24_000), (192, 44_100)])
def test_files_and_streams_have_the_bitrate(tone_server, bitrate, sample_rate):
    options = {"format": "mp3", "bitrate": bitrate}
    with Synthesizer() as tts:
        streamed = b"".join(tts.stream("Hello.", **options))
    for data in (streamed, tone_server.http.post("/v1/synthesize", json={"text": "Hello.", **options}).content):
        info = mutagen.mp3.MP3(io.BytesIO(data)).info
        assert (info.bitrate, info.sample_rate) == (pytest.approx(1000 * bitrate, rel=0.01), sample_rate)


@pytest.mark.parametrize(("options", "field"), [({"loudness": -16}, "loudness"), ({"format": "m4a"}, "format")])
def test_a_stream_refuses_what_needs_a_file(options, field):
    with Synthesizer() as tts, pytest.raises(InvalidInput, match="Ask for a file") as refusal:
        list(tts.stream(TEXT, **options))
    assert refusal.value.field == field


@pytest.mark.parametrize(
    ("options", "field", "advice"),
    [
        ({"loudness": 16}, "loudness", "-40 to -10, podcast or acx"),
        ({"loudness": "loud"}, "loudness", "podcast or acx"),
        ({"loudness": float("nan")}, "loudness", "podcast or acx"),
        ({"loudness": -16, "volume": 2}, "volume", "Leave one"),
        ({"loudness": "acx", "sample_rate": 24_000}, "sample_rate", "44100"),
        ({"loudness": "acx", "bitrate": 128}, "bitrate", "192 or more"),
        ({"bitrate": 64_000, "format": "mp3"}, "bitrate", "320"),
        ({"bitrate": 64, "format": "flac"}, "bitrate", "mp3, opus, aac"),
        ({"bitrate": 100, "format": "mp3"}, "bitrate", "96, 112"),
        ({"bitrate": 128, "format": "mp3", "sample_rate": 8_000}, "bitrate", "56, 64[.]"),
        ({"bitrate": 192, "format": "m4b", "sample_rate": 16_000}, "bitrate", "16 to 96"),
    ],
)
def test_bad_options(options, field, advice):
    with pytest.raises(InvalidInput, match=advice) as refusal:
        parse(Options, options).encoding()
    assert refusal.value.field == field


def test_a_flag_gives_loudness_as_text():
    assert parse(Options, {"loudness": "-19.5"}, from_strings=True).loudness == -19.5


async def test_a_cancel_after_the_last_word_leaves_no_file(tmp_path, monkeypatch):
    encoding, cancelled, encode = threading.Event(), threading.Event(), FrameEncoder.encode

    def wait_for_the_cancel(*arguments):
        encoding.set()
        cancelled.wait(10)
        return encode(*arguments)

    monkeypatch.setattr(FrameEncoder, "encode", wait_for_the_cancel)
    monkeypatch.setattr(Utterance, "cancel", lambda self, cancel=Utterance.cancel: (cancel(self), cancelled.set()))
    async with AsyncSynthesizer() as tts:
        saving = asyncio.create_task(tts.save(TEXT, tmp_path / "a.m4a"))
        assert await asyncio.to_thread(encoding.wait, 10)
        saving.cancel()
        await asyncio.gather(saving, return_exceptions=True)
    assert not [*tmp_path.iterdir()]
