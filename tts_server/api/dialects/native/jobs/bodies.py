"""The request bodies of the job routes."""

import binascii
import re
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Annotated, Any, ClassVar, Self

from fastapi import Request
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message

from tts_server.api.transport.requests import parse_json_object, while_connected
from tts_server.audio.formats import FormatName
from tts_server.audio.loudness import Loudness
from tts_server.books.redo import Redo
from tts_server.config.tables import RequestPronunciations
from tts_server.documents.own_tags import OwnTags
from tts_server.documents.upload import MAX_LABEL_LENGTH, DocumentUpload, storable
from tts_server.errors import InvalidInput
from tts_server.jobs.export import FILE_OPTIONS, Export
from tts_server.jobs.job import JobOrigin
from tts_server.jobs.uploads import ParsedUpload, Submission, UploadReader
from tts_server.jobs.workers import storage_failed
from tts_server.speech.options import Options, parse
from tts_server.text import MAX_SPEED, MIN_SPEED

UNNAMED = "upload"
MAX_SEGMENTS_IN_A_REDO = 1_000
# Decoding this much holds up the event loop for a few milliseconds at most.
MAX_JSON_BYTES_IN_PROCESS = 2**19
# Also with the quotes that a shell may have eaten or left, so that broken JSON is refused and not read aloud.
_LOOKS_LIKE_JSON = re.compile(rb"""\s*'?\{\s*(["'}]|text\s*:)""")
_BYTE_ORDER_MARKS_AND_PADDING = b"\xef\xbb\xbf\xff\xfe\x00"
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_TO_PLAIN_BASE64 = bytes.maketrans(b"-_", b"+/")
_A_FILE = {"type": "string", "format": "binary"}
_OPTIONS = Options.model_fields

_CommaSeparated = Annotated[
    str,
    Field(max_length=10_000),
    BeforeValidator(lambda given: ",".join(map(str, given)) if isinstance(given, list) else given),
]


def _decoded_cover(given: object) -> object:
    """A cover's bytes, if it came as base64. That may be wrapped, unpadded, of the URL-safe kind or in a data: URL."""
    if not isinstance(given, str):
        return given
    prefix = _DATA_URL.match(given)
    digits = given[prefix.end() if prefix else 0 :].encode(errors="replace").translate(_TO_PLAIN_BASE64, b" \t\r\n=")
    try:
        return binascii.a2b_base64(digits + b"=" * (-len(digits) % 4), strict_mode=True)
    except binascii.Error:
        message = "The cover must be the picture itself: base64 in JSON, or a file as in `curl -F cover=@cover.jpg`."
        raise InvalidInput(message, field="cover") from None


class _TagFields(BaseModel):
    """The tags that a user gives a book, over its document's. An empty one removes the tag."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    title: str | None = None
    author: str | None = None
    narrator: str | None = None
    cover: Annotated[bytes, BeforeValidator(_decoded_cover), WithJsonSchema({"type": "string"})] | None = None
    """A JPEG or PNG picture, in base64 or as a data: URL."""


class JobOptions(_TagFields, Options):
    """The options of speech, the book's own tags, and the options that choose what to read of a document."""

    keep: _CommaSeparated | None = None
    """The kinds of text to read that are otherwise left out, such as notes, or all."""
    chapters: _CommaSeparated | None = None
    """The only chapters to read, such as 1-3,5."""
    file_encoding: str | None = Field(None, alias="encoding", max_length=50)
    """A text file's encoding, where the guess is wrong."""

    def parsed(self, content: bytes | str, name: str | None = None) -> ParsedUpload:
        keep = (self.keep,) if self.keep else ()
        upload = DocumentUpload(content, name or UNNAMED, keep, self.chapters, self.file_encoding)
        origin = JobOrigin(file_name=_label(name), chosen_chapters=_label(self.chapters))
        return ParsedUpload(upload, self, OwnTags(self.title, self.author, self.narrator, self.cover), origin)


