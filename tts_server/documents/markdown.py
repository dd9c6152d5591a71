"""The writer of blocks as the text layer reads them: Markdown with pause marks, and a book's own signs escaped."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tts_server.documents.blocks import Block, Role, TextSpan
from tts_server.documents.document import CHAPTER_PAUSE, DraftPiece, Skipped
from tts_server.documents.papers.citations import as_said
from tts_server.text.plays.labels import CERTAIN_COLON
from tts_server.text.split.pauses import PAUSE

SCENE_PAUSE = 1.5
HEADING_PAUSE = 1.0
LINE_PAUSE = 0.35

_BACKSLASHED = r"[\\`*_<]|&(?=#?\w+;)|~(?=~~)|^[#>|]|(?<=\])\("
# A backslash does not stop `[pause]` or `[laughs]` from being obeyed. Only code does.
_BRACKETS = r"\[(?=\s?[^\W\d]|\^)"
_SIGNS = re.compile(rf"(?P<bracket>{_BRACKETS})|{_BACKSLASHED}", re.MULTILINE)
_SIGNS_OR_PAUSE = re.compile(rf"(?P<pause>(?ai:{PAUSE.pattern}))|{_SIGNS.pattern}", re.MULTILINE)


def pieces_of(blocks: Iterable[Block], *, with_pause_marks: bool = False) -> Iterator[DraftPiece]:
    """The blocks as Markdown. With `with_pause_marks`, a pause mark in their text is obeyed instead of escaped."""
    signs = _SIGNS_OR_PAUSE if with_pause_marks else _SIGNS
    for block in blocks:
        yield from (DraftPiece(span.text, span.kind, place=block.place) for span in block.unspoken)
        if block.role is Role.SCENE_BREAK:
            yield DraftPiece("", block.kind, pause=SCENE_PAUSE)
        elif block.spans:
            yield from _pieces_of_block(block, signs)


def _pieces_of_block(block: Block, signs: re.Pattern[str]) -> Iterator[DraftPiece]:
    # A block of nothing but a page number goes as a whole, with its line ends.
    kind = block.kind or (None if block.text else block.spans[0].kind)
    opening = "#" * block.level + " " if block.role is Role.HEADING else ""
    opening += "" if kind else _speech_opening(block, signs)
    opening += f"{block.number} " if block.number and kind in (None, Skipped.REFERENCES) else ""
    first, *others = (
        DraftPiece(_written(span, signs), kind or span.kind, place=block.place, source=span.text)
        for span in block.spans
    )
    if first.kind is kind:
        first = replace(first, text=opening + first.text)
    else:
        first, others = DraftPiece(opening or " ", kind, source=""), [first, *others]
    yield replace(first, chapter=block.chapter, pause=0.0 if block.chapter is None else CHAPTER_PAUSE)
    yield from others
    if block.role is Role.LINE:
        # Without the comma, the pause would end the line on a full stop. It touches the mark, unlike the writer's.
        yield DraftPiece("," if block.text[-1:].isalnum() and not kind else " ", kind)
        yield DraftPiece("", kind, pause=LINE_PAUSE)
    else:
        yield DraftPiece("\n\n", kind)
    if block.role is Role.HEADING:
        yield DraftPiece("", kind, pause=HEADING_PAUSE)


def _speech_opening(block: Block, signs: re.Pattern[str]) -> str:
    if not block.speaker:
        return "  " if block.continues_speech and block.role is not Role.HEADING else ""
    return signs.sub(_literal, block.speaker) + CERTAIN_COLON if block.is_speaker_shown else f"<v {block.speaker}> "


def _written(span: TextSpan, signs: re.Pattern[str]) -> str:
    if span.kind is Skipped.NOTES:
        return f" ({signs.sub(_literal, span.text.strip('[]()'))}) "
    if span.kind is Skipped.CITATIONS:
        return f" {signs.sub(_literal, as_said(span.text))}"
    text = re.sub(r"\s*\n\s*", "\n\n", signs.sub(_literal, span.text))
    return f" {text} " if span.kind else text


def _literal(sign: re.Match[str]) -> str:
    if sign.lastgroup == "pause":
        return sign[0]
    if not sign["bracket"]:
        return "\\" + sign[0]
    # Between two brackets, a space keeps the backticks and the words from running together.
    gap = " " if sign.string.endswith(("[", "(", "]"), 0, sign.start()) else ""
    return f"{gap}`{sign[0]}`"
