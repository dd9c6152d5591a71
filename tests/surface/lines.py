"""What the observers share: the server's settings, and JSON as lines."""

KEY = "secret"
AUTHORIZED = {"Authorization": f"Bearer {KEY}"}
MAX_TEXT_LENGTH = 200
TOO_LONG = "a" * (MAX_TEXT_LENGTH + 1)
# No field takes this, so whoever reads a field refuses it. A dialect ignores the fields that it does not read.
WRONG = [[]]


def field_lines(label, value):
    """A line for each field at any depth, as in `LABEL voices[].name`."""
    return {f"{label} {path.removeprefix('.')}" for path in _paths(value, "")}


def _paths(value, parent):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield f"{parent}.{name}"
            yield from _paths(inner, f"{parent}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from _paths(inner, f"{parent}[]")
