"""The request bodies of the job routes."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, Self

from fastapi import Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, model_validator
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message

from tts_server.api.transport.requests import parse_json_object, while_connected
from tts_server.books.redo import Redo
from tts_server.config.tables import RequestPronunciations
from tts_server.documents.upload import DocumentUpload
from tts_server.errors import InvalidInput
from tts_server.jobs.uploads import Submission, UploadReader
from tts_server.jobs.workers import storage_failed
from tts_server.speech.options import Options, parse

UNNAMED = "upload"
MAX_SEGMENTS_IN_A_REDO = 1_000
# Decoding this much holds up the event loop for a few milliseconds at most.
MAX_JSON_BYTES_IN_PROCESS = 2**19
# Also with the quotes that a shell may have eaten or left, so that broken JSON is refused and not read aloud.
_LOOKS_LIKE_JSON = re.compile(rb"""\s*'?\{\s*(["'}]|text\s*:)""")
_BYTE_ORDER_MARKS_AND_PADDING = b"\xef\xbb\xbf\xff\xfe\x00"

_CommaSeparated = Annotated[
    str,
    Field(max_length=10_000),
    BeforeValidator(lambda given: ",".join(map(str, given)) if isinstance(given, list) else given),
]


class JobOptions(Options):
    """The options of speech, and those that choose what to read of a document."""

    keep: _CommaSeparated | None = None
    """The kinds of text to read that are otherwise left out, such as notes, or all."""
    chapters: _CommaSeparated | None = None
    """The only chapters to read, such as 1-3,5."""
    file_encoding: str | None = Field(None, alias="encoding", max_length=50)
    """A text file's encoding, where the guess is wrong."""

    def upload(self, content: bytes | str, name: str = UNNAMED) -> DocumentUpload:
        return DocumentUpload(content, name, (self.keep,) if self.keep else (), self.chapters, self.file_encoding)


JOB_OPTIONS = [field.alias or name for name, field in JobOptions.model_fields.items()]


class JobRequest(JobOptions):
    """A new job as JSON."""

    text: str
    """What to say."""


class RedoRequest(BaseModel):
    """A request to speak some of a job again."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    segments: list[NonNegativeInt] = Field([], max_length=MAX_SEGMENTS_IN_A_REDO)
    """The indexes of the segments to speak again."""
    text: str | None = None
    """Takes the place of their text. Without it, each gets a new take."""
    pronunciations: RequestPronunciations = {}
    """Added to the job's. Each segment that they change is spoken again."""
    revision: NonNegativeInt | None = None
    """The one that the segments were listed with. If the job has another by now, the redo is refused."""

    @model_validator(mode="before")
    @classmethod
    def _has_only_its_own_fields(cls, fields: dict[str, object]) -> dict[str, object]:
        """The usual refusal would list the options of a new job."""
        if unknown := fields.keys() - cls.model_fields.keys():
            raise ValueError(f"{min(unknown)[:60]!a} is unknown. A redo takes {', '.join(cls.model_fields)}")
        return fields

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not (self.segments or self.pronunciations):
            raise ValueError("give segments, or pronunciations")
        return self

    @property
    def redo(self) -> Redo:
        return Redo(frozenset(self.segments), self.text, self.pronunciations, self.revision)


def submission_schema(options: Iterable[str]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `receive_submission`, and heeds these options."""
    known = JobRequest.model_json_schema()["properties"]
    fields = {name: known[name] for name in options}

    def object_with(name: str, schema: object) -> dict[str, object]:
        return {"schema": {"type": "object", "properties": {name: schema, **fields}, "required": [name]}}

    content = {
        "application/json": object_with("text", known["text"]),
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        "multipart/form-data": object_with("file", {"type": "string", "format": "binary"}),
    }
    parameters = [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


async def receive_submission(request: Request, count: Callable[[int], None]) -> Submission:
    """Read the body, and leave the slow part, making a text of it, for later. `count` gets each piece's size."""

    async def receive() -> Message:
        message = await request.receive()
        count(len(message.get("body", b"")))
        return message

    async def parse_body(reader: UploadReader) -> tuple[DocumentUpload, Options]:
        if not is_json:
            return upload, options
        decode = partial(parse_json_object, upload.content)
        fields = (
            decode() if len(upload.content) <= MAX_JSON_BYTES_IN_PROCESS else await reader.run(owner, upload, decode)
        )
        body = parse(JobRequest, options.model_dump(exclude_unset=True, by_alias=True) | fields)
        return body.upload(body.text), body

    owner = request.state.caller.identity
    upload, options, is_json = await _receive(Request(request.scope, receive))
    return Submission(owner, parse_body, partial(while_connected, request))


async def _receive(request: Request) -> tuple[DocumentUpload, JobOptions, bool]:
    """The upload, its options, and whether it is JSON, which holds the text and more options."""
    options = parse(JobOptions, dict(request.query_params), from_strings=True)
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        data, name, fields = await _read_form(request)
        options = parse(JobOptions, {**request.query_params, **fields}, from_strings=True)
        return options.upload(data, name), options, False
    # `curl -d` and `curl --data-binary` call anything a form, so the body itself has to say what it is.
    body = await request.body()
    if kind.endswith("json") or _LOOKS_LIKE_JSON.match(body[:256].translate(None, _BYTE_ORDER_MARKS_AND_PADDING)):
        return DocumentUpload(body), options, True
    if kind == "application/x-www-form-urlencoded" and re.match(rb"(\w+=[^\s&]*&)*(text|file)=", body[:1024]):
        raise InvalidInput('This is a URL-encoded form. Send JSON as in {"text": "..."}, or a file as the body.')
    return options.upload(body), options, False


async def _read_form(request: Request) -> tuple[bytes, str, dict[str, object]]:
    try:
        async with request.form(max_files=1, max_fields=len(JobOptions.model_fields)) as form:
            fields: dict[str, object] = dict(form)
            if isinstance(file := fields.pop("file", None), UploadFile):
                return await file.read(), file.filename or UNNAMED, fields
    except OSError as error:
        raise storage_failed(error) from error
    except (HTTPException, ValueError, LookupError):
        pass
    raise InvalidInput(
        "A form must hold one file in the field 'file', as `curl -F file=@book.md` sends it.", field="file"
    )
