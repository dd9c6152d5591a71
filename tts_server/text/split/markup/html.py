"""The reader of HTML in a stream. Tags lose their marks, and what a listener should not hear is blanked out."""

import html
import re

from tts_server.text import html_elements
from tts_server.text.clean.signs import as_code_span
from tts_server.text.clean.stand_ins import GAP, literal
from tts_server.text.patterns import words
from tts_server.text.split.markup.chat import ChatReader
from tts_server.text.split.markup.chat_marks import ChatMark, MarkKind
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.markup.html_tag import LIKELY_TAG_SO_FAR, TAG, TAG_SO_FAR, HtmlTag, only_words
from tts_server.text.split.markup.mentions import (
    Mention,
    TagMentions,
    pass_on_as_word,
    read_pause_mark,
    talks_about_closer,
    weigh_mention,
)
from tts_server.text.split.markup.ssml import SsmlReader
from tts_server.text.split.pauses import PAUSE

# An element that is not closed within its limit is ordinary text, so it cannot swallow a book or a stream.
_MAX_LENGTH = 4000
_MAX_REASONING_LENGTH = 50_000
_MAX_MARK_LENGTH = 1000

_DECLARATION_SO_FAR = re.compile(r"<[!?][^<>\n]*")
_DECLARATION = re.compile(r"(?i)<(?:!doctype|\?xml|!\[(?:if|endif))[^<>]*>")
_COMMENT_END = re.compile("--!?>")
_REST_OF_TAG = re.compile(r"[^<>]*")
_BLANK_LINE = r"\n[ \t\r]{0,20}\n"
_IN_A_SENTENCE = re.compile(r"[^\W_],? \Z")
_AFTER_A_LETTER = re.compile(r"[^\W_]\Z")
_SUMMARY_SO_FAR = re.compile(r"\s*(?:<[A-Za-z]*(?:>[^<]*)?){0,2}")
_REASONING_SUMMARY = re.compile(
    r"(?i)\s*<summary>(?:<\w+>)?\W*(?:thinking|thoughts?|thought (?:for .*|process)|reasoning)\W*"
)
_REASONING_TYPES = ("reasoning", "tool_calls", "code_interpreter")
_MARK = re.compile(r"(?i)\W*+(?:(?:note|p|pg|page)\W*+)?(?:\d{1,4}(?:\W{1,3}\d{1,3})*|[a-z]|[ivxlc]{1,8})?\W*")
_ANY_TAG = re.compile(r"<[^<>]*>")
_EXPONENT = re.compile(r"[-−+]?\d+")
_RAISED = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻" + GAP)
_POWER_BASE = re.compile(r"(?:[\d)]|\b[A-Za-z])\Z")
_RAISED_ENDINGS = words("st nd rd th d e er re ère ème lle me o a os as r rs")


