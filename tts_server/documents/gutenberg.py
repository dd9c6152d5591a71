"""Project Gutenberg's header and licence."""

import re
from collections.abc import Iterator, Sequence

_START = re.compile(r"\*{3} ?START OF (?:THE|THIS) PROJECT GUTENBERG|\*END\*? ?THE SMALL PRINT", re.IGNORECASE)
_END = re.compile(r"(?:\*{3} ?)?END OF (?:THE |THIS )?PROJECT GUTENBERG", re.IGNORECASE)
_CREDIT = re.compile(r"(?:Produced|E-?text prepared|Transcribed from .*) by ")
_FIELD = re.compile(r"(Title|Author|Language) ?: *(.+)")
_LANGUAGES = {
    "Chinese": "zh",
    "Dutch": "nl",
    "English": "en",
    "Finnish": "fi",
    "French": "fr",
    "German": "de",
    "Italian": "it",
    "Portuguese": "pt",
    "Russian": "ru",
    "Spanish": "es",
}


def find_boilerplate(lines: Sequence[str]) -> Iterator[range]:
    header = _header_length(lines)
    yield range(header)
    end = next((index for index in range(header, len(lines)) if _END.match(lines[index])), None)
    # Without the stars or a header, the words may be those of any text about the project.
    if end is not None and (header or lines[end].startswith("*")):
        yield range(end, len(lines))


def header_fields(lines: Sequence[str]) -> dict[str, str]:
    """The `title`, `author` and `language` that the header gives."""
    matches = filter(None, map(_FIELD.match, lines[: _header_length(lines)]))
    fields = {match[1].lower(): match[2] for match in matches}
    if language := _LANGUAGES.get(fields.pop("language", "")):
        fields["language"] = language
    return fields


def _header_length(lines: Sequence[str]) -> int:
    start = next((index for index, line in enumerate(lines) if _START.match(line)), None)
    if start is None:
        return 0
    is_wrapped = not lines[start].endswith("*") and "".join(lines[start + 1 : start + 2]).endswith("***")
    length = start + 1 + is_wrapped
    credit = next((index for index in range(length, len(lines)) if lines[index]), None)
    if credit is None or not _CREDIT.match(lines[credit]):
        return length
    # The volunteers' credit is one paragraph, of a few lines where blank ones part the paragraphs.
    following = lines[credit : credit + 5]
    return credit + (following.index("") if "" in following else 1)
