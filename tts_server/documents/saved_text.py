"""The file in which a book's text is saved: Markdown whose chapters are marked, so that reading it guesses nothing.

    ---
    saved-by: tts-server
    title: "Low Water"
    ---
    <!-- chapter: Ebb -->
    The text, as the text layer gets it.

Users keep such files, so every release must read them.
"""

import html
import json
import re
from contextlib import suppress
from itertools import pairwise

from tts_server.documents.document import Document, DocumentDraft, DraftPiece

_OPENING = "---\nsaved-by: tts-server\n"
_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n(?P<fields>(?:.*\n){0,50}?)---[ \t]*\n")
_FIELD = re.compile(r"^([\w-]+):[ \t]*(.*\S)", re.MULTILINE)
_FIELDS = ("title", "author", "language")
_MARK_START = "<!-- chapter: "
_CHAPTER_MARK = re.compile(rf"{_MARK_START}([^<>\n]*)-->(?:[ \t]*\n)?")


def with_marked_chapters(document: Document) -> str:
    values = ((name, getattr(document, name)) for name in _FIELDS)
    parts = [
        _OPENING,
        *(f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in values if value),
        "---\n",
    ]
    for chapter, (start, end) in zip((None, *document.chapters), pairwise(document.chapter_edges), strict=True):
        if chapter:
            parts.append(f"{_MARK_START}{html.escape(' '.join(chapter.title.split()), quote=False)} -->\n")
        parts.append(document.text[start:end].replace(_MARK_START, "<!--  chapter: "))  # The book's own is no mark.
    return "".join(parts)


def read_saved_text(text: str) -> DocumentDraft | None:
    """None for a text of another kind."""
    if not (front_matter := _FRONT_MATTER.match(text)):
        return None
    fields = {name: _unquoted(value) for name, value in _FIELD.findall(front_matter["fields"])}
    if fields.get("saved-by") != "tts-server":
        return None
    opening, *others = _CHAPTER_MARK.split(text[front_matter.end() :])
    chapters = zip(others[::2], others[1::2], strict=True)
    pieces = [
        DraftPiece(opening),
        *(DraftPiece(body, chapter=html.unescape(title.strip())) for title, body in chapters),
    ]
    title, author, language = map(fields.get, _FIELDS)
    return DocumentDraft(pieces, title, author, language, is_converted=False)


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        if value.startswith('"'):
            return str(json.loads(value)).encode(errors="replace").decode()
    return value
