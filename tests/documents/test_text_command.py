import json
import sys

import pytest

from testbed.books import Printed, docx, epub_of_chapters, pdf, word_paragraph
from tts_server.cli import main

BOOK = epub_of_chapters({"Ebb": '<p>Out.</p><aside epub:type="footnote">Far out.</aside>', "Flow": "<p>In.</p>"})


@pytest.fixture
def run(tmp_path, capsys):
    def run(*flags, data=BOOK):
        (tmp_path / "book").write_bytes(data)
        status = main(["text", "--file", str(tmp_path / "book"), *flags])
        output = capsys.readouterr()
        return status, [json.loads(line) for line in output.out.splitlines()], output.err

    return run


def test_each_line_names_its_chapter_and_what_is_left_out_is_said(run):
    status, lines, errors = run()
    pairs = [(line["chapter"], line["spoken"]) for line in lines]
    assert (status, pairs) == (0, [("Ebb", "Ebb."), ("Ebb", "Out."), ("Flow", "Flow."), ("Flow", "In.")])
    assert errors.splitlines() == [
        "Left out: notes (2 words). To hear that too, add --keep notes",
        "Not spoken, notes:",
        "  0.xhtml, in “Ebb”: Far out.",
    ]


def test_keeping_and_choosing(run):
    _, lines, errors = run("--keep", "contents,notes", "--chapters", "1")
    assert ([line["spoken"] for line in lines], errors) == (["Ebb.", "Out.", "Far out."], "")


def test_listing_the_chapters(run):
    assert run("--list-chapters")[1] == [{"number": 1, "chapter": "Ebb"}, {"number": 2, "chapter": "Flow"}]


def test_no_line_spans_two_chapters(run):
    lines = run(data=b"Chapter 1\nOut.\nChapter 2\nIn.")[1]
    assert [line["chapter"] for line in lines if "Out" in line["text"]] == ["Chapter 1"]


def test_a_text_without_chapters_names_none(run):
    assert run(data=b"Hello.") == (0, [{"text": "Hello.", "spoken": "Hello."}], "")


@pytest.mark.parametrize(
    ("module", "data"),
    [("lxml", BOOK), ("mammoth", docx(word_paragraph("Out."))), ("pypdfium2", pdf([[Printed("Out.", 700)]]))],
    ids=["epub", "docx", "pdf"],
)
def test_a_missing_extra_is_named(run, monkeypatch, module, data):
    monkeypatch.setitem(sys.modules, module, None)
    status, _, errors = run(data=data)
    assert status != 0
    assert 'pip install ".[books]"' in errors
