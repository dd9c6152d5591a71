"""From a file of HTML or XHTML to the tree that a browser would make of it."""

import codecs
import html
import re
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser

from tts_server.documents.decoding import decode_text

_DECLARED_ENCODING = re.compile(rb"<(?:\?xml|meta)[^<>]{0,200}(?:encoding|charset) ?= ?[\"']?([\w-]{1,30})", re.I)
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w:]++)((?:[^<>\"'/]|/(?!>)|\"[^\"<]*+\"|'[^'<]*+')*+)/>", re.IGNORECASE)
_CHARACTER_DATA = re.compile(r"<!\[CDATA\[((?:(?!<!\[CDATA\[).)*?)\]\]>", re.DOTALL)


def decode_html(data: bytes, name: str) -> str:
    """A declaration is often left over from before the file was saved again, so it counts only where UTF-8 fails."""
    if b"\0" not in data:
        declared = _DECLARED_ENCODING.search(data, 0, 4096)
        for encoding in ("utf-8-sig", *([declared[1].decode()] if declared else [])):
            with suppress(LookupError, UnicodeError):
                codec = codecs.lookup(encoding).name
                # Browsers read these two as their superset.
                if not codec.startswith(("utf-16", "utf-32")):
                    return data.decode("cp1252" if codec in ("ascii", "iso8859-1") else codec)
    return decode_text(data, name)


def parse_html(markup: str) -> LexborHTMLParser:
    """XHTML's own forms are first written as HTML, in which `<title/>` would swallow the rest of the page."""
    markup = _CHARACTER_DATA.sub(lambda section: html.escape(section[1], quote=False), markup)
    return LexborHTMLParser(_SELF_CLOSED.sub(r"<\1\2></\1>", markup))
