"""Files that cannot be read aloud, refused in words that say what they are."""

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


def check_kind(data: bytes, name: str) -> None:
    for signature, kind in _KINDS.items():
        if re.match(signature, data, re.DOTALL):
            raise unsupported(name, kind)


def unsupported(name: str, kind: str) -> InvalidInput:
    message = f"{name[:200]!r} is {kind}, which cannot be read aloud. Save its words as plain text or Markdown."
    return InvalidInput(message, code="unsupported_file")
