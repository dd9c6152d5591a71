"""The `[profiles.NAME]` and `[adapters]` tables. In each, None stands for a field that was left out."""

import json
import os
import re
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
    field_validator,
    model_validator,
)

from tts_server.config.messages import closest_name, reason_of

# MERGED pronunciations: Tables of pronunciations: the server's, a key's, a named dictionary and a request's own.


def parse_json(value: object) -> object:
    """Flags, variables and queries give a table as JSON."""
    return json.loads(value) if isinstance(value, str) else value


_Spelling = Annotated[str, Field(min_length=1)]
_ShortSpelling = Annotated[str, Field(min_length=1, max_length=200)]

PronunciationTable = Annotated[dict[_Spelling, _Spelling], BeforeValidator(parse_json)]
RequestPronunciations = Annotated[
    dict[_ShortSpelling, _ShortSpelling], Field(max_length=1000), BeforeValidator(parse_json)
]


def merge_pronunciations(*tables: Mapping[str, str]) -> Mapping[str, str]:
    """Later tables win, also over an entry in another letter case, unless theirs matches only one case."""
    merged: Mapping[str, str] = {}
    for table in filter(None, tables):
        overruled = {written.lower() for written in table if not written.isupper()}
        kept = {written: said for written, said in merged.items() if written.lower().lstrip("=") not in overruled}
        merged = {**kept, **table} if kept else table
    return merged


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


# MERGED named_keys: The `[keys.NAME]` tables.
# No message quotes a secret, nor anything that might be one in the wrong place.

UNNAMED = "unnamed"
ANONYMOUS_NAME = "anonymous"
"""What metrics and logs call a key without a name, and a caller without a key. No key may take either name."""

_FIT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_FORM = 'Write [keys.NAME] with secret = "..." below it, or as JSON {"NAME": {"secret": "..."}}'


class NamedKey(BaseModel):
    """One customer's key and limits."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    secret: str = Field(min_length=1, repr=False)
    max_streams: int | None = Field(None, ge=1)
    characters_per_minute: int | None = Field(None, ge=1)
    max_storage_gb: float | None = Field(None, gt=0, allow_inf_nan=False)
    pronunciations: PronunciationTable = {}

    @field_validator("secret")
    @classmethod
    def _fits_a_header(cls, secret: str) -> str:
        if secret != secret.strip() or not secret.isprintable():
            raise ValueError("it has a space at one end or an invisible character, which no client can send. Remove it")
        return secret


def read_named_keys(table: object) -> dict[str, NamedKey]:
    """From a table or its JSON. Raises ValueError."""
    if isinstance(table, str):
        try:
            table = json.loads(table, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not JSON (see character {error.pos + 1}). {_FORM}") from None
    if not isinstance(table, Mapping):
        raise ValueError(f"it is not a table. {_FORM}. Keys without names go in api_keys")
    keys: dict[str, NamedKey] = {}
    names_by_secret: dict[str, str] = {}
    for number, (name, fields) in enumerate(table.items(), 1):
        _check_name(name, number)
        key = keys[name] = _read_key(name, number, fields)
        if (first := names_by_secret.setdefault(key.secret, name)) != name:
            raise ValueError(f"{first} and {name} have the same secret. Give each its own")
    return keys


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError("a name or a field stands twice in its JSON. Keep one")
    return table


def _check_name(name: object, number: int) -> None:
    if not (isinstance(name, str) and _FIT_NAME.fullmatch(name)):
        raise ValueError(
            f"the name of key number {number} is unfit for logs and metrics. "
            "Use up to 64 of A-Z, a-z, 0-9, '.', '_' and '-', and begin with a letter or a digit"
        )
    if name.lower() in (ANONYMOUS_NAME, UNNAMED):
        raise ValueError(f"the name {name} is reserved for callers without a named key. Choose another")


def _read_key(name: str, number: int, fields: object) -> NamedKey:
    if isinstance(fields, NamedKey):
        return fields
    # Without a secret, the name may be it.
    if not isinstance(fields, Mapping) or "secret" not in fields:
        raise ValueError(f"key number {number} has no secret. {_FORM}")
    try:
        return NamedKey.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
    field = str(problem["loc"][0])
    if field in NamedKey.model_fields:
        raise ValueError(f"in the {field} of {name}, {reason_of(problem)}")
    if closest := closest_name(field, NamedKey.model_fields):
        raise ValueError(f"{name} has the unknown field {field}. Write {closest}")
    raise ValueError(
        f"{name} has an unknown field. A key takes only {', '.join(NamedKey.model_fields)}; "
        "in a file, put the server's own settings above the first table"
    )
