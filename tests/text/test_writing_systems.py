"""The refusal of text that a voice cannot read."""

import pytest

from tests.text.reading import segments
from tts_server.errors import InvalidInput
from tts_server.text.writing_systems import VoiceLanguages, WritingCheck

RUSSIAN = "Утром мы пошли на рынок и купили там свежей рыбы к обеду. "
ENGLISH = "In the morning we went to the market and bought some fish for lunch. "


def check_for(*languages, streamed=False):
    """A voice that the text names is called after its language."""
    return WritingCheck(lambda name: VoiceLanguages(name or "own", [name] if name else languages), streamed=streamed)


def judge(text, *languages, **rules):
    check = check_for(*languages)
    for segment in segments(text, language=languages[-1] if languages else "en", **rules):
        check.add(segment)
    check.finish()


@pytest.mark.parametrize(
    ("language", "text", "system"),
    [
        ("en", "Привет, мир!", "Cyrillic"),
        ("en_US", "Цена 1250 рублей, а доставка стоит 375.", "Cyrillic"),
        ("en", f"<speak><prosody rate='slow'>{RUSSIAN}</prosody></speak>", "Cyrillic"),
        ("de", ENGLISH + 3 * RUSSIAN, "Cyrillic"),
        ("ru", "Το πρωί πήγαμε στην αγορά.", "Greek"),
        ("he", "ذهبنا إلى السوق في الصباح.", "Arabic"),
        ("hi", "நாங்கள் சந்தைக்குச் சென்றோம்.", "Tamil"),
        ("en", "ตอนเช้าเราไปตลาด", "Thai"),
        ("ko", "早上我们去了市场。", "Chinese"),
        ("zh-Hans", "今朝、私たちは市場へ行きました。", "Japanese"),
    ],
)
def test_a_text_that_the_voice_cannot_read_is_refused(language, text, system):
    with pytest.raises(InvalidInput, match=f"mostly in {system} script, which the voice own cannot.*language") as error:
        judge(text, language)
    assert error.value.code == "unreadable_script"
    assert check_for(language).may_refuse(text)


@pytest.mark.parametrize(
    ("languages", "text"),
    [
        ("en", "α + β = π"),
        ("en", "Say спасибо."),
        ("en", "He wrote: «Я вас любил, любовь ещё, быть может»."),
        ("en", 3 * RUSSIAN + 3 * ENGLISH),
        ("en", f"Hello. <think>{3 * RUSSIAN}</think>"),
        ("hi", "Aap kaise hain? Main theek hoon."),
        ("zh", "我用iPhone和MacBook Pro，约翰・史密斯也用。"),
        ("ja", "東京都新宿区。私たちは市場へ行きました。"),
        ("sr", RUSSIAN),
        ("en ru", RUSSIAN),
        ("ru en", RUSSIAN),
        ("", RUSSIAN),
        ("tt", RUSSIAN),
        ("az-Cyrl", RUSSIAN),
    ],
)
def test_a_text_that_the_voice_may_read_passes(languages, text):
    judge(text, *languages.split())


def test_respelled_words_can_be_read():
    judge("Спасибо!", "en", pronunciations={"Спасибо": "spaseeba"})


def test_each_voice_answers_for_its_own_part():
    judge(f'Listen. <voice name="ru">{3 * RUSSIAN}</voice> <voice name="de">Спасибо.</voice>', "en")
    with pytest.raises(InvalidInput, match="the voice de cannot"):
        judge(f'{9 * ENGLISH}<voice name="de">{2 * RUSSIAN}</voice>', "en")


def test_a_stream_is_refused_at_its_second_sentence_but_never_for_one():
    check = check_for("en", streamed=True)
    *first, second = segments(5 * f"{RUSSIAN[:-2]}, " + "вот. " + RUSSIAN, streamed=True)
    for segment in first:
        check.add(segment)
    with pytest.raises(InvalidInput):
        check.add(second)


def test_a_stream_that_ends_is_judged_whole_unless_it_is_a_greeting():
    check = check_for("en", streamed=True)
    check.add(*segments("Большое спасибо!"))
    check.finish()
    check.add(*segments(RUSSIAN))
    with pytest.raises(InvalidInput):
        check.finish()


def test_a_glance_passes_what_the_voice_reads():
    assert not check_for("en").may_refuse("“Café” costs 2π.")
    assert not check_for("ru").may_refuse(1000 * RUSSIAN)
