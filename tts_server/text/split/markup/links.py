"""The readers of the parts of Markdown's links that a page does not show: destinations, labels and definitions."""

import re

from tts_server.text.clean.directions import is_direction
from tts_server.text.clean.stand_ins import GAP, LINK, PARAGRAPH_BREAK, SENTENCE_BREAK, without_stand_ins
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.pauses import PAUSE

_MAX_LENGTH = 2000
_MAX_LABEL_LENGTH = 100
_FURTHEST_DEFINITION = 8000

_ADDRESS = r"(?:<[^<>\n]*>|(?:\\[()]|[^\s()]|\([^\s()]*+\))*+)"
_TITLE = r"""(?:"(?:\\"|[^"\n])*+"|'[^'\n]*+'|\([^()\n]*+\))"""
_DESTINATION = re.compile(rf"\(\s?(?P<address>{_ADDRESS})(?:\s+{_TITLE})?\s?\)")
_DESTINATION_SO_FAR = re.compile(
    r"""\(\s?(?:<[^<>\n]*>?|(?:\\[()]|[^\s()]|\([^\s()]*+\)?)*+)\s{0,9}(?:"(?:\\"|[^"\n])*+"?|'[^'\n]*+'?|\([^()\n]*+\)?)?\s?"""
)
_FILE_WITH_SPACES = re.compile(r"\((?P<address>(?:https?://|\.{0,2}/)[^()\n]*\.[a-z0-9]{2,4})\)")
_FILE_SO_FAR = re.compile(r"\([^()\n]{0,200}")
_UNMISTAKABLE_ADDRESS = re.compile(
    r"://|\A[#/]|\A\.+/|\A(?:mailto|tel|data):|\Awww\.|\.(?:md|html?|pdf|png|jpe?g|com)\b"
)
_REST_OF_ADDRESS = re.compile(r"[^\s)]*")
_HTML_BLOCK = re.compile(rf"{PARAGRAPH_BREAK}|^ *{SENTENCE_BREAK}", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n\s*\n")

_LABEL_SO_FAR = re.compile(r"\[[^\[\]\n]*")
_SLUG = re.compile(r"(?:[1-9]\d*)?|\w+(?:[-_]\w+)+|[a-z]+\d+")
_LINE = re.compile(r"[^\r\n]*")
_DEFINITION = re.compile(rf"\[[^^\]][^\]]*\]:[ \t]*(?P<address>\S+)(?:[ \t]+{_TITLE})?[ \t]*")
_ADDRESS_SIGN = re.compile(r"://|\A<?(?:\.{0,2}/|#(?!\d)|mailto:)|\w\.[a-z]{2}")
_AT_LINE_START = re.compile(r"[\r\n] {0,3}\Z")
_AT_BLOCK_START = re.compile(r"(?:\n|\A)\s*\n {0,3}\Z")


def read_destination(cursor: Cursor) -> Resumable[None]:
    """Read from the parenthesis in `[text](address "title")`."""
    opening = _opening_bracket(cursor.before)
    if opening is None:
        return
    with cursor.despite_flushes():
        so_far = yield from cursor.run(_DESTINATION_SO_FAR, _MAX_LENGTH)
    if len(so_far) == _MAX_LENGTH and _UNMISTAKABLE_ADDRESS.search(so_far[1:20]):
        cursor.pass_on(LINK)
        return (yield from blank_run(cursor, _REST_OF_ADDRESS, ")"))
    link = _DESTINATION.fullmatch((yield from cursor.peek(len(so_far) + 1)))
    if link is None and so_far.startswith(("(http", "(.", "(/")):
        so_far = yield from cursor.run(_FILE_SO_FAR, _MAX_LENGTH)
        link = _FILE_WITH_SPACES.fullmatch((yield from cursor.peek(len(so_far) + 1)))
    if link is None or _BLANK_LINE.search(link[0]):
        return
    # HTML has no such links, and `handlers[name](event)` is more likely a call.
    is_doubtful = _is_subscript(cursor.before, opening) or _HTML_BLOCK.search(_BLANK_LINE.split(cursor.before)[-1])
    if not is_doubtful or _UNMISTAKABLE_ADDRESS.search(link["address"]):
        cursor.pass_on(LINK.ljust(len(link[0]), GAP))


def read_label(cursor: Cursor) -> Resumable[None]:
    """Read from the second bracket in `[text][label]`, or the first in `[label]: address`."""
    is_reference = cursor.before.endswith("]")
    if not (is_reference or cursor.follows(_AT_LINE_START)):
        return
    so_far = yield from cursor.run(_LABEL_SO_FAR, _MAX_LABEL_LENGTH)
    label = yield from cursor.peek(len(so_far) + 1)
    if not label.endswith("]") or PAUSE.fullmatch(label):
        return
    if is_reference:
        if (yield from _is_reference(cursor, label)):
            cursor.pass_on(LINK.ljust(len(label), GAP))
    elif (yield from cursor.peek(1, start=len(label))) == ":":
        line = yield from cursor.run(_LINE, _MAX_LENGTH)
        # A line of a transcript, such as `[Ann]: Yes.`, has the same form.
        definition = _DEFINITION.fullmatch(line)
        may_start = cursor.follows(_AT_BLOCK_START) or label[1:-1].isdecimal()
        if may_start and definition and _ADDRESS_SIGN.search(definition["address"]):
            cursor.pass_on(" " * len(line))


def _is_reference(cursor: Cursor, label: str) -> Resumable[bool]:
    """A label that is defined nowhere is shown, as in `[Urgent][Billing]`."""
    opening = _opening_bracket(cursor.before)
    if opening is None or _is_subscript(cursor.before, opening) or label.startswith("[^") or is_direction(label[1:-1]):
        return False
    text = without_stand_ins(cursor.before[opening + 1 : -1])
    if not re.search(r"[^\W\d]", text) or is_direction(text) or (yield from cursor.peek(1, start=len(label))) == "(":
        return False
    if label[1:-1].lower() in text.lower().split():
        return True
    # In a long document the definition is out of sight, so one that looks like a label needs none.
    if _SLUG.fullmatch(label[1:-1]):
        return True
    return f"{label}:".lower() in (yield from cursor.peek(_FURTHEST_DEFINITION)).lower()


def blank_run(cursor: Cursor, run: re.Pattern[str], closer: str = "") -> Resumable[None]:
    """Blank out data of any length, without holding it."""
    with cursor.despite_flushes():
        while blanked := (yield from cursor.run(run, _MAX_LENGTH)):
            cursor.pass_on(" " * len(blanked))
    if (yield from cursor.peek(len(closer))) == closer:
        cursor.pass_on(" " * len(closer))


def _opening_bracket(before: str) -> int | None:
    """Where the bracket opens that closes at the end of `before`, in the same paragraph."""
    end = len(before) - 1
    opening = before.rfind("[", 0, end)
    if before.rfind("]", 0, end) > opening >= 0:  # as in a link around an image or a citation
        end, opening = opening, before.rfind("[", 0, opening)
        if before.rfind("]", 0, end) > opening:
            return None
    is_escaped = before.endswith("\\]") or before[opening - 1] == "\\"
    return None if opening < 0 or is_escaped or _BLANK_LINE.search(before, opening) else opening


def _is_subscript(before: str, opening: int) -> bool:
    previous = before[opening - 1]
    return previous.isascii() and (previous.isalnum() or previous in "])")
