"""The reader of what a chat model does not mean for its listener: reasoning, tool calls and its template's tokens.

A block is silent whether or not it is closed, and is never held whole. A closing tag without an opener, which lay in
the prompt or was lost, is noted as a `CutOff`, so that the text before it can still be dropped.
"""

import re
from typing import NamedTuple

from tts_server.text.clean.stand_ins import SENTENCE_BREAK
from tts_server.text.split.markup.chat_marks import (
    BLOCK_TOPICS,
    BLOCKS,
    MARK,
    MARK_SO_FAR,
    MAX_MARK_LENGTH,
    ChatMark,
    MarkKind,
)
from tts_server.text.split.markup.cursor import Cursor, Resumable
from tts_server.text.split.markup.html_tag import LIKELY_TAG_SO_FAR
from tts_server.text.split.markup.mentions import (
    NAME_OF_A_TYPE,
    Mention,
    is_closer_a_word,
    is_word,
    pass_on_as_word,
    weigh_mention,
)
from tts_server.text.split.markup.ssml import SsmlReader
from tts_server.text.traced import CharRange

_CHUNK = 4000
"""The most of a block that is held."""
_MAX_TAG_LENGTH = 1000
_MAX_LABEL_LENGTH = 100
_SHORTEST_STUB = 3

_FENCE = "```"
FENCE_START = re.compile(r"```t|`+\Z")
_FENCE_SO_FAR = re.compile(r"`{1,3}\w*")
_TOOL_FENCE = re.compile(r"```tool_(?:code|calls?|outputs?)")
_FUNCTION_SO_FAR = re.compile(r"<\w+=[\w.-]*")
_LABEL_SO_FAR = re.compile(r" ?[\w.]*")
_LABEL = re.compile(
    r" ?(?:(?P<hidden>analysis|thought|think|tool|ipython|observation|functions?(?:\.[\w.]+)?)"
    r"|assistant|commentary|developer|final|model|system|user)(?![a-z])"
)
_RECIPIENT_SO_FAR = re.compile(r"(?: (?:t(?:o=?)?)?)?")
_END_OF_JSON = re.compile(r"\}\s*\Z")
_END_OF_SENTENCE = re.compile(r"[.!?。！？]\s{0,4}\Z")
_BEFORE_A_WORD = re.compile(r"[\w,] |.[`'\"]")

_IN_A_BLOCK = re.compile(f"</s>|{MARK.pattern}")
_IN_A_FENCE = re.compile(f"{_FENCE}|{_IN_A_BLOCK.pattern}")
_IN_JSON = re.compile(rf'{_IN_A_BLOCK.pattern}|\\["\\]|["{{}}\]]|\[(?=[^/A-Z])')
_BEFORE_JSON_SO_FAR = re.compile(r"\s*[\w.]*(?:\[[A-Z]*\]?)?\s*")
_BLANKS = re.compile(r"\s*")


class CutOff(NamedTuple):
    """The end of a block whose start is missing."""

    end: int
    kind: MarkKind


