"""The wording of errors in settings and options: pydantic's findings, misspelled names and invalid TOML.

No message quotes a value, which may be a key or a user's text.
"""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

_PLACE = re.compile(r"at line (\d+), column (\d+)")
_CURLY_QUOTE = re.compile("[\u2018-\u201f\u00ab\u00bb\u2032\u2033\u00b4]")

Problem = Mapping[str, Any]
"""One of the `errors` of a ValidationError."""


def reason_of(problem: Problem) -> str:
    return str(problem["msg"]).removeprefix("Value error, ")


def place_and_reason(problem: Problem) -> str:
    return ": ".join([*map(str, problem["loc"]), reason_of(problem)])


def closest_name(name: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The known name that a misspelled one was likely meant to be."""
    return next(iter(difflib.get_close_matches(name, known, n=1, cutoff=cutoff)), None)


def explain_toml_error(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The parser's error or, where a web page or a word processor left an odd character, its name and the fix."""
    lines = text.split("\n")
    place = _PLACE.search(str(error))
    number, column = map(int, place.groups()) if place else (len(lines), len(lines[-1]) + 1)
    line = lines[number - 1]
    if line.lstrip().startswith("```"):
        return f"line {number} is a Markdown fence. Delete it"
    suspects = [column - 1]
    if column > len(line):  # A text that a curly quote closes runs on to the end of its line.
        suspects = [quote.start() for quote in _CURLY_QUOTE.finditer(line)][::-1]
    for index in suspects:
        if fix := _fix_for(character := line[index]):
            name = unicodedata.name(character, "control character").lower()
            return f"line {number}, column {index + 1} has U+{ord(character):04X} ({name}). {fix}"
    return str(error)


def _fix_for(character: str) -> str | None:
    category = unicodedata.category(character)
    plain = unicodedata.normalize("NFKC", character)
    if character.isascii():
        return None
    if _CURLY_QUOTE.match(character):
        return 'Type straight quotes (") on both sides of the text'
    if category == "Zs":
        return "Type an ordinary space in its place"
    if category[0] in "CZ":
        return "It is invisible: delete it, or type the line again"
    if category == "Pd" or character == "\N{MINUS SIGN}":
        return "Type - in its place"
    return f"Type {plain} in its place" if plain.isascii() else "Put straight quotes around the text that holds it"
