"""The reader of a text's line layout: paragraphs, headings, lists, quotes, tables, code fences and hard wraps.

Marks at the start of a line become spaces, so offsets stay as they are.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tts_server.text.clean.stand_ins import CODE_END, CODE_START, GAP
from tts_server.text.languages.en.vocabulary import LINKING_WORDS, SENTENCE_OPENERS
from tts_server.text.patterns import EMOJI
from tts_server.text.segment import Boundary, Pause

LayoutItem = str | Boundary | Pause

SCENE_BREAK = Pause(1.5)
_MAX_HEAD_LENGTH = 200
_NARROWEST_WRAP = 28
_USUAL_WRAP = 60

_LINE_OR_END = re.compile(
    r"(?P<more_blanks>(?<=\n\n)\n+)|(?P<end>[\n\r\v\f\x85\u2028\u2029])|[^\n\r\v\f\x85\u2028\u2029]+"
)
# Enough of a line to tell what it is: its marks, its first word and two more characters.
_HEAD = re.compile(r"[\W\d_]*+[^\W\d_]++..")
_INDENT = re.compile(r"[\s\ufeff\u200b]*")
_QUOTE = re.compile(r"(?:>(?![\d=])\s*)+")
_RULE = re.compile(r"[-=*_~#+|:—–─━═•·\s]+")
_STARS = re.compile(r"\s*(?:\*(?: +\*){2,}|⁂)\s*")
_HEADING = re.compile(r"#{1,6}\s++(?<!^# (?=of ))|#{2,6}")
_PLAIN_WORD = re.compile("[A-Za-z][a-z ]")
_BULLET = re.compile(r"(?:[-*+–•◦▪▫‣⁃●○■□·]\s+|•)+")
_NUMBER = re.compile(r"[*_]{0,2}(?:\d{1,3}(?:\.\d{1,2})*[.)]|\(\d{1,2}\)|\[\d{1,3}\]|\(?[a-z]\))[*_]{0,2}\s")
_ROMAN_NUMBER = re.compile(r"(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})\.\s")
_AS_A_LIST_NUMBER = str.maketrans("([)]", "  ..")
_EMOJI_BULLET = re.compile(rf"[{EMOJI}]+\s*\**[A-Z]|\d\ufe0f?\u20e3")
_FIRST_WORD = re.compile(r"[*_\"“\[]*([^\W_]+)")
_BOLD_TITLE = re.compile(r"(\*\*|__)[^*_]+\1:?")
_CHAPTER = re.compile(r"(?:Chapter|CHAPTER|Part|PART|Book|BOOK) (?:\d+|[IVXLC]+|[A-Z][A-Za-z-]+)\.?")
_LABELLED = re.compile(r"[*_]*[A-Z][\w ]{0,24}[*_]*:[*_]* \S")
_FINISHED = re.compile(r"[.!?:…。！？：।][\"'”’)*_]*+\Z")
_OPEN_END = re.compile(rf"[\w%)*`{GAP}{EMOJI}]")


@dataclass(slots=True)
class _LineLayout:
    """The layout of one line, as far as it is known."""

    text: str = ""
    """The line without its marks. Only the start and the end of a long line are kept."""
    indent: int = 0
    opens_block: bool = True
    is_quoted: bool = False
    item_indent: int | None = None
    """The indent of the list item that the line starts or continues."""
    closing: Boundary | None = None

    def extend(self, text: str) -> None:
        self.text += text
        if len(self.text) > _MAX_HEAD_LENGTH:
            self.text = self.text[: _MAX_HEAD_LENGTH // 2] + self.text[-_MAX_HEAD_LENGTH // 2 :]

    @property
    def looks_wrapped(self) -> bool:
        """Whether it seems to have run into the margin in mid-sentence."""
        text = self.text.strip()
        is_unfinished = not (self.closing or _FINISHED.search(text) or _BOLD_TITLE.fullmatch(text))
        return is_unfinished and (len(text) >= _NARROWEST_WRAP or text.rpartition(" ")[2] in LINKING_WORDS)


class BlockReader:
    """The stage that passes text on with a boundary wherever the layout ends a sentence or a paragraph."""

    def __init__(self, *, markup: bool = True) -> None:
        """Without `markup`, only the layout of plain text counts: its blank lines, short lines and lists."""
        self._markup = markup
        self._head = ""
        self._line: _LineLayout | None = None
        self._previous = _LineLayout()
        self._in_code = False
        self._after_return = False
        self._has_text = False
        self._scene_is_over = False

    @property
    def waiting_text(self) -> str:
        return self._head

    def feed(self, text: str) -> Iterable[LayoutItem]:
        if self._line is not None and text.isprintable():  # Most of a stream's pieces lie inside a line.
            self._line.extend(text)
            return (text,)
        return self._read_lines(text)

    def _read_lines(self, text: str) -> Iterator[LayoutItem]:
        for part in _LINE_OR_END.finditer(text):
            found, kind = part[0], part.lastgroup
            if kind == "more_blanks" or (self._after_return and found == "\n"):
                yield found
            elif kind == "end":
                yield from self._end_line(found)
            elif self._line is not None:
                self._line.extend(found)
                yield found
            else:
                self._head += found
                if len(self._head) >= _MAX_HEAD_LENGTH or _HEAD.match(self._head):
                    yield from self._start_line()
            self._after_return = found == "\r"

    def flush(self) -> Iterator[LayoutItem]:
        if self._head.strip():
            yield from self._start_line()

    def _end_line(self, ending: str) -> Iterator[LayoutItem]:
        if self._line is None:
            yield from self._start_line()
        self._previous, self._line = self._line or _LineLayout(), None
        if ending in "\f\u2029":
            self._previous.closing = Boundary.PARAGRAPH
        elif " | " in self._previous.text:
            self._previous.closing = self._previous.closing or Boundary.SENTENCE
        if self._previous.closing:
            yield self._previous.closing
        yield "\n"

    def _start_line(self) -> Iterator[LayoutItem]:
        held, self._head = self._head, ""
        if not (held or self._in_code):  # A blank line.
            self._line = _LineLayout()
            yield Boundary.PARAGRAPH
            return
        enough = _HEAD.match(held, 0, _MAX_HEAD_LENGTH)
        head = enough[0] if enough else held[:_MAX_HEAD_LENGTH]
        line = self._line = _LineLayout(indent=_length(_INDENT, head))
        content, opening = self._read_marks(head[line.indent :], line)
        line.opens_block = bool(opening or self._previous.closing or not self._previous.text)
        line.extend(content + held[len(head) :])
        if opening:
            yield opening
        if self._markup and not self._in_code and _STARS.fullmatch(head):
            content, self._scene_is_over = "", self._has_text
        elif content:
            if self._scene_is_over:
                yield from (Boundary.PARAGRAPH, SCENE_BREAK)
            self._has_text, self._scene_is_over = True, False
        yield content.rjust(len(head)) + held[len(head) :]

    def _read_marks(self, head: str, line: _LineLayout) -> tuple[str, Boundary | None]:
        """The head without its marks, and the boundary before it. What the marks tell is noted in `line`."""
        previous = self._previous
        if self._markup and (quote := _QUOTE.match(head)) and (previous.is_quoted or not previous.looks_wrapped):
            head, line.is_quoted = head[quote.end() :], True
        if CODE_START in head or CODE_END in head:
            self._in_code = CODE_START in head
            return head.partition(CODE_START)[2].lstrip(), Boundary.PARAGRAPH
        if self._in_code:
            line.closing = Boundary.SENTENCE
            return head, None
        if not head or _RULE.fullmatch(head):
            return "", Boundary.SENTENCE if "|" in head else Boundary.PARAGRAPH
        heading = _length(_HEADING, head) if self._markup else 0
        if heading and not (previous.looks_wrapped and head[heading:].islower()):
            line.closing = Boundary.PARAGRAPH
            return head[heading:], Boundary.PARAGRAPH
        if head.startswith("|"):
            line.closing = Boundary.SENTENCE
            return head, Boundary.SENTENCE
        if (item := self._list_item(head, line.indent)) is not None:
            line.item_indent = line.indent
            return item, Boundary.SENTENCE
        line.item_indent = previous.item_indent
        if line.is_quoted and not previous.is_quoted:
            return head, Boundary.SENTENCE
        is_indented = line.indent > previous.indent + 1 and line.item_indent is None
        if is_indented and _FINISHED.search(previous.text.rstrip()):
            return head, Boundary.PARAGRAPH
        return head, _boundary_after_short_line(previous, head)

    def _list_item(self, head: str, indent: int) -> str | None:
        if _PLAIN_WORD.match(head):
            return None
        previous = self._previous
        may_start = previous.item_indent is not None or not previous.looks_wrapped
        if (bullet := _length(_BULLET, head)) and (may_start or head[0] not in "-–+" or not head.islower()):
            return head[bullet:]
        # After a full line, any other number is more likely a wrapped one: the day after "Nov.".
        is_next = previous.item_indent is not None and indent <= previous.item_indent
        is_wrapped = previous.looks_wrapped or (len(previous.text) >= _NARROWEST_WRAP and previous.text.endswith("."))
        if _ROMAN_NUMBER.match(head) and (
            is_next or not previous.text or previous.closing or previous.text.endswith(":")
        ):
            return head
        is_first = head.startswith("1.") or (may_start and head.startswith(("1)", "(1)", "[1]", "a.", "a)")))
        if (number := _NUMBER.match(head)) and (is_next or is_first or not is_wrapped):
            return number[0].translate(_AS_A_LIST_NUMBER) + head[number.end() :]
        return head if _EMOJI_BULLET.match(head) else None


def _boundary_after_short_line(previous: _LineLayout, head: str) -> Boundary | None:
    """A title or a line of a form ends without punctuation, at a place where no margin would have wrapped it."""
    text, first_word = previous.text.strip(), _FIRST_WORD.match(head)
    if not previous.opens_block or first_word is None or first_word[1].islower():
        return None
    if _BOLD_TITLE.fullmatch(text) or _CHAPTER.fullmatch(text):
        return Boundary.PARAGRAPH
    if text.endswith(",") and text[0].isupper():  # a letter's greeting or farewell
        return Boundary.SENTENCE if len(text) + first_word.end() < _NARROWEST_WRAP - 1 else None
    if not _OPEN_END.match(text[-1:]) or text.rpartition(" ")[2] in LINKING_WORDS:
        return None
    is_opener = first_word[1] in SENTENCE_OPENERS and first_word[1] != "I"
    is_form = _LABELLED.match(text) and first_word[1].isalpha()
    margin = _USUAL_WRAP if is_opener or is_form or text.isupper() else _NARROWEST_WRAP
    width = previous.indent + len(text) + first_word.end() + 1
    return Boundary.SENTENCE if width < margin and (text[0].isupper() or not text[0].isalpha() or is_opener) else None


def _length(pattern: re.Pattern[str], text: str) -> int:
    match = pattern.match(text)
    return match.end() if match else 0
