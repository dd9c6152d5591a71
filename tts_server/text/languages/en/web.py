"""Addresses on the web, e-mail addresses, paths and file names."""

from tts_server.text.languages.en.numbers import END, START, digits, label, number
from tts_server.text.languages.en.tokens import COMPOUNDS, Reading, Token, digits_before, kind, table
from tts_server.text.patterns import any_of, words
from tts_server.text.traced import Edit

_DOMAINS = words(
    """com org net edu gov io ai co dev app info biz me tv uk de fr ca au eu ly gg xyz int mil nz jp ch nl ru cn br kr
    es mx se pl fm shop store blog tech cloud online co.in co.za"""
)
_EXTENSIONS = words(
    """txt md pdf doc docx xls xlsx ppt pptx csv json yaml yml toml xml html htm css js jsx ts tsx py rb rs go java cpp
    sh exe zip tar gz png jpg jpeg gif svg wav mp3 mp4 log ini cfg conf env sql db lock php bin iso"""
)
_MARKS = table(
    """. dot, / slash, \\ backslash, @ at, - dash, _ underscore, : colon, + plus, ~ tilde, = equals, & and, % percent,
    www W W W, ² squared"""
)
_PART = r"[0-9]+|%20|[^\W\d_²]+|."
_OCTET_OR_DOT = r"[0-9]+|\."
_IN_URL = r"[^\s<>\"“”()|?#\ue000-\uf8ff]"
_URL_END = r"(?<![.,;:!?'’…—])"
# Nobody reads out the query, with its tracking codes.
_QUERY = rf"(?P<query>/?(?:[?#](?:{_IN_URL}|[?#])*{_URL_END})?)"
_PATH = rf"{_IN_URL}*{_URL_END}(?<!/)"
_HOST = r"(?:[^\W_][\w-]{0,62}+\.){1,8}"
_NAMES = (*COMPOUNDS, *digits_before("a.-_+@/"))


def _say_part(part: str) -> str:
    if "0" <= part[0] <= "9":
        return label(part)
    return _MARKS.get(part) or (part if part.isalpha() else " ")


def _dictate(token: Token, group: int | str = 0) -> list[Edit]:
    return token.each(_PART, _say_part, group)


@kind(rf"(?<![\w.+-])(?P<scheme>mailto:)?(?P<address>[\w.+-]{{1,64}}+@{_HOST}[A-Za-z]{{2,24}})\b", starts=_NAMES)
def _email(token: Token) -> Reading:
    return token.parts(scheme="") + _dictate(token, "address")


@kind(
    rf"(?<![\w.@/-])(?P<scheme>(?i:(?:https?|ftp|wss?)://(?:www\.)?|www\.))?(?P<address>(?(scheme){_PATH}"
    rf"|(?:{_HOST}{any_of(_DOMAINS)}\b(?::[0-9]+)?|localhost:[0-9]+)(?:/{_PATH})?)){_QUERY}",
    starts=_NAMES,
)
def _url(token: Token) -> Reading:
    return token.parts(scheme="") + _dictate(token, "address") + token.parts(query="")


@kind(
    rf"{START}(?P<host>[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}})(?:(?P<colon>:)(?P<port>[0-9]{{2,5}}))?{END}"
    rf"(?P<path>/{_PATH})?{_QUERY}",
    starts=digits_before("."),
)
def _ip_address(token: Token) -> Reading:
    host = token.each(
        _OCTET_OR_DOT, lambda part: _MARKS.get(part) or (digits if len(part) == 3 else number)(part), "host"
    )
    port = token.parts(colon=", port", port=label(token["port"])) if token["port"] else []
    return host + port + (_dictate(token, "path") if token["path"] else []) + token.parts(query="")


@kind(
    r"(?<![\w/.)%*<-])(?<![0-9] )(?:(?:~|\.\.?)?/[A-Za-z.][\w./-]*|[A-Z]:\\[\w.\\-]*)(?<=\w)",
    starts=(*COMPOUNDS, *"~./"),
)
def _path(token: Token) -> Reading:
    return _dictate(token)


@kind(
    rf"(?<![\w./-])(?:[\w-]{{1,60}}+[./]){{0,8}}[\w-]{{0,60}}+\.(?:{any_of(_EXTENSIONS)}|NET|gitignore)\b",
    starts=(*_NAMES, "."),
)
def _file_name(token: Token) -> Reading:
    return token.each(_PART, lambda part: " " if part in "-_" else _say_part(part))


KINDS = (_email, _url, _ip_address, _path, _file_name)
