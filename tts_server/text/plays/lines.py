"""The lines of a manuscript, and what their wording tells: whether one is talk, a stage direction or a heading."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tts_server.text.clean.stand_ins import CODE_END, CODE_START, GAP, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.plays.labels import SQUARE_OPENER

MAX_SHORT_LINE = 50
"""A line of this length ends before any margin, so no sentence was wrapped there."""
LINE_ENDS = rf"\n\r\v\f\x85\u2028\u2029{SENTENCE_BREAK}{PARAGRAPH_BREAK}"
LINE_END = re.compile(f"[{LINE_ENDS}]")
# The readers of documents end a line of verse with a short pause, and some put a blank line after that.
VERSE_END = r",? ?\[pause 0\.\d{1,3}s\]"
_LINE = re.compile(rf"(?P<text>[^{LINE_ENDS}]*+)(?P<end>\r\n|.|\Z)", re.DOTALL)
_VERSE_END = re.compile(rf"{VERSE_END}\Z")

_SPEAKERS_OWN = (
    r"I|(?i:me|my|we|our|thou|thee|thy|ich|mich|mir|wir|je|j(?=['’])|moi|nous|yo|io|я|мы"
    r"|yes|oh|hello|hi|thanks|thank|please|sorry|okay|sir|goodbye|let['’]s)"
)
TALK = re.compile(rf"[?!？！我]|\b(?:{_SPEAKERS_OWN}|No(?=[,.]))\b")
"""What people say to each other, and a glossary or a recipe hardly ever does."""
PERSONAL = re.compile(rf"{TALK.pattern}|\b(?i:your?|us|ye|du|vous|tu)\b")
"""What a stage direction hardly ever has."""

_NUMBER_WORDS = r"one|two|three|four|five|(?:the )?(?:first|second|third|fourth|fifth)|pr[ei]m\w+|secund\w+|terti\w+"
SCENE_HEADING = re.compile(
    r"[\s#*_.]*+(?:(?:ACT|Act|SCENE|Scene|Actus|AKT|Akt|ACTE|Acte|ACTO|SZENE|Szene|SCÈNE|Scène|ESCENA)"
    rf"(?:[.:]| (?:[IVX]+|\d+|(?i:{_NUMBER_WORDS}))\b(?! [a-z]))|"
    rf"(?i:{_NUMBER_WORDS}) (?:ACT|Act|SCENE|Scene)\b(?! [a-z])"
    r"|(?:\d+ +)?(?:INT|EXT|I/E)[./ ]|FADE (?:IN|OUT))"
)
ENTRANCE = re.compile(
    r"[\s*_]*+(?:(?:Re-e|E)nter (?:(?:an?|the|two|three) )?[A-Z]|Exeunt\b|Exit(?:\.| [A-Z])|(?:Curtain|CURTAIN)\W*\Z"
    r"|(?:[A-Z]\w+ ){1,2}exits?\.)"
)
_HEADING_OR_RULE = re.compile(r"#{1,6} |(?:[*=_-] *){3,}\Z")
IN_BRACKETS = re.compile(
    rf"[*_]*+(?:{SQUARE_OPENER}[^\]]*+\]?|\([^()]*+\)|[^\[`]*\])[*_.]*+|(?P<stress>[*_])[^*_]++(?P=stress)\.?"
)
"""A whole direction, in brackets or italics. One of several paragraphs lacks a bracket at one end."""
FINISHED = re.compile(rf"[.!?…:—–\])。！？|-][\"'”’»*_{GAP}]*\s*\Z")


class ScriptRow(NamedTuple):
    """A line of a manuscript that is not blank."""

    start: int
    text: str
    paragraph: int
    """The number of its paragraph."""
    opens_paragraph: bool
    follows_verse: bool

    @property
    def words(self) -> str:
        return self.text.replace(GAP, "").strip()

    @property
    def indent(self) -> int:
        text = self.text.expandtabs()
        return len(text) - len(text.lstrip())

    @property
    def is_heading(self) -> bool:
        return bool(_HEADING_OR_RULE.match(self.words) or SCENE_HEADING.match(self.words))


def rows_of(text: str) -> Iterator[ScriptRow]:
    """The lines of a text whose markup has been read, without those of code."""
    paragraph, is_apart, is_after_verse, in_code = 0, True, False, False
    for line in _LINE.finditer(text):
        written = line["text"]
        in_code = CODE_START in written or (in_code and CODE_END not in written)
        if in_code or CODE_END in written or not written.replace(GAP, "").strip():
            is_apart = is_apart or not (is_after_verse or line["end"] == SENTENCE_BREAK)
            is_after_verse = False
        else:
            paragraph += is_apart
            verse_end = _VERSE_END.search(written, len(written) - 20)
            written = written[: verse_end.start()] if verse_end else written
            yield ScriptRow(line.start(), written, paragraph, is_apart, is_after_verse)
            is_apart, is_after_verse = False, verse_end is not None
        is_apart = is_apart or line["end"] == PARAGRAPH_BREAK
