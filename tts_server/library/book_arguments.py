"""The keywords that only a book takes in Python, and what they mean for its document and its takes."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator

from tts_server.books.kept_takes import LocalRedo
from tts_server.documents import Document, read_document
from tts_server.documents.own_tags import OwnTags
from tts_server.errors import InvalidInput
from tts_server.library.paths import as_path, read_bytes, read_cover
from tts_server.speech.options import parse
from tts_server.utils.files import NamedFile

_OneOrMore = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class BookArguments(BaseModel):
    """The keywords of `save_book` that are no options of the speech. Each is the flag of `say` with that name."""

    keep: _OneOrMore = []
    chapters: str | None = None
    encoding: str | None = None
    per_chapter: bool = False
    save_text: object = None
    """A path, as is `cover`."""
    cover: object = None
    title: str | None = None
    author: str | None = None
    narrator: str | None = None
    redo: _OneOrMore | None = None
    redo_voice: str | None = None
    redo_speed: float | None = None
    redo_take: int | None = None
    fresh: bool = False
    undo: bool = False

    @classmethod
    def taken_from(cls, keywords: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        """These arguments, and the other keywords. Raises InvalidInput."""
        own = {name: value for name, value in keywords.items() if name in cls.model_fields}
        return parse(cls, own), {name: value for name, value in keywords.items() if name not in own}

    def document(self, file: str | os.PathLike[str], *, markup: bool) -> Document:
        """Blocks."""
        tags, data = OwnTags(self.title, self.author, self.narrator, read_cover(self.cover)), read_bytes(file)
        choices = self.model_dump(include={"keep", "chapters", "encoding"})
        return tags.applied_to(read_document(data, os.fsdecode(file), markup=markup, **choices))

    def inputs(self, file: str | os.PathLike[str]) -> list[NamedFile]:
        cover = as_path(self.cover, "cover", InvalidInput) if self.cover else None
        return [("the document", Path(os.fsdecode(file))), ("the cover", cover)]

    def text_file(self) -> Path | None:
        return None if self.save_text is None else as_path(self.save_text, "save_text", InvalidInput)

    def local_redo(self) -> LocalRedo:
        words = tuple(self.redo or ())
        return LocalRedo(words, self.redo_voice, self.redo_speed, self.redo_take, self.undo, self.fresh)
