"""The decoding of a text file or a web page from bytes to characters."""

import codecs
import re
from contextlib import suppress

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
_DECLARED_ENCODING = re.compile(rb"<(?:\?xml|meta)[^<>]{0,200}(?:encoding|charset) ?= ?[\"']?([\w-]{1,30})", re.I)


def decode_text(data: bytes, name: str) -> str:
    """The text with `\\n` line ends."""
    found = chardet.detect(_MISLEADING.sub(b"  ", data), include_encodings=_ENCODINGS, max_bytes=len(data) or 1)
    if found["encoding"] is None:
        raise unsupported(name, "a binary file")
    return _LINE_END.sub("\n", data.decode(found["encoding"], "replace").rstrip("\x00\x1a"))


def decode_html(data: bytes, name: str) -> str:
    """A declared encoding is often left over from before the file was saved again, so UTF-8 is tried first."""
    if b"\0" not in data:
        declared = _DECLARED_ENCODING.search(data, 0, 4096)
        for encoding in ("utf-8-sig", *([declared[1].decode()] if declared else [])):
            with suppress(LookupError, UnicodeError):
                codec = codecs.lookup(encoding).name
                # Browsers read these two as their superset.
                if not codec.startswith(("utf-16", "utf-32")):
                    return data.decode("cp1252" if codec in ("ascii", "iso8859-1") else codec)
    return decode_text(data, name)
