import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.documents.support import chapter_texts, heard, reported, speech_and_pauses, titles
from tts_server.documents import document_of_text, read_document
from tts_server.errors import InvalidInput

PROSE = "The tide was out, and the boats lay on their sides in the mud.\n" * 10
THREE = "A word first.\n\n# One\n\nAnts.\n\n# Two\n\nBees.\n\n# Three\n\nCats.\n"
GUTENBERG = """The Project Gutenberg eBook of Low Water

Title: Low Water

Author: Ann Marsh

Language: English

*** START OF THE PROJECT GUTENBERG EBOOK LOW WATER ***

Produced by Some Volunteers and the
Online Team

LOW WATER

Contents

 CHAPTER I.     The Quay
 CHAPTER II.    The Bar

CHAPTER I.
The Quay

Nobody came.[1]

[Footnote 1: Except [it is said]
the cat.]

CHAPTER II.
The Bar

It rained.

*** END OF THE PROJECT GUTENBERG EBOOK LOW WATER ***

Section 1. General Terms of Use
"""


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "samples/texts").glob("*.*")), ids=lambda p: p.name
)
def test_the_samples_keep_their_very_text(path):
    assert document_of_text(path.read_text("utf-8")).text == path.read_text("utf-8")


LINES = [
    "",
    "",
    "# A",
    "## B",
    "Chapter 1",
    "Chapter 2",
    "Contents",
    "```",
    "---",
    "[^1]: n",
    "- [A](#a)",
    " x\r",
    "I.",
]


@settings(max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(LINES), max_size=20))
def test_keeping_all_changes_nothing(lines):
    text = "\n".join(lines)
    assert document_of_text(text, keep=["all"]).text == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Book\n\n## One\n\na\n\n### Deep\n\nb\n\n## Two *b* ##\n\nc", ["One", "Two b"]),
        ("One\n===\n\na\n\nTwo\n===\n\nb", ["One", "Two"]),
        ("# Part One\n\n## Ebb\n\na\n\n## Flow\n\nb\n\n# Part Two\n\nc", ["Part One", "Ebb", "Flow", "Part Two"]),
        ("# Only a title\n\nText.", []),
        ("```\n# a comment\n\n# another\n```\n", []),
        ("Prologue\n\na\n\nChapter One\n\nb\n\nCHAPTER 2: Out\n\nc", ["Prologue", "Chapter One", "CHAPTER 2: Out"]),
        ("Low Water\nChapter 1\nIt rained.\nChapter 2\nIt poured.", ["Chapter 1", "Chapter 2"]),
        ("Read these:\n\nChapter 1: Ebb\nChapter 2: Flow\nChapter 3: Salt", []),
        ("Kapitel 1\n\na\n\nKapitel 2\n\nb", ["Kapitel 1", "Kapitel 2"]),
        ("第一章 海\n\n潮水退了。\n\n第二章 港\n\n下雨了。", ["第一章 海", "第二章 港"]),
        (f"I.\n\n{PROSE}\nII.\n\n{PROSE}", ["I.", "II."]),
        (f"THE QUAY\n\n{PROSE}\nTHE BAR\n\n{PROSE}", ["THE QUAY", "THE BAR"]),
        ("CHAPTER I.[1]\n\na\n\nCHAPTER II[A].\n\nb\n\nCHAPTER III†", ["CHAPTER I.", "CHAPTER II.", "CHAPTER III"]),
        (f"1. Ebb\n\n{PROSE}\n2. Flow\n\n{PROSE}", ["1. Ebb", "2. Flow"]),
        (f"Buy:\n\n1. Rope\n\n2. Tar\n\n{PROSE}", []),
        ("Chapter 3 was the hardest.\n\nChapter 4 took a week.", []),
        ("It is told in\nChapter 3\nand again in\nChapter 4\nof the book.", []),
        (f"ANN\n\n{PROSE}\nBOB\n\n{PROSE}\nANN\n\n{PROSE}", []),
    ],
)
def test_chapters_come_from_headings(text, expected):
    document = document_of_text(text)
    assert (titles(document), document.text) == (expected, text)


