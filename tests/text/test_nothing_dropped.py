"""Cleaning drops no word, digit or meaningful sign, in sentences that are made up at random."""

import random
import re
import string

import pytest

from tests.text.reading import read, said
from tts_server.text import Pause
from tts_server.text.clean.notes import find_note_marks
from tts_server.text.languages import WITH_TABLES
from tts_server.text.sign_words import sign_words
from tts_server.text.split.blocks import BlockReader

LANGUAGES = ("en", *WITH_TABLES)
# Each @ becomes a word that no rule knows, each 9 a number, and each § a sign.
FORMS = """[9, 9] | [9, 9, 9, 9] | [[9, 9], [9, 9]] | [9,9,9] | [9; 9] | [9, 9) | (9, 9] | [-9, 9] | x[9] | m[9][9]
    | {9} | @_@[9] | @[0] | s[9:9] | @: [9] | @ = [9] | [9] or [9] | {9, 9} | (9) | <9> | 9*9*9 | **9** | `@[9]`
    | `§` | `§§` | `§` `§` | `*@` | `_@` | `@ ¦ @` | `--@` | `#@` | `\\@` | ___ @ | "*" | '_' | __init__ | @:9 | :@:
    | <@>"""
CHAT_MARKS = """@[9] | @ [9]. | @.[9] | [^9] | [Pg 9] | [note 9] | [citation needed] | @.[a] | [laughs] | (sighs)
    | *nods* | *Smiles.* | [music] | <sleepy> | _giggles_ | xD | :D | :tada: | <3 | T_T | 【9†source】"""
SIGNS = string.punctuation.replace("`", "")


def sentence(chance, forms):
    def fill(slot):
        if slot[0] == "@":
            return "zq" + "".join(chance.choices("bcdfghjklmnprtvw", k=4)) + "o"
        return str(chance.randint(1, 99)) if slot[0] == "9" else chance.choice(SIGNS)

    first, second = (form.replace("¦", "|") for form in chance.choices(re.split(r"\s+\| ", forms), k=2))
    return re.sub("[@9§]", fill, f"@ @ @ {first} @ @ {second}{chance.choice(['', ' @', ', @'])}.")


def words_and_numbers(text):
    return re.findall(r"[a-z]+|\d+", text.lower())


def meaningful_signs(text):
    """Those in code, in quotes and in names, less the brackets of an index and the dash of a command's option."""
    found = re.findall(r"""(?<= )`([^`]+)`|"(\*)"|'(_)'|(__init__|___)|(?<=\d)(\*)(?=\d)""", text)
    return re.sub(r"\[\d+\]|[a-z ]", "", "".join(map("".join, found)))


def is_in_order(wanted, found):
    rest = iter(found)
    return all(each in rest for each in wanted)


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_word_digit_and_meaningful_sign_is_kept(language):
    chance = random.Random(language)
    for _ in range(40):
        text = sentence(chance, FORMS)
        spoken = said(text, language=language, normalize=False)
        assert words_and_numbers(spoken) == words_and_numbers(text), text
        assert is_in_order(meaningful_signs(text), spoken), text
        assert said(re.findall(".{1,3}", text), language=language, normalize=False, streamed=True) == spoken


@pytest.mark.parametrize("rules", [{"manuscript": True}, {"markup": False}], ids=str)
def test_what_a_chat_would_lose_is_kept_where_nothing_is_guessed(rules):
    chance = random.Random(0)
    for _ in range(80):
        text = sentence(chance, CHAT_MARKS)
        assert words_and_numbers(said(text, normalize=False, **rules)) == words_and_numbers(text), text


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_sign_in_code_is_said_in_a_way_of_its_own(language):
    spoken = {said(f"Zq `` {sign} `` zq.", language=language) for sign in string.punctuation}
    assert len(spoken) == len(string.punctuation)
    assert all(re.fullmatch(r"Zq ?[^!-&(-,./:-@\[-`{-~]+ ?zq\.", each) for each in spoken), spoken
    assert {"✓", "✗", "☑", "☐", "→", "___", "~~"} <= sign_words(language).names.keys()


def test_a_pronunciation_wins_over_the_names_of_signs():
    assert said("Pass `*args` on.", pronunciations={"*args": "the rest"}) == "Pass the rest on."


def test_the_marks_that_a_manuscript_may_leave_out():
    text = "The mill[4] shut.[5][6] Few[^a] stayed.³ [Pg 7] We get [1, 2] from x[3]. Take plan [2]. It is 5 m²."
    assert [text[start:end] for start, end in find_note_marks(text)] == ["[4]", "[5][6]", "[^a]", "³", "[Pg 7]"]


def test_a_line_of_stars_is_a_pause_only_in_markup():
    text = "One.\n\n* * *\n\nTwo."
    assert Pause(1.5) in read(text)
    assert Pause(1.5) not in list(BlockReader(markup=False).feed(text + "\n"))