def _label(text: str | None) -> str | None:
    return storable(text[:MAX_LABEL_LENGTH]) if text else None


JOB_OPTIONS = [field.alias or name for name, field in JobOptions.model_fields.items()]


class JobRequest(JobOptions):
    """A new job as JSON."""

    text: str
    """What to say."""


class _RevisionRequest(BaseModel):
    """A request for a job's next revision."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)
    noun: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _has_only_its_own_fields(cls, fields: dict[str, object]) -> dict[str, object]:
        """The usual refusal would list the options of a new job."""
        if unknown := fields.keys() - cls.model_fields.keys():
            raise ValueError(f"{min(unknown)[:60]!a} is unknown. {cls.noun} takes {', '.join(cls.model_fields)}")
        return fields


class ExportRequest(_TagFields, _RevisionRequest):
    """A request to write a job's results again. What it leaves out stays, and null clears."""

    noun = "An export"

    format: Annotated[FormatName | None, _OPTIONS["format"]] = None
    loudness: Annotated[Loudness | None, _OPTIONS["loudness"]] = None
    bitrate: Annotated[int | None, _OPTIONS["bitrate"]] = None
    sample_rate: Annotated[int | None, _OPTIONS["sample_rate"]] = None
    revision: NonNegativeInt | None = None
    """The one that was proofed. If the job has another by now, the export is refused."""

    @field_validator(*FILE_OPTIONS, mode="before")
    @classmethod
    def _is_valid_as_an_option(cls, given: object, field: ValidationInfo) -> object:
        return dict(parse(Options, {field.field_name: given}))[field.field_name or ""]

    @property
    def export(self) -> Export:
        given = self.model_dump(exclude_unset=True)
        tags: dict[str, Any] = {
            name: given[name] or (b"" if name == "cover" else "") for name in given.keys() & _TagFields.model_fields
        }
        return Export({name: given[name] for name in given.keys() & FILE_OPTIONS}, OwnTags(**tags), self.revision)


class RedoRequest(_RevisionRequest):
    """A request to speak some of a job again, or to go back to what was spoken before."""

    noun = "A redo"

    segments: list[NonNegativeInt] = Field([], max_length=MAX_SEGMENTS_IN_A_REDO)
    """The indexes of the segments to speak again."""
    text: str | None = None
    """Takes the place of their text. Without it, each gets a new take."""
    pronunciations: RequestPronunciations = {}
    """Added to the job's. Each segment that they change is spoken again."""
    voice: str | None = None
    """The voice of those segments from now on."""
    speed: float | None = Field(None, ge=MIN_SPEED, le=MAX_SPEED)
    """The speed of those segments from now on."""
    take: NonNegativeInt | None = None
    """An earlier take of the one segment, to put back with its wording. Nothing is spoken."""
    undo: bool = False
    """Take back the last redo. Nothing is spoken."""
    revision: NonNegativeInt | None = None
    """The one that the segments were listed with. If the job has another by now, the redo is refused."""

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not (self.segments or self.pronunciations or self.undo):
            raise ValueError("give segments, pronunciations or undo")
        return self

    @property
    def redo(self) -> Redo:
        return Redo(frozenset(self.segments), **self.model_dump(exclude={"segments"}))


