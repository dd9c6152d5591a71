"""The words of a picture, which are those of its `alt` text unless that only says that it is a picture."""

import re
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from tts_server.documents.blocks import UnspokenSpan, one_line
from tts_server.documents.document import Unspoken

_MAX_NAME_LENGTH = 100
_FILLER = r"(?:an?|the|alt|inline|front|back|book|title|scene|section|line|\d++)(?![a-z])[\W_]*+"
_ANY_PICTURE = (
    r"(?:text|image|img|picture|pic|photo|graphic|figure|fig|illustration|page|scan|cover|logo|icon|ornament\w*"
    r"|decorati\w+|divider|separator|flourish|spacer|break|untitled|none|null|equation|formula|bild|grafik|imagen)"
    r"(?![a-z])[\W_]*+"
)
_NO_WORDS = re.compile(
    rf"\W*+(?:{_FILLER}){{0,3}}{_ANY_PICTURE}(?:{_FILLER}|{_ANY_PICTURE}){{0,3}}|alt|\W*|0\d+|\d{{5,}}"
    r"|.*\.(?:jpe?g|png|gif|svg|webp|tiff?|bmp|[ew]mf)|(?=\S*_)(?=\S*\d)\S+"
    r"|.*(?:description automatically generated|AI-generated content may be incorrect).*",
    re.IGNORECASE,
)
_TEX = re.compile(r"\\[A-Za-z]{2}|[_^]\{")


def picture_words(picture: LexborNode) -> str | UnspokenSpan:
    """What to say for a picture, or else what to report of it."""
    description = _description(picture)
    if len(description) == 1 and description.isalnum():
        return description  # An initial, which is part of the word after it.
    if _TEX.search(description):
        return UnspokenSpan(Unspoken.FORMULAS, description)
    if not (_NO_WORDS.fullmatch(description[:1000]) or _is_captioned(picture, description)):
        return f" {description} "
    return picture_report(picture)


def picture_report(picture: LexborNode) -> UnspokenSpan:
    attributes, description = picture.attributes, _description(picture)
    link = next(filter(None, map(attributes.get, ("src", "href", "xlink:href", "data"))), "")
    name = "" if link.startswith("data:") else unquote(link.partition("?")[0]).rpartition("/")[2][:_MAX_NAME_LENGTH]
    return UnspokenSpan(Unspoken.PICTURES, f"{name} ({description})" if name and description else name or description)


def _description(picture: LexborNode) -> str:
    return one_line(picture.attrs.get("alt") or picture.attrs.get("aria-label") or "")


def _is_captioned(picture: LexborNode, description: str) -> bool:
    """Whether the text beside it says the same words."""
    holder: LexborNode | None = picture
    for _ in range(3):
        following = holder and holder.next
        while following and not (text := one_line(following.text())):
            following = following.next
        if following:
            return text.casefold().startswith(description.casefold().rstrip("."))
        holder = holder and holder.parent
    return False
