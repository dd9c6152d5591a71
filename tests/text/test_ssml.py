"""SSML, Cartesia's tags, casts and quoted speech. The cases in ssml.txt and cast.txt are model-written."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.reading import TAGS, load_lines, read, said, segments
from tts_server.errors import InvalidInput
from tts_server.text import Boundary, Pause, Segmenter, TextRules, VoiceRules

VOICES = {name: VoiceRules(name, "en", TAGS) for name in ("leo", "mia", "zac")}
VOICES["jana"] = VoiceRules("jana", "de", frozenset({"seufzen"}))
CAST = {"cast": {"Ann": "mia", "Anna": "jana", "Mr. Lee": "leo"}, "dialogue_voice": "zac"}


def find_voice(name):
    if name.lower() not in VOICES:
        raise InvalidInput(f"Unknown voice {name!r}.", code="unknown_voice")
    return VOICES[name.lower()]


def style_of(segment):
    voice, speed, volume, language = segment.style
    numbers = (f"{sign}{value:g}" for sign, value in (("x", speed), ("v", volume)) if value is not None)
    return " ".join(filter(None, (voice, *numbers, language and f"@{language}")))


def shown(items):
    return " | ".join(
        f"{item.seconds:g}s" if isinstance(item, Pause) else f"{{{style_of(item)}}} {item.spoken}".removeprefix("{} ")
        for item in items
    )


def letters_and_styles(found):
    return [(letter, style_of(segment)) for segment in found for letter in re.findall(r"\w", segment.spoken)]


def check_case(line, **options):
    written, expected = line.replace("⏎", "\n").split(" ⟶ ")
    assert shown(read(written, find_voice=find_voice, **options)) == expected
    check_any_way_of_sending(written, 1, find_voice=find_voice, **options)


def check_any_way_of_sending(text, size, **options):
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert read(pieces, **options) == read(text, **options)
    whole, streamed = segments(text, **options), segments(pieces, streamed=True, **options)
    assert letters_and_styles(streamed) == letters_and_styles(whole)
    done = 0
    for segment in whole:
        assert done <= segment.start and segment.text == text[segment.start : segment.end]
        assert set(re.findall(r"<([^<>\s]*)>", segment.spoken)) <= VOICES[segment.style.voice or "leo"].tags
        assert segment.spoken.isprintable() and max(segment.spoken) < "\U00012000"
        done = segment.end


@pytest.mark.parametrize("line", load_lines("ssml.txt"), ids=lambda line: line[:30])
def test_markup(line):
    check_case(line)


@pytest.mark.parametrize("line", load_lines("cast.txt"), ids=lambda line: line[:30])
def test_a_cast(line):
    check_case(line, **CAST)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ('<prosody rate="warp">', "x-slow"),
        ('<prosody rate="10%">', "25% to 400%"),
        ('<prosody volume="+40dB">', r"\+12dB"),
        ('<speed ratio="nan"/>', "from 0.25 to 4"),
        ('<volume ratio="-0.5"/>', "from 0 to 4"),
        ("<speed/>", "ratio"),
        ('<voice gender="female">', 'name="NAME"'),
        ('<lang xml:lang="German language">', "pt-BR"),
        ('<break time="soon"/>', "500ms"),
        ('<break strength="huge"/>', "x-strong"),
        ('<say-as interpret-as="song">la</say-as>', "cardinal"),
        ('<say-as interpret-as="date" format="long">3/4</say-as>', "mdy"),
        ('<sub alias="a">b', "Add </sub>"),
        (f"<spell>{'A' * 501}</spell>", "within 500 characters"),
        ('<spell>A<break time="1s"/>B</spell>', "only text"),
        ('<voice name="leo>Hi.</voice>', "quotation marks"),
        ('<prosody rate="slow" Hello, there.</prosody>', "closing >"),
        ('<voice name="leo">' * 33, "More than 32"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_markup_is_refused_with_its_fix(text, fix):
    for pieces in (f"Hi. {text}", ["Hi. ", *text]):
        with pytest.raises(InvalidInput, match=fix) as refusal:
            read(pieces)
        assert (refusal.value.code, refusal.value.field) == ("invalid_markup", "text")
    assert said(f"Hi. {text}", as_written=True).startswith("Hi.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<prosody rate="warp" volume="soft">Go.</prosody> On.', "{v0.5} Go. | On."),
        ('<prosody rate="10%">Go.</prosody> On.', "{x0.25} Go. | On."),
        ('<prosody rate="5000%">Go.', "{x4} Go."),
        ('<prosody volume="+99999dB">Go.', "{v4} Go."),
        ('<prosody volume="-300%">Go.', "Go."),
        ('<speed ratio="9"/>Go.', "{x4} Go."),
        ('<volume ratio="-0.5"/>Go.', "Go."),
        ('<voice name="leo">Go <voice name="nobody">on</voice> now.</voice> Yes.', "{leo} Go on now. | Yes."),
        ('<voice gender="female">Go.</voice>', "Go."),
        ('<lang xml:lang="German language">Take 2.</lang>', "Take two."),
        ('Go <break time="soon"/> on.', "Go on."),
        ('Go <break time="-1s"/>on.', "Go on."),
        ('Sing <say-as interpret-as="song">2 bars</say-as>.', "Sing two bars."),
        ('On <say-as interpret-as="date" format="long">May 3</say-as>.', "On May third."),
        ('It is <say-as interpret-as="digits">late. Go on.', "It is late. Go on."),
        ('Ask <sub alias="a">Bo. Go on.', "Ask Bo. Go on."),
        ('<spell>A<break time="1s"/>B</spell>', "A. | 1s | B."),
        ('<voice name="leo>Hi there.</voice> Bye.', "Hi there. Bye."),
        ('<voice name=leo">Hi there.</voice> Bye.', "Hi there. Bye."),
        ('<prosody rate="slow" Hello, there.</prosody>', "Hello, there."),
        ('Go <break time="1s/> on. She said "no".', 'Go on. She said "no".'),
        ('<voice name="leo">' * 32 + '<voice name="mia">Go.</voice> On.', "{mia} Go. | {leo} On."),
    ],
    ids=lambda value: value[:30],
)
def test_bad_markup_can_be_reported_while_the_words_go_on(text, expected):
    for pieces in (text, list(text)):
        reports = []
        assert shown(read(pieces, find_voice=find_voice, on_bad_markup=reports.append)) == expected
        assert [type(report) for report in reports] == [InvalidInput]


def test_a_dictated_reading_points_to_what_was_written():
    text = 'Use <spell>A1</spell> on <sub alias="the web">WWW</sub>.'
    (segment,) = segments(text)
    assert [(word.spoken, text[word.start : word.end]) for word in segment.words] == [
        *(("Use", "Use"), ("A", "A1"), ("one", "A1"), ("on", "on"), ("the", "WWW"), ("web", "WWW"))
    ]


def test_a_dictated_reading_holds_against_the_options():
    options = {"normalize": False, "pronunciations": {"A": "uh", "SQL": "sequel"}}
    assert said('A 2 <spell>A2</spell> <sub alias="SQL 2">x</sub>.', **options) == "uh 2 A, two sequel 2."


def test_markup_multiplies_the_utterance_s_speed_and_volume():
    assert shown(read('One. <prosody rate="50%" volume="soft">Two.', speed=1.5, volume=3)) == "One. | {x0.75 v1.5} Two."


def test_a_change_in_mid_sentence_takes_no_more_pause_than_its_punctuation():
    found = segments('It is <speed ratio="2"/>so, <speed ratio="1"/>she <voice name="leo">said.</voice> Yes.')
    assert [segment.boundary for segment in found[1:]] == [
        *(Boundary.WORD, Boundary.CLAUSE, Boundary.CLAUSE, Boundary.SENTENCE)
    ]


def test_a_caller_s_change_applies_from_its_place_and_lies_under_the_markup():
    segmenter = Segmenter(TextRules(speed=2, find_voice=find_voice))
    items = segmenter.feed("A `1. ")
    segmenter.change(voice="Jana", speed=1)
    items += segmenter.feed('Um 2. <prosody rate="50%">Um 3.</prosody> ')
    segmenter.change(speed=2)
    items += segmenter.feed("Um 4.") + segmenter.finish()
    assert shown(items) == "A one. | {jana x1 @de} Um zwei. | {jana x0.5 @de} Um drei. | {jana @de} Um vier."


def test_a_caller_gets_exactly_the_speed_that_it_asks_for():
    segmenter = Segmenter(TextRules(speed=0.95))
    segmenter.change(speed=1)
    assert [segment.style.speed for segment in segmenter.feed("Hi.") + segmenter.finish()] == [1]


def test_a_voice_outlasts_a_flush_but_not_the_end():
    segmenter = Segmenter(TextRules(**CAST))
    items = [
        item
        for piece in ("An", "n: One", ' two <voice name="leo">', "three")
        for item in segmenter.feed(piece) + segmenter.flush()
    ]
    items += segmenter.finish() + segmenter.feed("Four.") + segmenter.finish()
    assert shown(items) == "{mia} One. | {mia} two. | {leo} three. | Four."


def test_a_name_counts_after_long_reasoning():
    assert shown(read(f"<think>{'Hm. ' * 500}</think>**Ann:** So.", **CAST)) == "{mia} So."


PARTS = [
    *('<voice name="leo">', '<voice name="jana">', "</voice>", '<prosody rate="slow">', "</prosody>", "<speak>", "<s>"),
    *("</s>", "</speak>", "<p>", '<speed ratio="2"/>', '<lang xml:lang="fr">', "</lang>", "<spell>a 1.</spell>", "<b>"),
    *('<sub alias="">x</sub>', '<sub alias="a &lt;b&gt;"></sub>', "<break/>", "<think>", "</think>", "<laugh>", "`"),
    *(
        "Ann:",
        "Anna",
        "**Mr. Lee**:",
        "Bob:",
        "(a)",
        "\n",
        "\n\n",
        "\r\n",
        '"',
        "“",
        "”",
        "‘",
        "’",
        "«",
        "»",
        "*",
        "[",
        "]",
    ),
    *("Hello", "am 3.", "Dr.", "$4", ".", ",", "!", "。", "and so it went on, " * 12, "x" * 990),
]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from(["", " "])), max_size=30), st.integers(1, 9))
def test_any_mixture_reads_alike_however_it_is_sent(parts, size):
    check_any_way_of_sending("".join(map("".join, parts)), size, find_voice=find_voice, **CAST)
