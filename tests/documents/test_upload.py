"""The bounds on what is read from a caller's document."""

import subprocess
import sys

import pytest

from testbed.books import Printed, docx, epub_files, epub_of_chapters, pdf, word_paragraph, zipped
from tts_server.documents.upload import DocumentBounds, DocumentUpload
from tts_server.errors import InvalidInput, TooLarge

BOUNDS = DocumentBounds(characters=100, chapters=10)
SENTENCE = "The tide came in at last."
LONG = {
    "text": SENTENCE * 9,
    "file": SENTENCE.encode() * 9,
    "html": f"<html>{f'<p>{SENTENCE}' * 9}".encode(),
    "epub": epub_of_chapters({"One": f"<p>{SENTENCE}</p>" * 9}),
    "docx": docx(word_paragraph(SENTENCE) * 9),
    "pdf": pdf([[Printed(SENTENCE, 400)]] * 9),
}


@pytest.mark.parametrize("content", LONG.values(), ids=LONG)
def test_reading_stops_at_twice_the_limit(content):
    with pytest.raises(TooLarge, match="has over 200 characters, but a job's limit is 100") as refused:
        DocumentUpload(content).read(BOUNDS)
    assert refused.value.code == "text_too_long"


def test_the_rest_of_a_long_book_is_not_opened():
    files = epub_files({"one.xhtml": f"<p>{SENTENCE * 9}</p>", "missing.xhtml": ""})
    del files["OEBPS/missing.xhtml"]
    with pytest.raises(TooLarge):
        DocumentUpload(zipped(files)).read(BOUNDS)


def test_the_limit_is_exact():
    assert DocumentUpload("a" * 100).read(BOUNDS).text == "a" * 100
    with pytest.raises(TooLarge, match="has 101 characters"):
        DocumentUpload("a" * 101).read(BOUNDS)


def test_notes_and_other_chapters_do_not_count():
    noted = epub_of_chapters({"One": f'<p>{SENTENCE}</p><aside epub:type="footnote">{"Note. " * 99}</aside>'})
    assert SENTENCE in DocumentUpload(noted).read(BOUNDS).text
    book = epub_of_chapters({"One": SENTENCE * 99, "Two": SENTENCE})
    assert DocumentUpload(book, chapters="2").read(BOUNDS).text.count(SENTENCE) == 1


def test_overlapping_ranges_choose_each_chapter_once_and_in_order():
    text = "".join(f"# {letter}\n" for letter in "ABCDEFG")
    document = DocumentUpload(text, chapters="6-,2-3,1-2,7,2").read(BOUNDS)
    assert [chapter.title for chapter in document.chapters] == list("ABCFG")


def test_a_refusal_does_not_quote_a_whole_title():
    book = epub_of_chapters({"One": SENTENCE, "Two " * 9_999: SENTENCE})
    with pytest.raises(InvalidInput, match="no chapter 3") as refused:
        DocumentUpload(book, chapters="3").read(BOUNDS)
    assert len(refused.value.message) < 400


def test_a_large_cover_is_kept():
    size = 12 * 2**20
    item = '<item id="c" href="c.png" media-type="image/png" properties="cover-image"/>'
    files = epub_files({"one.xhtml": SENTENCE}, items=item) | {"OEBPS/c.png": b"\x89PNG\r\n\x1a\n".ljust(size)}
    assert len(DocumentUpload(zipped(files)).read(BOUNDS).cover.data) == size


def test_the_fork_server_loads_the_readers_of_files_only_for_a_file():
    program = """
import sys
from tts_server.documents import forkserver, upload

for prepare in (upload.prepare_for_texts, upload.prepare_for_files):
    prepare()
    readers = ("html", "epub", "word.reader", "pdf.reader")
    print(*(name for name in readers if f"tts_server.documents.{name}" in sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["", "html epub word.reader pdf.reader"]
