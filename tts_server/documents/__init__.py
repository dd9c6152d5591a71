"""From the bytes of a saved file to its text."""

from tts_server.documents.plain_text import read_plain_text
from tts_server.documents.unsupported import check_kind


def decode_document(data: bytes, name: str) -> str:
    """The text of a plain text or Markdown file. Raises InvalidInput, which cites `name`, for any other file."""
    check_kind(data, name)
    return read_plain_text(data, name)
