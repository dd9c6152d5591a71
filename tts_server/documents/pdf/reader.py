"""The steps from a PDF's bytes to a draft: lines, margins, paragraphs, and chapters from the bookmarks."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate

import pypdfium2
import pypdfium2.raw as pdfium

from tts_server.audio.cover import Cover
from tts_server.documents import refusals
from tts_server.documents.blocks import Block, one_line
from tts_server.documents.chapters import Heading, chapters_among, is_numbered
from tts_server.documents.document import DocumentDraft, TextLimit
from tts_server.documents.markdown import pieces_of
from tts_server.documents.papers.paper import Paper, label_paper
from tts_server.documents.pdf.lines import BodyType, PdfLine, page_name, read_lines
from tts_server.documents.pdf.margins import label_margins
from tts_server.documents.pdf.paragraphs import ParagraphBuilder
from tts_server.documents.pdf.tables import label_tables
from tts_server.documents.pdf.unspoken import PageExtras
from tts_server.documents.structure import find_structure
from tts_server.utils.forks import fork_safe_lock

MAX_PAGES = 10_000
_MAX_SHARE_WITHOUT_TEXT = 0.75
_PLACEHOLDER = re.compile(r"untitled|anonymous|unknown|\(.*\)|Microsoft Word - .*|.*\.(?:docx?|pdf|indd|tex)", re.I)
# PDFium may be used by only one thread at a time, even for different files.
_PDFIUM = fork_safe_lock()


def read_pdf(data: bytes, name: str, limit: TextLimit) -> DocumentDraft:
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as pdf:
            return _read(pdf, name, limit)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pdfium.FPDF_ERR_PASSWORD:
            raise refusals.needs_password(name) from error
        if error.err_code == pdfium.FPDF_ERR_SECURITY:
            raise refusals.has_drm(name) from error
        raise refusals.damaged(name, "PDF", "its pages cannot be opened") from error


def _read(pdf: pypdfium2.PdfDocument, name: str, limit: TextLimit) -> DocumentDraft:
    if len(pdf) > MAX_PAGES:
        raise refusals.too_large(name, f"has more than the limit of {MAX_PAGES:,} pages")
    read = list(_pages(pdf, limit))
    pages = [lines for lines, _ in read]
    if pages.count([]) > _MAX_SHARE_WITHOUT_TEXT * len(pages):
        raise refusals.has_no_text(name)
    lines = [line for page in pages for line in page]
    body = BodyType.of(lines)
    label_margins(pages, body)
    bookmarks = list(_bookmarks(pdf, pages))
    bookmarks = chapters_among(bookmarks) or bookmarks
    openers = {bookmark.position for bookmark in bookmarks}
    paragraphs = ParagraphBuilder(lines, body, openers)
    # Only its paragraphs show a paper. Without its tables, some of them join.
    if Paper.of_blocks(paragraphs.blocks).is_paper:
        label_tables(pages, body)
        for index in openers:  # A bookmark leads to a heading, however much that looks like a row.
            lines[index].kind = None
        paragraphs = ParagraphBuilder(lines, body, openers)
    label_paper(paragraphs.blocks)
    outline = [bookmark._replace(position=paragraphs.block_of[bookmark.position]) for bookmark in bookmarks]
    top_heading = find_structure(paragraphs.blocks, outline)
    unspoken = (
        Block([], place=page_name(index), unspoken=list(extras.unspoken(page)))
        for index, (page, extras) in enumerate(read)
    )
    return DocumentDraft(
        list(pieces_of([*unspoken, *paragraphs.blocks])),
        title=_metadata(pdf, "Title") or top_heading,
        author=_metadata(pdf, "Author"),
        language=_language(pdf),
        cover=None if pages[0] else _cover(pdf[0]),
    )


def _pages(pdf: pypdfium2.PdfDocument, limit: TextLimit) -> Iterator[tuple[list[PdfLine], PageExtras]]:
    for number in range(len(pdf)):
        with closing(pdf[number]) as page:
            lines, extras = read_lines(page, number), PageExtras.of(page)
        for line in lines:
            limit.count(line.text)
        yield lines, extras


def _bookmarks(pdf: pypdfium2.PdfDocument, pages: list[list[PdfLine]]) -> Iterator[Heading]:
    """The bookmarks, each at the index of the line that it leads to."""
    starts = [0, *accumulate(map(len, pages))]
    for bookmark in pdf.get_toc():
        destination, title = bookmark.get_dest(), one_line(bookmark.get_title())
        number = destination and destination.get_index()
        if number is None or not title:
            continue
        # A chapter may open with a page that has only a picture.
        for page in range(number, min(number + 3, len(pages))):
            if lines := {index: line for index, line in enumerate(pages[page]) if not line.kind}:
                top = _top_of(destination) if page == number else None
                yield Heading(starts[page] + _line_for(title, top, lines), bookmark.level + 1, title)
                break


def _top_of(destination: pypdfium2.PdfDest) -> float | None:
    mode, view = destination.get_view()
    position = {pdfium.PDFDEST_VIEW_XYZ: 1, pdfium.PDFDEST_VIEW_FITH: 0, pdfium.PDFDEST_VIEW_FITBH: 0}.get(mode)
    return view[position] or None if position is not None and position < len(view) else None


def _line_for(title: str, top: float | None, lines: dict[int, PdfLine]) -> int:
    """The line that says the title, or else the first at the bookmark's height."""
    below = [index for index, line in lines.items() if top is None or line.baseline <= top + line.size / 2] or [*lines]
    wanted = title.casefold()
    for index in sorted(below, key=lambda index: -lines[index].baseline):
        text = lines[index].text.casefold()
        if wanted.startswith(text) or (text.endswith(wanted) and len(text) < len(wanted) + 15):
            # "Chapter 2" may stand on a line of its own above the title.
            return index - 1 if index == below[0] + 1 and is_numbered(lines[below[0]].text) else index
    return below[0]


def _metadata(pdf: pypdfium2.PdfDocument, key: str) -> str | None:
    value = one_line(pdf.get_metadata_value(key))
    return value if value and not _PLACEHOLDER.fullmatch(value) else None


def _language(pdf: pypdfium2.PdfDocument) -> str | None:
    buffer = (pdfium.FPDF_WCHAR * 64)()
    pdfium.FPDFCatalog_GetLanguage(pdf, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0") or None


def _cover(page: pypdfium2.PdfPage) -> Cover | None:
    """A first page that is one JPEG picture."""
    pictures = list(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    return Cover.of(bytes(pictures[0].get_data())) if len(pictures) == 1 else None
