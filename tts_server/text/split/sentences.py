"""The stage that finds sentences and pauses in text as it arrives.

Each decision is made at one character, from what came before it and a short look ahead. That is why it makes no
difference how the text is cut on its way in.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tts_server.text.clean.stand_ins import GAP, LINK, PARAGRAPH_BREAK, SENTENCE_BREAK
from tts_server.text.patterns import HAN, KANA
from tts_server.text.rules import TextRules
from tts_server.text.segment import Boundary, Pause
from tts_server.text.split.endings import LOOKAHEAD, ends_sentence
from tts_server.text.split.glued import FIRST_CHARACTERS, MARKS_BETWEEN, find_glued_end
from tts_server.text.split.pauses import MAX_MARK_LENGTH, PAUSE, read_pause
from tts_server.text.split.style_changes import StyleChanges, language_of
from tts_server.utils.language_codes import base_of

# An unfinished sentence is passed on in parts. The longer it grows, the worse a cut is accepted.
_CUT_AT_CLAUSE = 200
_CUT_AT_UNSPACED_CLAUSE = 65
_CUT_BETWEEN_PLAIN_WORDS = 260
_CUT_AT_ANY_SPACE = 800
_CUT_IN_AN_AMOUNT = 900
_CUT_ANYWHERE = 2000

_UNSPACED_STOPS = "。！？।॥"
_UNSPACED_COMMAS = "，、；"
_BREAKS = {SENTENCE_BREAK: Boundary.SENTENCE, PARAGRAPH_BREAK: Boundary.PARAGRAPH}
_MARKS = rf"\]>{''.join(_BREAKS)}{_UNSPACED_STOPS}{_UNSPACED_COMMAS}"
_LOOKAHEAD_WITH_GAPS = 600


def _decision_points(not_before_a_space: str) -> re.Pattern[str]:
    # It starts with a set of characters, which is quick to look for, and then turns most of them down at one look.
    return re.compile(
        rf"[\s{_MARKS}{FIRST_CHARACTERS}{HAN}{KANA}](?<![{not_before_a_space}]\s)"
        rf"(?:(?<=[\s{_MARKS}])|(?<=[.!?…{MARKS_BETWEEN}].)(?:(?<=[!?][{HAN}{KANA}])|(?<=[.!?…][{FIRST_CHARACTERS}])"
        rf"|(?<=[.!?…{MARKS_BETWEEN}][{MARKS_BETWEEN}][{FIRST_CHARACTERS}])))"
    )


_DECISION_POINT = _decision_points(r"A-Za-z0-9,\s")
_LATE_DECISION_POINT = _decision_points(r"\s")
_STARTS_GLUED = re.compile(f"[{FIRST_CHARACTERS}]")
_INSIDE_CHINESE_TITLE = re.compile(r"[《〈][^《》〈〉。]{0,30}\Z")
_UNSPACED_TAIL = re.compile(rf"[{_UNSPACED_STOPS}!?”’\"'）)」』】》*_{GAP}]*")
_INSIDE_PAGE_MARK = re.compile(r"(?i)[\[{](?:p|pg|ref|fn)\.\Z")
_INSIDE_BRACKETS = re.compile(r"[<\[][^<>\[\]]*\Z")
# The tags that the markup reader does not hold back: a pause mark, a direction, and a non-Latin emotion tag.
_HALF_A_TAG = re.compile(
    r"(?:\[(?:(?i: ?pause[\s:=]*[\d.,]* ?[a-z]*| ?p(?:a(?:us?)?)?)|(?:[a-z]++ ?){0,2})|<[^\W\d\x00-\x7f]\w* ?\w*)\Z"
)
_PLAIN_WORD_AT_END = re.compile(r"\s[^\sA-Z\d.,;:]{2,}(?:(?P<clause>[,;:][\"”’]?)|[^\sA-Z\d.,;:])\Z")


class Passage(NamedTuple):
    """A sentence, or a part of a very long one."""

    text: str
    start: int
    closing: Boundary | None
    """What follows it. None means more of the same run of characters, with no space between."""


class SentenceFinder:
    """The stage that holds text until it is certain where a sentence, or a part of a long one, ends."""

    def __init__(self, rules: TextRules, changes: StyleChanges, offset: int) -> None:
        self._rules = rules
        self._own_language = rules.base_language
        self._changes = changes
        self._held = ""
        self.first_offset = offset
        """Where the text that is still held starts."""
        self._decided = 0
        self._in_guillemets = False

    @property
    def waiting_text(self) -> str:
        return self._held

    def feed(self, text: str) -> Iterator[Passage | Pause]:
        self._held += text
        return self._scan(final=False)

    def close(self, boundary: Boundary) -> Iterator[Passage | Pause]:
        yield from self._scan(final=True)
        yield self._take(len(self._held), boundary)

    def flush(self) -> Iterator[Passage | Pause]:
        """End the sentence here, but keep back half a tag."""
        whole = without_half_a_tag(self._held)
        half, self._held = self._held[len(whole) :], whole
        yield from self.close(Boundary.SENTENCE)
        self._held = half

    def _scan(self, *, final: bool) -> Iterator[Passage | Pause]:
        while self._decided < len(self._held):
            if self._held[0].isspace():
                self._drop(len(self._held) - len(self._held.lstrip()))
                continue
            point = _DECISION_POINT.search(self._held, self._decided, _CUT_AT_CLAUSE)
            if point is None and len(self._held) > _CUT_AT_CLAUSE:
                point = _LATE_DECISION_POINT.search(self._held, max(self._decided, _CUT_AT_CLAUSE), _CUT_ANYWHERE)
            if point is not None:
                found = self._decide(point.start(), final)
                if found is None:
                    self._decided = point.start()
                    return
                self._decided = 0 if found else point.end()
                yield from found
            elif len(self._held) > _CUT_ANYWHERE:
                bracket = _INSIDE_BRACKETS.search(self._held, _CUT_ANYWHERE - MAX_MARK_LENGTH, _CUT_ANYWHERE)
                length = bracket.start() if bracket else _CUT_ANYWHERE
                at_space = any(map(str.isspace, self._held[length - 1 : length + 1]))
                yield self._take(length, Boundary.WORD if at_space else None)
            else:
                self._decided = len(self._held)
                return

    def _decide(self, index: int, final: bool) -> list[Passage | Pause] | None:
        """What ends at this character, or None while only more text can tell."""
        character = self._held[index]
        after = self._held[index + 1 : index + 1 + LOOKAHEAD]
        if GAP in after:
            final = final or len(self._held) > index + _LOOKAHEAD_WITH_GAPS
            after = self._held[index + 1 : index + 1 + _LOOKAHEAD_WITH_GAPS].replace(GAP, "")[:LOOKAHEAD]
        final = final or len(after) == LOOKAHEAD
        if character in "]>":
            return self._at_bracket(index + 1, after, final)
        if character.isspace():
            return self._at_space(index, after, final)
        if character in _BREAKS:
            passage = self._take(index, _BREAKS[character])
            self._drop(1)
            return [passage]
        if character in _UNSPACED_COMMAS:
            return [self._take(index + 1, None)] if index >= _CUT_AT_UNSPACED_CLAUSE else []
        if character not in _UNSPACED_STOPS and _STARTS_GLUED.match(character):
            end = find_glued_end(self._held[:index], character + after, self._language(index), final=final)
            return None if end is None else [self._take(end, Boundary.SENTENCE)] if end else []
        return self._in_unspaced_text(index, after, final)

    def _in_unspaced_text(self, index: int, after: str, final: bool) -> list[Passage | Pause] | None:
        """Decide at a Chinese, Japanese or Hindi stop, or at the character after an ASCII one."""
        if self._held[index] != "。" and _INSIDE_CHINESE_TITLE.search(self._held, max(0, index - 31), index):
            return []
        if self._held[index] in _UNSPACED_STOPS and (
            tail := _UNSPACED_TAIL.match(self._held, index + 1, index + 1 + LOOKAHEAD)
        ):
            if tail.end() == len(self._held) and not final:
                return None
            return [] if "》" in tail[0] else [self._take(tail.end(), Boundary.SENTENCE)]
        return [self._take(index, Boundary.SENTENCE)]

    def _at_bracket(self, end: int, after: str, final: bool) -> list[Passage | Pause] | None:
        start = self._held.rfind("[" if self._held[end - 1] == "]" else "<", max(0, end - MAX_MARK_LENGTH), end)
        mark = PAUSE.fullmatch(self._held, start, end) if 0 <= start <= end - len("[pause]") else None
        if mark is None or (mark["bare"] and after.startswith(LINK)):
            return []
        if mark["bare"] and not (after or final):
            return None
        found: list[Passage | Pause] = [self._take(mark.start(), Boundary.SENTENCE), read_pause(mark[0], self._rules)]
        self._drop(len(mark[0]))
        return found

    def _at_space(self, index: int, after: str, final: bool) -> list[Passage | Pause] | None:
        before = self._held[:index]
        # French sets its closing quotation mark off with a space, after the full stop.
        judged = before.removesuffix("»").rstrip() + "»" if before.endswith("»") else before
        is_end = ends_sentence(judged, after, self._language(index), final=final)
        if is_end and self._leaves_guillemets_open(before):
            is_end = not after.lstrip().startswith("»") if after.strip() or final else None
        if is_end is None:
            return None
        if is_end:
            return [] if _INSIDE_PAGE_MARK.search(before, index - 6) else [self._take(index, Boundary.SENTENCE)]
        if index < _CUT_AT_CLAUSE or not _is_safe_cut(before):
            return []
        if not (after or final):
            return None
        # The word before a number often tells how to read it.
        return [] if after[:1].isdecimal() and index < _CUT_AT_ANY_SPACE else [self._take(index, Boundary.WORD)]

    def _language(self, index: int) -> str:
        """The language of the text before `index`."""
        if self._changes.are_none:
            return self._own_language
        self._changes.reach(self.first_offset + len(self._held[:index].rstrip(GAP)) - 1)
        return base_of(language_of(self._changes.style, self._rules))

    def _leaves_guillemets_open(self, text: str) -> bool:
        return text.rfind("«") > text.rfind("»") if "«" in text or "»" in text else self._in_guillemets

    def _take(self, length: int, closing: Boundary | None) -> Passage:
        passage = Passage(self._held[:length].rstrip(), self.first_offset, closing)
        self._in_guillemets = closing is not Boundary.PARAGRAPH and self._leaves_guillemets_open(passage.text)
        self._drop(length)
        return passage

    def _drop(self, length: int) -> None:
        self._held = self._held[length:]
        self.first_offset += length
        self._decided = 0


def without_half_a_tag(text: str) -> str:
    half = _HALF_A_TAG.search(text, max(0, len(text) - MAX_MARK_LENGTH))
    return text[: half.start()] if half else text


def _is_safe_cut(before: str) -> bool:
    """Whether the words on both sides can be spelled out without seeing each other."""
    if len(before) < _CUT_IN_AN_AMOUNT and (before[-1:].isdecimal() or before.endswith(tuple("$£€¥₹"))):
        return False  # Its unit or its amount comes next.
    if len(before) < _CUT_AT_ANY_SPACE:
        word = _PLAIN_WORD_AT_END.search(before, max(len(before) - 40, before.rfind(" ")))
        if word is None or not (word["clause"] or len(before) >= _CUT_BETWEEN_PLAIN_WORDS):
            return False
    return not _INSIDE_BRACKETS.search(before[-MAX_MARK_LENGTH:])
