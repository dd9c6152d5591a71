"""What markup asks for, from the text to the engine and back."""

import numpy as np
import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.support.hearing import SEED, words_heard
from tests.support.live_app import live_app
from tests.support.service import audio_of, running_service, speak
from tests.text.reading import said, segments
from tts_server import Synthesizer
from tts_server.alignment.captions import cues_of
from tts_server.books.recordings import RecordingKeys
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidInput
from tts_server.speech.options import Options, parse
from tts_server.speech.request import HTTP_FILE, HTTP_STREAM
from tts_server.speech.text_input import SLICE_LENGTH
from tts_server.text.split.blocks import BlockReader


def two_languages():
    engine = ToneEngine(tells_words=True)
    english = [Voice(name, "en", frozenset({"laugh"})) for name in ("tara", "leo")]
    engine.voices = Voices([*english, Voice("jana", "de", frozenset({"räuspern laut"}))])
    return engine


async def asked(service, text, **options):
    """The voice and the text of each request that reaches the engine."""
    service.engine.requests.clear()
    await audio_of(speak(service, text, Options(**options), HTTP_FILE))
    return [(request.voice.name, request.text) for request in service.engine.requests]


@pytest.mark.parametrize(("language", "two"), [(None, "Two."), ("en-US", "Two."), ("fr", "Deux.")])
async def test_a_voice_of_another_language_brings_its_own(language, two):
    async with running_service(two_languages(), calibrate=False) as service:
        text = '2 <voice name="JANA">2 <räuspern laut></voice>\n\n<voice name="leo">2</voice>'
        _, *later = await asked(service, text, language=language)
    assert later == [("jana", "zwei <räuspern laut>."), ("leo", two)]


async def test_the_cache_tells_voices_speeds_and_volumes_apart():
    async with running_service(two_languages(), calibrate=False, cache_mb=10) as service:
        assert await asked(service, "Hi.") == [("tara", "Hi.")]
        assert await asked(service, '<voice name="leo">Hi.</voice>') == [("leo", "Hi.")]
        assert await asked(service, '<speed ratio="2"/>Hi.') == await asked(service, '<volume ratio="0"/>Hi.') != []
        assert await asked(service, "Ann: Hi.", cast={"Ann": "leo"}) == await asked(service, "Hi.", speed=2) == []


async def test_speed_and_volume_are_heard():
    text = '<prosody rate="200%" volume="silent">Hello there.</prosody> <volume ratio="0.25"/>Bye.'
    async with running_service(ToneEngine(), calibrate=False) as service:
        audio = await audio_of(utterance := speak(service, text, Options(volume=2, trim_silence=False), HTTP_FILE))
    samples, first = np.frombuffer(audio, "<i2") / 32767, utterance.output.segments[0]
    assert first.end == pytest.approx(len(tone_pcm("Hello there.")) / 48_000 / 2, rel=0.05)
    assert (samples[: round(first.end * 24_000)].max(), samples.max()) == (0, pytest.approx(0.15, abs=0.001))


async def test_words_captions_and_heard_text_are_as_written():
    text = (
        '<speak>Use <spell>A1</spell> on <sub alias="the web">WWW</sub><mark name="m"/> now. '
        '<voice name="jana">Ja <räuspern laut> 2.</voice></speak>'
    )
    async with running_service(two_languages(), calibrate=False) as service:
        await audio_of(utterance := speak(service, text, Options(), HTTP_FILE))
        rules = service.rules_for(Options())
    output, words = utterance.output, utterance.output.words()
    assert [word.text for word in words] == ["Use", "A1", "on", "WWW", "now", "Ja", "2"]
    assert all(word.text == text[word.text_start : word.text_end] for word in words)
    cues = cues_of(output.timeline.timed_segments(), rules)
    assert [cue.text for cue in cues] == ["Use A1 on WWW now.", "Ja 2."]
    assert output.text_heard(words[1].end - 0.1) == "Use"
    assert output.text_heard(words[3].end) == 'Use <spell>A1</spell> on <sub alias="the web">WWW</sub>'
    assert output.text_heard(words[5].end).endswith(" now. Ja")


