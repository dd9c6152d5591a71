"""The finder of verse in plain text: lines that end where the writer chose, and not where a margin wrapped them."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from tts_server.documents.chapters import is_numbered
from tts_server.documents.markdown import LINE_PAUSE

_USUAL_MARGIN = 72
_NARROWEST_MARGIN = 25
_LONGEST_FREE_VERSE = 45
# Text that was wrapped in a proportional font has lines of uneven length.
_SHARE_OF_A_FULL_LINE = 0.85

_OTHER_LAYOUT = re.compile(r"\A(?:[-*+•] |\(?\w{1,3}[.)] |[\W_]+\Z)|[|<\t=@]|\[pause|://", re.IGNORECASE)
_SPEAKER_OR_FIELD = re.compile(r"[*_]*\w[\w .]{0,24}[*_]*:[*_]* ")
_FIRST_LETTER = re.compile(r"[\W_]*(.?)")
_CLAUSE_END = re.compile(r"[,;.!?，。！？、]\Z")
_SENTENCE_END = re.compile(r"[.!?…:。！？][\"'”’»)*_]*\Z")


def find_verse(lines: Sequence[str]) -> Iterator[int]:
    """The indexes of the lines of verse that have another after them in their stanza."""
    lines = ["" if line.startswith("#") else line.lstrip("> ").removesuffix("\\") for line in lines]
    runs = (list(run) for is_text, run in groupby(range(len(lines)), key=lambda index: bool(lines[index])) if is_text)
    paragraphs = {run[0]: [lines[index] for index in run] for run in runs if len(run) > 1}
    widths = [max(map(len, paragraph)) for paragraph in paragraphs.values() if _is_wrapped_prose(paragraph)]
    margin = median(widths) if widths else _USUAL_MARGIN
    stanzas = {start: paragraph for start, paragraph in paragraphs.items() if _is_stanza(paragraph, margin)}
    for start, stanza in stanzas.items():
        # Two short lines say little by themselves.
        if len(stanza) > 2 or len(stanzas) > 1 or stanza[0].endswith((",", ";")):
            # A line in capitals names a speaker or a poem.
            yield from (index for index, line in enumerate(stanza[:-1], start) if index > start or not line.isupper())


def with_pause(line: str) -> str:
    """Without the comma, the pause would end the line on a full stop. It touches the mark, unlike the writer's."""
    text = line.rstrip().removesuffix("\\").rstrip()
    return f"{text}{',' if text.rstrip('*_')[-1:].isalnum() else ' '}[pause {LINE_PAUSE:g}s]\n"


def _is_wrapped_prose(lines: list[str]) -> bool:
    width = max(map(len, lines))
    runs_on = any(_first_letter(line).islower() for line in lines[1:])
    return runs_on and width >= _NARROWEST_MARGIN and not _early_ends(lines, width)


def _is_stanza(lines: list[str], margin: float) -> bool:
    width = max(map(len, lines))
    if width > _USUAL_MARGIN or all(_SENTENCE_END.search(line) for line in lines[:-1]) or is_numbered(lines[0]):
        return False
    # A screenplay wraps a speech narrowly under its speaker's name.
    if lines[0].isupper() and _is_wrapped_prose([line for line in lines[1:] if not line.startswith("(")] or lines):
        return False
    labelled = sum(bool(_SPEAKER_OR_FIELD.match(line)) for line in lines)
    if labelled >= len(lines) / 2 or any(map(_OTHER_LAYOUT.search, lines)):
        return False
    breaks = len(lines) - 1
    capitals = sum(_first_letter(line).isupper() and not line.isupper() for line in lines[1:])
    if capitals == breaks and breaks > 4:
        return True
    if capitals >= 0.75 * breaks:
        return _early_ends(lines, margin) >= 0.75 * breaks
    if width < _NARROWEST_MARGIN and any(" " in line for line in lines):
        return True
    is_chosen = all(_CLAUSE_END.search(line) for line in lines) or _early_ends(lines, width) > breaks / 3
    return breaks > 1 and width <= _LONGEST_FREE_VERSE and is_chosen


def _early_ends(lines: list[str], margin: float) -> int:
    """How many lines end although the next word would have fitted in."""
    room = _SHARE_OF_A_FULL_LINE * margin
    return sum(len(line) + 1 + len(below.partition(" ")[0]) <= room for line, below in pairwise(lines))


def _first_letter(line: str) -> str:
    letter = _FIRST_LETTER.match(line)
    return letter[1] if letter else ""
