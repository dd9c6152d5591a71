import random
import textwrap
from pathlib import Path

import pytest

from tests.text.reading import said
from tts_server.errors import InvalidInput
from tts_server.text import decode_document

STORY = (Path(__file__).parents[2] / "samples/texts/harbour.txt").read_text("utf-8")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_way_of_saving_gives_the_same_text(encoding, line_end):
    assert decode_document(STORY.replace("\n", line_end).encode(encoding), "story.txt") == STORY


@pytest.mark.parametrize("width", range(30, 100, 7))
def test_hard_wraps_change_nothing(width):
    assert said("\n".join(textwrap.fill(line, width) for line in STORY.split("\n"))) == said(STORY)


@pytest.mark.parametrize("width", range(30, 80, 3))
@pytest.mark.parametrize(("first", "later"), [("", ""), ("- ", "  "), ("2. ", "   "), ("> ", "> ")])
def test_wrapped_numbers_do_not_start_a_list(width, first, later):
    text = (
        "The **shares** closed a little higher on Nov. 14. We moved to Python 3.10. It has (b) speed and ran to 12. Go."
    )
    assert said(textwrap.fill(text, width, initial_indent=first, subsequent_indent=later)) == said(first + text)


def test_runs_of_carriage_returns():
    assert decode_document(b"a\r\r\nb\r\rc", "old.txt") == "a\nb\n\nc"


@pytest.mark.parametrize("padding", ["", " "])
def test_a_stray_nul_is_not_taken_for_utf16(padding):
    assert said(decode_document((STORY.replace("hour.", "hour.\0") + padding).encode(), "story.txt")) == said(STORY)


def test_front_matter_is_not_text():
    assert decode_document(b"---\ntitle: Bread\ntags:\n  - food\n---\nMix it.", "bread.md") == "Mix it."


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"%PDF-1.7\n1 0 obj", "PDF"),
        (b"PK\x03\x04" + bytes(26) + b"mimetypeapplication/epub+zip", "EPUB"),
        (b"PK\x03\x04" + bytes(26) + b"word/document.xml", "Word"),
        (rb"{\rtf1\ansi Hello}", "RTF"),
        (b"\x89PNG\r\n\x1a\n", "image"),
        (b"RIFF\x24\0\0\0WAVEfmt ", "audio"),
        (random.Random(1).randbytes(4000), "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_name(data, kind):
    with pytest.raises(InvalidInput, match=rf"upload\.txt.*{kind}") as refusal:
        decode_document(data, "upload.txt")
    assert refusal.value.code == "unsupported_file"
