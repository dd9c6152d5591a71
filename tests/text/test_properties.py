"""What holds for any text, built here from awkward parts."""

import re
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.reading import TAGS, read, said, segments
from tts_server.text import Segment, Segmenter, TextRules

WORDS = """the cat sat, The Bob I Dr. St. No. no. p.m. e.g. U.S. etc. May Sept. 3 12. 1987 0 $ $4.50 % km 1/2 7:05 II
    . ! ? ... , ; : - — " “ ” « » ( ) [ ] < > * ** _ ` ``` # | / \\ 。 你好 ， । 🎉 ½ ² é &amp; example.com"""
PARTS = [
    *WORDS.split(),
    *("<laugh>", "<sleepy>", "<|eot_id|>", "<custom_token_2>", "<br>", "<!--", "-->", "](a)", ";base64,", "<script"),
    *(
        "<think>",
        "<think>Hm.</think>",
        "<b>",
        "</b>",
        "<p hidden>",
        "</p>",
        "<sup>",
        "</sup>",
        "<code>",
        "</code>",
        '<a href="#',
    ),
    *('">', "</script>", "<details>", "<summary>", "[1]", "[a]", "[a]:", "[laughs]", "*sighs*", ":)", "<3", "~~~"),
    *("\n    ", "\n```\n", "\x01", "\x03", "\x06", "\r", "《", "！", "Mia!", "check.", "]("),
    *("[pause 1s]", "[pause]", '<break time="5ms"/>', "\0", "\ud800", "\u200b", "\ue000", "\x1b", "\u0301"),
    *("\n", "\n\n", "\r\n", "\n- ", "\n1. ", "\n# ", "\n> ", "and so it went on, " * 8, "word " * 30, "x" * 700),
]
texts = st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from(["", " "])).map("".join), max_size=40).map("".join)
limits = st.sampled_from([2.0, 5.5, 14.0])


def check_cuts_make_no_difference(text, size, streamed, max_seconds):
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    options = {"streamed": streamed, "max_seconds": max_seconds}
    assert read(pieces, **options) == read(text, **options)


def check_streaming_keeps_the_words(text, max_seconds):
    streamed, whole = (said(text, streamed=mode, max_seconds=max_seconds) for mode in (True, False))
    assert re.sub(r"\W", "", streamed) == re.sub(r"\W", "", whole)


def check_segments_are_sound(text, streamed, max_seconds):
    done = 0
    for segment in segments(text, streamed=streamed, max_seconds=max_seconds):
        assert done <= segment.start <= segment.end
        assert segment.text == text[segment.start : segment.end]
        assert 0 < segment.expected_seconds <= max_seconds
        assert not any(unicodedata.category(character).startswith("C") for character in segment.spoken)
        assert set(re.findall(r"<([^<>\s]*)>", segment.spoken)) <= TAGS
        done = segment.end


@settings(max_examples=40)
@given(st.lists(texts, max_size=3), st.sampled_from(["en", "de", "fr", "zh"]))
def test_a_flush_may_come_anywhere(pieces, language):
    segmenter = Segmenter(TextRules(language), streamed=True)
    found = [item for piece in pieces for item in segmenter.feed(piece) + segmenter.flush()]
    assert not segmenter.has_waiting_text
    rest = segmenter.finish()
    assert all(
        item.text == "".join(pieces)[item.start : item.end] for item in found + rest if isinstance(item, Segment)
    )
    assert rest == [] or re.search(r"[<\[]|\]\(|;base64,", "".join(pieces))


@settings(max_examples=60)
@given(texts, st.integers(1, 9), st.booleans(), limits)
def test_any_text(text, size, streamed, max_seconds):
    check_cuts_make_no_difference(text, size, streamed, max_seconds)
    check_streaming_keeps_the_words(text, max_seconds)
    check_segments_are_sound(text, streamed, max_seconds)
    assert not re.search(r"\d", said(text))
