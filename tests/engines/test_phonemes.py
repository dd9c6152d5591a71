import pytest
from hypothesis import given
from hypothesis import strategies as st

from tts_server.engines.piper.phonemes import MAX_PHONEMES, in_parts


def parts_of(phonemes):
    return ["".join(part) for part in in_parts(list(phonemes))]


@given(st.text("abˈː ,;\u0303", min_size=1, max_size=30), st.integers(1, 100))
def test_nothing_is_lost_and_no_part_is_too_long(piece, times):
    parts = parts_of(piece * times)
    assert "".join(parts) == piece * times
    assert all(0 < len(part) <= MAX_PHONEMES for part in parts)
    assert (len(parts) == 1) == (len(piece) * times <= MAX_PHONEMES)


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        ("a" * 150 + "; ", "b" * 50 + ", " + "c " * 120),
        ("a" * 150 + ", ", "b " * 150),
        ("a" * 150 + " ", "bˈa" * 100),
        ("a" * 150, "ˈ" + "b" * 300),
        ("a" * 150, "b" + "ː" * 300),
        ("a; " + "a" * 150 + " ", "b" * 300),
        ("a" * 150 + " ", "b" * 205 + "; " + "c" * 10),
    ],
    ids=["clause", "comma", "word", "stress", "marks", "no scrap before", "no scrap after"],
)
def test_the_cut_is_at_the_best_pause(first, rest):
    assert parts_of(first + rest) == [first, rest]
