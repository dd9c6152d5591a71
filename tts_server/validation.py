"""Words for what pydantic has found wrong. None of them quotes the value, which may be a key or a user's text."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

Problem = Mapping[str, Any]
"""One of the `errors` of a ValidationError."""


def reason_of(problem: Problem) -> str:
    return str(problem["msg"]).removeprefix("Value error, ")


def place_and_reason(problem: Problem) -> str:
    return ": ".join([*map(str, problem["loc"]), reason_of(problem)])


def closest_name(name: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The one that was likely meant."""
    return next(iter(difflib.get_close_matches(name, known, n=1, cutoff=cutoff)), None)
