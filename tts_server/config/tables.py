"""The settings that are tables: pronunciations, profiles, adapters, custom voices, aliases and named keys.

Each may also be given as JSON. No error quotes a secret, nor anything that might be one in the wrong place.
"""

import json
import os
import re
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from tts_server.config.messages import closest_name, reason_of

UNNAMED = "unnamed"
ANONYMOUS_NAME = "anonymous"
"""What metrics and logs call a key without a name, and a caller without a key. No key may take either name."""

_KEY_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://|data:", re.IGNORECASE)
_KEYS_SYNTAX = 'Write [keys.NAME] with secret = "..." below it, or as JSON {"NAME": {"secret": "..."}}'


def parse_json(value: object) -> object:
    """Flags, variables and queries give a table as JSON."""
    return json.loads(value) if isinstance(value, str) else value


_Filled = Annotated[str, Field(min_length=1)]
_Short = Annotated[str, Field(min_length=1, max_length=200)]
_Tag = Annotated[_Filled, BeforeValidator(lambda tag: tag.strip("<> ") if isinstance(tag, str) else tag)]

Markup = Literal["auto", "none"]
PronunciationTable = Annotated[dict[_Filled, _Filled], BeforeValidator(parse_json)]
RequestPronunciations = Annotated[dict[_Short, _Short], Field(max_length=1000), BeforeValidator(parse_json)]


def merge_pronunciations(*tables: Mapping[str, str]) -> Mapping[str, str]:
    """A later table's entry replaces earlier ones in any letter case, unless it matches only one case itself."""
    merged: Mapping[str, str] = {}
    for table in filter(None, tables):
        overruled = {written.lower() for written in table if not written.isupper()}
        kept = {written: said for written, said in merged.items() if written.lower().lstrip("=") not in overruled}
        merged = {**kept, **table} if kept else table
    return merged


class _NamedTable(BaseModel):
    """The fields under one name, such as those of `[keys.acme]`. None stands for a field that was left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    noun: ClassVar[str]
    """What an error calls a table of this kind, at the start of a sentence."""
    is_private: ClassVar[bool] = False
    """Whether errors must leave out the names inside it, since a misplaced secret could be one."""

    @classmethod
    def read(cls, name: str, fields: object, folder: Path | None = None) -> Self:
        """Raises a ValueError that says where the first mistake is. Paths count from `folder`."""
        try:
            return cls.model_validate(fields, context=folder)
        except ValidationError as error:
            problem = error.errors()[0]
        path = [*map(str, problem["loc"][: 1 if cls.is_private else None])]
        if problem["type"] == "table_fields":
            raise ValueError(f"{'.'.join([name, *path])} {reason_of(problem)}")
        place = f"the {'.'.join(path)} of {name}" if path else name
        raise ValueError(f"in {place}, {reason_of(problem)}")

    @model_validator(mode="before")
    @classmethod
    def _check_field_names(cls, fields: object) -> object:
        takes = f"{cls.noun} takes only {', '.join(cls.model_fields)}"
        if not isinstance(fields, Mapping):
            fault = f"is not a table. {takes}"
        elif not (unknown := [str(name) for name in fields if name not in cls.model_fields]):
            return fields
        elif closest := closest_name(unknown[0], cls.model_fields):
            fault = f"has the unknown field {unknown[0]}. Write {closest}"
        else:
            field = "an unknown field" if cls.is_private else f"the unknown field {unknown[0]}"
            fault = f"has {field}. {takes}; in a file, put the server's own settings above the first table"
        raise PydanticCustomError("table_fields", "{fault}", {"fault": fault})


class VoiceTable(_NamedTable):
    """One voice of a profile."""

    noun = "A voice"

    speaker: str | None = None
    description: _Filled | None = None
    language: _Filled | None = None
    tags: tuple[_Tag, ...] | None = None


class AdapterTable(VoiceTable):
    """A voice that a LoRA adapter speaks."""

    noun = "An adapter"

    source: _Filled


class CustomVoiceTable(VoiceTable):
    """A voice that each request describes to a speech server, such as one that is cloned from a recording."""

    noun = "A custom voice"

    ref_audio: Path | str | None = Field(None, repr=False)
    """A file on this machine, or a URL that the speech server opens."""
    ref_text: _Filled | None = Field(None, repr=False)
    engine_args: dict[str, Any] = Field({}, repr=False)

    @field_validator("ref_audio", mode="before")
    @classmethod
    def _file_or_url(cls, given: object, info: ValidationInfo) -> Path | str | None:
        if given is None:
            return None
        if not (isinstance(given, str | os.PathLike) and (place := str(os.fspath(given)).strip())) or "\0" in place:
            raise ValueError("give the path or the URL of one recording, in quotes")
        return place if _URL.match(place) else Path(info.context or "", with_home(Path(place))).absolute()


def with_home(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder for {path.parts[0]}. Give the whole path") from None


def _form_with(*required: str) -> AfterValidator:
    def check(form: str) -> str:
        fields = [parts[1:] for parts in string.Formatter().parse(form) if parts[1] is not None]
        plain = {name for name, style, conversion in fields if not (style or conversion)}
        if len(plain) < len(fields) or not {*required} <= plain <= {*required, "voice"}:
            needed = " and ".join(f"{{{name}}}" for name in required)
            raise ValueError(f"write {needed} once, {{voice}} at most once, and any other brace twice")
        return form

    return AfterValidator(check)


def _as_voice_tables(voices: object) -> object:
    if isinstance(voices, list | tuple) and all(isinstance(name, str) for name in voices):
        return {name: {} for name in voices}
    return voices


class ProfileTable(_NamedTable):
    """A profile of the user's own, given by how it differs from the profile `base`."""

    noun = "A profile"

    base: _Filled | None = None
    first_custom: NonNegativeInt | None = None
    opening: tuple[NonNegativeInt, ...] | None = None
    closing: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None = None
    form: Annotated[str, _form_with("text")] | None = None
    described_form: Annotated[str, _form_with("text", "description")] | None = None
    moods: tuple[_Filled, ...] | None = None
    form_tokens: tuple[_Filled, ...] | None = None
    tag_tokens: tuple[_Tag, ...] | None = None
    voices: Annotated[dict[_Filled, VoiceTable], Field(min_length=1), BeforeValidator(_as_voice_tables)] | None = None
    tags: tuple[_Tag, ...] | None = None
    language: _Filled | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    repetition_penalty: float | None = Field(None, ge=1, le=2)
    segment_seconds: float | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _has_its_own_control_ids(self) -> Self:
        if self.first_custom is not None and (self.opening is None or self.closing is None):
            raise ValueError("first_custom moves the control ids too, so give opening and closing with it")
        return self


