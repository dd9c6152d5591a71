"""A stream with a cast: it speaks no later than one without, and finds the names as they come."""

import pytest

from tts_server.text import Segmenter, TextRules


def characters_until(word, text, **rules):
    """How much of the text has come when the word is given out."""
    segmenter = Segmenter(TextRules(**rules), streamed=True)
    return next(count for count, each in enumerate(text) if any(word in item.spoken for item in segmenter.feed(each)))


@pytest.mark.parametrize(
    "opening",
    [
        *("Ann: Ready. ", "ANN. Ready. ", "ANN\nReady! ", "Ready. ", "Ann: So.\nReady. ", "ANN. So.\nBOB. Ready. "),
        *("ANN. So. [Ready. ", "Ann: So (Ready! ", "Well (Ready! ", "Ann is Ready. ", "Ann: So.\n\nMr. Ready came. "),
    ],
)
def test_a_cast_adds_no_wait(opening):
    text = f"{opening}Then we go on, and on, and on."
    assert characters_until("Ready", text, cast={"Ann": "mia"}) <= characters_until("Ready", text)


def test_a_flush_says_a_name_that_is_an_answer():
    segmenter = Segmenter(TextRules(cast={"Ann": "mia", "Tom": "leo"}), streamed=True)
    items = segmenter.feed("Tom: Who was it?\nAnn.") + segmenter.flush()
    assert [(item.style.voice, item.spoken) for item in items] == [("leo", "Who was it?"), ("leo", "Ann.")]


@pytest.mark.parametrize(
    "text",
    ["\x1b[1mAnn:\x1b[0m One.\n\x1b[1mTom:\x1b[0m Two.", "Ann: \x1b[32mOne.\x1b[0m\n\x1b[1;31mTom: Two.\x1b[0m"],
)
@pytest.mark.parametrize("pieces", [lambda text: [text], list])
def test_a_terminals_colours_hide_no_name_and_open_no_direction(text, pieces):
    segmenter = Segmenter(TextRules(cast={"Ann": "mia", "Tom": "leo"}), streamed=True)
    items = [item for piece in pieces(text) for item in segmenter.feed(piece)] + segmenter.finish()
    assert [(item.style.voice, item.spoken) for item in items] == [("mia", "One."), ("leo", "Two.")]
