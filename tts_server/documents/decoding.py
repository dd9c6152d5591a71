"""The decoding of a text file or a web page from bytes to characters."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

import chardet

from tts_server.documents.refusals import unsupported
from tts_server.errors import InvalidInput

# Each further encoding makes a short text more ambiguous. CP949 and CP932 are supersets of EUC-KR and Shift-JIS.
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
    "cp932",
    "big5hkscs",
    "koi8-r",
    "cp1250",
    "iso8859-2",
    "cp1253",
    "iso8859-7",
)
# chardet takes a text that opens with "BMW" for a bitmap, and one with a terminal's colours for binary.
_MISLEADING = re.compile(rb"\A[A-Z]{2}|\x1b\[")
_LINE_END = re.compile(r"\r(?<!\r\r)\r*+\n|\r")
_DECLARED_ENCODING = re.compile(rb"<(?:\?xml|meta)[^<>]{0,200}(?:encoding|charset) ?= ?[\"']?([\w-]{1,30})", re.I)


class DecodedText(NamedTuple):
    """A file's characters."""

    text: str
    encoding: str | None
    """The encoding that they were read in, unless that was Unicode."""


def decode_text(data: bytes, name: str, encoding: str | None = None) -> DecodedText:
    """The text with `\\n` line ends. Without an `encoding`, it is guessed."""
    if encoding:
        return _decoded(_decode_as_asked(data, name, encoding), encoding)
    found = chardet.detect(_MISLEADING.sub(b"  ", data), include_encodings=_ENCODINGS, max_bytes=len(data) or 1)
    if found["encoding"] is None:
        raise unsupported(name, "a binary file")
    return _decoded(data.decode(found["encoding"], "replace"), found["encoding"])


def decode_html(data: bytes, name: str, encoding: str | None = None) -> DecodedText:
    """A declared encoding is often left over from before the file was saved again, so UTF-8 is tried first."""
    if not encoding and b"\0" not in data:
        declared = _DECLARED_ENCODING.search(data, 0, 4096)
        for candidate in ("utf-8-sig", *([declared[1].decode()] if declared else [])):
            with suppress(LookupError, UnicodeError):
                codec = codecs.lookup(candidate).name
                # Browsers read these two as their superset.
                codec = "cp1252" if codec in ("ascii", "iso8859-1") else codec
                if not codec.startswith(("utf-16", "utf-32")):
                    return _decoded(data.decode(codec), codec)
    return decode_text(data, name, encoding)


def _decode_as_asked(data: bytes, name: str, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        message = f"{name[:200]!r} is not in the encoding {encoding[:50]!r}. Name another, or leave it to be guessed."
    except (LookupError, ValueError):
        message = f"{encoding[:50]!r} is not an encoding. Give a name such as utf-8, windows-1250 or shift_jis."
    raise InvalidInput(message, field="encoding")


def _decoded(text: str, encoding: str) -> DecodedText:
    is_unicode = text.isascii() or codecs.lookup(encoding).name.startswith("utf")
    return DecodedText(_LINE_END.sub("\n", text.rstrip("\x00\x1a")), None if is_unicode else encoding)
