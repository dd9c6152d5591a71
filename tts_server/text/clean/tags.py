"""Words in angle brackets: the emotion tags that a voice performs, and all the others."""

import unicodedata

from tts_server.text.scripts import FIRST_TAG, TAG
from tts_server.text.traced import Match, Traced, followed_by, preceded_by, rule, words

_DIRECTIONS = words(
    """angry breath breathe chuckle cough crying cry excited exhale gasp giggle groan grunt happy hum inhale laugh
    laughing laughter moan sad scream shout sigh sleepy snore snort sniff sniffle sob whimper whisper yawn
    gemito resoplido 한숨 헐 헛기침 훌쩍 하품 낄낄 신음 기침 으르렁 嬉笑 轻笑 呻吟 大笑 咳嗽 抽鼻子 咳"""
) | {"작은 웃음", "clears throat"}
_BRACKETED = r"<([^<>]{1,60})>"


class Tags:
    """Swaps a voice's emotion tags for one character each while text is rewritten and cut, and back."""

    def __init__(self, names: frozenset[str]) -> None:
        self._stand_ins = {_key(name): chr(FIRST_TAG + index) for index, name in enumerate(sorted(names))}
        written = {chr(FIRST_TAG + index): f"<{name}>" for index, name in enumerate(sorted(names))}
        self._protect = rule(_BRACKETED)(lambda match: self._stand_ins.get(_key(match[1])))
        self._restore = rule(f"[{TAG}]")(lambda match: written.get(match[0]))

    def protect(self, text: Traced) -> Traced:
        return text.apply(self._protect)

    def restore(self, text: Traced) -> Traced:
        return text if text.text.isascii() else text.apply(self._restore)


@rule(r"<\|?(?=[^\s\d=|-]|\d+>)([^<>]{1,200})(?<![\s=-])>")
def unknown_tag(match: Match) -> str:
    """A direction to the speaker is dropped. Anything else loses only its brackets."""
    inside = match[1].rstrip("|")
    if _key(inside).removesuffix("s") in _DIRECTIONS:
        return " "
    stands_apart = preceded_by(match, rf"(?:^|[.!?]\s)[\s{TAG}]*") and followed_by(match, r"\s*[A-Z\"“<]")
    return " " if stands_apart and inside.isalpha() and inside.islower() else f" {inside} "


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
