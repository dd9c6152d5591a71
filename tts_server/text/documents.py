"""The bytes of a saved file, as text."""

import codecs
import re

from tts_server.errors import InvalidInput

_KINDS = {
    rb"\s{0,8}%PDF-": "a PDF file",
    rb"PK\x03\x04.{26}mimetypeapplication/epub": "an EPUB book",
    rb"PK\x03\x04.{0,4000}word/|\xd0\xcf\x11\xe0": "a Word or other Office document",
    rb"PK\x03\x04|PK\x05\x06": "a zip archive or an Office document",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "a compressed archive",
    rb"\{\\rtf": "an RTF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|RIFF.{4}WEBP": "an image",
    rb"RIFF.{4}(?:WAVE|AVI )|ID3[\x02-\x04]|OggS\x00|fLaC|\xff[\xfb\xf3\xf2]|\x00.{3}ftyp": "an audio or video file",
}
# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKED_ENCODINGS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}
_SAMPLE = 8192
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UNREADABLE = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f\ue000-\uf8ff\ufffd]")
_STRAY_BYTES = re.compile(r"[\udc80-\udcff]+")
_MULTIBYTE = re.compile(r"[^\x00-\x7f\udc80-\udcff]")
_LINE_END = re.compile(r"\r(?<!\r\r)\r*+\n|\r")
_FRONT_MATTER = re.compile(r"\A---\n[a-z][\w-]*:.*\n(?:(?:[\w-]+:|[ -] ).*\n){0,50}---\n")


def decode_document(data: bytes, name: str) -> str:
    """The text of a plain text or Markdown file, with `\\n` line ends and without Markdown's front matter."""
    for signature, kind in _KINDS.items():
        if re.match(signature, data[:_SAMPLE], re.DOTALL):
            raise _unsupported(name, kind)
    text = _decode(data).rstrip("\x00\x1a")
    sample = text[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > max(1, len(sample) // 100):
        raise _unsupported(name, "a binary file")
    return _FRONT_MATTER.sub("", _LINE_END.sub("\n", text))


def _decode(data: bytes) -> str:
    for marks, encoding in _MARKED_ENCODINGS.items():
        if data.startswith(marks):
            return data.decode(encoding, "replace")
    if encoding_found := _unmarked_utf16(data[:_SAMPLE]):
        return data.decode(encoding_found, "replace")
    text = data.decode("utf-8", "surrogateescape")
    if len(_MULTIBYTE.findall(text)) < len(_STRAY_BYTES.findall(text)) // 10:
        return data.decode("cp1252", "replace")
    # What is not UTF-8 was typed or pasted in Windows-1252.
    return _STRAY_BYTES.sub(lambda stray: stray[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace"), text)


def _unmarked_utf16(sample: bytes) -> str | None:
    """Spaces, line ends and Latin letters have a zero byte, always on the same side."""
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if even == odd or len(sample) % 2 or (even + odd == 1 and len(sample) > 2 and sample.isascii()):
        return None
    if sample.count(b" ") > max(even + odd, len(sample) // 20):
        return None  # one-byte text with a stray NUL
    encoding = "utf-16-be" if even > odd else "utf-16-le"
    text = sample.decode(encoding, "replace")
    is_ascii_with_padding = sample.isascii() and b"\0" not in sample.rstrip(b"\0") and len(sample) > 2
    return None if is_ascii_with_padding or len(_UNREADABLE.findall(text)) > len(text) // 100 else encoding


def _unsupported(name: str, kind: str) -> InvalidInput:
    message = f"{name[:200]!r} is {kind}, which cannot be read aloud. Save its words as plain text or Markdown."
    return InvalidInput(message, code="unsupported_file")