class ChatReader:
    """The reader of a chat model's marks. It moves the cursor only if one is there."""

    def __init__(self, ssml: SsmlReader) -> None:
        self._ssml = ssml
        self._met: set[MarkKind | None] = set()
        """The kinds of block so far. Only the first of each can have lost its start."""
        self._mentioned: set[str] = set()
        self.cut_offs: list[CutOff] = []

    def read(self, cursor: Cursor) -> Resumable[None]:
        """Read from a `<` or a `[`."""
        with cursor.despite_flushes():
            so_far = yield from cursor.run(MARK_SO_FAR, MAX_MARK_LENGTH)
            text = yield from cursor.peek(len(so_far) + 1)
        found = MARK.match(text)
        if found is None:
            if text == so_far and _is_stub(so_far) and not cursor.before[-1].isalnum():
                cursor.hide(len(so_far))
            return
        mark = ChatMark.parse(found[0])
        if mark.kind is None or (found[0] != text and not (text := (yield from _with_attributes(cursor, text)))):
            return
        if (yield from self._is_talked_about(cursor, text, mark)):
            return pass_on_as_word(cursor, text)
        if mark.kind is MarkKind.HEADER:
            yield from self._read_header(cursor, len(text))
        elif mark.kind not in BLOCKS or text.endswith("/>"):
            cursor.pass_on((SENTENCE_BREAK if mark.kind is MarkKind.END else "").ljust(len(text)))
            cursor.note_hidden(cursor.offset - len(text))
        elif mark.is_closing:
            self._close(cursor, len(text), mark.kind, is_stray=_is_stray(cursor, mark))
        else:
            yield from self.hide_block(cursor, len(text), mark)

    def read_fence(self, cursor: Cursor) -> Resumable[None]:
        """Gemma writes its calls as code blocks, in a language of their own."""
        fence = yield from cursor.run(_FENCE_SO_FAR, MAX_MARK_LENGTH)
        if _TOOL_FENCE.fullmatch(fence):
            yield from self.hide_block(cursor, len(fence), ChatMark(_FENCE, False, MarkKind.RESULT))

    def hide_block(self, cursor: Cursor, length: int, opener: ChatMark) -> Resumable[None]:
        """Blank out a block from its opener, which has this length, to its closer or the end of the turn or text."""
        self._met.add(opener.kind)
        start = cursor.offset
        cursor.pass_on(" " * length)  # At once, so that the sentence before it can be spoken.
        with cursor.despite_flushes():
            yield from _pass_over_content(cursor, opener)
        cursor.note_hidden(start)

    def _is_talked_about(self, cursor: Cursor, text: str, mark: ChatMark) -> Resumable[bool]:
        if text[1:-1].isalpha() and text.istitle() and cursor.follows(NAME_OF_A_TYPE):  # as in `List<Thought>`
            return True
        with cursor.despite_flushes():
            mention = yield from weigh_mention(cursor, len(text))
        if mark.is_closing and mark.topic in self._mentioned:
            return is_closer_a_word(cursor, mention)
        if mark.kind not in BLOCKS or mark.is_closing:
            return mention >= Mention.POSSIBLE
        closer = rf"[<\[]\|?/{mark.topic}\|?[>\]]"
        if is_mentioned := (yield from is_word(cursor, len(text), closer, mention, hides=True)):
            self._mentioned.add(mark.topic)
        return is_mentioned

    def _read_header(self, cursor: Cursor, length: int) -> Resumable[None]:
        """Read the mark with its role or channel. A tool's turn is hidden, and so is a message to a tool."""
        with cursor.despite_flushes():
            label = _LABEL.match((yield from cursor.run(_LABEL_SO_FAR, length + _MAX_LABEL_LENGTH, start=length)))
            length += label.end() if label else 0
            recipient = yield from cursor.run(_RECIPIENT_SO_FAR, length + _MAX_LABEL_LENGTH, start=length)
        if label and (label["hidden"] or recipient == " to="):
            yield from self.hide_block(cursor, length, ChatMark("channel", False, MarkKind.REASONING))
        elif label and label[0] == "final":
            self._close(cursor, length, MarkKind.REASONING)
        else:
            if label and label[0] == "commentary":  # Words for the listener, which a final answer must not take back.
                self._met.add(MarkKind.REASONING)
            cursor.hide(length)

    def _close(self, cursor: Cursor, length: int, kind: MarkKind, *, is_stray: bool = False) -> None:
        """Read a closer that has no opener."""
        cursor.hide(length)
        if not (is_stray or kind in self._met):
            self._met.add(kind)
            self.cut_offs.append(CutOff(cursor.offset, kind))
            if kind is MarkKind.REASONING:
                self._ssml.close_all(cursor.offset)


def _is_stray(cursor: Cursor, closer: ChatMark) -> bool:
    """Whether no call can have come before this closer. `</function>` is also a tag of other XML."""
    if closer.topic not in BLOCK_TOPICS:
        return not cursor.follows(_END_OF_JSON)
    return closer.kind is MarkKind.CALL and cursor.follows(_END_OF_SENTENCE)


def _is_stub(text: str) -> bool:
    """Whether the text's last characters are the start of a mark, as where a model has run out of tokens."""
    name = text.lstrip("<[/").lower()
    is_known = len(name) >= _SHORTEST_STUB and any(topic.startswith(name) for topic in BLOCK_TOPICS)
    return is_known or name.startswith(("|", "｜"))


