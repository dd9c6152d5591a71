"""From bytes to characters."""

import re

import chardet

from tts_server.documents.refusals import unsupported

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


def decode_text(data: bytes, name: str) -> str:
    """The text with `\\n` line ends."""
    found = chardet.detect(_MISLEADING.sub(b"  ", data), include_encodings=_ENCODINGS, max_bytes=len(data) or 1)
    if found["encoding"] is None:
        raise unsupported(name, "a binary file")
    return _LINE_END.sub("\n", data.decode(found["encoding"], "replace").rstrip("\x00\x1a"))
