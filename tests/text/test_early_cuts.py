import pytest
from hypothesis import given
from hypothesis import strategies as st

from tts_server.text import Segmenter, TextRules


def segments(text, **options):
    segmenter = Segmenter(TextRules(), **options)
    return [*segmenter.feed(text), *segmenter.finish()]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "marked",
    [
        "Thanks for holding on,| I have found the order that you asked about.",
        "Sure,| I can help you with that order today.",
        "I looked at your account| and everything seems to be in good order.",
        "The old library stands| at the end of a long street of tall and narrow houses.",
        "Here is our plan for today:| we leave at dawn, and come back by noon.",
        "Das ist eine gute Frage,| die ich Ihnen gern beantworten werde.",
        "Yes, that is right.",
        "Salt and pepper are on the kitchen table.",
        "Nobody could remember seeing quite such a remarkably enormous green umbrella.",
        "Please call 415-555-0132| if you have any more questions about the delivery.",
        "Your code is <spell>ABCXYZQRSTUVW</spell>.",
        "Good morning to you.| It left on Monday, and it should be there soon.",
        "Hi!| The old library stands at the end of the street,| behind a row of tall trees, and it opens early.",
    ],
)
def test_a_first_sentence_is_cut_only_where_a_speaker_may_breathe(marked, streamed):
    found = segments(marked.replace("|", ""), first_seconds=2, streamed=streamed)
    assert [segment.text.strip() for segment in found] == marked.split("| ")


def test_segments_grow_to_their_full_length():
    lengths = [segment.expected_seconds for segment in segments("We went home. " * 40, first_seconds=2)]
    assert lengths[:4] == sorted(lengths[:4]) and lengths[0] <= 2 and lengths[3] > 13


def test_a_listener_who_has_run_dry_gets_a_short_segment_again():
    sentence = "Thanks for holding on, I have found the order that you asked about. "
    segmenter = Segmenter(TextRules(), first_seconds=2, streamed=True)
    counts = [len(segmenter.feed(sentence) + segmenter.flush()) for _ in range(2)]
    segmenter.start_short_again()
    assert [*counts, len(segmenter.feed(sentence) + segmenter.flush())] == [2, 1, 2]


@given(
    st.lists(st.sampled_from(["well,", "and", "that", "the house", "$4.50", "stop.", "wait;", "x" * 40]), max_size=40)
)
def test_early_cuts_change_no_word_and_make_no_segment_too_long(words):
    whole, early = (segments(" ".join(words), first_seconds=seconds) for seconds in (None, 2))
    assert " ".join(each.spoken for each in early) == " ".join(each.spoken for each in whole)
    assert all(each.expected_seconds <= 14 for each in early)
