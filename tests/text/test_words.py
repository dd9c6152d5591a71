"""Each spoken word's place in the caller's text."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.reading import segments
from tests.text.test_properties import limits, texts
from tts_server.text import Boundary, Segment


def words_of(pieces, **options):
    return [word for segment in segments(pieces, **options) for word in segment.words]


def sources(text, **options):
    return [(word.spoken, text[word.start : word.end]) for word in words_of(text, **options)]


def from_one(written, spoken):
    return [(word, written) for word in spoken.split()]


def unchanged(text):
    return [(word, word) for word in text.split()]


def test_all_the_words_for_an_amount_point_to_it():
    amount = [(word, 9, 14) for word in ("four", "dollars", "and", "fifty", "cents")]
    assert words_of("It costs $4.50.") == [("It", 0, 2), ("costs", 3, 8), *amount]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("“Don’t,” she said—well-meant (or not)", [("Don't", "Don’t"), *unchanged("she said well-meant or not")]),
        ("# Title\n\n- **Bold** [link](https://example.org) 🎉 <!-- no --> end", unchanged("Title Bold link end")),
        ("One [pause 1s] two\r\nthree", unchanged("One two three")),
        ("12 cats", [("Twelve", "12"), ("cats", "cats")]),
        (
            "Pay **$5** or $6",
            [("Pay", "Pay"), *from_one("$5", "five dollars"), ("or", "or"), *from_one("$6", "six dollars")],
        ),
        ("Dr. Lee", [("Doctor", "Dr."), ("Lee", "Lee")]),
        ("salt &amp; caf&eacute;", [("salt", "salt"), ("and", "&amp;"), ("café", "caf&eacute;")]),
        ("a cafe\u0301 ﬁts", [("a", "a"), ("café", "cafe\u0301"), ("fits", "ﬁts")]),
        ("<think>Hm.</think><p id=a>Go `a[b](c)` <img alt='far'>[1] :)</p>", unchanged("Go a b c far")),
        ("Wait.Now [laughs] go", [*unchanged("Wait Now"), ("<laugh>", "[laughs]"), ("go", "go")]),
        ("un<b>told</b> _un_seen", [("untold", "un<b>told"), ("unseen", "un_seen")]),
        ("| Row | 5 | 6 |", [("Row", "Row"), ("five", "5"), ("six", "6")]),
        ("Oh <LAUGH> no <sleepy> yes", [("Oh", "Oh"), ("<laugh>", "<LAUGH>"), *unchanged("no yes")]),
    ],
)
def test_a_word_points_to_what_was_written(text, expected):
    assert sources(text) == expected


def test_a_pronunciation_points_to_its_entry():
    expected = [("Run", "Run"), *from_one("nginx", "engine X"), ("now", "now")]
    assert sources("Run nginx now.", pronunciations={"nginx": "engine X"}) == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("zh", "你好，Tom。再见", ["你", "好", "Tom", "再", "见"]),
        ("hi", "नमस्ते दुनिया।", ["नमस्ते", "दुनिया"]),
        ("de", "„Es kostet 4,50 €.“", ["Es", "kostet", "4,50", "€"]),
        ("ko", "네 <작은 웃음> 좋아요.", ["네", "<작은 웃음>", "좋아요"]),
    ],
)
def test_words_in_other_scripts(language, text, expected):
    found = sources(text, language=language, tags=frozenset({"작은 웃음"}), normalize=False)
    assert found == [(word, word) for word in expected]


def test_offsets_count_from_the_start_of_a_long_text():
    assert words_of("Go on. " * 10_000 + "Pay $5.")[-2:] == [("five", 70_004, 70_006), ("dollars", 70_004, 70_006)]


def test_an_endless_sentence_keeps_only_its_own_rewrites():
    for segment in segments("and 7 more " * 2_000, streamed=True):
        assert len(segment.source_map.rewritten) == segment.text.count("7")


def test_a_segment_without_a_map_has_no_words():
    assert Segment("Hi.", "Hi.", 0, 3, Boundary.SENTENCE, 0.2).words == ()


KNOWN = {
    "cat": unchanged("cat"), "sat,": unchanged("sat"), "*very*": [("very", "very")], "home.": unchanged("home"),
    "$4.50": from_one("$4.50", "four dollars and fifty cents"), "15%": [("fifteen", "15"), ("percent", "%")],
    "<laugh>": unchanged("<laugh>"), "🎉": [], "[pause 1s]": [], "\n\n": [], "<!-- x -->": [],
}  # fmt: skip


@given(st.lists(st.sampled_from(list(KNOWN)), max_size=60), st.integers(1, 9), st.booleans())
def test_a_text_of_known_parts_has_their_words_at_their_places(parts, size, streamed):
    text, expected = "", []
    for part in parts:
        for spoken, written in KNOWN[part]:
            start = len(text) + part.index(written)
            expected.append((spoken, start, start + len(written)))
        text += f"{part} so "
        expected.append(("so", len(text) - 3, len(text) - 1))
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    found = words_of(pieces, streamed=streamed, max_seconds=1000)
    assert [(word.spoken.lower(), word.start, word.end) for word in found] == expected


@settings(max_examples=60)
@given(texts, st.integers(1, 9), st.booleans(), limits)
def test_any_text_has_all_its_words_in_order_however_it_is_cut(text, size, streamed, max_seconds):
    options = {"streamed": streamed, "max_seconds": max_seconds}
    whole, pieces = segments(text, **options), [text[start : start + size] for start in range(0, len(text), size)]
    assert set(segments(pieces, **options)) == set(whole)
    for segment in whole:
        words = segment.words
        assert re.sub(r"\W", "", "".join(word.spoken for word in words)) == re.sub(r"\W", "", segment.spoken)
        assert all(segment.start <= word.start <= word.end <= segment.end for word in words)
        assert [word.start for word in words] == sorted(word.start for word in words)
        assert [word.end for word in words] == sorted(word.end for word in words)
