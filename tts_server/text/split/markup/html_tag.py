"""The parser of one HTML tag, which tells whether it is a real one and what a page shows in its place."""

import re
from typing import NamedTuple, Self

from tts_server.text import html_elements
from tts_server.text.clean.stand_ins import CELL_BORDER, GAP, PARAGRAPH_BREAK, SENTENCE_BREAK, literal

_NAME = r"[A-Za-z][A-Za-z0-9_:-]*+"
_KEY = r"[A-Za-z_:@][A-Za-z0-9_:-]*+"
_UNQUOTED = r"""[^\s"'<>`]++"""
_ATTRIBUTE = re.compile(rf"""(?P<key>{_KEY})(?:\s*+=\s*+(?:(?P<quoted>"[^"]*+"|'[^']*+')|(?P<plain>{_UNQUOTED})))?""")
TAG = re.compile(rf"<(?P<slash>/?)(?P<name>{_NAME})(?P<attributes>(?:\s*+{_ATTRIBUTE.pattern})*)\s*+(?P<empty>/?)>")
_ATTRIBUTE_SO_FAR = rf"""{_KEY}(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|{_UNQUOTED})?)?"""
TAG_SO_FAR = re.compile(rf"</?(?:{_NAME}(?:\s*+{_ATTRIBUTE_SO_FAR}){{0,50}}+\s*+/?)?")
LIKELY_TAG_SO_FAR = re.compile(rf"(?!<\w+(?:\s+\w+){{2}}\s+[^\s=]){TAG_SO_FAR.pattern}")
"""`TAG_SO_FAR`, unless the text goes on like a sentence, as in `age<max at all times`."""
_PREFIXED = re.compile(r"(?:[ovw]|amazon|epub|google|mbp|mstts|st1|svg):")
_BLANK_LINE = re.compile(r"\n\s*\n")
_WORDS_IN_ATTRIBUTE = re.compile(r"""(?i)\salt\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'<>]+))""")
_WORDS_IN_INPUT = re.compile(_WORDS_IN_ATTRIBUTE.pattern.replace("alt", "(?:alt|value|placeholder)"))


class HtmlTag(NamedTuple):
    """An opening or closing tag."""

    text: str
    name: str
    """In lower case."""
    is_closing: bool
    is_empty: bool
    """Whether no closing tag belongs to it."""
    attributes: dict[str, str]
    """In lower case."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None for what only has the form of a tag, as in `age<max with n=40 and score>10`."""
        tag = TAG.fullmatch(text)
        if tag is None or _BLANK_LINE.search(text):
            return None
        name, values, has_quotes, has_loose_words = tag["name"].lower(), {}, False, False
        for key, quoted, plain in _ATTRIBUTE.findall(tag["attributes"].lower()):
            values[key] = quoted[1:-1] or plain
            if quoted:
                has_quotes = True
            elif not plain and key.isalnum() and key not in html_elements.BARE_ATTRIBUTES:
                has_loose_words = True
        is_known = name in html_elements.ELEMENTS or _PREFIXED.match(name) is not None
        if is_known:
            is_real = has_quotes or not has_loose_words
        else:
            is_real = (has_quotes or bool(tag["slash"] or tag["empty"])) and not has_loose_words
        is_empty = bool(tag["empty"]) or name in html_elements.EMPTY
        return cls(text, name, bool(tag["slash"]), is_empty, values) if is_real else None

    @property
    def is_invisible(self) -> bool:
        return "hidden" in self.attributes or bool(html_elements.HIDING_STYLE.search(self.attributes.get("style", "")))

    @property
    def is_note_or_page_mark(self) -> bool:
        """Whether its attributes say so. A page break may also hold the whole page."""
        roles = " ".join(self.attributes.get(key, "") for key in ("class", "role", "epub:type", "id"))
        return bool(html_elements.NOTE_LINK.search(roles) or html_elements.PAGE_MARK.search(roles))

    @property
    def shown(self) -> str:
        """What stands in its place, at its length."""
        length = len(self.text)
        if self.name in html_elements.INLINE:
            return GAP * length
        if self.name in html_elements.CELLS:
            return f" {CELL_BORDER}".ljust(length)
        if self.name in html_elements.PARAGRAPHS:
            return PARAGRAPH_BREAK.ljust(length)
        if self.name in html_elements.SENTENCES:
            return SENTENCE_BREAK.ljust(length)
        if self.is_invisible or self.attributes.get("type") in ("hidden", "password", "checkbox", "radio"):
            return " " * length
        return only_words(self.text, _WORDS_IN_INPUT if self.name == "input" else _WORDS_IN_ATTRIBUTE)


def attributes_in(text: str) -> dict[str, str]:
    return {key.lower(): quoted[1:-1] or plain for key, quoted, plain in _ATTRIBUTE.findall(text)}


def only_words(tag: str, attributes: re.Pattern[str] = _WORDS_IN_ATTRIBUTE) -> str:
    """Blanks out a tag, or a part of one, but for an image's description or a button's caption."""
    shown = ""
    for attribute in attributes.finditer(tag):
        start, end = attribute.span(attribute.lastindex or 0)
        shown = shown.ljust(start) + literal(tag[start:end], sparing="&;")
    return shown.ljust(len(tag))
