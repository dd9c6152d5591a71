import pytest

from tests.text.reading import said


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
        ({"user_id": "user I D"}, "Pass `user_id` on.", "Pass user I D on."),
    ],
)
def test_a_key_matches_in_any_case_unless_it_is_in_capitals_or_marked(table, text, expected):
    assert said(text, pronunciations=table) == expected
