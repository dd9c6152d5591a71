"""The JSON reply of a preview: the report on a document that has not become a job."""

from typing import Self

from pydantic import BaseModel, Field

from tts_server.books.report import BookReport
from tts_server.documents import Omission
from tts_server.timing import to_ms


class PreviewChapter(BaseModel):
    """A chapter of a document."""

    number: int = Field(description="What the option chapters calls it.")
    title: str
    characters: int
    audio_ms: int


class PreviewSpeaker(BaseModel):
    """A speaker in a play or a script."""

    name: str = Field(description="As the option cast takes it.")
    speeches: int
    voice: str | None = Field(description="Null if the cast does not name them.")


class PreviewName(BaseModel):
    """A name that the voice may mispronounce."""

    name: str
    count: int


class PreviewProblem(BaseModel):
    """Something that would spoil the book, or stop it."""

    code: str
    message: str


class Preview(BaseModel):
    """The report on a document, as a job would read it."""

    title: str | None
    author: str | None
    language: str | None
    characters: int
    audio_ms: int = Field(description="An estimate.")
    chapters: list[PreviewChapter]
    left_out: dict[str, int]
    omissions: list[Omission]
    encoding: str | None
    speakers: list[PreviewSpeaker] = Field(description="Those with the most speeches first.")
    rare_names: list[PreviewName] = Field(description="Those without a pronunciation, the most used first.")
    problems: list[PreviewProblem]

    @classmethod
    def of(cls, report: BookReport) -> Self:
        document = report.document
        return cls(
            title=document.title,
            author=document.author,
            language=document.language,
            characters=len(document.text),
            audio_ms=to_ms(report.seconds),
            chapters=[
                PreviewChapter(number=number, title=title, characters=characters, audio_ms=to_ms(seconds))
                for number, title, characters, seconds in report.chapters
            ],
            left_out=dict(document.left_out),
            omissions=list(document.omissions),
            encoding=document.encoding,
            speakers=[PreviewSpeaker(**speaker._asdict()) for speaker in report.speakers],
            rare_names=[PreviewName(name=name, count=uses) for name, uses in report.rare_names],
            problems=[PreviewProblem(**problem._asdict()) for problem in report.problems],
        )
