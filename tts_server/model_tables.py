"""The `[profiles.NAME]` and `[adapters]` tables. In each, None stands for a field that was left out."""

import os
import string
from collections.abc import Mapping
from typing import Annotated, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
    model_validator,
)

from tts_server.respellings import parse_json
from tts_server.validation import closest_name, reason_of

_Word = Annotated[str, Field(min_length=1)]
_Tags = tuple[Annotated[_Word, BeforeValidator(lambda tag: tag.strip("<> ") if isinstance(tag, str) else tag)], ...]


def _form_with(*required: str) -> AfterValidator:
    def check(form: str) -> str:
        fields = [parts[1:] for parts in string.Formatter().parse(form) if parts[1] is not None]
        plain = {name for name, style, conversion in fields if not (style or conversion)}
        if len(plain) < len(fields) or not {*required} <= plain <= {*required, "voice"}:
            needed = " and ".join(f"{{{name}}}" for name in required)
            raise ValueError(f"write {needed} once, {{voice}} at most once, and any other brace twice")
        return form

    return AfterValidator(check)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_the_unknown_field(cls, fields: object) -> object:
        known = list(cls.model_fields)
        if not isinstance(fields, Mapping):
            raise ValueError(f"it is not a table. It takes {', '.join(known)}")
        for name in fields.keys() - known:
            if closest := closest_name(str(name), known):
                raise ValueError(f"the field {name} is unknown. Write {closest}")
            raise ValueError(
                f"the field {name} is unknown. It takes {', '.join(known)}; "
                "in a file, put the server's own settings above the first table"
            )
        return fields


class VoiceTable(_Table):
    """One voice of a profile."""

    speaker: str | None = None
    description: _Word | None = None
    language: _Word | None = None
    tags: _Tags | None = None


class AdapterTable(VoiceTable):
    """A voice that a LoRA adapter speaks."""

    source: _Word


def _as_voice_tables(voices: object) -> object:
    if isinstance(voices, list | tuple) and all(isinstance(name, str) for name in voices):
        return {name: {} for name in voices}
    return voices


class ProfileTable(_Table):
    """How a model differs from the profile `base`."""

    base: _Word | None = None
    first_custom: NonNegativeInt | None = None
    opening: tuple[NonNegativeInt, ...] | None = None
    closing: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None = None
    form: Annotated[str, _form_with("text")] | None = None
    described_form: Annotated[str, _form_with("text", "description")] | None = None
    moods: tuple[_Word, ...] | None = None
    form_tokens: tuple[_Word, ...] | None = None
    tag_tokens: _Tags | None = None
    voices: Annotated[dict[_Word, VoiceTable], Field(min_length=1), BeforeValidator(_as_voice_tables)] | None = None
    tags: _Tags | None = None
    language: _Word | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    repetition_penalty: float | None = Field(None, ge=1, le=2)
    segment_seconds: float | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _has_its_own_control_ids(self) -> Self:
        if self.first_custom is not None and (self.opening is None or self.closing is None):
            raise ValueError("first_custom moves the control ids too, so give opening and closing with it")
        return self


_AnyTable = TypeVar("_AnyTable", bound=_Table)


def read_profiles(tables: object) -> dict[str, ProfileTable]:
    """From a table or its JSON. Raises ValueError."""
    named = _by_name(tables, "[profiles.NAME] with its fields below it")
    return {name.lower(): _read(ProfileTable, name, fields) for name, fields in named.items()}


def read_adapters(table: object) -> dict[str, AdapterTable]:
    """From a table or its JSON. A folder or a hub id alone stands for the `source`. Raises ValueError."""
    named = _by_name(table, '[adapters] with NAME = "FOLDER" below it')
    return {name: _read(AdapterTable, name, _with_source(fields)) for name, fields in named.items()}


def _with_source(fields: object) -> object:
    if isinstance(fields, str | os.PathLike):
        return {"source": os.fspath(fields)}
    if isinstance(fields, Mapping) and isinstance(source := fields.get("source"), os.PathLike):
        return {**fields, "source": os.fspath(source)}
    return fields


def _by_name(value: object, form: str) -> dict[str, object]:
    try:
        table = parse_json(value)
    except ValueError:
        table = None
    if not isinstance(table, Mapping):
        raise ValueError(f"it is not a table. Write {form}, or the same as JSON")
    names = [str(name).strip() for name in table]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise ValueError("a name is empty, or stands twice in some letter case. Give each entry its own")
    return dict(zip(names, table.values(), strict=True))


def _read(kind: type[_AnyTable], name: str, fields: object) -> _AnyTable:
    try:
        return fields if isinstance(fields, kind) else kind.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
    place = ".".join([name, *map(str, problem["loc"])])
    raise ValueError(f"in {place}, {reason_of(problem)}")
