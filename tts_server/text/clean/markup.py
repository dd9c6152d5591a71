"""Takes the marks of inline Markdown and HTML away, and keeps their words."""

import re

from tts_server.text.traced import Match, Traced, followed_by, preceded_by, rule, swap, words

_INLINE_ELEMENTS = words("a abbr b big cite code del em font i ins kbd mark q s small span strike strong sub sup tt u")
_OTHER_ELEMENTS = words(
    """article aside blockquote body br caption center dd details div dl dt figcaption figure footer h1 h2 h3 h4 h5 h6
    head header hr html img li main nav ol p pre section summary table tbody td tfoot th thead title tr ul wbr
    emphasis prosody speak"""
)
_ALT_TEXT = re.compile(r"""\balt=(?:"([^"]*)"|'([^']*)')""")
# One that multiplies, or names a key.
_LONE_ASTERISK = re.compile(r"(?<=[\d)])\*[\d(]|(?<=[\w)] )\* [\w($]|(?<=[Pp]ress )\*(?!\w)")
_HAS_MARKUP = re.compile(r"[<\[\]*_`~\\=#:;【]")


def remove_markup(text: Traced) -> Traced:
    return text.apply(*_RULES) if _HAS_MARKUP.search(text.text) else text


@rule(r"<(?P<closing>/)?(?P<name>[A-Za-z][\w:-]{0,30}+)(?P<attributes>\s[^<>=]{0,30}=[^<>]*+|\s?/)?>")
def _html(match: Match) -> str | None:
    name = match["name"].lower()
    is_known = match["name"] in _INLINE_ELEMENTS or name in _OTHER_ELEMENTS
    is_talked_about = preceded_by(match, "`") or (
        preceded_by(match, r"\b(?:[Tt]he|an?|your) ") and followed_by(match, " ")
    )
    if is_talked_about or not (is_known or match["closing"] or match["attributes"]):
        return None
    if alt_text := _ALT_TEXT.search(match[0]):
        return f" {alt_text[1] or alt_text[2] or ''} "
    if name in ("td", "th"):
        return " | "
    return "" if name in _INLINE_ELEMENTS else " "


@rule(r"\*\**")
def _asterisks(match: Match) -> str | None:
    if len(match[0]) == 1 and _LONE_ASTERISK.match(match.string, match.start()):
        return None
    return " " if followed_by(match, r"\d") and preceded_by(match, r"\d") else ""


_RULES = (
    swap(r"\\(?=[*_`#.!\[\]()|<>~$&%+-])", ""),
    # A footnote's label, a link's definition, and the label of an alert box.
    swap(r"\[\^[\w-]{1,30}\]:?|\[[^\[\]]{1,80}\]: +<?(?:https?:|[./#])\S+(?: +\"[^\"]*\")?", ""),
    swap(r"\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]", r"\1:"),
    swap(r"(?<=[a-z.,!?])(?:\[[1-9]\d{0,2}\]){1,9}(?=[.,]|$)|(?<=[.,!?])(?:\[\d{1,3}\]){1,9}(?!\()", "", needs=r"\["),
    swap(r"!\[(?=[^\[\]]*\][(\[])", " ["),
    swap(r"\]\((?:[^()]|\([^()]*\))*+\)|(?<=[^\W\d])\]\[[\w -]{0,30}\]", "]", needs=r"\]"),
    swap(r"(?i)<[!?](?:doctype|xml)[^<>]*>", " "),
    _html,
    _asterisks,
    swap(r"`+|~~+|(?<![^\W_])_++|(?<!_)_++(?![^\W_])|(?<![\w=])==(?=\w)|(?<=\w)==(?![\w=])", "", needs="[`~_=]"),
    swap(r"(?<=[\w\]])\[(?=\w)", " ", needs=r"\["),
    swap(r"[\[\]]+", ""),
    # Emoji by name, and their ancestors.
    swap(
        r"(?<!\S)(?::[a-z][a-z0-9_+-]{1,30}:|[:;]-?[()DP]|\^_?\^)(?![\w)])|(?<![\w=] )(?<!\S)<3(?![\w.,%]| \w)",
        " ",
        needs=r"[:;^<]\S",
    ),
)
