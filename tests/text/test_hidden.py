"""Text that is not for a listener, tags that are only talked about, and text without markup.

The cases in hidden.txt and mentions.txt are model-written.
"""

import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.reading import TAGS, load_lines, read, said, segments
from tts_server.errors import InvalidInput
from tts_server.text import Pause, Segment, Segmenter, TextRules, check_pauses, split_text
from tts_server.text.clean.readings import PendingReadings
from tts_server.text.segment import PLAIN
from tts_server.text.split.markup.cursor import FlushReason
from tts_server.text.split.markup.reader import MarkupReader
from tts_server.text.split.style_changes import StyleChanges

SENTENCE = "The tide was out and the boats lay on their sides. "


def foreseen(text, size, **rules):
    """As a whole text is read: announced first, and then fed in pieces."""
    segmenter = Segmenter(TextRules(tags=TAGS, **rules))
    segmenter.foresee(text)
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    return [item for piece in pieces for item in segmenter.feed(piece)] + segmenter.finish()


def words_in(text):
    return re.findall(r"[^\W_]+", text.lower())


@pytest.mark.parametrize("line", load_lines("hidden.txt"), ids=lambda line: line[:30])
def test_hidden_text_is_neither_said_nor_quoted(line):
    written, expected = line.replace("⏎", "\n").split(" ⟶ ")
    found = read(written)
    assert (" ".join(segment.spoken for segment in found) or "∅") == expected
    assert all(segment.style == PLAIN for segment in found)
    assert not any("secret" in segment.without_hidden(len(segment.text)) for segment in found)
    assert foreseen(written, 1) == found


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("text", ["A secret.</think>Go {}.", "Go {}. It stops at </think>, as a rule.", "{} Go."])
def test_a_wrong_tag_that_is_not_cut_off_is_still_refused(text, size):
    with pytest.raises(InvalidInput, match="warp"):
        foreseen(text.format('<prosody rate="warp">'), size)


@pytest.mark.parametrize("line", load_lines("mentions.txt"), ids=lambda line: line[:30])
def test_a_tag_that_is_talked_about_is_a_word(line):
    written, expected = line.replace("⏎", "\n").split(" ⟶ ")
    found = read(written, normalize=False)
    assert all(isinstance(item, Segment) and item.style == PLAIN for item in found)
    assert words_in(" ".join(segment.spoken for segment in found)) == expected.split()
    assert read(list(written), normalize=False) == found


@pytest.mark.parametrize("text", ["I think [pause] that is fine.", "Well, [pause] and so.", "Go <break/> on."])
def test_a_pause_between_words_is_a_pause(text):
    assert read(text)[1] == Pause(0.5)


def test_a_flush_after_a_tag_does_not_make_it_a_word():
    segmenter = Segmenter(TextRules(), streamed=True)
    items = [item for piece in ("It is <b>", "late</b>.") for item in segmenter.feed(piece) + segmenter.flush()]
    assert [item.spoken for item in items] == ["It is.", "late."]


def test_a_whole_text_hides_any_length_before_a_lone_closer():
    text = f"{SENTENCE * 200}[pause 99s]</think>It is noon."
    check_pauses(text)
    assert [segment.spoken for segment in split_text(text, TextRules())] == ["It is noon."]


def test_a_stream_drops_what_it_has_not_released():
    assert said(["One. Two", " and three.</th", "ink>Four."], streamed=True) == "One. Four."


def test_a_closer_in_a_later_text_leaves_the_earlier_one():
    segmenter = Segmenter(TextRules())
    segmenter.foresee("One.Hm.</think>Two.")
    items = segmenter.feed("One.") + segmenter.finish() + segmenter.feed("Hm.</think>Two.") + segmenter.finish()
    assert [item.spoken for item in items] == ["One.", "Two."]


def test_the_sentence_before_a_call_is_spoken_at_once_and_the_call_outlasts_a_flush():
    segmenter = Segmenter(TextRules(), streamed=True)
    assert [item.spoken for item in segmenter.feed('One moment.<tool_call>{"name')] == ["One moment."]
    assert segmenter.flush() + segmenter.feed('": "find"') + segmenter.flush() + segmenter.finish() == []


@pytest.mark.parametrize("before", ["Well, ", "Well. "])
def test_a_block_of_any_length_is_not_kept(before):
    segmenter, piece = Segmenter(TextRules()), SENTENCE * 40
    items = segmenter.feed(f"{before}<think>{piece}")
    tracemalloc.start()
    for _ in range(200):
        items += segmenter.feed(piece)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    items += segmenter.feed("</think>Yes.") + segmenter.finish()
    assert [item.text for item in items] == [before.strip(), "Yes."]
    assert peak < 100 * len(piece)


def test_no_segment_is_packed_across_hidden_text():
    assert [segment.text for segment in segments("One.<tool_call>{}</tool_call>Two. Three.")] == ["One.", "Two. Three."]


def test_a_manuscript_hides_only_what_is_closed_and_reports_it():
    text = "One.</think> Two <!-- a --> it is. <think>b</think> <|im_end|> <thought>Three."
    spoken = said(text, manuscript=True)
    reader = MarkupReader(TextRules(manuscript=True), StyleChanges(), PendingReadings())
    reader.feed(text, FlushReason.END)
    hidden = [text[start:end] for start, end in reader.hidden]
    assert " ".join(words_in(spoken)) == "one two it is im end three"
    assert hidden == ["<!-- a -->", "<think>b</think>"]


MARKUP = [
    *("<think>", "</think>", "<!--", "-->", '<prosody volume="silent">', '<voice name="nobody">', '<speed ratio="x"/>'),
    *("[pause 10s]", "[pause 99s]", "[pause]", '<break time="3s"/>', "<laugh>", "[laughs]", "*sighs*", "(coughs)"),
    *("\n```\n", "\n```tool_code\n", "`", "<|im_end|>", "<|im_start|>tool\n", "<custom_token_2>", "[TOOL_CALLS]"),
    *("<script>", "</script>", "<p hidden>", "</p>", "<spell>", "[go](away)", "\n\n[a]: /b\n", "crops [4].", ":tada:"),
    *("\n\n* * *\n\n", "&lt;laugh&gt;", "<<k|a>>", '\\{"word": "a", "pronounce": "b"\\}', "\\{pause:1s\\}", "\x01"),
    *(";base64,abc", "\ue000", "Hello there.", "and so", "\n"),
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(MARKUP), max_size=12).map(" ".join), st.integers(1, 9))
def test_without_markup_every_word_is_said_and_nothing_is_obeyed(text, size):
    options = {"markup": False, "normalize": False}
    check_pauses(text, TextRules(**options))
    found = read(text, **options)
    assert all(isinstance(item, Segment) and item.style == PLAIN for item in found)
    spoken = " ".join(segment.spoken for segment in found)
    assert words_in(spoken) == words_in(text)
    assert not re.search(r"<[^\s<>]*>", spoken)
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert words_in(said(pieces, streamed=True, **options)) == words_in(text)
