import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tts_server.alignment.characters import CharacterTimer
from tts_server.timing import SpokenSegment, SpokenWord

PARTS = st.tuples(st.text("* \n", max_size=3), st.text("ab ,长", max_size=20).map("a{}.".format))


def words_of(text, offset, start):
    """A word lasts 0.2 s, and one starts every 0.3 s."""
    return [
        SpokenWord(
            word[0], offset + word.start(), offset + word.end(), start + 0.3 * n, start + 0.3 * n + 0.2, "engine"
        )
        for n, word in enumerate(re.finditer(r"\w+", text))
    ]


@settings(max_examples=30)
@given(st.lists(PARTS, max_size=4), st.integers(1, 5))
def test_each_character_is_timed_once_and_each_word_at_its_time_however_the_words_come(parts, batch):
    timer = CharacterTimer("".join(skipped + text for skipped, text in parts) + " *")
    offset, start, all_words = 0, 0.0, []
    for skipped, text in parts:
        offset += len(skipped)
        words = words_of(text, offset, start + 0.1)
        segment = SpokenSegment(text, offset, offset + len(text), start, words[-1].end + 0.1)
        timer.begin(segment)
        for first in range(0, len(words), batch):
            timer.add(words[first : first + batch])
        timer.end(segment)
        all_words += words
        offset, start = offset + len(text), segment.end + 0.25
    timer.finish()
    block = timer.pop_timed()
    assert block.text == timer.text
    edges = [edge for pair in zip(block.starts, block.ends, strict=True) for edge in pair]
    assert edges == sorted(edges)
    for word in all_words:
        assert abs(block.starts[word.text_start] - 1000 * word.start) <= 1
        assert abs(block.ends[word.text_end - 1] - 1000 * word.end) <= 1


def test_a_block_ends_at_a_space():
    timer, blocks = CharacterTimer(text := "Yes, well—no more."), []
    timer.begin(segment := SpokenSegment(text, 0, len(text), 0, 2))
    for word in words_of(text, 0, 0):
        timer.add([word])
        blocks.append(timer.pop_timed().text)
    timer.end(segment)
    assert [*blocks, timer.pop_timed().text] == ["Yes, ", "", "well—no ", "", "more."]
