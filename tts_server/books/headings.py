"""The link between a chapter's title and the heading that is spoken for it."""

import re

from tts_server.alignment.captions import shown_text
from tts_server.documents import Document
from tts_server.text import TextRules

MAX_HEADING_LENGTH = 1_000
HEADING_MARK = re.compile(r"\s*#{1,6}[ \t]")
_BLANK_LINE = re.compile(r"\n\s*\n")


def title_after(document: Document, start: int, stop: int, text: str, *, markup: bool) -> str | None:
    """The new title of the chapter in which `text` replaces these characters. None unless that corrects its heading."""
    chapter = document.chapter_at(start)
    if chapter is None or start - chapter.start > MAX_HEADING_LENGTH:
        return None
    parts = document.text[chapter.start : start], document.text[start:stop], text[:MAX_HEADING_LENGTH]
    before, old, new = (shown_paragraphs(part, markup=markup) for part in parts)
    if not (old and new) or old[0] == new[0]:
        return None
    # A title may be made of several lines, as of "Chapter 1" and "The Flood", or have more words than the heading.
    span = 0, 0
    for line in (*before, old[0]):
        if not (found := _pattern_for(line).search(chapter.title, span[1])):
            return new[0] if not before and HEADING_MARK.match(document.text, chapter.start) else None
        span = found.span()
    return chapter.title[: span[0]] + new[0] + chapter.title[span[1] :]


def shown_paragraphs(text: str, *, markup: bool) -> list[str]:
    """A text's paragraphs as a reader sees them, without their markup."""
    rules = TextRules(markup=markup, manuscript=True)
    return [shown for paragraph in _BLANK_LINE.split(text) if (shown := shown_text(paragraph, rules))]


def _pattern_for(line: str) -> re.Pattern[str]:
    """It finds the line in a title, whose letter case and punctuation may differ."""
    words = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", line)))
    return re.compile(rf"(?<!\w)(?:{re.escape(line)}|{words or '(?!)'})(?!\w)", re.IGNORECASE)
