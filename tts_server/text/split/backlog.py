"""The text between the markup reader and the later stages, from which a cut-off hidden block can still be taken out."""

import re
from itertools import islice

from tts_server.text.patterns import any_of, words
from tts_server.text.split.markup.chat import CutOff
from tts_server.text.split.markup.chat_marks import BLOCKS, MARK, MAX_MARK_LENGTH, ChatMark, MarkKind
from tts_server.text.traced import CharRange

_MAX_MARKS = 100
"""Only the first block of each kind can be cut off, so a flood of marks need not be looked at."""
_STEMS = words("think thought reason reflect scratch monolog tool function invoke action python")
_MARK_OF_A_BLOCK = re.compile(
    rf"<\|channel\|>(?P<channel>analysis|final)|(?=[<\[][\w|｜/:]{{0,16}}?(?i:{any_of(_STEMS)}))(?:{MARK.pattern})"
)
_MAY_BE_A_WORD = re.compile(r"(?<=[\w,] )|(?<=[`\"'])")
_WORDS_BEFORE_A_CALL = re.compile(r"""[^{}\[\]"]*[.!?:\n。](?=\s*[{\[])""")


class Backlog:
    """A queue of the text that the markup reader has passed on.

    It gives out nothing while a lone closing tag is known to lie ahead, since that may hide all before it.
    """

    def __init__(self, *, has_cut_offs: bool) -> None:
        self._has_cut_offs = has_cut_offs
        self.text = ""
        self.offset = 0
        """Where the queue starts."""
        self.foreseen = 0
        """How far the caller's text has been searched for closing tags."""
        self._tail = ""
        self._opened: set[MarkKind | None] = set()
        self._held_until = 0
        self._released_until = 0

    @property
    def end(self) -> int:
        return self.offset + len(self.text)

    @property
    def is_held(self) -> bool:
        """Whether a lone closing tag lies ahead."""
        return self.end < self._held_until and self.end != self._released_until

    @property
    def is_ready(self) -> bool:
        return bool(self.text) and not self.is_held

    def foresee(self, text: str) -> None:
        """Look for lone closing tags in the next of the caller's text. The reader will tell whether they count."""
        known, seen = self.foreseen, self._tail + text
        self.foreseen += len(text)
        self._tail = seen[-MAX_MARK_LENGTH:]
        if self._has_cut_offs and ("<" in seen or "[" in seen):
            self._look_for_closers(seen, self.foreseen - len(seen), known)

    def _look_for_closers(self, seen: str, start: int, known: int) -> None:
        """`seen` lies at `start`. The marks that end before `known` were looked at before."""
        if not ("<|" in seen or any(map(seen.lower().__contains__, _STEMS))):
            return
        for found in islice(_MARK_OF_A_BLOCK.finditer(seen), _MAX_MARKS):
            channel = found["channel"]
            mark = ChatMark("channel", channel == "final", MarkKind.REASONING) if channel else ChatMark.parse(found[0])
            if start + found.end() < known or mark.kind not in BLOCKS or mark.kind in self._opened:
                continue
            if mark.is_closing:
                self._held_until = max(self._held_until, start + found.end())
            elif not _MAY_BE_A_WORD.match(seen, found.start()):
                self._opened.add(mark.kind)

    def end_text(self) -> None:
        """Give out all that is here. A closing tag in the next text, such as another speaker's, hides none of it."""
        self._released_until = self.end

    def take(self, length: int | None) -> str:
        if self._held_until > self.offset and not self.is_ready:
            return ""
        taken = self.text[:length]
        self.text = self.text[len(taken) :]
        self.offset += len(taken)
        return taken

    def blank_out(self, cut_off: CutOff) -> CharRange:
        """Blank out the block that ends there. That is all before it, but for whole sentences before a tool's data."""
        length = cut_off.end - self.offset
        lead = _WORDS_BEFORE_A_CALL.match(self.text, 0, length) if cut_off.kind is not MarkKind.REASONING else None
        kept = lead[0] if lead else ""
        self.text = kept.ljust(length) + self.text[length:]
        return self.offset + len(kept), cut_off.end