def test_a_chapter_starts_at_its_heading():
    document = document_of_text(THREE)
    assert [chapter.start for chapter in document.chapters] == [THREE.index(f"# {t}") for t in ("One", "Two", "Three")]
    assert document.chapter_at(0) is None
    assert document.chapter_at(THREE.index("Bees")).title == "Two"


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("2", "Two. Bees."),
        ("3, 1", "One. Ants. Three. Cats."),
        ("0-1", "A word first. One. Ants."),
        ("3-", "Three. Cats."),
    ],
)
def test_chosen_chapters_keep_their_order(choice, expected):
    document = document_of_text(THREE, chapters=choice)
    assert heard(document) == expected
    assert all(document.text.startswith(f"# {chapter.title}", chapter.start) for chapter in document.chapters)


@pytest.mark.parametrize(
    ("text", "choice", "cause"),
    [
        (THREE, {"chapters": "2-4"}, "no chapter 4"),
        (THREE, {"chapters": "3-1"}, "rising"),
        (THREE, {"chapters": "two"}, "such as 1-3,5"),
        ("Hello.", {"chapters": "1"}, "no chapters"),
        (THREE, {"keep": ["adverts"]}, "notes"),
    ],
)
def test_a_wrong_choice_is_explained(text, choice, cause):
    with pytest.raises(InvalidInput, match=cause) as caught:
        document_of_text(text, **choice)
    assert [caught.value.field] == list(choice)


@pytest.mark.parametrize(
    "saved",
    [GUTENBERG.encode(), GUTENBERG.replace("\n", "\r\n").encode("utf-8-sig"), GUTENBERG.replace(" ", "\xa0").encode()],
    ids=["plain", "Windows", "no-break spaces"],
)
def test_a_gutenberg_text(saved):
    document = read_document(saved, "pg1.txt")
    assert (document.title, document.author, document.language) == ("Low Water", "Ann Marsh", "en")
    assert heard(document) == "LOW WATER. CHAPTER I. The Quay. Nobody came. CHAPTER II. The Bar. It rained."
    assert titles(document) == ["CHAPTER I. The Quay", "CHAPTER II. The Bar"]
    assert document.left_out == {"gutenberg": 45, "contents": 9, "notes": 8}


def test_one_kind_can_be_kept():
    document = document_of_text(GUTENBERG, keep=["notes"])
    assert "the cat" in heard(document)
    assert set(document.left_out) == {"gutenberg", "contents"}


@pytest.mark.parametrize(
    "contents",
    [
        "## Contents\n\n- [Ebb](#ebb)\n- [Flow](#flow)\n",
        "TABLE OF CONTENTS\n\nThe ebb ........ 1\nThe flow ....... 9\n",
        "Contents\n--------\n\n1. Ebb\n2. Flow\n",
    ],
)
def test_contents_are_left_out(contents):
    document = document_of_text(f"{contents}\n## Ebb\n\nOut.\n\n## Flow\n\nIn.\n")
    assert heard(document) == "Ebb. Out. Flow. In."
    assert chapter_texts(document) == {"Ebb": "Ebb. Out.", "Flow": "Flow. In."}


@pytest.mark.parametrize(
    "text",
    [
        "Contents\n\nOne kettle\nTwo cups\nA spoon\n",
        "End of the Project Gutenberg story, part two.\n\nIt goes on.",
        "[Footnote 1: never closed\n\nThe story goes on.",
    ],
)
def test_look_alikes_are_kept(text):
    assert document_of_text(text).text == text


def test_the_margins_of_pages_between_form_feeds():
    document = document_of_text(
        "\f".join(f"Low Water\n\n{text}\n\n{7 + n}\n" for n, text in enumerate(["A.", "B.", "C."]))
    )
    assert (heard(document), document.left_out) == ("A. B. C.", {"running_heads": 6, "page_numbers": 3})


def test_markdown_notes_are_left_out():
    document = document_of_text("Go.[^a]\n\n[^a]: Far\naway.\n\n    Very far.\n\nStop.")
    assert (heard(document), document.left_out) == ("Go. Stop.", {"notes": 5})