class HtmlReader:
    """The reader of whatever starts with a `<`. It hands SSML's tags to `SsmlReader`."""

    def __init__(self, ssml: SsmlReader, chat: ChatReader | None) -> None:
        """Without `chat`, as in a manuscript, reasoning is hidden only if it is closed."""
        self._ssml = ssml
        self._chat = chat
        self._mentions = TagMentions()
        self._is_struck = False
        self._unclosed_until: dict[str, int] = {}
        """For each name, how far a search for its closer has failed. This keeps a flood of openers quick."""

    def read(self, cursor: Cursor) -> Resumable[None]:
        with cursor.despite_flushes():
            if (yield from cursor.peek(1, start=1)) in ("!", "?"):
                return (yield from self._read_comment_or_declaration(cursor))
            so_far = yield from cursor.run(LIKELY_TAG_SO_FAR, _MAX_LENGTH)
        so_far = so_far or (yield from cursor.run(TAG_SO_FAR, _MAX_LENGTH))
        if len(so_far) == _MAX_LENGTH:
            return (yield from _read_tag_with_data(cursor, so_far))
        text = yield from cursor.peek(len(so_far) + 1)
        tag = HtmlTag.parse(text)
        if PAUSE.fullmatch(text):
            return (yield from read_pause_mark(cursor, text))
        if (yield from self._mentions.is_talked_about(cursor, text, tag)):
            return pass_on_as_word(cursor, text)
        offset = cursor.offset
        yield from self._ssml.read(cursor, text)
        if tag is None or cursor.offset > offset:
            return
        if tag.name in html_elements.ELEMENTS and not (tag.is_closing or tag.is_empty):
            yield from self._read_element(cursor, tag)
        is_unclosed_word = tag.name in html_elements.HIDING and not tag.attributes and cursor.follows(_IN_A_SENTENCE)
        if cursor.offset == offset and (tag.is_closing or not is_unclosed_word):
            cursor.pass_on("~~".ljust(len(text), GAP) if self._strikes_out(cursor, tag) else tag.shown)

    def _strikes_out(self, cursor: Cursor, tag: HtmlTag) -> bool:
        """Whether the tag stands for Markdown's `~~`. An `<s>` that opens a sentence is SSML's, or a chat model's."""
        if tag.name != "s":
            return tag.name in ("del", "strike")
        was_struck, self._is_struck = self._is_struck, not tag.is_closing and cursor.follows(_IN_A_SENTENCE)
        return was_struck if tag.is_closing else self._is_struck

    def _read_comment_or_declaration(self, cursor: Cursor) -> Resumable[None]:
        if (yield from cursor.peek(2, start=2)) == "--":
            mention = yield from weigh_mention(cursor, len("<!--"))
            length = yield from self._find_closer(cursor, "--", _COMMENT_END.pattern, _MAX_LENGTH, start=2)
            content = (yield from cursor.peek(length))[len("<!--") : -len("-->")]
            if not (mention >= Mention.LIKELY and talks_about_closer(content)):
                cursor.hide(length, _filler(cursor))
        else:
            so_far = yield from cursor.run(_DECLARATION_SO_FAR, _MAX_MARK_LENGTH)
            if _DECLARATION.fullmatch((yield from cursor.peek(len(so_far) + 1))):
                cursor.pass_on(_filler(cursor) * (len(so_far) + 1))
            elif so_far.startswith("<![CDATA["):
                cursor.pass_on(_filler(cursor) * len("<![CDATA["))

    def _read_element(self, cursor: Cursor, tag: HtmlTag) -> Resumable[None]:
        """Pass on the whole element, if its opening tag changes how its content is read."""
        with cursor.despite_flushes():
            if tag.name in html_elements.PROGRAMS:
                return (yield from self._read_program(cursor, tag))
            if (yield from _is_reasoning(cursor, tag)):
                return (yield from self._read_reasoning(cursor, tag))
            is_edit_link = "mw-editsection" in tag.attributes.get("class", "")  # MediaWiki's, beside each heading
            if tag.is_invisible or tag.name in html_elements.HIDDEN or is_edit_link:
                return cursor.hide(len((yield from self._element(cursor, tag, _MAX_LENGTH))), _filler(cursor))
        if tag.name in html_elements.CODE:
            cursor.pass_on(_as_code((yield from self._element(cursor, tag, _MAX_LENGTH))))
        elif tag.name in ("sup", "sub") or tag.is_note_or_page_mark or tag.attributes.get("href", "").startswith("#"):
            cursor.pass_on(_as_mark(cursor, tag, (yield from self._element(cursor, tag, _MAX_MARK_LENGTH))))

    def _read_reasoning(self, cursor: Cursor, tag: HtmlTag) -> Resumable[None]:
        if self._chat:
            yield from self._chat.hide_block(cursor, len(tag.text), ChatMark(tag.name, False, MarkKind.RESULT))
        else:
            cursor.hide(len((yield from self._element(cursor, tag, _MAX_REASONING_LENGTH))))

    def _read_program(self, cursor: Cursor, tag: HtmlTag) -> Resumable[None]:
        """A script or a style sheet may be of any length, as long as it does not read like prose."""
        closer, start = rf"</{tag.name}\s{{0,9}}>", cursor.offset
        while not (end := (yield from self._find_closer(cursor, tag.name, closer, _MAX_LENGTH))):
            held = "" if cursor.follows(_IN_A_SENTENCE) else (yield from cursor.peek(_MAX_LENGTH))
            if len(held) < _MAX_LENGTH or not _is_code_or_data(held):
                break
            del self._unclosed_until[tag.name]
            cursor.pass_on(" " * (_MAX_LENGTH - len(closer)))  # The closer may have begun.
        cursor.pass_on(" " * end)
        cursor.note_hidden(start)

    def _element(self, cursor: Cursor, tag: HtmlTag, limit: int) -> Resumable[str]:
        """From the opening tag to the end of its closer, or nothing if it has none."""
        closer = rf"</{tag.name}\s{{0,9}}>"
        inner = rf"<{tag.name}[\s>]" if tag.name not in html_elements.REASONING else None
        end = yield from self._find_closer(cursor, tag.name, closer, limit, start=len(tag.text), inner_opener=inner)
        return (yield from cursor.peek(end))

    def _find_closer(
        self, cursor: Cursor, name: str, closer: str, limit: int, *, start: int = 0, inner_opener: str | None = None
    ) -> Resumable[int]:
        """How far ahead the closer ends, or 0. What opens in mid-sentence has to close within its paragraph."""
        if cursor.offset < self._unclosed_until.get(name, 0):
            return 0
        choices = (closer, inner_opener, _BLANK_LINE if cursor.follows(_IN_A_SENTENCE) else None)
        pattern, depth = re.compile("|".join(filter(None, choices)), re.IGNORECASE), 1
        while found := (yield from cursor.find(pattern, limit, start)):
            mark = yield from cursor.peek(2, start=found[0])
            start = found[1]
            if mark.startswith("\n"):
                break
            depth += -1 if mark in ("</", "--") else 1
            if depth == 0:
                return start
        searched = start if found else len((yield from cursor.peek(limit)))
        self._unclosed_until[name] = cursor.offset + searched
        return 0