def submission_schema(options: Iterable[str]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `receive_submission`, and heeds these options."""
    known = JobRequest.model_json_schema()["properties"]
    fields = {name: known[name] for name in options}

    files = {name: _A_FILE for name in fields if name == "cover"}

    def object_with(name: str, schema: object, **others: object) -> dict[str, object]:
        return {"schema": {"type": "object", "properties": {name: schema, **fields, **others}, "required": [name]}}

    content = {
        "application/json": object_with("text", known["text"]),
        "application/octet-stream": {"schema": _A_FILE},
        "multipart/form-data": object_with("file", _A_FILE, **files),
    }
    parameters = [{"name": name, "in": "query", "schema": fields[name]} for name in fields if name not in files]
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


async def receive_submission(request: Request, count: Callable[[int], None]) -> Submission:
    """Read the body, and leave the slow part, making a text of it, for later. `count` gets each piece's size."""

    async def parse_body(reader: UploadReader) -> ParsedUpload:
        if not is_json:
            return options.parsed(content, name)
        fields = await _read_json(reader, owner, content)
        body = parse(JobRequest, options.model_dump(exclude_unset=True, by_alias=True) | fields)
        return body.parsed(body.text)

    owner = request.state.caller.identity
    content, name, options, is_json = await _receive(_counted(request, count))
    return Submission(owner, parse_body, partial(while_connected, request))


async def receive_export(request: Request, count: Callable[[int], None]) -> Callable[[UploadReader], Awaitable[Export]]:
    """Read the body, and return what parses it. `count` gets each piece's size."""

    async def parse_body(reader: UploadReader) -> Export:
        return parse(ExportRequest, await _read_json(reader, request.state.caller.identity, content)).export

    content = await _counted(request, count).body()
    return parse_body


def _counted(request: Request, count: Callable[[int], None]) -> Request:
    async def receive() -> Message:
        message = await request.receive()
        count(len(message.get("body", b"")))
        return message

    return Request(request.scope, receive)


async def _read_json(reader: UploadReader, owner: str, content: bytes) -> dict[str, Any]:
    if len(content) <= MAX_JSON_BYTES_IN_PROCESS:
        return _json_fields(content)
    return await reader.run(owner, DocumentUpload(content), partial(_json_fields, content))


def _json_fields(content: bytes) -> dict[str, Any]:
    fields = parse_json_object(content)
    return fields | {"cover": _decoded_cover(fields["cover"])} if "cover" in fields else fields


async def _receive(request: Request) -> tuple[bytes, str | None, JobOptions, bool]:
    """The upload, its name, its options, and whether it is JSON, which holds the text and more options."""
    options = parse(JobOptions, dict(request.query_params), from_strings=True)
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        data, name, fields = await _read_form(request)
        return data, name, parse(JobOptions, {**request.query_params, **fields}, from_strings=True), False
    # `curl -d` and `curl --data-binary` call anything a form, so the body itself has to say what it is.
    body = await request.body()
    if kind.endswith("json") or _LOOKS_LIKE_JSON.match(body[:256].translate(None, _BYTE_ORDER_MARKS_AND_PADDING)):
        return body, None, options, True
    if kind == "application/x-www-form-urlencoded" and re.match(rb"(\w+=[^\s&]*&)*(text|file)=", body[:1024]):
        raise InvalidInput('This is a URL-encoded form. Send JSON as in {"text": "..."}, or a file as the body.')
    return body, None, options, False


async def _read_form(request: Request) -> tuple[bytes, str | None, dict[str, object]]:
    try:
        async with request.form(max_files=2, max_fields=len(JobOptions.model_fields)) as form:
            fields: dict[str, object] = dict(form)
            if isinstance(file := fields.pop("file", None), UploadFile) and len(form.getlist("file")) == 1:
                if isinstance(cover := fields.get("cover"), UploadFile):
                    fields["cover"] = await _picture_in(cover)
                return await file.read(), file.filename, fields
    except OSError as error:
        raise storage_failed(error) from error
    except (HTTPException, ValueError, LookupError):
        pass
    raise InvalidInput(
        "A form must hold one file in the field 'file', as `curl -F file=@book.md` sends it.", field="file"
    )


async def _picture_in(file: UploadFile) -> bytes | None:
    """A browser sends a file without a name and without bytes when none was chosen."""
    if not (picture := await file.read()) and file.filename:
        raise InvalidInput("The cover's file is empty. Send a JPEG or PNG picture.", field="cover")
    return picture or None
