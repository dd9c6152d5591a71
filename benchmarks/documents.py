"""Times reading a book and splitting it into segments: python -m benchmarks.documents [words]

Times are CPU time. A ratio near 2 between a book and one of half its length is linear.
"""

import html
import random
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

from testbed.books import Printed, docx, epub_of_chapters, pdf, word_paragraph
from tts_server.documents import read_document
from tts_server.text import Segment, TextRules, split_text

STORY = Path(__file__).parent.parent / "samples" / "texts" / "harbour.txt"
WORDS_IN_A_CHAPTER = 4000
LINES_ON_A_PAGE = 45

Book = dict[str, list[str]]


def write_book(length: int) -> Book:
    """Paragraphs of the sample story, which is full of numbers and dialogue, in a random order."""
    paragraphs = [" ".join(part.split()) for part in STORY.read_text("utf-8").split("\n\n") if len(part) > 60]
    choose = random.Random(0).choice
    book: Book = {}
    for number in range(1, length // WORDS_IN_A_CHAPTER + 1):
        chapter = book[f"Chapter {number}"] = []
        words = 0
        while words < WORDS_IN_A_CHAPTER:
            chapter.append(choose(paragraphs))
            words += len(chapter[-1].split())
    return book


def _paragraphs(chapter: list[str]) -> str:
    return "".join(f"<p>{html.escape(paragraph)}</p>\n" for paragraph in chapter)


def as_epub(book: Book) -> bytes:
    return epub_of_chapters({title: _paragraphs(chapter) for title, chapter in book.items()})


def as_html(book: Book) -> bytes:
    return "".join(f"<h1>{title}</h1>{_paragraphs(chapter)}" for title, chapter in book.items()).encode()


def as_saved_page(book: Book) -> bytes:
    return b'<header><a href="/">Home</a></header>' + as_html(book) + b"<footer>All rights reserved.</footer>"


def as_docx(book: Book) -> bytes:
    return docx(
        "".join(
            word_paragraph(title, "Heading1") + "".join(word_paragraph(html.escape(text)) for text in chapter)
            for title, chapter in book.items()
        )
    )


def as_pdf(book: Book) -> bytes:
    pages: list[list[Printed]] = []
    for title, chapter in book.items():
        lines = [title, "", *(line for text in chapter for line in textwrap.wrap(text, 75, initial_indent="   "))]
        for start in range(0, len(lines), LINES_ON_A_PAGE):
            body = [Printed(line, 700 - 13 * row) for row, line in enumerate(lines[start : start + LINES_ON_A_PAGE])]
            pages.append([Printed("The Harbour", 750), *body, Printed(str(len(pages) + 1), 40, x=300)])
    return pdf(pages)


def as_text(book: Book) -> bytes:
    return "\n\n".join(textwrap.fill(text) for title, chapter in book.items() for text in (title, *chapter)).encode()


FORMATS: dict[str, Callable[[Book], bytes]] = {
    "epub": as_epub,
    "docx": as_docx,
    "pdf": as_pdf,
    "html": as_html,
    "htm": as_saved_page,
    "txt": as_text,
}


def measure(suffix: str, book: Book) -> tuple[float, float]:
    """The seconds to read the book, and to split it."""
    data = FORMATS[suffix](book)
    started = time.process_time()
    document = read_document(data, f"book.{suffix}")
    read = time.process_time()
    segments = [item for item in split_text(document.text, TextRules()) if isinstance(item, Segment)]
    split = time.process_time()
    written = sum(len(text.split()) for title, chapter in book.items() for text in (title, *chapter))
    found = sum(len(segment.text.split()) for segment in segments)
    if [chapter.title for chapter in document.chapters] != list(book) or abs(found - written) > written / 100:
        sys.exit(f"The {suffix} file was misread: {len(document.chapters)} chapters, {found} of {written} words.")
    return read - started, split - read


def main() -> None:
    length = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
    print(f"{'format':8}{'words':>9}{'read':>9}{'split':>9}{'both':>9}   ratio")
    for suffix in FORMATS:
        measure(suffix, write_book(2 * WORDS_IN_A_CHAPTER))  # Imports the format's libraries.
        previous = None
        for words in (length // 2, length, length * 2):
            reading, splitting = measure(suffix, write_book(words))
            both = reading + splitting
            ratio = f"{both / previous:8.1f}" if previous else ""
            print(f"{suffix:8}{words:>9,}{reading:8.2f}s{splitting:8.2f}s{both:8.2f}s{ratio}", flush=True)
            previous = both


if __name__ == "__main__":
    main()