def _filler(cursor: Cursor) -> str:
    """What a page does not show may stand inside a word."""
    return GAP if cursor.follows(_AFTER_A_LETTER) else " "


def _is_reasoning(cursor: Cursor, tag: HtmlTag) -> Resumable[bool]:
    if tag.name != "details":
        return tag.name in html_elements.REASONING
    if tag.attributes.get("type") in _REASONING_TYPES:
        return True
    summary = yield from cursor.run(_SUMMARY_SO_FAR, len(tag.text) + 100, start=len(tag.text))
    return _REASONING_SUMMARY.fullmatch(summary) is not None


def _as_code(element: str) -> str:
    """Tags and entities still count inside HTML's code, but nothing else does."""
    shown, done = "", 0
    for match in TAG.finditer(element):
        if tag := HtmlTag.parse(match[0]):
            code = element[done : match.start()]
            shown += (literal(code, sparing="&;") if "&" in code else as_code_span(code)) + tag.shown
            done = match.end()
    return shown


def _as_mark(cursor: Cursor, tag: HtmlTag, element: str) -> str:
    """What to pass on for the mark of a note or a page, an exponent or an index. Nothing for any other element."""
    content = html.unescape(_ANY_TAG.sub("", element)).strip()
    is_raised_link = "<sup" in element.lower() and "href" in element.lower()
    if (tag.is_note_or_page_mark or is_raised_link) and _MARK.fullmatch(content):
        return GAP * len(element)
    if tag.name not in ("sup", "sub") or not content or element[len(tag.text) : element.rfind("<")] != content:
        return ""
    if tag.name == "sub":
        return " " * len(tag.text) if content[0].isdecimal() and cursor.before[-1].isdecimal() else ""
    if _EXPONENT.fullmatch(content) and not cursor.before[-1].isspace():
        return (tag.shown + content.translate(_RAISED)).ljust(len(element), GAP)
    if cursor.follows(_POWER_BASE) and content[0].isalnum() and content not in _RAISED_ENDINGS:
        return "^".ljust(len(tag.text), GAP)
    is_note = _MARK.fullmatch(content) and (not content.isalpha() or cursor.before[-1] in ".,;:!?”")
    return GAP * len(element) if (is_note or content == "TM") and not cursor.before[-1].isspace() else ""


def _read_tag_with_data(cursor: Cursor, held: str) -> Resumable[None]:
    """An embedded image or a drawing makes a tag of any length."""
    if not (";base64," in held or _is_code_or_data(held)) or _ANY_TAG.search(held):
        return
    while True:
        cursor.pass_on(only_words(held))
        with cursor.despite_flushes():
            held = yield from cursor.run(_REST_OF_TAG, _MAX_LENGTH)
        if len(held) < _MAX_LENGTH:
            if (yield from cursor.peek(1, start=len(held))) == ">":
                cursor.pass_on(only_words(held + ">"))
            return
        if " " in held and not _is_code_or_data(held):
            return


def _is_code_or_data(text: str) -> bool:
    return sum(map(text.count, "{};=")) * 70 > len(text) or sum(map(text.count, "0123456789")) * 8 > len(text)
