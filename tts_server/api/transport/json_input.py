"""JSON from a client, read at a small cost whatever its shape."""

import json
from typing import Any

from tts_server.errors import InvalidInput

MAX_JSON_VALUES = 2_048
MAX_CHARACTERS_OUTSIDE_STRINGS = 2**16


def parse_json_object(data: str | bytes) -> dict[str, Any]:
    try:
        source = data if isinstance(data, str) else data.decode(json.detect_encoding(data), "surrogatepass")
        _check_mostly_text(source)
        value = json.loads(source)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at character {error.pos}" if isinstance(error, json.JSONDecodeError) else "unreadable"
        raise InvalidInput(f"This is not valid JSON ({cause}). Send a JSON object.", code="invalid_json") from None
    if not isinstance(value, dict):
        raise InvalidInput("This JSON is not an object. Send one in braces.", code="invalid_json")
    return value


def _check_mostly_text(source: str) -> None:
    """A long string is cheap. Parsing and validating many small values would hold up every live stream."""
    if len(source) <= MAX_JSON_VALUES:
        return
    max_quotes = 4 * MAX_JSON_VALUES  # A value and its name have two each.
    pieces = source.replace("\\\\", "").replace('\\"', "").split('"', max_quotes)
    outside_strings = "".join(pieces[::2])
    if len(outside_strings) > MAX_CHARACTERS_OUTSIDE_STRINGS or outside_strings.count(",") >= MAX_JSON_VALUES:
        code = None if source.lstrip().startswith("{") else "invalid_json"
        message = "This JSON holds much more than a text and its options. Send an object with only those."
        raise InvalidInput(message, code=code)
