"""The choice of a reader by a file's format. Each reader's libraries are imported only when it is needed."""

import re
from dataclasses import replace
from typing import NamedTuple

from tts_server.documents.archive import EPUB_CONTAINER, Archive
from tts_server.documents.decoding import decode_html, decode_text
from tts_server.documents.document import DocumentDraft, DraftPiece, Skipped, TextLimit, Unspoken
from tts_server.documents.plain_text import draft_of_file
from tts_server.documents.refusals import damaged, has_no_text, refuse_other_kinds, unsupported
from tts_server.documents.saved_text import read_saved_text
from tts_server.documents.subtitles import is_subtitles, read_subtitles
from tts_server.errors import require_extra

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_CONTAINER = re.compile(rb"(?:META-INF|meta-inf|Meta-[Ii]nf)[/\\](?i:container\.xml)")
_MAX_DIRECTORY_BYTES = 2**22
_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,1024}%PDF-")
_PAGE = re.compile(
    r"\s*+(?:<\?xml[^<>]*+>\s*+)?(?:<!--(?:(?!-->).)*+-->\s*+)*+<(?:!doctype\s+html|html[\s>])",
    re.IGNORECASE | re.DOTALL,
)
_PAGE_SUFFIXES = (".html", ".htm", ".xhtml")
_TEXT_SUFFIXES = (".txt", ".md", ".markdown")
_BINARY_KINDS = {".epub": "EPUB", ".docx": "Word file", ".pdf": "PDF"}


class SourceFile(NamedTuple):
    """A file to read, and what the caller says of it."""

    data: bytes
    name: str
    encoding: str | None = None
    """The encoding of a text file or a web page, in place of the guess."""
    markup: bool = True
    """Whether its text may control the speech."""
    is_manuscript: bool = True
    """False where plain text may be a chat model's reply, as it may in a pipe."""


def read_draft(file: SourceFile, limit: TextLimit) -> DocumentDraft:
    """Read a file in the format that its bytes show. Its name counts only where they may be either HTML or text."""
    data, name = file.data, file.name
    suffix = "." + name.lower().rpartition(".")[2]
    if data.startswith(_ZIP):
        draft = _read_archive(Archive(data, name), limit)
    elif _PDF.match(data) or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        require_extra("books", "pypdfium2")
        from tts_server.documents.pdf.reader import read_pdf

        draft = read_pdf(data, name, limit)
    else:
        return _read_text_or_page(file, suffix, limit)
    if not any(character.isalnum() for piece in draft.pieces if _is_text(piece) for character in piece.text):
        raise has_no_text(name)
    return draft


def is_epub(data: bytes) -> bool:
    """Whether a file that was read without an error is an EPUB. Only the end, which lists its files, is searched."""
    return data.startswith(_ZIP) and _CONTAINER.search(data, max(0, len(data) - _MAX_DIRECTORY_BYTES)) is not None


def epub_folder(archive: Archive) -> str | None:
    """The folder that is the EPUB, if the archive has one. A book that was zipped by hand often has one around it."""
    containers = [path for path in archive.paths if f"/{path.lower()}".endswith(f"/{EPUB_CONTAINER.lower()}")]
    return min(containers, key=len)[: -len(EPUB_CONTAINER)] if containers else None


def _is_text(piece: DraftPiece) -> bool:
    """A scan may have page numbers or a stamp on every page."""
    return piece.kind not in (Skipped.PAGE_NUMBERS, Skipped.RUNNING_HEADS, *Unspoken)


def _read_archive(archive: Archive, limit: TextLimit) -> DocumentDraft:
    if (folder := epub_folder(archive)) is not None:
        require_extra("books", "lxml")
        from tts_server.documents.epub import read_epub

        archive.enter(folder)
        return read_epub(archive, limit)
    if any(path.startswith("word/") for path in archive.paths):
        require_extra("books", "lxml", "mammoth")
        from tts_server.documents.word.reader import read_docx

        return read_docx(archive, limit)
    if "mimetype" in archive and b"epub" in archive.read_markup("mimetype"):
        raise archive.damage("META-INF/container.xml is missing from it")
    raise unsupported(archive.name, "a zip archive or an Office document other than DOCX")


def _read_text_or_page(file: SourceFile, suffix: str, limit: TextLimit) -> DocumentDraft:
    data, name = file.data, file.name
    refuse_other_kinds(data, name)
    if suffix in _BINARY_KINDS and (not data or b"\0\0\0\0" in data or _is_page(data)):
        raise damaged(name, _BINARY_KINDS[suffix], "it is empty, garbled, or a web page saved in its place")
    if suffix in _PAGE_SUFFIXES or (suffix not in _TEXT_SUFFIXES and _is_page(data)):
        from tts_server.documents.html import read_page

        text, encoding = decode_html(data, name, file.encoding)
        return replace(read_page(text, limit, with_pause_marks=file.markup), encoding=encoding)
    text, encoding = decode_text(data, name, file.encoding)
    limit.count(text)
    draft = read_saved_text(text) or (
        read_subtitles(text)
        if is_subtitles(text)
        else draft_of_file(text, with_markup=file.markup and file.is_manuscript)
    )
    return replace(draft, encoding=encoding)


def _is_page(data: bytes) -> bool:
    """In any encoding: without a byte order mark and zeros, the markup is ASCII."""
    return _PAGE.match(data[:8192].replace(b"\0", b"").decode("ascii", "ignore")) is not None
