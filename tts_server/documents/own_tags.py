"""The title, author, narrator and cover that a user gives a book, over those of its document."""

from dataclasses import dataclass, field, replace

from tts_server.audio.cover import Cover
from tts_server.documents.document import Document
from tts_server.errors import InvalidInput

MAX_TAG_LENGTH = 300
MAX_COVER_BYTES = 10**7
TEXT_TAGS = ("title", "author", "narrator")


@dataclass(frozen=True)
class OwnTags:
    """A user's tags for a book. None leaves the document's own, and an empty value removes it.

    Raises InvalidInput for one that no file could carry, so make it before any long work.
    """

    title: str | None = None
    author: str | None = None
    narrator: str | None = None
    cover: bytes | None = field(default=None, repr=False)
    """The bytes of a JPEG or PNG file."""

    def __post_init__(self) -> None:
        for name in TEXT_TAGS:
            _check_text(name, getattr(self, name))
        if self.cover and len(self.cover) > MAX_COVER_BYTES:
            message = f"The cover is over {MAX_COVER_BYTES // 10**6} MB. Save it smaller, or as JPEG."
            raise InvalidInput(message, field="cover")
        if self.cover and not Cover.of(self.cover):
            raise InvalidInput("Players show only JPEG and PNG covers. Save the picture as one.", field="cover")

    def applied_to(self, document: Document) -> Document:
        def chosen(own: str | None, found: str | None) -> str | None:
            return found if own is None else " ".join(own.split()) or None

        return replace(
            document,
            title=chosen(self.title, document.title),
            author=chosen(self.author, document.author),
            narrator=chosen(self.narrator, document.narrator),
            cover=document.cover if self.cover is None else Cover.of(self.cover),
        )


def _check_text(name: str, text: object) -> None:
    if text is None:
        return
    if not isinstance(text, str):
        raise InvalidInput(f"The {name} must be a text, not {type(text).__name__}.", field=name)
    if len(text) > MAX_TAG_LENGTH:
        raise InvalidInput(f"The {name} has {len(text):,} characters. Cut it to {MAX_TAG_LENGTH}.", field=name)
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InvalidInput(f"The {name} is not valid Unicode. Send it as UTF-8.", field=name)
