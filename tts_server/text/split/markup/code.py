"""The readers of Markdown's code: spans, fenced blocks and indented blocks. Nothing inside them is markup."""

import re

from tts_server.text.clean.signs import as_code, as_code_span
from tts_server.text.clean.stand_ins import CODE_END, CODE_START, GAP, PARAGRAPH_BREAK, SENTENCE_BREAK, literal
from tts_server.text.html_elements import ELEMENTS
from tts_server.text.patterns import HAN, HANGUL, KANA, any_of
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.markup.ssml import SPEECH_TAG
from tts_server.text.split.pauses import PAUSE

_MAX_LENGTH = 1000
"""The longest code span, and the most of a line that is read at once."""
_MIN_FENCE = 3
_INDENT = 4

_BACKTICKS = re.compile("`*")
_TILDES = re.compile("~*")
_BLANKS = re.compile(r"[ \t]*")
_LINE = re.compile(r"[^\r\n]*")
_NEXT_LINE_START = re.compile(r"\r?\n?[ \t]*")
_LIST_MARK = r"(?:[-*+]|\d{1,9}[.)])[ \t]"
_AT_LINE_START = re.compile(rf"(?:[\r\n]|\A)(?:[ \t>\ufeff]|{_LIST_MARK})*+\Z")
_AFTER_BLANK_LINE = re.compile(r"\n\s*\n[ \t>]*\Z")
_NEW_BLOCK = r"\n[ \t]{0,20}(?:[\r\n]|```|(?:[-*+]|#{1,6}|1[.)]) )"
_DATA = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{40,}|\A(?=\S*[a-z])[A-Za-z0-9+/=]{200,}")
_LANGUAGE = re.compile(r"""[ \t]*+(?:[\w+#.:/-]*+(?:[ \t]*+(?:\{[^{}]*+\}|[\w-]++=(?:"[^"]*+"|\S++)))*+)\s*+""")
_HAS_WORDS = re.compile(r"(?!\s*\|).*?[^\W_]")
_WORD_START = re.compile(rf"[A-Za-z0-9^]|[^\W\d{HAN}{KANA}{HANGUL}]")
_NO_ORDINARY_PARAGRAPH = re.compile(rf"\s|{_LIST_MARK}|{GAP}|.*[{SENTENCE_BREAK}{PARAGRAPH_BREAK}]")
_FENCE_OR_ITEM = re.compile(rf"\s*(?:```|~~~|{_LIST_MARK})")
_CODE_SIGN = re.compile(rf"=|[\w\]]\(|</|<!|<{any_of(ELEMENTS)}[\s>]|[{{}};]\Z")


def read_backticks(cursor: Cursor) -> Resumable[None]:
    ticks = yield from cursor.run(_BACKTICKS, _MAX_LENGTH)
    if len(ticks) >= _MIN_FENCE and cursor.follows(_AT_LINE_START):
        line = yield from cursor.run(_LINE, _MAX_LENGTH)
        if "`" not in line[len(ticks) :]:
            return (yield from _read_fenced_block(cursor, ticks, line))
    closer = re.compile(rf"(?<!`)`{{{len(ticks)}}}(?!`)|{_NEW_BLOCK}")
    found = yield from cursor.find(closer, _MAX_LENGTH, start=len(ticks))
    span = yield from cursor.peek(found[1] if found else 0)
    if found and span[found[0]] == "`":
        code = span[len(ticks) : found[0]]
        # A document's own opening bracket is escaped as code, and is told by the word that it opens.
        is_escape = code in ("[", "(") and _WORD_START.match((yield from cursor.peek(1, start=found[1])))
        cursor.pass_on(ticks + (literal if is_escape else as_code_span)(code) + ticks)
    else:
        cursor.pass_on(ticks)


def read_tildes(cursor: Cursor) -> Resumable[None]:
    tildes = yield from cursor.run(_TILDES, _MAX_LENGTH)
    if len(tildes) >= _MIN_FENCE and cursor.follows(_AT_LINE_START):
        line = yield from cursor.run(_LINE, _MAX_LENGTH)
        if (yield from _is_tilde_fence(cursor, tildes, line)):
            return (yield from _read_fenced_block(cursor, tildes, line))
    cursor.pass_on(tildes)


def _is_tilde_fence(cursor: Cursor, tildes: str, line: str) -> Resumable[bool]:
    """Tildes also decorate a title, underline it, or part two scenes."""
    if language := line[len(tildes) :].strip():
        return "~" not in language and _LANGUAGE.fullmatch(language) is not None
    gap = yield from cursor.run(_NEXT_LINE_START, _MAX_LENGTH, start=len(line))
    is_above_text = bool((yield from cursor.peek(1, start=len(line) + len(gap))).strip())
    return is_above_text and (len(tildes) == _MIN_FENCE or cursor.follows(_AFTER_BLANK_LINE))


def _read_fenced_block(cursor: Cursor, fence: str, first_line: str) -> Resumable[None]:
    rest = "" if _LANGUAGE.fullmatch(first_line, len(fence)) else first_line[len(fence) :]
    cursor.pass_on(CODE_START.ljust(len(first_line) - len(rest)) + _as_line(rest))
    while True:
        yield from cursor.wait_for_text()
        line = yield from cursor.run(_LINE, _MAX_LENGTH)
        marks = line.lstrip("> \t").rstrip()
        if marks.startswith(fence) and not marks.strip(fence[0]):
            return cursor.pass_on(CODE_END.ljust(len(line)))
        code = _DATA.sub(lambda data: " " * len(data[0]), line)
        cursor.pass_on(_as_line(code) or (yield from cursor.peek(1)))


def _as_line(code: str) -> str:
    """A line without words only draws a box or closes a block, and one that opens with a bar is a table's row."""
    return as_code(code) if _HAS_WORDS.match(code) else literal(code)


def read_indent(cursor: Cursor) -> Resumable[None]:
    """Verse, quotations and HTML are indented too, so only the lines that look like code are taken for it."""
    indent = yield from cursor.run(_BLANKS, _MAX_LENGTH)
    if _is_deep(indent) and _is_in_indented_block(cursor.before):
        line = yield from cursor.run(_LINE, _MAX_LENGTH)
        if _CODE_SIGN.search(line) and not (
            PAUSE.search(line) or SPEECH_TAG.search(line) or _FENCE_OR_ITEM.match(line)
        ):
            return cursor.pass_on(_as_line(line))
    cursor.pass_on(indent)


def _is_in_indented_block(before: str) -> bool:
    """Whether only indented lines stand between here and the blank line after an ordinary paragraph."""
    cut_off, *lines = before.splitlines()
    is_above_blank = False
    # Of the line that is cut off, only a colon can tell that it leads up to code.
    for line in reversed([cut_off.lstrip(), *lines] if cut_off.endswith(":") else lines):
        if line.strip() and not _is_deep(line):
            return is_above_blank and not _NO_ORDINARY_PARAGRAPH.match(line)
        is_above_blank = not line.strip()
    return False


def _is_deep(line: str) -> bool:
    return line[:_INDENT].expandtabs(_INDENT).startswith(" " * _INDENT)
