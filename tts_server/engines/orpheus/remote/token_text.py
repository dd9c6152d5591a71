"""Token ids written as text, for servers that take no ids or give none."""

import re
from collections.abc import Sequence

from tts_server.engines.orpheus.layout import BEGIN_OF_TEXT, END_OF_TEXT, FIRST_CUSTOM
from tts_server.engines.orpheus.prompt import CLOSING, OPENING, Prompter

_TOKEN = re.compile(r"<custom_token_([0-9]{1,5})>")
_MAX_TOKEN_LENGTH = len("<custom_token_00000>")
_CONTROL_OPENING = re.compile(r"<(?=\||custom_token_)")


def token_name(token: int) -> str:
    """How a control or audio id is written as text."""
    named = {BEGIN_OF_TEXT: "<|begin_of_text|>", END_OF_TEXT: "<|eot_id|>"}
    return named.get(token, f"<custom_token_{token - FIRST_CUSTOM}>")


def prompt_as_text(prompt: Sequence[int], prompter: Prompter) -> str:
    # The server tokenizes this again, so a control token's name in the user's text is broken by a space.
    text = _CONTROL_OPENING.sub("< ", prompter.text_of(prompt))
    return "".join([*map(token_name, OPENING), text, *map(token_name, CLOSING)])


class TokenScanner:
    """Finds the ids in text that is cut anywhere."""

    def __init__(self) -> None:
        self._tail = ""

    def feed(self, piece: str) -> list[int]:
        text = self._tail + piece
        self._tail = text.rpartition(">")[2][-_MAX_TOKEN_LENGTH:]
        return [FIRST_CUSTOM + int(number) for number in _TOKEN.findall(text)]
