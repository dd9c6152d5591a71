"""Blanks out what a page never shows: comments, scripts, styles and embedded data. Offsets stay as they are."""

import re

_CLOSERS = {"<!--": "-->", "\n<script": "</script>", "\n<style": "</style>"}
_DATA_OPENER = ";base64,"
_OPENERS = (*_CLOSERS, _DATA_OPENER)
_OPENER = re.compile("|".join(_OPENERS))
_DATA = re.compile(r"[A-Za-z0-9+/=]*")
_UNFINISHED_OPENER = re.compile(
    "(?:" + "|".join(opener[:length] for opener in _OPENERS for length in range(1, len(opener))) + r")\Z"
)
_MAX_HIDDEN_LENGTH = 4000
"""An opener that is not closed within this many characters is ordinary text, so it cannot swallow a book."""


class HiddenTextFilter:
    """Passes text on with its hidden parts as spaces, and holds back what may yet open one."""

    def __init__(self) -> None:
        # The first character has been passed on already. It is kept to tell where a line starts.
        self._held = "\n"
        self._in_data = False

    def feed(self, text: str, *, final: bool = False) -> str:
        held = self._held + text
        shown: list[str] = []
        done = 1
        while True:
            if self._in_data and (data := _DATA.match(held, done)):
                shown.append(" " * len(data[0]))
                done = data.end()
                self._in_data = done == len(held)
            opener = _OPENER.search(held, done - (held[done - 1] == "\n"))
            if opener is None:
                unfinished = None if final else _UNFINISHED_OPENER.search(held, max(done - 1, len(held) - 8))
                start = len(held) if unfinished is None else self._start_of(unfinished, done)
                break
            start = self._start_of(opener, done)
            if opener[0] == _DATA_OPENER:
                end, self._in_data = opener.end(), True
            elif (closer := held.find(_CLOSERS[opener[0]], opener.end(), start + _MAX_HIDDEN_LENGTH)) >= 0:
                end = closer + len(_CLOSERS[opener[0]])
            elif final or len(held) >= start + _MAX_HIDDEN_LENGTH:
                start = end = opener.end()
            else:
                break
            shown += held[done:start], " " * (end - start)
            done = end
        self._held = held[start - 1 :]
        return "".join(shown) + held[done:start]

    @staticmethod
    def _start_of(opener: re.Match[str], done: int) -> int:
        return max(done, opener.start() + opener[0].startswith("\n"))