class NamedKey(_NamedTable):
    """One customer's key and limits."""

    noun = "A key"
    is_private = True

    secret: str = Field(min_length=1, repr=False)
    max_streams: int | None = Field(None, ge=1)
    characters_per_minute: int | None = Field(None, ge=1)
    max_storage_gb: float | None = Field(None, gt=0)
    voices: Annotated[tuple[_Filled, ...], Field(min_length=1)] | None = None
    pronunciations: PronunciationTable = {}
    markup: Markup | None = None

    @field_validator("secret")
    @classmethod
    def _fits_a_header(cls, secret: str) -> str:
        if secret != secret.strip() or not secret.isprintable():
            raise ValueError("it has a space at one end or an invisible character, which no client can send. Remove it")
        return secret


def read_profiles(setting: object) -> dict[str, ProfileTable]:
    tables = _tables_in(setting, "Write [profiles.NAME] with its fields below it, or the same as JSON")
    return {name.lower(): ProfileTable.read(name, fields) for name, fields in _with_distinct_names(tables)}


def read_adapters(setting: object) -> dict[str, AdapterTable]:
    """A folder or a hub id alone stands for the `source`."""
    tables = _tables_in(setting, 'Write [adapters] with NAME = "FOLDER" below it, or the same as JSON')
    return {name: AdapterTable.read(name, _with_source(fields)) for name, fields in _with_distinct_names(tables)}


def read_custom_voices(setting: object, info: ValidationInfo) -> dict[str, CustomVoiceTable]:
    """The context is the folder of the config file, if they come from one."""
    tables = _tables_in(setting, 'Write [custom_voices.NAME] with ref_audio = "FILE" below it, or the same as JSON')
    return {name: CustomVoiceTable.read(name, fields, info.context) for name, fields in _with_distinct_names(tables)}


def read_aliases(setting: object) -> dict[str, str]:
    syntax = 'Write [aliases] with "OTHER NAME" = "VOICE" below it, or the same as JSON'
    aliases = {}
    for name, voice in _with_distinct_names(_tables_in(setting, syntax)):
        if not (isinstance(voice, str) and voice.strip()):
            raise ValueError(f"the alias {name} does not name one voice. {syntax}")
        aliases[name] = voice.strip()
    return aliases


def read_named_keys(setting: object) -> dict[str, NamedKey]:
    tables = _tables_in(setting, f"{_KEYS_SYNTAX}. Keys without names go in api_keys")
    keys: dict[str, NamedKey] = {}
    names_by_secret: dict[str, str] = {}
    for number, (name, fields) in enumerate(tables.items(), 1):
        _check_key(number, name, fields)
        key = keys[name] = NamedKey.read(name, fields)
        if (first := names_by_secret.setdefault(key.secret, name)) != name:
            raise ValueError(f"{first} and {name} have the same secret. Give each its own")
    return keys


def _tables_in(setting: object, syntax: str) -> Mapping[str, object]:
    """Each name's fields, not yet checked. Raises a ValueError that ends with `syntax`."""
    if isinstance(setting, str):
        try:
            setting = json.loads(setting, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not JSON (see character {error.pos + 1}). {syntax}") from None
    if not isinstance(setting, Mapping):
        raise ValueError(f"it is not a table. {syntax}")
    return setting


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError("a name or a field stands twice in its JSON. Keep one")
    return table


def _with_distinct_names(tables: Mapping[str, object]) -> list[tuple[str, object]]:
    """Profiles and voices are looked up in any letter case, so their names must differ by more than that."""
    names = [str(name).strip() for name in tables]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise ValueError("a name is empty, or stands twice in some letter case. Give each entry its own")
    return list(zip(names, tables.values(), strict=True))


def _with_source(fields: object) -> object:
    if isinstance(fields, str | os.PathLike):
        return {"source": os.fspath(fields)}
    if isinstance(fields, Mapping) and isinstance(source := fields.get("source"), os.PathLike):
        return {**fields, "source": os.fspath(source)}
    return fields


def _check_key(number: int, name: object, fields: object) -> None:
    """A key is called by its number until it is clear that its name is not the secret."""
    if not (isinstance(name, str) and _KEY_NAME.fullmatch(name)):
        raise ValueError(
            f"the name of key number {number} is unfit for logs and metrics. "
            "Use up to 64 of A-Z, a-z, 0-9, '.', '_' and '-', and begin with a letter or a digit"
        )
    if name.lower() in (ANONYMOUS_NAME, UNNAMED):
        raise ValueError(f"the name {name} is reserved for callers without a named key. Choose another")
    if not (isinstance(fields, NamedKey) or (isinstance(fields, Mapping) and "secret" in fields)):
        raise ValueError(f"key number {number} has no secret. {_KEYS_SYNTAX}")
