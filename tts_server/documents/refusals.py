"""The errors for files that cannot be read aloud. Each says what is wrong and what to do."""

import re

from tts_server.errors import InvalidInput, TooLarge

_OLE = rb"\xd0\xcf\x11\xe0"
_ENCRYPTED_OFFICE_STREAM = "EncryptedPackage".encode("utf-16-le")
_OTHER_KINDS = {
    _OLE: "an old Word or other Office document",
    rb".{60}BOOKMOBI|\xeaDRMION": "a Kindle book",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "a compressed archive",
    rb"\{\\rtf": "an RTF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|RIFF.{4}WEBP": "an image",
    rb"RIFF.{4}(?:WAVE|AVI )|ID3[\x02-\x04]|OggS\x00|fLaC|\xff[\xfb\xf3\xf2]|\x00.{3}ftyp": "an audio or video file",
}


def refuse_other_kinds(data: bytes, name: str) -> None:
    if re.match(_OLE, data) and _ENCRYPTED_OFFICE_STREAM in data:
        raise needs_password(name)
    for signature, kind in _OTHER_KINDS.items():
        if re.match(signature, data, re.DOTALL):
            raise unsupported(name, kind)


def unsupported(name: str, kind: str) -> InvalidInput:
    return unreadable(name, f"is {kind}, which cannot be read aloud. Save it as EPUB, DOCX, PDF, HTML or plain text.")


def needs_password(name: str) -> InvalidInput:
    return unreadable(name, "is protected by a password. Open it with the password, and save a copy without one.")


def has_drm(name: str) -> InvalidInput:
    return unreadable(name, "is locked by DRM, so its text is encrypted. Ask its publisher for a copy without DRM.")


def damaged(name: str, kind: str, cause: str) -> InvalidInput:
    return unreadable(name, f"is a damaged {kind}: {cause[:200]}. Download it or save it again.")


def has_no_text(name: str) -> InvalidInput:
    return unreadable(name, "has no text to read. If its pages are scans or pictures, run OCR on it first.")


def too_large(name: str, excess: str) -> TooLarge:
    return TooLarge(f"{name[:200]!r} {excess}. Split it into smaller documents.")


def too_costly(name: str, limit: str) -> TooLarge:
    return TooLarge(
        f"{name[:200]!r} takes more than the limit of {limit} to read. "
        "Split it into smaller documents, or save it as plain text."
    )


def text_too_long(characters: str, limit: int) -> TooLarge:
    message = f"The text has {characters} characters, but a job's limit is {limit}. Send it in parts."
    return TooLarge(message, code="text_too_long", field="text")


def unreadable(name: str, reason: str) -> InvalidInput:
    return InvalidInput(f"{name[:200]!r} {reason}", code="unsupported_file")
