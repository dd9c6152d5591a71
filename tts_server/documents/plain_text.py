"""Plain text and Markdown."""

import re

import chardet

from tts_server.documents.draft import Draft, Piece
from tts_server.documents.unsupported import unsupported

# Each further encoding makes a short text more ambiguous. CP949 is Windows's superset of EUC-KR.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "cp1251",
    "gb18030",
    "cp949",
)
# chardet takes a text that opens with "BMW" for a bitmap, and one with a terminal's colours for binary.
_MISLEADING = re.compile(rb"\A[A-Z]{2}|\x1b\[")
_LINE_END = re.compile(r"\r(?<!\r\r)\r*+\n|\r")
_FRONT_MATTER = re.compile(r"\A---\n[a-z][\w-]*:.*\n(?:(?:[\w-]+:|[ -] ).*\n){0,50}---\n")


def read_plain_text(data: bytes, name: str) -> str:
    """The text with `\\n` line ends, and without Markdown's front matter."""
    found = chardet.detect(_MISLEADING.sub(b"  ", data), include_encodings=_ENCODINGS, max_bytes=len(data) or 1)
    if found["encoding"] is None:
        raise unsupported(name, "a binary file")
    text = data.decode(found["encoding"], "replace").rstrip("\x00\x1a")
    return _FRONT_MATTER.sub("", _LINE_END.sub("\n", text))


def draft_of_text(text: str) -> Draft:
    headings = list(re.finditer(r"(?m)^(?:# +(.+)|((?:Chapter|CHAPTER) \w+.{0,60}))$", text))
    ends = [*(heading.start() for heading in headings), len(text)]
    chapters = [Piece(text[h.start() : end], chapter=h[1] or h[2]) for h, end in zip(headings, ends[1:], strict=True)]
    return Draft([Piece(text[: ends[0]]), *chapters])
