"""English spelling-out as a whole. What is said for each kind of token is in english.txt."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.text.reading import load_lines, said, segments
from tts_server.text.languages import en
from tts_server.text.languages.en.reader import Reader
from tts_server.text.traced import Traced

WRITTEN = [line.partition(" ⟶ ")[0].replace("⏎", "\n") for line in load_lines("english.txt")]


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("March 3, 2025", {"March": "March", "3": "third", "2025": "twenty twenty-five"}),
        ("on 21 Jun 1987", {"on": "on", "21": "the twenty-first of", "Jun": "June", "1987": "nineteen eighty-seven"}),
        ("due 12/24 9:15", {"due": "due", "12": "December", "24": "twenty-fourth", "9:15": "nine fifteen"}),
        ("at 10:30EST", {"at": "at", "10:30": "ten thirty", "EST": "EST"}),
        ("at 7:05pm", {"at": "at", "7:05": "seven oh five", "pm": "PM"}),
        ("go 80km/h", {"go": "go", "80": "eighty", "km": "kilometers", "/": "per", "h": "hour"}),
        ("pay $5-$10", {"pay": "pay", "$5": "five", "-": "to", "$10": "ten dollars"}),
        ("so 40 - 15", {"so": "so", "40": "forty", "-": "minus", "15": "fifteen"}),
        (
            "call (415) 555-0132",
            {"call": "call", "415": "four one five", "555": "five five five", "0132": "zero one three two"},
        ),
        ("see https://ab.org/c?d=1", {"see": "see", "ab": "ab", ".": "dot", "org": "org", "/": "slash", "c": "c"}),
        ("Henry VIII", {"Henry": "Henry", "VIII": "the Eighth"}),
        ('a 15.6" screen', {"a": "a", "15.6": "fifteen point six", '"': "inch", "screen": "screen"}),
    ],
)
def test_each_word_points_to_its_own_part_of_a_token(text, places):
    found = [(text[word.start : word.end], word.spoken) for segment in segments(text) for word in segment.words]
    assert found == [(written, word) for written, spoken in places.items() for word in spoken.split()]


def test_every_kind_has_a_case(monkeypatch):
    """A kind that never speaks lacks a line in english.txt, or an earlier kind takes all its tokens."""
    silent = set(en.KINDS)

    def noting(kind):
        return replace(kind, say=lambda token: silent.discard(kind) or kind.say(token))

    monkeypatch.setattr(en, "_READER", Reader([noting(kind) for kind in en.KINDS]))
    for written in WRITTEN:
        said(written)
    assert [kind.pattern.pattern for kind in silent] == []


@pytest.mark.slow
def test_a_damaged_case_loses_its_digits_and_keeps_its_order():
    chance = random.Random(0)
    scraps = sorted({scrap for written in WRITTEN for scrap in re.findall(r"[0-9]+|[A-Za-z]{1,3}\b|.", written)})
    for written in WRITTEN * 8:
        cut = chance.randint(0, len(written))
        text = written[:cut] + "".join(chance.choices(scraps, k=2)) + written[cut + chance.randint(0, 2) :]
        spoken = en.EnglishSpeller()(Traced.at(0, text))
        assert not re.search(r"\d", spoken.text), text
        assert len(spoken.origins) == len(spoken.text), text
        assert spoken.origins == sorted(spoken.origins), text


def test_a_word_between_any_two_tokens_is_kept():
    chance = random.Random(0)
    tokens = sorted({token for written in WRITTEN for token in written.split() if not token.isalpha()})
    for _ in range(3000):
        text = " walrus ".join(chance.choices(tokens, k=2))
        assert "walrus" in en.EnglishSpeller()(Traced.at(0, text)).text.split(), text


def test_a_code_is_remembered_only_within_its_text():
    assert said("Your PIN is 7315. Keep 7315 safe.").count("seven three one five") == 2
    assert said("Keep 7315 safe.") == "Keep seven thousand three hundred fifteen safe."


def test_the_manuals_example(monkeypatch):
    page = (Path(__file__).parents[2] / "docs/development.md").read_text("utf-8").partition("rule for English")[2]
    module = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], module)
    monkeypatch.setattr(en, "_READER", Reader([*module["KINDS"], *en.KINDS]))
    cases = re.findall("^(.*) ⟶ (.*)$", page, re.MULTILINE)
    assert cases
    assert [(written, said(written)) for written, _ in cases] == cases