@pytest.mark.parametrize("line_end", ["\n", "  \r\n"])
def test_front_matter_names_the_book(line_end):
    lines = ["---", 'title: "Bread: A Life"', "author: Ann Marsh", "lang: en-GB", "---", "Mix it."]
    document = read_document(line_end.join(lines).encode(), "bread.md")
    assert (document.title, document.author, document.language) == ("Bread: A Life", "Ann Marsh", "en-GB")


def test_only_the_boilerplate_of_several_gutenberg_books_is_left_out():
    licence = "Subscribe to our email newsletter to hear about new eBooks.\n"
    text = f"My foreword.\n\n{GUTENBERG}\n{GUTENBERG.replace('rained', 'snowed')}{licence}\nMy afterword."
    words = heard(read_document(text.encode(), "two.txt"))
    assert all(kept in words for kept in ("My foreword.", "It rained.", "It snowed.", "My afterword."))
    assert not any(dropped in words for dropped in ("Gutenberg", "Terms", "Marsh", "newsletter"))


@pytest.mark.parametrize(
    ("text", "said", "omitted"),
    [
        ("*Laughter.* Then (applause) it began. <laugh>", "Laughter. Then (applause) it began. <laugh>", []),
        ("It fell.[4][5] So[^a] [Pg 12] far.", "It fell. So far.", [("marks", "[4][5] [^a] [Pg 12]")]),
        ("It fell (by half).[1] It rose 5%.[2]", "It fell (by half). It rose 5%.", [("marks", "[1] [2]")]),
        ("It fell.[1](http://a.example/b) So.", "It fell. So.", [("marks", "[1](http://a.example/b)")]),
        ("See [the map][1].\n\n[1]: http://a.example", "See the map.", []),
        ("Go. <!-- Cut\n\nthis? --> On.", "Go. On.", [("comments", "Cut this?")]),
        ("Go. <span hidden>Far <b>out</b></span> On.", "Go. On.", [("hidden", "Far out")]),
    ],
)
def test_a_file_is_a_manuscript(text, said, omitted):
    document = read_document(text.encode(), "story.md")
    assert (heard(document), reported(document)) == (said, omitted)


@pytest.mark.parametrize("text", ["Type `end.[4]` there.", "```\nend.[4] <!-- a -->\n```", "We get [1, 2, 4]."])
def test_look_alikes_of_marks_stay(text):
    document = read_document(text.encode(), "story.md")
    assert (document.text, document.omissions) == (text, ())


@pytest.mark.parametrize(
    "lines",
    [
        ["The tide goes out", "The boats come in", "A light is lit"],
        ["The evening tide has left the harbour bare,", "And all the boats lie dreaming in the mud;", "No sail."],
        ["the tide", "goes out again tonight and", "nobody", "minds"],
        ["The tide goes out,", "the boats come in,", "a light is lit."],
        ["潮水退去了，", "渔船回港湾。", "灯火一盏亮，", "长夜从此来。"],
        ["> Grey sea,  ", "> Grey sky."],
    ],
)
def test_each_line_of_verse_gets_a_pause(lines):
    text = "\n".join([textwrap.fill(PROSE, 70), "", *lines])
    speech = speech_and_pauses(read_document(text.encode(), "poem.txt"))
    assert speech[2 - 2 * len(lines) :: 2] == [0.35] * (len(lines) - 1)
    assert speech.count(0.35) == len(lines) - 1
    assert read_document(text.encode(), "poem.txt", markup=False).text == text


@pytest.mark.parametrize(
    "text",
    [
        *(textwrap.fill(PROSE, width) for width in (30, 45, 72)),
        textwrap.fill(PROSE, 40)
        + "\n\nThe boat that had come in was sold to\nMarsh, who took it up the coast to\nHull.",
        "It rained.\nIt poured.\nWe left.",
        "- Rope\n- Tar\n- Salt",
        "Ann: Who is there\nBob: Only me\nAnn: Come in",
        "Low Water\nBy Ann Marsh",
        "```\nAnts\nBees\nCats\n```",
    ],
    ids=lambda text: text[-20:],
)
def test_other_short_lines_are_no_verse(text):
    assert read_document(text.encode(), "notes.txt").text == text