def _with_attributes(cursor: Cursor, start: str) -> Resumable[str]:
    """The whole of a tag such as `<invoke name="find">` or `<function=find>`, or nothing if it is none."""
    with cursor.despite_flushes():
        so_far = yield from cursor.run(_FUNCTION_SO_FAR if start.endswith("=") else LIKELY_TAG_SO_FAR, _MAX_TAG_LENGTH)
        text = yield from cursor.peek(len(so_far) + 1)
    has_loose_words = "=" not in text and text[len(start) :].strip(" />")
    return text if (text.endswith(">") or text == so_far) and not has_loose_words else ""


def _pass_over_content(cursor: Cursor, opener: ChatMark) -> Resumable[None]:
    json = _JsonNesting() if opener.kind is MarkKind.CALL and (yield from _opens_with_json(cursor)) else None
    pattern = _IN_JSON if json else _IN_A_FENCE if opener.topic == _FENCE else _IN_A_BLOCK
    nesting, done = _MarkNesting(opener), 0
    while True:
        found = yield from cursor.find(pattern, _CHUNK, start=done)
        if found is None:
            held = yield from cursor.peek(_CHUNK)
            if len(held) < _CHUNK:
                return cursor.pass_on(" " * len(held))
            cursor.pass_on(" " * max(done, _CHUNK - MAX_MARK_LENGTH))  # A mark may have begun.
            done = 0
            continue
        start, done = found
        text = yield from cursor.peek(done - start, start=start)
        if json and len(text) <= len(r"\\"):
            is_over = json.is_closed_by(text) and (yield from _opens_a_sentence(cursor, done))
        elif (yield from _is_cited(cursor, mark := ChatMark.parse(text), found)):
            continue
        elif mark.kind is MarkKind.HEADER and (yield from _opens_a_turn(cursor, mark, done)):
            return cursor.pass_on(" " * start)
        else:
            is_over = text == _FENCE or nesting.is_closed_by(mark) or (text == "</s>" and opener.kind is MarkKind.CALL)
        if is_over:
            return cursor.pass_on(" " * done)


def _is_cited(cursor: Cursor, mark: ChatMark, place: CharRange) -> Resumable[bool]:
    """Whether a block only talks about a mark. That takes backticks for its closer, which must not be missed."""
    before = yield from cursor.peek(min(place[0], 2), start=max(place[0] - 2, 0))
    if mark.kind in (MarkKind.HEADER, MarkKind.END):
        return _BEFORE_A_WORD.match(before) is not None
    return mark.kind in BLOCKS and before.endswith("`") and (yield from cursor.peek(1, start=place[1])) == "`"


def _opens_with_json(cursor: Cursor) -> Resumable[bool]:
    """Mistral puts the tool's name first: `find[ARGS]{…}`."""
    lead = yield from cursor.run(_BEFORE_JSON_SO_FAR, _MAX_LABEL_LENGTH)
    return (yield from cursor.peek(1, start=len(lead))) == "{"


def _opens_a_sentence(cursor: Cursor, start: int) -> Resumable[bool]:
    blanks = yield from cursor.run(_BLANKS, start + _MAX_LABEL_LENGTH, start=start)
    first = yield from cursor.peek(1, start=start + len(blanks))
    return first.isalpha() and not first.islower()


def _opens_a_turn(cursor: Cursor, header: ChatMark, end: int) -> Resumable[bool]:
    """A hidden message may name a channel of its own."""
    return header.topic != "channel" or (yield from cursor.peek(len("final"), start=end)) == "final"


class _MarkNesting:
    """The marks that are open in a block. Models mix up closers, so any spare one of its kind ends it."""

    def __init__(self, opener: ChatMark) -> None:
        self._opener = opener
        self._inner_topics: set[str] = set()
        self._depth = 1

    def is_closed_by(self, mark: ChatMark) -> bool:
        if mark.topic == self._opener.topic:
            # HTML's element nests, whereas reasoning only talks about its own tag.
            self._depth += -1 if mark.is_closing else mark.topic == "details"
            return self._depth == 0
        if mark.kind is self._opener.kind and not mark.is_closing:
            self._inner_topics.add(mark.topic)
        is_free = mark.kind is self._opener.kind and mark.topic not in self._inner_topics
        return is_free or mark.kind is MarkKind.END


class _JsonNesting:
    """The brackets that are open in a call's JSON. A call that has no closing tag is over when words follow them."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False

    def is_closed_by(self, sign: str) -> bool:
        if sign == '"':
            self._in_string = not self._in_string
        elif not self._in_string and sign in "{[]}":
            self._depth += 1 if sign in "{[" else -1
            return self._depth == 0
        return False
