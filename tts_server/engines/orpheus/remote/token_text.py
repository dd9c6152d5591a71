"""Token ids written as text, for servers that give no ids."""

import re

from tts_server.engines.orpheus.profiles.profile import TokenIds

_TOKEN = re.compile(r"<custom_token_([0-9]{1,5})>")
_MAX_TOKEN_LENGTH = len("<custom_token_00000>")


class TokenScanner:
    """Finds the ids in text that is cut anywhere."""

    def __init__(self, ids: TokenIds) -> None:
        self._first_custom = ids.first_custom
        self._tail = ""

    def feed(self, piece: str) -> list[int]:
        text = self._tail + piece
        self._tail = text.rpartition(">")[2][-_MAX_TOKEN_LENGTH:]
        return [self._first_custom + int(number) for number in _TOKEN.findall(text)]
