"""Addresses on the web, e-mail addresses, paths and file names."""

import re

from tts_server.text.languages.en.numbers import label
from tts_server.text.traced import Match, any_of, rule, swap, words

_DOMAINS = words(
    """com org net edu gov io ai co dev app info biz me tv uk de fr ca au eu ly gg xyz int mil nz jp ch nl ru cn br kr
    es mx se pl fm shop store blog tech cloud online co.in co.za"""
)
_EXTENSIONS = words(
    """txt md pdf doc docx xls xlsx ppt pptx csv json yaml yml toml xml html htm css js jsx ts tsx py rb rs go java cpp
    sh exe zip tar gz png jpg jpeg gif svg wav mp3 mp4 log ini cfg conf env sql db lock php bin iso"""
)
_MARKS = {
    ".": "dot",
    "/": "slash",
    "\\": "backslash",
    "@": "at",
    "-": "dash",
    "_": "underscore",
    ":": "colon",
    "+": "plus",
    "~": "tilde",
    "=": "equals",
    "&": "and",
    "%": "percent",
}
_PART = re.compile(r"[0-9]+|[^\W\d_]+|.")
_URL_REST = r"[^\s<>\"“”()|\ue000-\uf8ff]*(?<![.,;:!?'’…—])"
_HOST = r"(?:[^\W_][\w-]{0,62}+\.){1,8}"


def _read(address: str) -> str:
    parts = _PART.findall(address.replace("%20", " "))
    spoken = (label(part) if "0" <= part[0] <= "9" else part if part.isalnum() else _MARKS.get(part) for part in parts)
    return " ".join("W W W" if part == "www" else part for part in spoken if part)


@rule(rf"(?<![\w.+-])(?:mailto:)?([\w.+-]{{1,64}}+@{_HOST}[A-Za-z]{{2,24}})\b")
def _email(match: Match) -> str:
    return _read(match[1])


@rule(
    rf"(?<![\w.@/-])(?:(?i:(?:https?|ftp|wss?)://|(?=www\.))({_URL_REST})"
    rf"|({_HOST}{any_of(_DOMAINS)}\b(?::[0-9]+)?(?:/{_URL_REST})?|localhost:[0-9]+(?:/{_URL_REST})?))"
)
def _url(match: Match) -> str:
    """Nobody reads out the scheme, or the query with its tracking codes."""
    address = re.split("[?#]", match[1] or match[2] or "")[0]
    return _read(re.sub(r"^(?i:www\.)", "", address).rstrip("/"))


@rule(r"(?<![\w/.)%*<-])(?:(?:~|\.\.?)?/[A-Za-z.][\w./-]*|[A-Z]:\\[\w.\\-]*)(?<=\w)")
def _path(match: Match) -> str:
    return _read(match[0])


@rule(rf"(?<![\w./-])(?:[\w-]{{1,60}}+[./]){{0,8}}[\w-]{{0,60}}+\.(?:{any_of(_EXTENSIONS)}|NET|gitignore)\b")
def _file_name(match: Match) -> str:
    return _read(re.sub("[-_]", " ", match[0]))


HINT = re.compile(r"[@/\\]|\.[A-Za-z]{2}|localhost")
RULES = (_email, _url, _path, _file_name, swap(r"(?<![\w@])@(?=\w)", "at "))
