"""Spelling-out in the languages other than English. The cases in `languages/` are model-written."""

import random
import re
import subprocess
import sys

import pytest
from unicode_rbnf import RbnfEngine

from tests.text.reading import load_lines, said, segments
from tts_server.text.languages import WITH_TABLES, speller_for
from tts_server.text.traced import Traced


def readings():
    for name in (*WITH_TABLES, "plain"):
        for line in load_lines(f"languages/{name}.txt"):
            if line.startswith("@ "):
                language = line[2:]
            else:
                yield pytest.param(language, *line.split(" ⟶ "), id=f"{language} {line[:30]}")


@pytest.mark.parametrize(("language", "written", "spoken"), list(readings()))
def test_the_exact_words(language, written, spoken):
    assert said(written, language=language) == spoken
    assert said(list(written), language=language, streamed=True) == spoken


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "Am 7. Juni für 4,50 €", ["Am", ("siebten", "7."), "Juni", "für", ("vier Euro fünfzig", "4,50 €")]),
        ("de", "Von 2-3 Tagen", ["Von", ("zwei", "2"), ("bis", "-"), ("drei", "3"), "Tagen"]),
        ("fr", "Le 01/06/2024 ici", ["Le", ("premier juin deux mille vingt-quatre", "01/06/2024"), "ici"]),
        ("es", "Son $5 y 21 años", ["Son", ("cinco dólares", "$5"), "y", ("veintiún", "21"), "años"]),
        ("it", "Tra 12 km c'è", ["Tra", ("dodici chilometri", "12 km"), "c'è"]),
        ("hi", "कुल ३० लोग", ["कुल", ("तीस", "३०"), "लोग"]),
        ("zh", "涨5%到47本", ["涨", ("百 分 之 五", "5%"), "到", ("四 十 七", "47"), "本"]),
        ("ko", "연필 3개 10월", ["연필", ("세", "3"), "개", ("시월", "10월")]),
        ("pt", "Há 47 livros", ["Há", ("quarenta e sete", "47"), "livros"]),
    ],
)
def test_a_word_points_to_what_was_written(language, text, expected):
    pairs = [(each, each) if isinstance(each, str) else each for each in expected]
    found = [word for segment in segments(text, language=language) for word in segment.words]
    assert [(word.spoken, text[word.start : word.end]) for word in found] == [
        (word, written) for spoken, written in pairs for word in spoken.split()
    ]


def awkward_texts(language, count):
    """Numbers among the marks and the words of the language's own cases."""
    chance = random.Random(language)
    lines = [line.partition(" ⟶ ")[0] for line in load_lines(f"languages/{language}.txt") if " ⟶ " in line]
    words = sorted({word for line in lines for word in re.findall(r"[^\d\s]{1,8}", line)})
    for _ in range(count):
        parts = []
        for _ in range(chance.randint(1, 6)):
            length = chance.choice((1, 1, 2, 2, 2, 3, 3, 4, 4, 7, 18))
            parts += chance.choices("00111223456789", k=length)
            parts += (
                chance.choice(("", " ")),
                chance.choice(chance.choice((words, ".,:-/%€°x"))),
                chance.choice(("", " ")),
            )
        yield "".join(parts)


@pytest.mark.parametrize("language", WITH_TABLES)
def test_no_digit_is_left_and_none_is_lost(language):
    spell_out, chance = speller_for(language), random.Random(0)
    for text in awkward_texts(language, 200):
        spoken = spell_out(Traced.at(0, text))
        assert not re.search(r"\d", spoken.text), text
        assert spoken.origins == sorted(spoken.origins)
        assert len(spoken.origins) == len(spoken.text)
        digit = chance.choice(list(re.finditer("[0-9]", text)))
        other = text[: digit.start()] + ("7" if digit[0] == "4" else "4") + text[digit.end() :]
        assert spell_out(Traced.at(0, other)).text != spoken.text, (text, other)


@pytest.mark.parametrize("language", WITH_TABLES)
def test_streaming_keeps_the_words_and_their_places(language):
    text = " ".join(awkward_texts(language, 20))
    whole, streamed = (
        [
            word
            for segment in segments(pieces, language=language, streamed=mode, max_seconds=1000)
            for word in segment.words
        ]
        for pieces, mode in ((text, False), (list(text), True))
    )
    assert whole == streamed


@pytest.mark.slow
def test_no_language_says_two_plain_numbers_alike():
    values = [digit * 10**power + rest for power in range(1, 13) for digit in (1, 2, 3) for rest in (0, 1)]
    for language in set(RbnfEngine.get_supported_languages()) - {"en", "en_IN"}:
        spell_out = speller_for(language)
        spoken = [spell_out(Traced.at(0, str(value))).text for value in values]
        assert len({words.strip() for words in spoken}) == len(values), language
        assert not re.search(r"\d", spoken[0]), language


def test_a_number_of_any_length_is_read():
    assert speller_for("de")(Traced.at(0, "7" * 5000 + " km")).text == "sieben " * 5000 + "Kilometer"


@pytest.mark.parametrize("language", ["", "xx", "common", "plain", "../de", "root", "de.table"])
def test_a_language_without_rules_has_no_speller(language):
    assert speller_for(language) is None


@pytest.mark.slow
def test_a_language_is_loaded_only_when_it_is_used():
    program = """
import sys
from tts_server.text import TextRules, split_text

for language in ("en", "de"):
    list(split_text("5 km", TextRules(language)))
    print(*sorted({name.split(".")[3] for name in sys.modules if name.startswith("tts_server.text.languages.")}))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["en", "common de en"]
