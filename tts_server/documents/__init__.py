"""The readers that turn the bytes of a file into a `Document`: its text, chapters, title, author and cover.

`formats.py` picks a reader, which gives a `DocumentDraft` with all of the file's words. `selection.py` makes the
`Document` of the parts that the caller wants.
"""

from collections.abc import Collection
from dataclasses import replace

from tts_server.documents.document import CHAPTER_PAUSE, Chapter, Document, Omission, Skipped, TextLimit
from tts_server.documents.formats import SourceFile, is_epub, read_draft
from tts_server.documents.plain_text import draft_of_text
from tts_server.documents.selection import PartSelection

__all__ = [
    "CHAPTER_PAUSE",
    "Chapter",
    "Document",
    "Omission",
    "Skipped",
    "TextLimit",
    "document_of_text",
    "read_document",
]


def read_document(
    data: bytes,
    name: str,
    *,
    keep: Collection[str] = (),
    chapters: str | None = None,
    encoding: str | None = None,
    markup: bool = True,
    is_manuscript: bool = True,
) -> Document:
    """Read a file. Raises InvalidInput, which cites `name`, for one that cannot be read aloud.

    `keep` names kinds of text that are otherwise left out, or "all". `chapters` is a choice such as "1-3,5".
    `SourceFile` explains the rest.
    """
    file = SourceFile(data, name, encoding, markup, is_manuscript)
    document = PartSelection(keep, chapters).apply(read_draft(file, TextLimit()), is_manuscript=is_manuscript)
    return replace(document, source=data) if is_epub(data) else document


def document_of_text(text: str, *, keep: Collection[str] = (), chapters: str | None = None) -> Document:
    """Like `read_document`, for plain text or Markdown that came as a string, and so may be a chat reply."""
    return PartSelection(keep, chapters).apply(draft_of_text(text, with_markup=False), is_manuscript=False)
