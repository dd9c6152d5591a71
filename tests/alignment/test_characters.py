from hypothesis import given, settings
from hypothesis import strategies as st

from tts_server.alignment.characters import CharacterTimer
from tts_server.alignment.timing import SpokenSegment

SECONDS = st.floats(0.1, 10)
PARTS = st.tuples(st.text("* \n", max_size=3), st.text("ab 长", max_size=20).map("a{}.".format), SECONDS, SECONDS)


@settings(max_examples=30)
@given(st.lists(PARTS, max_size=4), st.floats(0, 1))
def test_each_character_is_timed_once_within_its_segment_however_wrong_the_expected_length(parts, share_sent):
    timer = CharacterTimer("".join(skipped + text for skipped, text, _, _ in parts) + " *")
    offset, start, segments = 0, 0.0, []
    for skipped, text, expected, measured in parts:
        offset += len(skipped)
        timer.begin(SpokenSegment(text, offset, offset + len(text), start, start + expected))
        timer.reach(start + measured * share_sent / 2, unplayed=2)
        timer.reach(start + measured * share_sent, unplayed=0)
        timer.end(SpokenSegment(text, offset, offset + len(text), start, start + measured))
        segments.append((offset, offset + len(text) - 1, start, start + measured))
        offset, start = offset + len(text), start + measured + 0.25
    timer.finish()
    block = timer.take()
    assert block.text == timer.text
    edges = [edge for pair in zip(block.starts, block.ends, strict=True) for edge in pair]
    assert edges == sorted(edges)
    for first, last, start, end in segments:
        assert abs(block.starts[first] - 1000 * start) <= 1 and abs(block.ends[last] - 1000 * end) <= 1
