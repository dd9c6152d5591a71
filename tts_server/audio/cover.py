"""The picture on a book's front, as documents hold it and audio files carry it."""

from dataclasses import dataclass, field
from typing import Self

_SIGNATURES = {b"\xff\xd8\xff": "image/jpeg", b"\x89PNG\r\n\x1a\n": "image/png"}


@dataclass(frozen=True)
class Cover:
    """A JPEG or PNG picture."""

    data: bytes = field(repr=False)
    media_type: str
    """`image/jpeg` or `image/png`."""

    @classmethod
    def of(cls, picture: bytes) -> Self | None:
        """None for a kind of picture that audio files cannot carry."""
        return next((cls(picture, kind) for start, kind in _SIGNATURES.items() if picture.startswith(start)), None)
