import re

import pytest

from tests.text.reading import read, said, segments
from tts_server.errors import InvalidInput
from tts_server.text import Boundary, Pause, Segmenter, TextRules, check_pauses


def spoken(items):
    return [item if isinstance(item, Pause) else item.spoken for item in items]


@pytest.mark.parametrize("max_seconds", [2, 14])
@pytest.mark.parametrize("text", ["The tide was out, and the boats lay on their sides. " * 14, "on and on we go " * 24])
def test_long_text_is_cut_between_words_and_nothing_is_lost(text, max_seconds):
    found = segments(text, max_seconds=max_seconds)
    assert " ".join(segment.text for segment in found) == text.strip()
    assert " ".join(spoken(found)) == text.strip().removesuffix(".") + "."
    assert max(segment.expected_seconds for segment in found) <= max_seconds


def test_a_giant_word_is_cut_anywhere():
    assert "".join(spoken(read("x" * 5000))) == "x" * 5000 + "."


def test_sentences_are_packed_but_not_across_a_heading_or_a_paragraph():
    assert [(segment.spoken, segment.boundary) for segment in read("# Tea\nBoil it. Pour it.\n\n- milk\n- sugar")] == [
        ("Tea.", Boundary.SENTENCE),
        ("Boil it. Pour it.", Boundary.PARAGRAPH),
        ("milk. sugar.", Boundary.PARAGRAPH),
    ]


def test_a_streamed_sentence_is_released_once_its_end_is_certain():
    segmenter = Segmenter(TextRules(), streamed=True)
    assert segmenter.feed("It is 3.") == []
    assert spoken(segmenter.feed("75 metres. ")) == ["It is three point seven five metres."]
    assert segmenter.feed("(Put it back.") == []
    assert spoken(segmenter.feed(") Thanks")) == ["(Put it back.)"]
    assert spoken(segmenter.flush()) == ["Thanks."]
    assert spoken(segmenter.feed("and so it went on, " * 12))[0].endswith("on,")


@pytest.mark.parametrize(
    ("held", "deciding"),
    [
        ("Yes.", " "),
        ("Is it?", "\n"),
        ("# Tea", "\n"),
        ("- milk\n", "- eggs, "),
        ("It ends at 9 p.m. ", "We "),
        ('"Stop!" Tom', " ran "),
        ("Wait [pause 1s", "]"),
        ("我们今天走吧。", "好的"),
    ],
)
def test_a_sentence_is_held_only_until_the_next_piece_decides(held, deciding):
    segmenter = Segmenter(TextRules(), streamed=True)
    assert segmenter.feed(held) == []
    assert segmenter.feed(deciding)[0].start == (2 if held[0] in "#-" else 0)


def test_text_after_a_flush_keeps_its_words_and_offsets():
    segmenter = Segmenter(TextRules(), streamed=True)
    pieces = ["It costs $5", " and is `not", " - 3 left.", ""]
    found = [item for piece in pieces for item in segmenter.feed(piece) + segmenter.flush()]
    assert [re.sub(r"\W+", " ", item.spoken).strip() for item in found] == [
        "It costs five dollars",
        "and is not",
        "three left",
    ]
    assert [item.text for item in found] == ["".join(pieces)[item.start : item.end] for item in found]


def test_a_pause_in_mid_sentence_falls_where_it_is_written():
    assert spoken(read("**It is $5, [pause 500ms] or** less [pause] now.")) == [
        *("It is five dollars,", Pause(0.5), "or less.", Pause(0.5), "now.")
    ]


def test_pauses():
    assert spoken(read('One. [pause 1.5s] Two <break time="500ms"/>')) == ["One.", Pause(1.5), "Two.", Pause(0.5)]


@pytest.mark.parametrize("stars", ["* * *", "      *   *   *   *", "⁂"])
def test_stars_between_two_scenes_are_a_pause(stars):
    text = f"{stars}\n\nOne.\n\n{stars}\n\nTwo.\n\n***\n\nThree.\n\n{stars}\n"
    assert spoken(read(text)) == spoken(read(list(text))) == ["One.", Pause(1.5), "Two.", "Three."]


@pytest.mark.parametrize("reader", [read, check_pauses])
def test_a_pause_over_the_limit_is_refused(reader):
    with pytest.raises(InvalidInput, match="limit is 10 seconds"):
        reader("Wait. [pause 11s] Go.")


def test_a_pause_over_the_limit_can_be_reported_and_clamped():
    reports = []
    assert spoken(read("Wait. [pause 2 min] Go.", on_bad_markup=reports.append)) == ["Wait.", Pause(10), "Go."]
    assert ["120 seconds" in str(report) for report in reports] == [True]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("The Quiet Harbour", {}, "The Quiet Harbour."),
        ("| Fruit | Count |\n|---|---|\n| Lime | 3 |", {}, "Fruit, Count. Lime, three."),
        ("- one\n  - two\n1. **Rinse:** go.\n2) Dry.", {}, "one. two. One. Rinse: go. Two. Dry."),
        ("```python\nprint(total_cost)\n```\nDone.", {}, "print(total cost). Done."),
        ("![A cat](cat.png) and <b>dogs</b> &amp; mice.", {}, "A cat and dogs and mice."),
        ("We lost -$5.50 and a $5 bill.", {}, "We lost minus five dollars and fifty cents and a five dollar bill."),
        ("Walk 5-10 km in 1 hr at -5°C.", {}, "Walk five to ten kilometers in one hour at minus five degrees Celsius."),
        ("Henry VIII read Chapter IV.", {}, "Henry the Eighth read Chapter Four."),
        ("The war I fought in was long.", {}, "The war I fought in was long."),
        ("Dr. Lee of Elm Dr. has ID 48213.", {}, "Doctor Lee of Elm Drive has ID four eight two one three."),
        ("She is 5'10\" and in her 30s.", {}, "She is five foot ten and in her thirties."),
        ("\x1b[31mMrs. Adair left.\x1b[0m", {}, "Missus Adair left."),
        ("It has 62 ㎡.", {}, "It has sixty-two square meters."),
        ("Done! 🎉 ...", {}, "Done!"),
        ("Say <custom_token_2> and <|eot_id|>.", {}, "Say custom token two and eot id."),
        ("<sigh> Fine. <sleepy> Good night.", {}, "<sigh> Fine. Good night."),
        ("Oh <laugh> press <Enter> now.", {"tags": frozenset()}, "Oh press Enter now."),
        ("<작은 웃음> 좋아요.", {"tags": frozenset({"작은 웃음"}), "language": "ko"}, "<작은 웃음> 좋아요."),
        ("It is **$4**.", {"normalize": False}, "It is $4."),
        ("Es kostet 4 €.", {"language": "de"}, "Es kostet vier Euro."),
        ("Tell us of US Nginx.", {"pronunciations": {"US": "U S", "nginx": "engine X"}}, "Tell us of U S engine X."),
    ],
)
def test_what_is_said(text, options, expected):
    assert said(text, **options) == expected
