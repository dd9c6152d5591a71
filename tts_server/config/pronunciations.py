"""Tables of pronunciations: the server's, a key's, a named dictionary and a request's own."""

import json
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field


def parse_json(value: object) -> object:
    """Flags, variables and queries give a table as JSON."""
    return json.loads(value) if isinstance(value, str) else value


_Spelling = Annotated[str, Field(min_length=1)]
_ShortSpelling = Annotated[str, Field(min_length=1, max_length=200)]

PronunciationTable = Annotated[dict[_Spelling, _Spelling], BeforeValidator(parse_json)]
RequestPronunciations = Annotated[
    dict[_ShortSpelling, _ShortSpelling], Field(max_length=1000), BeforeValidator(parse_json)
]


def layered(*tables: Mapping[str, str]) -> Mapping[str, str]:
    """Later tables win, also over an entry in another letter case, unless theirs matches only one case."""
    merged: Mapping[str, str] = {}
    for table in filter(None, tables):
        overruled = {written.lower() for written in table if not written.isupper()}
        kept = {written: said for written, said in merged.items() if written.lower().lstrip("=") not in overruled}
        merged = {**kept, **table} if kept else table
    return merged
