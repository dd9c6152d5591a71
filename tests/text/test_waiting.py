"""What streamed text waits for, and what a flush may release."""

import pytest

from tests.text.reading import TAGS, said
from tts_server.text import Pause, Segmenter, TextRules


def fed(text, language="en"):
    segmenter = Segmenter(TextRules(language, TAGS), streamed=True)
    segmenter.feed(text)
    return segmenter


@pytest.mark.parametrize(
    "text",
    [
        *("", " \n", "Done. ", "Done. 🎉", "<think>So it is.", "<think>a</think>", "<!-- Note.", "<script>go()."),
        *(
            "<p hidden>Draft.",
            "Done. <",
            "Done. <bre",
            '<voice name="le',
            "<spell>AB",
            "[pause 1.",
            "[laug",
            "<작은 웃",
        ),
    ],
)
def test_what_is_hidden_or_half_a_tag_does_not_wait(text):
    segmenter = fed(text)
    assert (segmenter.has_waiting_text, segmenter.looks_finished, segmenter.release()) == (False, False, [])


@pytest.mark.parametrize(
    "text",
    [
        *("Let me check.", "Hi!", "Really?", 'He said "no!" ', "**Done.**", "No.", "See you at 5 p.m.", "It is 42."),
        *("Well...", "Sure.<brea", "It`s done.", "It is <spell>AB</spell>.", "好的。"),
    ],
)
def test_what_looks_finished(text):
    assert fed(text).looks_finished


@pytest.mark.parametrize(
    ("language", "text"),
    [
        *[("en", text) for text in ("Let me", "Ask Dr.", "Dr. ", "Meet Mrs.", "fruit, e.g.", "by J.", "It is approx.")],
        *[("en", text) for text in ("Steps:\n1.", "Let me <think>Hm.", "and so it went on, " * 12)],
        *(("de", "Das ist am 3."), ("de", "Es sind ca."), ("en", '<lang xml:lang="de">Es sind ca.')),
    ],
)
def test_what_waits_and_does_not_look_finished(language, text):
    segmenter = fed(text, language)
    assert (segmenter.has_waiting_text, segmenter.looks_finished) == (True, False)


MID_TOKEN = """Take 2.|It is $1,|It is $1,000.|At 3:|Use v1.|Use v1.2.|Host 192.168.|Call 555-|Take 1/|Take 2
|Take 2 |It is $|It is $.|Take .|**Take 2.|Room No.|Room No. |No.|See fig.|Visit example.|Go to example.
|The website is acme.|It is at acme.|Write to bob@mail.|Mail ann.lee@|Open www.|See https:|See https://example.
|Use docs.python.|Use example.org/find?"""
WHOLE = """Let me check that.|Here is an example.|I'm on it.|Look at this.|I am at home.|Take 2. |It is 42!
|Is it 42?|Take 2 mg.|Visit example.com. |The answer is no.|I want to help.|Let me see|State: done.|One moment...|Yes.
|It is in Paris.|好的。"""


@pytest.mark.parametrize(
    ("language", "texts", "expected"),
    [
        ("en", MID_TOKEN, True),
        ("en", WHOLE, False),
        ("de", "Er kommt 3.|Bis 3. |Am 24.12.|Es kostet 3,|Mehr unter beispiel.|Siehe Nr.", True),
        ("de", "Das war 1999. |Einen Moment.", False),
        ("es", "Son 1.|Visita ejemplo.", True),
    ],
)
def test_what_may_stop_inside_a_number_or_an_address(language, texts, expected):
    texts = texts.replace("\n", "").split("|")
    assert [text for text in texts if fed(text, language).may_be_mid_token != expected] == []


@pytest.mark.parametrize("release", [Segmenter.flush, Segmenter.release])
@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<think>Not this. Nor that.</think>", []),
        ('<details type="reasoning"><summary>Hm</summary>No.</details>', []),
        ("<!-- No. --><style>p {}</style>", []),
        ('<break time="1.5s" />[pause 2 s]', [Pause(1.5), Pause(2)]),
        ("<laugh> [sighs] ", ["<laugh>", "<sigh>"]),
        ('<spell>A B</spell><sub alias="it is">x</sub>', ["A, B.", "it is."]),
        ('<a href="https://example.org/a">', []),
    ],
)
@pytest.mark.parametrize("before", ["Hi.", "Hi "])
def test_a_flush_after_every_character_of_markup(release, before, markup, expected):
    segmenter = fed(before)
    items = [item for piece in (*markup, " Bye.") for item in segmenter.feed(piece) + release(segmenter)]
    assert [getattr(item, "spoken", item) for item in items] == ["Hi.", *expected, "Bye."]
    assert segmenter.finish() == []


@pytest.mark.parametrize(
    "text",
    ["Keep age<max at all times", "Run `ls now", "Cast <spell> on it", "See <code>it", "See [The Times", "A [b][c d]"],
)
def test_a_flush_releases_what_a_reader_would_see(text):
    assert " ".join(item.spoken for item in fed(text).flush()) == said(text)


@pytest.mark.parametrize("opening", ["a", "an", "ok so"])
def test_a_long_list_is_passed_on_between_its_amounts(opening):
    segmenter = Segmenter(TextRules(), streamed=True)
    items = segmenter.feed(f"{opening} " + "125 kg " * 150) + segmenter.finish()
    assert " ".join(item.spoken for item in items).count("kilogram") == 150
