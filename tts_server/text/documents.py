"""The bytes of a saved file, as text."""

from tts_server.errors import InvalidInput


def decode_document(data: bytes, name: str) -> str:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace")
    if data.startswith(b"%PDF-") or b"\0" in data:
        raise InvalidInput(f"{name} is a binary file. Save it as plain text or Markdown.", code="unsupported_file")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
