"""A document that a server's caller sent, and the bounds on what is read from it. This runs in a child process."""

import importlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from tts_server.documents.document import Chapter, Document, TextLimit
from tts_server.documents.formats import SourceFile, is_epub, read_draft
from tts_server.documents.plain_text import draft_of_text
from tts_server.documents.refusals import text_too_long
from tts_server.documents.selection import PartSelection

MAX_LABEL_LENGTH = 300
# Reading may pass the limit by this factor: what is left out, such as notes, is known only once all is read.
READ_PER_KEPT = 2
_SAMPLE = "The café is open."
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


class DocumentBounds(NamedTuple):
    """The most characters and chapters that are read from an upload."""

    characters: int
    chapters: int
    """The text of any further chapters becomes part of the last one."""


_SAMPLE_BOUNDS = DocumentBounds(characters=100, chapters=1)


@dataclass(frozen=True)
class DocumentUpload:
    """A file's bytes or a text, and which parts of it are wanted."""

    content: bytes | str
    name: str = "upload"
    keep: tuple[str, ...] = ()
    chapters: str | None = None
    encoding: str | None = None
    markup: bool = True

    def read(self, bounds: DocumentBounds) -> Document:
        """Raises InvalidInput for a file that cannot be read aloud, or whose text is too long."""
        choice = PartSelection(self.keep, self.chapters)
        # A few chapters may be chosen from a book of any length.
        limit = TextLimit() if self.chapters else TextLimit(bounds.characters, READ_PER_KEPT * bounds.characters)
        if isinstance(self.content, str):
            limit.count(self.content)
            draft = draft_of_text(self.content, with_markup=self.markup)
        else:
            draft = read_draft(SourceFile(self.content, self.name, self.encoding, self.markup), limit)
        return _bounded(choice.apply(draft), bounds)

    def with_source(self, document: Document) -> Document:
        """The document that was read from it, with the file if that is an EPUB. No child need send that back."""
        return (
            replace(document, source=self.content)
            if isinstance(self.content, bytes) and is_epub(self.content)
            else document
        )


def prepare_for_texts() -> None:
    """Read a sample, so that no child has to compile the patterns again."""
    DocumentUpload(_SAMPLE).read(_SAMPLE_BOUNDS)


def prepare_for_files() -> None:
    """Load each reader that is installed, and the tables that tell encodings apart."""
    for reader in ("html", "epub", "word.reader", "pdf.reader"):
        with suppress(ImportError):
            importlib.import_module(f"{__package__}.{reader}")
    for sample in (_SAMPLE.encode(), _SAMPLE.encode("cp1252"), f"<html><p><a href='/'>Home</a><p>{_SAMPLE}".encode()):
        DocumentUpload(sample).read(_SAMPLE_BOUNDS)


def storable(text: str) -> str:
    """The text with lone surrogates replaced, so that UTF-8 can hold it. Its length stays the same."""
    return _HALF_A_PAIR.sub("\ufffd", text)


def _bounded(document: Document, bounds: DocumentBounds) -> Document:
    def label(text: str) -> str:
        return storable(text[:MAX_LABEL_LENGTH])

    if len(document.text) > bounds.characters:
        raise text_too_long(str(len(document.text)), bounds.characters)
    return replace(
        document,
        text=storable(document.text),
        chapters=tuple(Chapter(label(each.title), each.start) for each in document.chapters[: bounds.chapters]),
        omissions=tuple(
            replace(each, place=storable(each.place), text=storable(each.text)) for each in document.omissions
        ),
        title=document.title and label(document.title),
        author=document.author and label(document.author),
        language=document.language and label(document.language),
    )
