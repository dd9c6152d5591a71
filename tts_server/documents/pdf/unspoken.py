"""The finder of what a PDF's page holds besides its text: scans, pictures and comments."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import pypdfium2
import pypdfium2.raw as pdfium

from tts_server.documents.blocks import UnspokenSpan
from tts_server.documents.document import Skipped, Unspoken
from tts_server.documents.pdf.lines import PdfLine

_SHARE_OF_A_SCAN = 0.6
_MAX_LINES_IN_A_STAMP = 2
# A rule under a running head is a drawing too. Letters that were turned into outlines are many.
_MIN_PATHS_IN_A_PICTURE = 3
_NO_COMMENTS = (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP)


class PageExtras(NamedTuple):
    """What a page shows that is not in its lines."""

    has_picture: bool
    is_scan: bool
    """Whether pictures fill most of it."""
    has_drawing: bool
    comments: list[str]

    @classmethod
    def of(cls, page: pypdfium2.PdfPage) -> Self:
        # pypdfium2's own wrapper for each of a page's thousands of objects would double the time to read a book.
        count = pdfium.FPDFPage_CountObjects(page)
        kinds = [pdfium.FPDFPageObj_GetType(pdfium.FPDFPage_GetObject(page.raw, index)) for index in range(count)]
        may_have_pictures = pdfium.FPDF_PAGEOBJ_IMAGE in kinds or pdfium.FPDF_PAGEOBJ_FORM in kinds
        pictures = page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]) if may_have_pictures else ()
        areas = [(right - left) * (top - bottom) for left, bottom, right, top in (p.get_bounds() for p in pictures)]
        is_scan = sum(areas) >= _SHARE_OF_A_SCAN * page.get_width() * page.get_height()
        has_drawing = may_have_pictures or kinds.count(pdfium.FPDF_PAGEOBJ_PATH) >= _MIN_PATHS_IN_A_PICTURE
        return cls(bool(areas), is_scan, has_drawing, list(_comments(page)))

    def unspoken(self, lines: Sequence[PdfLine]) -> Iterator[UnspokenSpan]:
        """`lines` are those of the page, with its margins labelled."""
        text = [line for line in lines if line.kind not in (Skipped.PAGE_NUMBERS, Skipped.RUNNING_HEADS)]
        if (self.has_drawing and not text) or (self.is_scan and len(text) <= _MAX_LINES_IN_A_STAMP):
            yield UnspokenSpan(Unspoken.PAGES_WITHOUT_TEXT)
        elif self.has_picture and not self.is_scan:  # A scan with more text on it has been through OCR.
            yield UnspokenSpan(Unspoken.PICTURES)
        yield from (UnspokenSpan(Unspoken.COMMENTS, comment) for comment in self.comments)


def _comments(page: pypdfium2.PdfPage) -> Iterator[str]:
    """The words of notes that were stuck on the page, and of a form's filled fields."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind not in _NO_COMMENTS:
            key = b"V" if kind == pdfium.FPDF_ANNOT_WIDGET else b"Contents"
            buffer = (pdfium.FPDF_WCHAR * (pdfium.FPDFAnnot_GetStringValue(annotation, key, None, 0) // 2))()
            pdfium.FPDFAnnot_GetStringValue(annotation, key, buffer, ctypes.sizeof(buffer))
            yield bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
        pdfium.FPDFPage_CloseAnnot(annotation)
