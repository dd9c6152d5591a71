"""Markup that is long, or never closes."""

import pytest

from tests.text.reading import read, said
from tts_server.errors import InvalidInput
from tts_server.text import Pause, Segmenter, TextRules, check_pauses, split_text

SENTENCE = "The tide was out and the boats lay on their sides. "
DATA = "iVBORw0KGgoAAAANSUhEUg+/" * 1000


def pieces_of(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


@pytest.mark.parametrize(
    ("opener", "limit"),
    [
        *[(opener, 4_000) for opener in ("<!-- ", "<script>", "<style>", "<p hidden>", "<code>", '<a href="')],
        *[(opener, 2_000) for opener in ("`", "<sup>", '[Go](on "', "```\n")],
    ],
)
def test_an_unclosed_block_gives_its_text_back_within_its_limit(opener, limit):
    count = limit // len(SENTENCE) + 2
    segmenter = Segmenter(TextRules(), streamed=True)
    early = [item for piece in pieces_of(opener + SENTENCE * count, 500) for item in segmenter.feed(piece)]
    assert early
    assert " ".join(item.spoken for item in early + segmenter.finish()).count("tide") == count


@pytest.mark.parametrize(
    "held", ["Keep age<max at all times. ", "Use the <think> tag. ", "See [it](and more). ", "<laugh> Fine. "]
)
def test_what_is_no_markup_does_not_delay_its_sentence(held):
    assert len(Segmenter(TextRules(), streamed=True).feed(held)) == 1


def test_a_script_that_is_only_mentioned_does_not_hide_the_code_after_it():
    assert said("Add <script> first.\n\n" + "count = next;\n" * 400).count("count") == 400


def test_markup_after_a_long_blank():
    assert said(f"Go {' ' * 400}</b> on.") == "Go on."
    assert said(f"{' ' * 400}```\nGo on.") == "Go on."


def test_only_the_end_of_the_text_gives_an_open_block_back():
    segmenter = Segmenter(TextRules(), streamed=True)
    assert segmenter.feed("<!-- Never closed. Is it? ") == []
    assert segmenter.flush() == segmenter.release() == []
    assert [item.spoken for item in segmenter.finish()] == ["Never closed.", "Is it?"]


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        (f"<think>{SENTENCE * 900}</think>", ""),
        (f"<style>{'p { margin: 0; color: red }' * 2000}</style>", ""),
        (f"<script>{'let count = next(count);' * 2000}</script>", ""),
        (f"![A dot.](data:image/png;base64,{DATA})", "A dot. "),
        (f'<img src="data:image/png;base64,{DATA}" alt="A dot.">', "A dot. "),
        (f'<svg><path d="{"M10 20.5L30 40" * 1000}"/></svg>', ""),
        (f"[![Go.](/{'a/' * 500})](https://example.org)", "Go. "),
        (f'<a href="/{"a/" * 1500}">Go.</a>', "Go. "),
    ],
    ids=lambda value: value[:12],
)
def test_long_markup_is_not_spoken(markup, shown):
    text = f"Before. {markup} After."
    assert said(text) == f"Before. {shown}After."
    assert read(pieces_of(text, 37)) == read(text)


def test_a_pause_mark_counts_only_where_it_is_markup():
    text = "Write `[pause 20s]`. <!-- [pause 30s] -->"
    check_pauses(text)
    assert not any(isinstance(item, Pause) for item in read(text))
    with pytest.raises(InvalidInput, match="40 seconds"):
        check_pauses(f"{text} [pause 40s]")


@pytest.mark.parametrize("unit", ["<think><!--<style><div hidden><sup><code>Go on. ", "Al: a ` b [c](d <b>e</b>.\n"])
def test_reading_in_steps_changes_nothing(unit):
    text, rules = "<think>" + unit * 60, TextRules(cast={"Al": "leo"}, manuscript=True)
    segmenter = Segmenter(rules)
    segmenter.step = 50
    items, calls = segmenter.feed(text), 0
    segmenter.end_markup()
    while segmenter.is_behind:
        items, calls = items + segmenter.feed(""), calls + 1
    assert items + segmenter.finish() == list(split_text(text, rules))
    assert calls >= len(text) // 100