async def test_hidden_text_is_in_no_word_caption_or_heard_text():
    text = (
        'A secret.</think>One moment.<tool_call>{"secret": 1}</tool_call>It is, <think>a secret</think> I fear, '
        'to<!-- secret -->day.<|im_end|><tool_call>{"secret'
    )
    async with running_service(two_languages(), calibrate=False) as service:
        await audio_of(utterance := speak(service, text, Options(), HTTP_FILE))
        rules = service.rules_for(Options())
    output, shown = utterance.output, "One moment. It is, I fear, today."
    assert output.text_heard(output.duration) == shown
    assert " ".join(cue.text for cue in cues_of(output.timeline.timed_segments(), rules)) == shown
    assert [word.text for word in output.words()] == ["One", "moment", "It", "is", "I", "fear", "today"]


@pytest.mark.parametrize(("takes_phonemes", "count"), [(True, 2), (False, 1)])
async def test_phonemes_tell_segments_apart_only_for_a_voice_that_takes_them(takes_phonemes, count):
    engine = ToneEngine()
    engine.voices = Voices([Voice("tara", takes_phonemes=takes_phonemes)])
    texts = [f'I <phoneme ph="{ipa}">read</phoneme> it.' for ipa in ("ɹɛd", "ɹiːd", "ɹɛd")]
    async with running_service(engine, calibrate=False, cache_mb=10) as service:
        requests = [request for text in texts for request in await asked(service, text)]
        keys = RecordingKeys(service, Options())
    assert requests == [("tara", "I read it.")] * count
    assert len({keys.line(segments(text)[0]).key for text in texts}) == count


async def test_bad_markup_at_the_end_of_a_short_text_is_refused_before_any_speech():
    async with running_service(ToneEngine(), calibrate=False) as service:
        service.engine.requests.clear()
        utterance = speak(service, f'{"All is well. " * 700}<voice name="nobody">', Options(), HTTP_STREAM)
        with pytest.raises(InvalidInput, match="Unknown voice 'nobody'"):
            await utterance.__aenter__()
        assert service.engine.requests == []


@pytest.mark.parametrize(("field", "value"), [("cast", {"Ann": "leo", "Bo": "nobody"}), ("dialogue_voice", "nobody")])
async def test_an_unknown_voice_is_refused_at_once_though_the_text_never_needs_it(field, value):
    async with running_service(ToneEngine(), calibrate=False) as service:
        with pytest.raises(InvalidInput, match="Choose one of: tara") as refusal:
            speak(service, "Hi.", Options(**{field: value}), HTTP_FILE)
    assert (refusal.value.code, refusal.value.field) == ("unknown_voice", field)


@pytest.mark.parametrize(
    "cast", ["Ann", {" ": "leo"}, {"Ann:": "leo"}, {"A": 1}, dict.fromkeys(map(str, range(201)), "leo")]
)
def test_a_bad_cast_is_named(cast):
    with pytest.raises(InvalidInput, match="cast"):
        parse(Options, {"cast": cast})


@pytest.mark.slow
@pytest.mark.model
def test_spelled_letters_are_heard_as_letters(tmp_path):
    with Synthesizer(engine="piper") as tts:
        tts.save("Your booking code is <spell>AKAWA</spell> for today.", tmp_path / "code.wav", seed=SEED)
    heard = words_heard((tmp_path / "code.wav").read_bytes())
    assert "".join(heard[heard.index("is") + 1 : -2]) == "akawa", heard


@pytest.mark.slow
@pytest.mark.parametrize("text", ["It is <spell>ABACA</spell> now.", 'Is <spell>A1A</spell> or "<spell>A</spell>" it?'])
def test_piper_says_no_spelled_a_as_the_article(text):
    """Whisper would write both sounds as "a"."""
    from piper.phonemize_espeak import EspeakPhonemizer

    (phonemes,) = EspeakPhonemizer().phonemize("en-us", said(text))
    assert "".join(phonemes).count("eɪ") == 3


@pytest.mark.parametrize("sentences", [300, 3_000], ids=["at the end", "at its limit"])
async def test_markup_that_is_never_closed_is_given_back_a_slice_at_a_time(sentences, monkeypatch):
    lengths, feed = [], BlockReader.feed
    monkeypatch.setattr(BlockReader, "feed", lambda reader, text: lengths.append(len(text)) or feed(reader, text))
    async with live_app() as app:
        reply = await app.http.post("/v1/text", json={"text": "Look. <!-- " + "It goes on and on. " * sentences})
    assert sum(segment["spoken"].count("It goes on and on.") for segment in reply.json()["segments"]) == sentences
    assert max(lengths) <= SLICE_LENGTH
