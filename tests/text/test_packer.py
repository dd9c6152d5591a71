"""Where a sentence that is too long for one segment is cut."""

import pytest

from tests.text.reading import said, segments

FILLER = {"zh": "好", "ko": "그 "}


@pytest.mark.parametrize(
    ("language", "amount"),
    [
        ("en", "$1,234,567.89"),
        ("en", "4.5 million euros"),
        ("en", "-12 °C"),
        ("en", "80 km/h"),
        ("en", "10–15 per cent"),
        ("en", "202-555-0143"),
        ("en", "sam.lee@example.org"),
        ("de", "1.234,56 €"),
        ("fr", "2,5 millions d'euros"),
        ("es", "1.250 kilómetros cuadrados"),
        ("pt", "1234 quilos"),
        ("zh", "12345.67公里"),
        ("ko", "12,345원"),
        ("xx", "$ 1,250.50 million"),
    ],
)
def test_an_amount_stays_whole_wherever_the_budget_runs_out(language, amount):
    filler = FILLER.get(language, "la ")
    space = filler[len(filler.rstrip()) :]
    for count in range(1, 36, 2):
        text = f"{filler * count}{amount}{space}{filler * 30}"
        found = segments(text, language=language, max_seconds=9, streamed=count % 4 == 1)
        assert len(found) > 1 or count < 12
        assert any(amount in segment.text for segment in found), [segment.spoken for segment in found]
        assert max(segment.expected_seconds for segment in found) <= 9


def test_an_amount_that_is_over_the_budget_is_cut_between_its_words():
    text = "It is $123,456,789,123.45 now."
    found = segments(text, max_seconds=3)
    assert " ".join(segment.spoken for segment in found) == said(text)
    assert max(segment.expected_seconds for segment in found) <= 3


def test_a_list_of_amounts_is_cut_at_its_commas():
    found = segments("We sold " + "125 kg, " * 20 + "and no more.", max_seconds=6)
    assert all(segment.text.endswith("kg,") for segment in found[:-1])
