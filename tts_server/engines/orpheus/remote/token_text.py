"""Token ids written as text, for servers that take no ids or give none."""

import re
from collections.abc import Sequence

from tts_server.engines.orpheus.profiles.profile import TokenIds
from tts_server.engines.orpheus.prompt import Prompter

_TOKEN = re.compile(r"<custom_token_([0-9]{1,5})>")
_MAX_TOKEN_LENGTH = len("<custom_token_00000>")
_CONTROL_OPENING = re.compile(r"<(?=\||custom_token_)")


def prompt_as_text(prompt: Sequence[int], prompter: Prompter, ids: TokenIds) -> str:
    layout = prompter.layout

    def names(tokens: Sequence[int]) -> str:
        return "".join(dict(layout.special_tokens).get(token) or ids.custom_name(token) for token in tokens)

    # The server tokenizes this again, so a control token's name in the user's text is broken by a space.
    return names(layout.opening) + _CONTROL_OPENING.sub("< ", prompter.text_of(prompt)) + names(layout.closing)


class TokenScanner:
    """Finds the ids in text that is cut anywhere."""

    def __init__(self, ids: TokenIds) -> None:
        self._first_custom = ids.first_custom
        self._tail = ""

    def feed(self, piece: str) -> list[int]:
        text = self._tail + piece
        self._tail = text.rpartition(">")[2][-_MAX_TOKEN_LENGTH:]
        return [self._first_custom + int(number) for number in _TOKEN.findall(text)]
