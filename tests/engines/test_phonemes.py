import pytest
from hypothesis import given
from hypothesis import strategies as st

from tts_server.engines.onnx.phonemes import in_parts, with_clear_letters
from tts_server.engines.piper.synthesis import MAX_PHONEMES


def parts_of(phonemes):
    return ["".join(part) for part in in_parts(list(phonemes), MAX_PHONEMES)]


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


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("It is I, A, N in full.", "It is, I, A, N, in full."),
        ("Ask the F, B, I about it.", "Ask the, F, B, I, about it."),
        ("Type Q, seven two, H first.", "Type, Q, seven two, H, first."),
        ('K, O is "R, S".', 'K, O, is "R, S".'),
        ("Plan A is gate A B two.", "Plan eigh is gate eigh B two."),
    ],
)
def test_spelled_letters_are_set_apart(text, given):
    assert with_clear_letters(text, english=True) == given


@pytest.mark.parametrize(
    "text",
    [
        "Take plan B, I think.",
        "So did I, I'm sure.",
        "At gate B, two men wait.",
        "The U.S., U.K. and others.",
        "Take vitamin C, X-rays and rest.",
        "A T-shirt says: THIS IS A TEST.",
    ],
)
def test_prose_is_not_taken_for_spelling(text):
    assert with_clear_letters(text, english=True) == text


def test_only_english_has_the_letter_a_respelled():
    assert with_clear_letters("Plan A ist Ä, B hier.", english=False) == "Plan A ist, Ä, B, hier."
