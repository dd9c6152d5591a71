"""The emotion tags that a voice performs."""

import unicodedata

from tts_server.text.scripts import FIRST_TAG, TAG
from tts_server.text.traced import Traced, rule


class Tags:
    """Swaps a voice's emotion tags for one character each while text is rewritten and cut, and back."""

    def __init__(self, names: frozenset[str]) -> None:
        self._stand_ins = stand_ins = {_key(name): chr(FIRST_TAG + index) for index, name in enumerate(sorted(names))}
        written = {chr(FIRST_TAG + index): f"<{name}>" for index, name in enumerate(sorted(names))}
        self._protect = rule(r"<([^<>]{1,60})>")(lambda match: stand_ins.get(_key(match[1])))
        self._restore = rule(f"[{TAG}]")(lambda match: written.get(match[0]))

    def stand_in(self, name: str) -> str | None:
        return self._stand_ins.get(_key(name))

    def protect(self, text: Traced) -> Traced:
        return text.apply(self._protect)

    def restore(self, text: Traced) -> Traced:
        return text if text.text.isascii() else text.apply(self._restore)


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
