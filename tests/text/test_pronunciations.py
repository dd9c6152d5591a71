import re

import pytest

from tests.text.reading import said
from tts_server.errors import TooLarge
from tts_server.text import TextRules, split_text


@pytest.mark.parametrize(
    ("table", "text", "expected"),
    [
        ({"=Reading": "Redding"}, "I am reading in Reading's READING room.", "I am reading in Redding's READING room."),
        ({"=polish": "pollish"}, "Use Polish polish.", "Use Polish pollish."),
        ({"=Nice": "Neece", "nice": "nyce"}, "A nice, NICE day in Nice.", "A nyce, nyce day in Neece."),
        ({"=Nice": "Neece", "Nice": "nyce"}, "A nice day in Nice.", "A nyce day in Neece."),
        ({"=Job": "Jobe", "job done": "all over"}, "Job done, said Job.", "all over, said Jobe."),
        ({"=La Jolla": "La Hoya"}, "See La Jolla, not la jolla.", "See La Hoya, not la jolla."),
        ({"Reading": "Redding"}, "Try reading in Reading.", "Try Redding in Redding."),
        ({"US": "U S"}, "Tell us of the US.", "Tell us of the U S."),
        ({"=SUM": "the sum formula"}, "Use =SUM for a SUM.", "Use the sum formula for a SUM."),
        ({"=>": "gives"}, "So a => b.", "So a gives b."),
        ({"New York": "the city", "New York Times": "the paper"}, "New York, New York Times.", "the city, the paper."),
        (
            {"cat": "kat", "C++": "see plus plus"},
            "A cat, cats, a bobcat, C++.",
            "A kat, cats, a bobcat, see plus plus.",
        ),
        ({"İzmir": "Izmeer", "o’clock": "oclock"}, "In İzmir at ten O'Clock.", "In Izmeer at ten oclock."),
        ({"user_id": "user I D"}, "Pass `user_id` on.", "Pass user I D on."),
    ],
)
def test_a_key_matches_in_any_case_unless_it_is_in_capitals_or_marked(table, text, expected):
    assert said(text, pronunciations=table) == expected


def test_no_pattern_is_compiled_for_a_table_or_a_sentence(monkeypatch):
    names = ["Zo" + "".join("abcdefghij"[int(digit)] for digit in str(number)) for number in range(1000)]
    said("Meet Zoa, please.")
    monkeypatch.setattr(re._compiler, "compile", None)
    text = " ".join(f"Meet {name}, please." for name in names)
    assert said(text, pronunciations=dict.fromkeys(names, "Zoe")) == " ".join(["Meet Zoe, please."] * 1000)


@pytest.mark.parametrize("text", ["ab " * 300, "Go ab. " * 300, "Plain words. " * 5000 + "ab " * 300])
def test_pronunciations_that_multiply_a_text_are_refused(text):
    with pytest.raises(TooLarge, match="6 times as long"):
        said(text, pronunciations={"ab": "word " * 40})


def test_long_pronunciations_pass_where_they_are_few_and_what_they_add_is_told():
    added, table = [], {"WHO": "the World Health Organization", "ab": "x" * 200}
    text = "WHO. " * 300 + "Go ab. " * 10
    list(split_text(text, TextRules(pronunciations=table, on_growth=added.append)))
    assert sum(added) == 300 * 26 + 10 * 198
