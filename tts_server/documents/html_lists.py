"""The numbers that a browser prints before the items of a list."""

import re

from selectolax.lexbor import LexborNode

from tts_server.documents.blocks import list_number

_TYPES = {"a": "lower-alpha", "A": "upper-alpha", "1": "decimal", "i": "lower-roman", "I": "upper-roman"}
_BULLETS = re.compile(r"""none|disc|circle|square|["'].*""")
_INTEGER = re.compile(r"\s*([-+]?[0-9]{1,9})")


class ListCounter:
    """The counter of one `<ol>` or `<ul>`."""

    def __init__(self, node: LexborNode, list_type: str | None) -> None:
        """`list_type` is the one that a style gives it."""
        attributes = node.attributes
        usual = _TYPES.get(attributes.get("type") or "", "decimal") if node.tag == "ol" else "disc"
        self._type = list_type or usual
        self._step = -1 if "reversed" in attributes else 1
        first = sum(child.tag == "li" for child in node.iter()) if "reversed" in attributes else 1
        self._next = _integer(attributes.get("start"), first)

    def label(self, item: LexborNode, list_type: str | None) -> str:
        """Count an item, and give its number, such as "2.". A bullet gives ""."""
        number = _integer(item.attributes.get("value"), self._next)
        self._next = number + self._step
        shown = list_type or _TYPES.get(item.attributes.get("type") or "", self._type)
        in_letters = shown.endswith(("alpha", "latin"))
        return "" if _BULLETS.fullmatch(shown) else f"{list_number(number, in_letters=in_letters)}."


def _integer(text: str | None, default: int) -> int:
    match = _INTEGER.match(text or "")
    return int(match[1]) if match else default
