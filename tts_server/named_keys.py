"""The `[keys.NAME]` tables. No message quotes a secret, nor anything that might be one in the wrong place."""

import json
import re
from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from tts_server.callers import ANONYMOUS, UNNAMED
from tts_server.respellings import Respellings
from tts_server.validation import closest_name, reason_of

_FIT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_FORM = 'Write [keys.NAME] with secret = "..." below it, or as JSON {"NAME": {"secret": "..."}}'


class NamedKey(BaseModel):
    """One customer's key and limits."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    secret: str = Field(min_length=1, repr=False)
    max_streams: int | None = Field(None, ge=1)
    characters_per_minute: int | None = Field(None, ge=1)
    max_storage_gb: float | None = Field(None, gt=0, allow_inf_nan=False)
    pronunciations: Respellings = {}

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
    if name.lower() in (ANONYMOUS.name, UNNAMED):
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
